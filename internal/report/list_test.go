package report_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/pool/roster"
	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/stream/view"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

// store applies an event to a state, as if it was stored an hour before noon.
func store(t testing.TB, s *report.State, event events.Event) {
	t.Helper()
	event.Time = noon.Add(-time.Hour)
	body, err := event.MarshalJSON()
	if err != nil {
		t.Fatal(err)
	}
	s.View.Apply(events.NewRecord(event.Subject(), 1, event.Time, body))
}

func kindOf(t testing.TB, name string) report.Kind {
	t.Helper()
	kind, err := report.FindKind(name)
	if err != nil {
		t.Fatal(err)
	}
	return kind
}

// An item that is there throughout comes exactly once, whatever else changes.
func TestPagingWhileItemsComeAndGo(t *testing.T) {
	for seed, sortBy := range []string{"", "name", ".pool", "age", "labels.rack"} {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		s := &report.State{View: new(view.View), Now: noon}
		node := func(name string) events.Event {
			n := random.IntN(12)
			return events.Changed("test", fmt.Sprint("c", n%3), name, events.Node{
				Pool: fmt.Sprintf("p%0*d", n%3, n), Created: noon.Add(-time.Duration(n) * time.Minute), Labels: map[string]string{"rack": fmt.Sprint(n)},
			})
		}
		for i := range 60 {
			store(t, s, node(fmt.Sprint("steady-", i)))
		}
		whole, err := s.Select(kindOf(t, "nodes"), report.Query{SortBy: sortBy})
		if err != nil {
			t.Fatal(err)
		}
		var want, got []string
		for _, item := range whole.Items {
			want = append(want, item.Metadata().Name)
		}

		passing := node("passing")
		for q := (report.Query{SortBy: sortBy, Limit: 7}); ; {
			page, err := s.Select(kindOf(t, "nodes"), q)
			if err != nil || len(page.Items) > q.Limit {
				t.Fatalf("a page has %d items and error %v", len(page.Items), err)
			}
			for _, item := range page.Items {
				got = append(got, item.Metadata().Name)
			}
			q.Continue = page.Continue
			if q.Continue == "" {
				break
			}
			store(t, s, events.Deleted("test", passing.Ref))
			passing = node("passing")
			store(t, s, passing)
		}
		got = slices.DeleteFunc(got, func(name string) bool { return name == "passing" })
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("sorted by %q (-whole +paged):\n%s", sortBy, diff)
		}
	}
}

func FuzzQuery(f *testing.F) {
	f.Add("a=b,c in (d)", "{.labels.a}", "eyJjIjoiYyIsIm4iOiJuIn0", "healthy")
	f.Add("!", "..", "%", "")
	s := &report.State{View: new(view.View), Now: noon}
	store(f, s, events.Changed("test", "c", "n", events.Node{Labels: map[string]string{"a": "b"}}))
	f.Fuzz(func(t *testing.T, selector, sortBy, token, verdict string) {
		q := report.Query{Selector: selector, SortBy: sortBy, Continue: token, Where: map[string][]string{"verdict": {verdict}}}
		if _, err := s.Select(kindOf(t, "nodes"), q); err != nil && !errors.Is(err, report.ErrBadQuery) {
			t.Errorf("the error is not the asker's: %v", err)
		}
	})
}

func byRole(a, b roster.Entry) int { return strings.Compare(a.Role, b.Role) }

func TestMissingWorkers(t *testing.T) {
	member := func(role string, ago time.Duration, fresh map[string]uint64) roster.Entry {
		return roster.Entry{Role: role, Partitions: 2, Seen: noon.Add(-ago), Fresh: fresh}
	}
	all := map[string]uint64{"a": 3, "b": 3}
	for name, test := range map[string]struct {
		members []roster.Entry
		fill    float64
		want    []string
	}{
		"all served":                 {members: []roster.Entry{member("nodeprobe", 0, all)}},
		"silent for 25 s":            {members: []roster.Entry{member("nodeprobe", 25*time.Second, all)}},
		"a dead member was replaced": {members: []roster.Entry{member("nodeprobe", time.Hour, all), member("nodeprobe", 0, all)}},
		"never run":                  {want: []string{"_fleet nodeprobe info"}},
		"a dead pool is one finding": {members: []roster.Entry{member("nodeprobe", 31*time.Second, all)}, want: []string{"_fleet nodeprobe critical"}},
		"a dead spoke": {
			members: []roster.Entry{member("nodeprobe", 0, map[string]uint64{"a": 3}), member("nodeprobe", time.Minute, map[string]uint64{"b": 3})},
			want:    []string{"b nodeprobe critical"},
		},
		"one partition is left over": {
			members: []roster.Entry{member("nodeprobe", 0, map[string]uint64{"a": 1, "b": 3})},
			want:    []string{"a nodeprobe critical"},
		},
		"an outside role": {
			members: []roster.Entry{member("nodeprobe", 0, all), member("disk", time.Minute, map[string]uint64{"a": 3})},
			want:    []string{"a disk warning"},
		},
		"a full stream explains them all": {fill: 0.96, want: []string{"_fleet self critical"}},
	} {
		t.Run(name, func(t *testing.T) {
			roster := &roster.Roster{Now: noon, Members: append(test.members, member("triage", 0, all))}
			slices.SortStableFunc(roster.Members, byRole)
			s := &report.State{View: new(view.View), Now: noon, Roster: roster, StreamFill: test.fill}
			store(t, s, events.Changed("test", "a", "n", events.Node{}))
			store(t, s, events.Changed("test", "b", "n", events.Node{}))
			var got []string
			for _, f := range s.Findings() {
				got = append(got, fmt.Sprint(f.Cluster, " ", f.Name, " ", f.Severity))
			}
			if diff := cmp.Diff(test.want, got); diff != "" {
				t.Errorf("findings (-want +got):\n%s", diff)
			}
		})
	}
}
