package janitor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/dev/eventually"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/stream/streamtest"
	"github.com/rollcall/rollcall/internal/stream/view"
)

func aged(event events.Event, age time.Duration) events.Event {
	event.Time = time.Now().Add(-age)
	return event
}

func node(name, pool string) events.Event {
	return events.Changed("test", "prod", name, events.Node{Pool: pool})
}

func TestSweepRemovesOnlyOldHistory(t *testing.T) {
	t.Parallel()
	const old, recent = 48 * time.Hour, time.Hour
	s := streamtest.New(t)
	write := func(name string, state events.WriteState) events.Event {
		return aged(events.Changed("test", "prod", name, events.Write{State: state}), old)
	}
	streamtest.Publish(t, s,
		aged(node("quiet", "A"), old),
		aged(node("changed", "A"), old), aged(node("changed", "B"), old), aged(node("changed", "C"), recent),
		aged(node("gone", "A"), old), aged(events.Deleted("test", node("gone", "").Ref), old),
		aged(node("left", "A"), old), aged(events.Deleted("test", node("left", "").Ref), recent),
		write("done", events.WritePending), write("done", events.WriteDone), write("stuck", events.WritePending))
	j := Janitor{Mirror: streamtest.Mirror(t, s), Retention: 24 * time.Hour}

	for range 2 { // the second sweep has nothing to do, and writes nothing
		if err := j.Sweep(t.Context()); err != nil {
			t.Fatal(err)
		}
		var names []string
		for _, record := range streamtest.History(t, s, stream.Query{}) {
			names = append(names, record.Name)
		}
		if got, want := strings.Join(names, " "), "quiet changed changed left left stuck self"; got != want {
			t.Errorf("the stream holds %s, want %s", got, want)
		}
	}
	if past, err := s.SnapshotAt(t.Context(), stream.Scope{}, time.Now().Add(-2*old)); err != nil || past.Horizon.IsZero() {
		t.Errorf("a reading of the removed past has no horizon: %v", err)
	}
}

func TestSweepEndsSilencesAndAbandonedRuntimes(t *testing.T) {
	t.Parallel()
	s := streamtest.New(t)
	silence := func(name string, left time.Duration) events.Event {
		return aged(events.Changed("test", "prod", name, events.Silence{Until: time.Now().Add(left)}), 72*time.Hour)
	}
	runtime := func(name string) events.Event {
		return events.Changed("test", "prod", name, events.Runtime{State: events.RuntimeUp})
	}
	window := &events.Window{From: time.Now().Add(time.Hour), Until: time.Now().Add(2 * time.Hour)}
	later := aged(events.Changed("test", "prod", "later", events.Silence{Until: time.Now().Add(-72 * time.Hour), Window: window}), 72*time.Hour)
	streamtest.Publish(t, s, later, silence("old", -48*time.Hour), silence("ended", -time.Hour), silence("on", time.Hour),
		runtime("gone"), runtime("there"), runtime("unwatched"), node("there", ""), events.Deleted("test", node("gone", "").Ref))
	if err := (Janitor{Mirror: streamtest.Mirror(t, s), Retention: 24 * time.Hour}).Sweep(t.Context()); err != nil {
		t.Fatal(err)
	}
	prod := streamtest.Mirror(t, s).View().Cluster("prod")
	var names []string
	for _, record := range slices.Concat(prod.List(events.KindSilence), prod.List(events.KindRuntime)) {
		names = append(names, record.Name)
	}
	if got, want := strings.Join(names, " "), "ended later on there unwatched"; got != want {
		t.Errorf("left: %s, want %s", got, want)
	}
}

func TestFullStreamRecovers(t *testing.T) {
	t.Parallel()
	s := streamtest.Connect(t, stream.Options{URL: streamtest.Server(t), MaxBytes: 200 << 10})
	var err error
	for i := 0; err == nil; i++ {
		_, err = s.Publish(t.Context(), node(fmt.Sprint("n", i%20), fmt.Sprint(i)))
	}
	if !errors.Is(err, stream.ErrFull) {
		t.Fatal(err)
	}
	m := streamtest.Mirror(t, s)
	streamtest.Go(t, func(ctx context.Context) error { Janitor{Mirror: m, Retention: time.Hour}.Run(ctx); return nil })
	eventually.True(t, "there is room", func() bool { fill := m.Usage().Fill(); return 0 < fill && fill < trimAbove })

	state, err := s.Snapshot(t.Context(), stream.Scope{})
	if n := len(state.Cluster("prod").List(events.KindNode)); err != nil || n != 20 {
		t.Errorf("%d nodes are left, %v", n, err)
	}
}

func TestFirstVersionsAreNotDecoded(t *testing.T) {
	inv := inventory{last: map[events.Ref]lastRecord{}}
	var decoded []int
	for i, event := range []events.Event{node("quiet", "A"), node("changed", "A"), node("changed", "B")} {
		body, err := event.MarshalJSON()
		if err != nil {
			t.Fatal(err)
		}
		record := events.NewRecord(event.Subject(), uint64(i+1), event.Time, body)
		record.Unmarshal = func(data []byte, v any) error {
			decoded = append(decoded, i)
			return json.Unmarshal(data, v)
		}
		inv.add(record)
	}
	if !slices.Equal(slices.Compact(decoded), []int{2}) {
		t.Errorf("decoded the records %v, want only the last", decoded)
	}
}

// However far a removal gets, and whatever the times, no object's state changes.
func TestNoPrefixOfAPlanChangesState(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	state := func(records []*events.Record, removed []uint64) []*events.Record {
		var v view.View
		for _, record := range records {
			if !slices.Contains(removed, record.Sequence) {
				v.Apply(record)
			}
		}
		return v.Cluster("prod").List(events.KindNode)
	}
	for range 50 {
		inv := inventory{last: map[events.Ref]lastRecord{}}
		var records []*events.Record
		for i := range uint64(30) {
			event := aged(node(fmt.Sprint(random.IntN(5)), ""), time.Duration(random.IntN(100))*time.Hour)
			if random.IntN(3) == 0 {
				event.Data = nil
			}
			body, err := event.MarshalJSON()
			if err != nil {
				t.Fatal(err)
			}
			if random.IntN(4) == 0 {
				body = nil
			}
			records = append(records, events.NewRecord(event.Subject(), i+1, event.Time, body))
			inv.add(records[i])
		}
		r := inv.plan(time.Now().Add(-20*time.Hour), random.Int64N(8000))
		random.Shuffle(len(r.Superseded), func(i, j int) { r.Superseded[i], r.Superseded[j] = r.Superseded[j], r.Superseded[i] })
		sequences := slices.Concat(r.Superseded, r.Last)
		for n := range len(sequences) + 1 {
			if !slices.Equal(state(records, sequences[:n]), state(records, nil)) {
				t.Fatalf("removing %v changed the state", sequences[:n])
			}
		}
	}
}
