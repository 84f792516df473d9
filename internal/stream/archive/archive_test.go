package archive

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/pool/roster"
	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/report/availability"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/stream/backup"
	"github.com/rollcall/rollcall/internal/stream/streamtest"
)

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// story is a stream whose events are dated from a start in the past.
type story struct {
	*Keeper
	t     *testing.T
	start time.Time
}

func newStory(t *testing.T, ago time.Duration) *story {
	keeper := &Keeper{Archive: Archive{Stream: streamtest.New(t)}, Retention: 400 * day}
	return &story{keeper, t, time.Now().Add(-ago).Truncate(time.Second).UTC()}
}

func (s *story) publish(at time.Duration, event events.Event) {
	event.Time = s.start.Add(at)
	streamtest.Publish(s.t, s.Stream, event)
}

func (s *story) put(at time.Duration, name string, payloads ...events.Payload) {
	for _, payload := range payloads {
		s.publish(at, events.Changed("test", "prod", name, payload))
	}
}

func (s *story) remove(at time.Duration, name string) {
	for _, kind := range []events.Kind{events.KindNode, events.KindProbe} {
		s.publish(at, events.Deleted("test", events.Ref{Cluster: "prod", Kind: kind, Name: name}))
	}
}

// incident publishes one that lasted a minute, and returns its id.
func (s *story) incident(at time.Duration) string {
	opened := s.start.Add(at)
	id := opened.Format("20060102-150405") + "-abcdef"
	s.put(at+time.Minute, id, events.Incident{
		Reason: "KubeletDown", Severity: events.SeverityCritical, Confirmed: true, Opened: opened, Closed: opened.Add(time.Minute),
	})
	return id
}

func (s *story) keep() { must(s.t, s.Update(s.t.Context())) }

// forget removes all history, as the janitor does in time.
func (s *story) forget() {
	handle, err := s.Stream.JetStream().Stream(s.t.Context(), stream.Events)
	must(s.t, err)
	must(s.t, handle.Purge(s.t.Context()))
}

func (s *story) report(by string, until time.Duration) availability.Report {
	answer, err := s.Availability(s.t.Context(), availability.Query{Since: s.start.Add(-time.Hour), Until: s.start.Add(until), By: by}, nil)
	must(s.t, err)
	return answer
}

func (s *story) wantSeconds(by string, until time.Duration, want map[string]availability.Seconds) {
	s.t.Helper()
	got := map[string]availability.Seconds{}
	for _, row := range s.report(by, until).Items {
		got[row.Name] = row.Seconds
	}
	if diff := cmp.Diff(want, got, cmpopts.EquateApprox(0, 0.001)); diff != "" {
		s.t.Errorf("by %s (-want +got):\n%s", by, diff)
	}
}

func (s *story) wantIncidents(q report.Query, want ...string) {
	s.t.Helper()
	found, err := s.Incidents(s.t.Context(), q)
	must(s.t, err)
	if got := slices.Sorted(maps.Keys(found["prod"])); !slices.Equal(got, want) {
		s.t.Errorf("the incidents are %q, want %q", got, want)
	}
}

var (
	up      = events.Probe{Verdict: events.VerdictHealthy}
	down    = events.Probe{Verdict: events.VerdictUnreachable}
	excused = events.Probe{Verdict: events.VerdictUnreachable, Planned: events.Planned{By: "kured"}}
	unknown = events.Probe{Verdict: events.VerdictUnknown}
)

// Whenever the keeper runs, and whatever history has lost by then, the sums are
// those of a count second by second.
func TestAvailabilityAgreesWithACount(t *testing.T) {
	const step, steps = 10, 3000 // enough for a page
	s, random := newStory(t, day), rand.New(rand.NewPCG(1, 2))
	verdicts := []events.Probe{up, down, excused, unknown}
	state, want := map[string]int{}, map[string]availability.Seconds{}
	for i := range steps {
		at, name := time.Duration(i*step)*time.Second, fmt.Sprint("n", random.IntN(8))
		was, exists := state[name]
		switch {
		case !exists:
			state[name] = 0
			s.put(at, name, events.Node{Pool: "web"}, up)
		case random.IntN(10) == 0:
			delete(state, name)
			s.remove(at, name)
		default:
			state[name] = (was + 1 + random.IntN(3)) % 4
			s.put(at, name, verdicts[state[name]])
		}
		for name, verdict := range state {
			sum := want[name]
			*[]*float64{&sum.Up, &sum.Unplanned, &sum.Planned, &sum.Unknown}[verdict] += step
			want[name] = sum
		}
		if random.IntN(40) == 0 {
			s.keep()
			s.forget()
		}
	}
	s.wantSeconds(availability.ByNode, steps*step*time.Second, want)

	s.keep()
	must(t, s.Stream.Append(t.Context(), replacing(subject("prod", "page", "0"), []byte("damaged"))))
	if notes := s.report(availability.ByPool, day).Notes; len(notes) != 1 || !strings.Contains(notes[0], "1 of the archive's 1 pages") {
		t.Errorf("with a damaged page, the notes are %q", notes)
	}
}

