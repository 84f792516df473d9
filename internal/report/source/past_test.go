package source

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/pool/roster"
	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/stream/janitor"
	"github.com/rollcall/rollcall/internal/stream/streamtest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func ago(hours int) time.Time { return time.Now().Add(-time.Duration(hours) * time.Hour) }

func put(t *testing.T, s *stream.Stream, hoursAgo int, name string, data ...events.Payload) {
	t.Helper()
	for _, payload := range data {
		event := events.Changed("test", "prod", name, payload)
		event.Time = ago(hoursAgo)
		streamtest.Publish(t, s, event)
	}
}

// fleet has two nodes since ten hours ago: a is well, and b is not.
func fleet(t *testing.T, s *stream.Stream) {
	t.Helper()
	put(t, s, 10, "a", events.Node{}, events.Probe{Verdict: events.VerdictHealthy})
	put(t, s, 10, "b", events.Node{}, events.Probe{Verdict: events.VerdictUnhealthy, Reason: "KubeletDown"})
}

// expect compares a moment's health, verdicts and findings, and whether a gate may pass.
func expect(t *testing.T, s *stream.Stream, hoursAgo int, want string) *report.State {
	t.Helper()
	state, err := (&Source{Stream: s, At: ago(hoursAgo)}).State(t.Context(), Need{})
	must(t, err)
	status := state.Status()
	got := []string{string(status.Clusters[0].Health)}
	kind, err := report.FindKind("nodes")
	must(t, err)
	nodes, err := state.Select(kind, report.Query{})
	must(t, err)
	for _, item := range nodes.Items {
		n := item.(report.Node)
		got = append(got, n.Name+"="+string(n.Verdict)+"/"+n.Reason)
	}
	for _, f := range status.Findings {
		got = append(got, f.ID)
	}
	got = append(got, fmt.Sprint(len(state.Doubts()), " doubts"))
	if got := strings.Join(got, " "); got != want {
		t.Errorf("%d hours ago:\n got %s\nwant %s", hoursAgo, got, want)
	}
	return state
}

func flap(t *testing.T, s *stream.Stream, hoursAgo int) {
	t.Helper()
	for range 2*fewVersions + 1 {
		put(t, s, hoursAgo, "b", events.Probe{Verdict: events.VerdictHealthy})
	}
}

func TestANoisyObjectKeepsItsPast(t *testing.T) {
	t.Parallel()
	s := streamtest.New(t)
	fleet(t, s)
	flap(t, s, 5)
	expect(t, s, 9, "warning a=healthy/ b=unhealthy/KubeletDown 0 doubts")

	probe := events.Ref{Cluster: "prod", Kind: events.KindProbe, Name: "b"}
	for at, want := range map[time.Time]int{ago(9): 1, {}: fewVersions} {
		if versions, err := (&Source{Stream: s, At: at}).history(t.Context(), probe); err != nil || len(versions) != want {
			t.Errorf("at %s: %d versions, want %d; %v", at, len(versions), want, err)
		}
	}
}

func TestWhatTheFirstReleaseDroppedIsUnknown(t *testing.T) {
	t.Parallel()
	s := streamtest.New(t)
	info, err := s.Info(t.Context(), stream.Events)
	must(t, err)
	info.Config.MaxMsgsPerSubject = stream.FormerDepth
	_, err = s.JetStream().UpdateStream(t.Context(), info.Config)
	must(t, err)
	fleet(t, s)
	flap(t, s, 5)
	const lost = "unknown a=healthy/ b=unknown/HistoryLost cluster/self/HistoryLost 1 doubts"
	if state := expect(t, s, 9, lost); !strings.Contains(state.Caveats[0], "prod/probe/b") {
		t.Errorf("the caveat does not name it: %s", state.Caveats)
	}

	must(t, s.Ensure(t.Context()))
	flap(t, s, 3)
	expect(t, s, 9, lost)
	expect(t, s, 4, "ok a=healthy/ b=healthy/ 0 doubts")
}

func TestWhatWasSweptIsUnknown(t *testing.T) {
	t.Parallel()
	s := streamtest.New(t)
	fleet(t, s)
	put(t, s, 8, "b", events.Node{Pool: "web"}, events.Probe{Verdict: events.VerdictHealthy})
	put(t, s, 2, "later", events.Node{})
	must(t, janitor.Janitor{Mirror: streamtest.Mirror(t, s), Retention: 5 * time.Hour}.Sweep(t.Context()))
	expect(t, s, 9, "unknown a=healthy/ b=unknown/HistoryLost stream/self/HistoryLost cluster/self/HistoryLost 2 doubts")
	expect(t, s, 7, "ok a=healthy/ b=healthy/ 0 doubts")
}

func TestAGapIsUnknown(t *testing.T) {
	t.Parallel()
	s := streamtest.New(t)
	put(t, s, 10, "watch", events.Sync{State: events.SyncWatched, Kinds: []events.Kind{events.KindNode}})
	for _, name := range []string{"a", "b"} {
		put(t, s, 10, name, events.Node{}, events.Probe{Verdict: events.VerdictHealthy})
	}
	put(t, s, 7, "nodeprobe", events.Gap{Role: "nodeprobe", From: ago(9), To: ago(7)})
	put(t, s, 4, "nodeprobe", events.Gap{Role: "nodeprobe", From: ago(6), To: ago(4), Partitions: 16, Affected: []int{roster.Partition("b", 16)}})
	put(t, s, 1, "watch", events.Gap{Role: "watch", From: ago(3), To: ago(1)})
	put(t, s, 0, "triage", events.Gap{Role: "triage", From: ago(10), To: ago(0)})

	expect(t, s, 8, "unknown a=unknown/NotWatched b=unknown/NotWatched role/nodeprobe/NotWatched 1 doubts")
	expect(t, s, 7, "ok a=healthy/ b=healthy/ 0 doubts")
	expect(t, s, 5, "unknown a=healthy/ b=unknown/NotWatched role/nodeprobe/NotWatched 1 doubts")
	expect(t, s, 2, "unknown a=healthy/ b=healthy/ role/watch/NotWatched 1 doubts")

	notes, err := (&Source{Stream: s}).Omissions(t.Context(), nil, stream.Period{Since: ago(2)})
	if err != nil || !slices.ContainsFunc(notes, func(note string) bool { return strings.Contains(note, "unseen in prod") }) {
		t.Errorf("the notes are %q, %v", notes, err)
	}
}