func TestAPoolsShareAndIncidents(t *testing.T) {
	s := newStory(t, time.Hour)
	s.put(0, "a", events.Node{Pool: "web"}, up)
	s.put(0, "b", events.Node{Pool: "web"}, up)
	s.put(500*time.Second, "b", events.Node{Pool: "db"})
	failed := down
	failed.Onset = s.start.Add(100 * time.Second) // noticed three seconds later
	s.put(103*time.Second, "a", failed)
	s.put(104*time.Second, "id", events.Incident{Key: "node/a", Reason: "KubeletDown", Severity: events.SeverityCritical, Nodes: []string{"a"}})
	s.put(250*time.Second, "a", up)

	s.wantSeconds(availability.ByPool, 1000*time.Second, map[string]availability.Seconds{"web": {Up: 1350, Unplanned: 150}, "db": {Up: 500}})
	if worst := s.report(availability.ByPool, 1000*time.Second).Items[0]; math.Abs(*worst.Availability-0.9) > 1e-9 || worst.Incidents != 1 {
		t.Errorf("the worst has the share %v and %d incidents", *worst.Availability, worst.Incidents)
	}
}

func TestGapsOutlastHistory(t *testing.T) {
	s := newStory(t, time.Hour)
	s.put(0, "a", events.Node{}, up)
	for _, role := range []string{"nodeprobe", "watch", "capability"} {
		from := s.start.Add(time.Duration(len(role)) * 10 * time.Second) // at 90, 50 and 100 s
		s.put(5*time.Minute, role, events.Gap{Role: role, From: from, To: from.Add(time.Minute)})
	}
	s.keep()
	s.forget()
	s.wantSeconds(availability.ByNode, 300*time.Second, map[string]availability.Seconds{"a": {Up: 200, Unknown: 100}})
}

func TestAGapInOnePartitionConcernsOnlyItsNodes(t *testing.T) {
	s := newStory(t, time.Hour)
	var spans []availability.Span
	for i := range pageSpans + 100 { // on a page, and in the book
		name := []string{"a", "b"}[i%2]
		from := s.start.Add(time.Duration(i/2) * time.Second).UnixMilli()
		spans = append(spans, availability.Span{Node: name, Pool: name, State: availability.Up, From: from, Until: from + 1000})
	}
	must(t, s.Import(t.Context(), "prod", spans))
	gap := func(from, to time.Duration, partitions int, affected ...int) {
		s.put(to, "nodeprobe", events.Gap{Role: "nodeprobe", From: s.start.Add(from), To: s.start.Add(to), Partitions: partitions, Affected: affected})
	}
	gap(10*time.Second, 50*time.Second, 16, roster.Partition("a", 16))
	gap(40*time.Second, 70*time.Second, 0)
	for range 2 { // before the keeper has run, and after
		s.wantSeconds(availability.ByPool, 100*time.Second, map[string]availability.Seconds{"a": {Up: 40, Unknown: 60}, "b": {Up: 70, Unknown: 30}})
		s.keep()
	}
}

func TestTheTimeSinceABackupIsUnobserved(t *testing.T) {
	s := newStory(t, time.Hour)
	s.put(0, "a", events.Node{}, up)
	lastFresh := roster.WasFresh{Cluster: "prod", Partitions: 1, Ago: 50 * time.Minute}
	beat, err := json.Marshal(roster.Entry{Role: roster.RoleWatch, RecordsGaps: true, WasFresh: []roster.WasFresh{lastFresh}})
	must(t, err)
	must(t, s.Stream.Append(t.Context(), &nats.Msg{Subject: stream.LeasePrefix + "_fleet.member.m", Data: beat}))
	s.keep()
	checked := s.backUp()
	s.Keeper = newStory(t, 0).Keeper
	must(t, checked.Restore(t.Context(), s.Stream))
	if got := s.report(availability.ByNode, time.Hour).Items[0]; math.Abs(got.Unknown-3000) > 120 || math.Round(got.Up+got.Unknown) != 3600 {
		t.Errorf("of an hour, 50 minutes were not observed, and the row is %+v", got)
	}
}

func (s *story) backUp() *backup.Checked {
	var file bytes.Buffer
	_, err := backup.Write(s.t.Context(), s.Stream, &file)
	must(s.t, err)
	checked, err := backup.Check(bytes.NewReader(file.Bytes()))
	must(s.t, err)
	return checked
}

func TestIncidentsOutlastHistoryUntilTheRetention(t *testing.T) {
	s := newStory(t, 500*day)
	s.incident(0)
	old, recent := s.incident(101*day), s.incident(499*day)
	s.keep()
	s.forget()
	s.wantIncidents(report.Query{}, old, recent)
	s.wantIncidents(report.Query{Name: old}, old)
	s.wantIncidents(report.Query{Since: time.Now().Add(-7 * day)}, recent)
	s.wantIncidents(report.Query{Clusters: []string{"dev"}})

	s.Keeper = &Keeper{Archive: s.Archive, Retention: 30 * day}
	s.keep()
	s.wantIncidents(report.Query{}, recent)
}

func TestAKeeperWithNoNewsWritesNothing(t *testing.T) {
	s := newStory(t, time.Hour)
	s.put(0, "a", events.Node{}, up)
	s.incident(0)
	s.keep()
	state := func() jetstream.StreamState {
		info, err := s.Stream.Info(t.Context(), stream.Archive)
		must(t, err)
		return info.State
	}
	before := state()
	s.keep()
	s.Keeper = &Keeper{Archive: s.Archive, Retention: s.Retention} // a restart
	s.keep()
	if after := state(); after.LastSeq != before.LastSeq {
		t.Errorf("it wrote %d messages", after.LastSeq-before.LastSeq)
	}
}

func TestABackupHasTheArchive(t *testing.T) {
	s := newStory(t, 30*day)
	s.put(0, "gone", events.Node{}, up)
	s.put(time.Minute, "gone", down)
	s.remove(3*time.Minute, "gone")
	id := s.incident(time.Minute)
	delivery := report.Delivery{Time: s.start, Destination: "oncall", Transition: "opened"}
	must(t, s.Tell(t.Context(), "prod", id, delivery))
	s.keep()
	s.forget()
	// This node is both in the archive and in history, and must not count twice.
	s.put(0, "stays", events.Node{}, up)
	s.put(time.Minute, "stays", down)
	s.put(2*time.Minute, "stays", up)
	s.keep()

	checked := s.backUp()
	s.Keeper = newStory(t, 0).Keeper
	must(t, checked.Restore(t.Context(), s.Stream))

	for range 2 { // before the keeper has run, and after
		s.wantIncidents(report.Query{}, id)
		s.wantSeconds(availability.ByNode, time.Hour, map[string]availability.Seconds{
			"gone": {Up: 60, Unplanned: 120}, "stays": {Up: 3540, Unplanned: 60},
		})
		if told, err := s.Told(t.Context(), "prod", id); err != nil || !slices.Equal(told, []report.Delivery{delivery}) {
			t.Errorf("told %v, %v", told, err)
		}
		s.keep()
	}
}

func TestADamagedBookBeginsAgainFromHistory(t *testing.T) {
	s := newStory(t, time.Hour)
	s.put(0, "a", events.Node{}, up)
	s.keep()
	must(t, s.Stream.Append(t.Context(), replacing(subject("prod", "book"), []byte("damaged"))))
	if notes := s.report(availability.ByNode, time.Minute).Notes; len(notes) != 1 {
		t.Errorf("the notes are %q", notes)
	}
	s.put(30*time.Second, "a", down)
	s.keep()
	s.forget()
	s.wantSeconds(availability.ByNode, time.Minute, map[string]availability.Seconds{"a": {Up: 30, Unplanned: 30}})
}

func TestAFullArchiveDropsItsOldest(t *testing.T) {
	s := newStory(t, 300*day)
	s.Stream = streamtest.Connect(t, stream.Options{URL: streamtest.Server(t), MaxBytes: 8 << 20})
	var ids []string
	for i := range 120 { // 24 MB, for an archive of 16 MiB
		at := time.Duration(i) * 2 * day
		ids = append(ids, s.start.Add(at).Format("20060102-150405")+"-abcdef")
		s.put(at, ids[i], events.Incident{
			Reason: "Large", Severity: events.SeverityCritical, Confirmed: true, Closed: s.start.Add(at), Summary: strings.Repeat("x", 200_000),
		})
		if i%5 == 4 {
			s.keep()
			s.forget()
		}
	}
	s.wantIncidents(report.Query{Name: ids[0]})
	s.wantIncidents(report.Query{Name: ids[119]}, ids[119])
	s.wantIncidents(report.Query{Name: ids[80]}, ids[80])
}

func TestAFullArchiveDropsMinorIncidentsFirst(t *testing.T) {
	s := newStory(t, 300*day)
	s.Stream = streamtest.Connect(t, stream.Options{URL: streamtest.Server(t), MaxBytes: 8 << 20})
	old := s.incident(0)
	for i := range 80 { // 16 MB, for an archive of 16 MiB
		s.put(299*day, fmt.Sprint("routine-", i), events.Incident{
			Reason: "Large", Severity: events.SeverityInfo, Closed: s.start.Add(299 * day), Summary: strings.Repeat("x", 200_000),
		})
		if i%5 == 4 {
			s.keep()
			s.forget()
		}
	}
	s.wantIncidents(report.Query{Name: old}, old)
}

func TestABookMayBeLargerThanAMessage(t *testing.T) {
	s, random := newStory(t, time.Hour), rand.New(rand.NewPCG(1, 2))
	spans := make([]availability.Span, 25_000)
	for i := range spans {
		name := fmt.Sprintf("%x-%x-%x-%x", random.Uint64(), random.Uint64(), random.Uint64(), random.Uint64())
		spans[i] = availability.Span{Node: name, State: availability.Up, From: s.start.UnixMilli()}
	}
	must(t, s.Import(t.Context(), "prod", spans))
	info := func() jetstream.StreamState {
		info, err := s.Stream.Info(t.Context(), stream.Archive)
		must(t, err)
		return info.State
	}
	once := info().Bytes
	if once <= uint64(s.Stream.Conn().MaxPayload()) {
		t.Fatalf("the book has only %d bytes", once)
	}

	// A keeper that stops part way leaves the old version standing.
	must(t, s.Stream.Append(t.Context(), &nats.Msg{Subject: subject("prod", "book"), Data: []byte{firstPiece, 1, 2}}))
	s.put(0, "one more", events.Node{}, up)
	s.keep()
	s.forget()
	s.wantSeconds(availability.ByCluster, time.Second, map[string]availability.Seconds{"prod": {Up: 25_001}})
	if now := info().Bytes; now > once+once/10 {
		t.Errorf("the archive grew from %d to %d bytes", once, now)
	}
}

// A backup reads for seconds, in which the keeper may move every book to the end.
func TestAReadingFindsWhatIsReplacedUnderIt(t *testing.T) {
	s := newStory(t, 0)
	must(t, s.Stream.EnsureArchive(t.Context()))
	must(t, s.Stream.Append(t.Context(), replacing(subject("a", "book"), []byte("old"))))
	var read []string
	must(t, s.Stream.ReadArchive(t.Context(), subject("", "book"), func(msg stream.Message) error {
		read = append(read, string(msg.Body))
		if len(read) > 1 {
			return nil
		}
		return s.Stream.Append(t.Context(), replacing(subject("a", "book"), []byte("new")), replacing(subject("b", "book"), []byte("new")))
	}))
	if want := []string{"old", "new", "new"}; !slices.Equal(read, want) {
		t.Errorf("it read %q, want %q", read, want)
	}
}

// After a loss the stream may give out a sequence again, which the keeper has read past.
func TestALossIsNoticedThoughSomeoneHasResumed(t *testing.T) {
	s := newStory(t, time.Hour)
	s.put(0, "a", events.Node{}, up)
	s.keep()
	s.publish(0, events.Changed("test", events.Fleet, events.Self, events.Pause{Reason: "lost", Lost: "3 events"}))
	s.publish(0, events.Deleted("test", stream.PauseAll()))
	s.put(0, "a", down)
	id := s.incident(55 * time.Minute)

	// Leave the cursor as if it had read other events up to here.
	b, err := s.backlog(t.Context())
	must(t, err)
	ahead := b.cursor
	ahead.Sequence = b.end.Sequence
	cursor, err := json.Marshal(ahead)
	must(t, err)
	must(t, s.Stream.Append(t.Context(), replacing(subject(events.Fleet, "cursor"), cursor)))

	s.keep()
	s.forget()
	s.wantIncidents(report.Query{}, id)
	answer, err := s.Availability(t.Context(), availability.Query{Since: s.start.Add(2 * time.Hour), Until: s.start.Add(3 * time.Hour)}, nil)
	must(t, err)
	if len(answer.Items) != 1 || answer.Items[0].Seconds != (availability.Seconds{Unplanned: 3600}) {
		t.Errorf("the node should be down, and the rows are %+v", answer.Items)
	}
}
