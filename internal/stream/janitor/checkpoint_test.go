package janitor

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/dev/eventually"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/stream/streamtest"
	"github.com/rollcall/rollcall/internal/stream/view"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func store(t *testing.T, s *stream.Stream, list []events.Event) {
	t.Helper()
	msgs := make([]*nats.Msg, len(list))
	for i, event := range list {
		body, err := event.MarshalJSON()
		must(t, err)
		msgs[i] = &nats.Msg{Subject: event.Subject(), Data: body}
	}
	must(t, s.Append(t.Context(), msgs...))
}

// churn returns n events a minute apart, of nodes that come and go in two clusters.
// One in twenty is up to ten hours late.
func churn(random *rand.Rand, n int) []events.Event {
	list := make([]events.Event, n)
	for i := range list {
		name := fmt.Sprint("n", i/20+random.IntN(30))
		event := events.Changed("test", []string{"prod", "dev.eu"}[random.IntN(2)], name, events.Node{Pool: fmt.Sprint(i)})
		switch random.IntN(10) {
		case 0, 1, 2:
			event.Data = nil
		case 3:
			event = events.Changed("test", event.Cluster, name, events.Write{State: events.WriteDone})
		}
		age := time.Duration(n-i) * time.Minute
		if random.IntN(20) == 0 {
			age += time.Duration(random.IntN(600)) * time.Minute
		}
		list[i] = aged(event, age)
	}
	return list
}

// describe lists the sequences of the objects that exist.
func describe(v *view.View) string {
	return fmt.Sprint(sequences(slices.DeleteFunc(v.All(), (*events.Record).Deleted)))
}

func sequences(records []*events.Record) (list []uint64) {
	for _, record := range records {
		list = append(list, record.Sequence)
	}
	return list
}

// replayed is the state at a moment, by the definition.
func replayed(records []*events.Record, at time.Time, cluster string) *view.View {
	v := new(view.View)
	for _, record := range records {
		if !record.Time().After(at) && (cluster == "" || record.Cluster == cluster || record.Cluster == events.Fleet) {
			v.Apply(record)
		}
	}
	return v
}

func checkPresent(t *testing.T, s *stream.Stream, when string) {
	t.Helper()
	want := describe(replayed(streamtest.History(t, s, stream.Query{}), time.Now(), ""))
	state, err := s.Snapshot(t.Context(), stream.Scope{})
	must(t, err)
	if got := describe(state); got != want {
		t.Errorf("%s, the state is\n%s, want\n%s", when, got, want)
	}
}

// delivered returns how many messages a reading takes from the server.
func delivered(s *stream.Stream, read func()) uint64 {
	before := s.Conn().Stats().InMsgs
	read()
	return s.Conn().Stats().InMsgs - before
}

func TestCheckpointsChangeNoAnswer(t *testing.T) {
	t.Parallel()
	const n = 4000
	ctx, random, s := t.Context(), rand.New(rand.NewPCG(7, 8)), streamtest.New(t)
	// As after a restore, the first event is the latest.
	list := append([]events.Event{events.Changed("test", events.Fleet, events.Self, events.Pause{})}, churn(random, n)...)
	for part := range slices.Chunk(list, 1300) {
		store(t, s, part)
		must(t, s.Checkpoint(ctx))
	}

	check := func(when string, oldest int) {
		checkPresent(t, s, when)
		all := streamtest.History(t, s, stream.Query{})
		for i := range 8 {
			at, cluster := time.Now().Add(-time.Duration(random.IntN(oldest))*time.Minute), []string{"", "dev.eu"}[i%2]
			past, err := s.SnapshotAt(ctx, stream.Scope{Clusters: strings.Fields(cluster)}, at)
			must(t, err)
			if got, want := describe(past.View), describe(replayed(all, at, cluster)); got != want || len(past.Lost) > 0 {
				t.Errorf("%s, the state of %q at %s is\n%s, want\n%s; lost: %v", when, cluster, at, got, want, past.Lost)
			}
			checkPages(t, s, all, stream.Query{Cluster: cluster}, stream.Period{Since: at.Add(-20 * time.Hour), Until: at}, i%4 < 2)
		}
		yesterday := time.Now().Add(-24 * time.Hour)
		if got := delivered(s, func() { _, _ = s.SnapshotAt(ctx, stream.Scope{}, yesterday) }); got > n/2 {
			t.Errorf("%s, yesterday's state took %d messages", when, got)
		}
		if got := delivered(s, func() { _, _ = s.Snapshot(ctx, stream.Scope{}) }); got > 150 {
			t.Errorf("%s, the state took %d messages", when, got)
		}
	}
	check("before a sweep", n)
	must(t, Janitor{Mirror: streamtest.Mirror(t, s), Retention: 3000 * time.Minute}.Sweep(ctx))
	check("after a sweep", 3000)
}

type versions map[events.Ref]*events.Record

func (v versions) Reset()                     { clear(v) }
func (v versions) Note(record *events.Record) { v[record.Ref] = record }

// checkPages pages through a period, and compares what it finds with all records.
func checkPages(t *testing.T, s *stream.Stream, all []*events.Record, q stream.Query, p stream.Period, forward bool) {
	t.Helper()
	match := func(r *events.Record) bool {
		return (q.Cluster == "" || r.Cluster == q.Cluster) && !r.Time().Before(p.Since) && !r.Time().After(p.Until)
	}
	want := slices.DeleteFunc(slices.Clone(all), func(r *events.Record) bool { return !match(r) })
	replaced, last := map[uint64]uint64{}, map[events.Ref]*events.Record{}
	existing := func(r *events.Record) uint64 {
		if r == nil || r.Deleted() {
			return 0
		}
		return r.Sequence
	}
	for _, record := range all {
		replaced[record.Sequence], last[record.Ref] = existing(last[record.Ref]), record
	}

	var got []*events.Record
	for query := (stream.PageQuery{Query: q, Period: p, Match: match, Limit: 400, Forward: forward}); ; {
		page, err := s.Page(t.Context(), query)
		must(t, err)
		previous, err := s.Previous(t.Context(), q, page.Records)
		must(t, err)
		for i, record := range page.Records {
			if existing(previous[i]) != replaced[record.Sequence] {
				t.Errorf("event %d replaced %d, want %d", record.Sequence, existing(previous[i]), replaced[record.Sequence])
			}
		}
		if forward {
			got = append(got, page.Records...)
		} else {
			got = slices.Concat(page.Records, got)
		}
		if page.Seen <= query.Limit {
			break
		}
		if forward {
			query.After = got[len(got)-1].Sequence
		} else {
			query.Through = got[0].Sequence - 1
		}
	}
	if !slices.Equal(sequences(got), sequences(want)) {
		t.Errorf("the pages hold\n%v, want\n%v", sequences(got), sequences(want))
	}

	got = nil
	seen := versions{}
	_, err := s.During(t.Context(), q, p, seen, func(r *events.Record) error {
		if match(r) {
			got = append(got, r)
			if existing(seen[r.Ref]) != replaced[r.Sequence] {
				t.Errorf("in the period, event %d replaced %d, want %d", r.Sequence, existing(seen[r.Ref]), replaced[r.Sequence])
			}
		}
		seen.Note(r)
		return nil
	})
	if err != nil || !slices.Equal(sequences(got), sequences(want)) {
		t.Errorf("the period holds\n%v, want\n%v; %v", sequences(got), sequences(want), err)
	}
}

func TestCheckpointsNeverOutliveTheirStream(t *testing.T) {
	t.Parallel()
	for name, harm := range map[string]func(*testing.T, *stream.Stream) error{
		"a cluster is purged": func(t *testing.T, s *stream.Stream) error {
			handle, err := s.JetStream().Stream(t.Context(), stream.Events)
			must(t, err)
			return handle.Purge(t.Context(), jetstream.WithPurgeSubject(stream.Filter("prod", "", "")))
		},
		"the stream is wiped and grows as long again": func(t *testing.T, s *stream.Stream) error {
			streamtest.Wipe(t, s)
			must(t, s.Ensure(t.Context()))
			store(t, s, churn(rand.New(rand.NewPCG(3, 4)), 1600))
			return nil
		},
		"parts of checkpoints are lost": func(t *testing.T, s *stream.Stream) error {
			handle, err := s.JetStream().Stream(t.Context(), stream.Checkpoints)
			must(t, err)
			return handle.Purge(t.Context(), jetstream.WithPurgeSubject("rollcall.checkpoint.*.0"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := streamtest.New(t)
			store(t, s, churn(rand.New(rand.NewPCG(1, 2)), 1500))
			must(t, s.Checkpoint(t.Context()))
			must(t, harm(t, s))
			checkPresent(t, s, "at once")

			store(t, s, churn(rand.New(rand.NewPCG(5, 6)), 1500))
			_ = s.Checkpoint(t.Context()) // it may find the harm, and drop them all
			must(t, s.Checkpoint(t.Context()))
			checkPresent(t, s, "with new checkpoints")
		})
	}
}

func TestAMirrorStartsFromACheckpoint(t *testing.T) {
	t.Parallel()
	s := streamtest.New(t)
	gone, reported := node("gone", "A"), node("reported", "A")
	spec := events.Ref{Cluster: "prod", Kind: events.KindCheckSpec, Name: "spec"}
	list := []events.Event{
		gone, events.Deleted("test", gone.Ref), aged(events.Deleted("test", spec), time.Hour),
		events.Deleted("test", reported.Ref), events.Changed("test", "prod", "reported", events.Runtime{State: events.RuntimeUp}),
	}
	store(t, s, append(list, churn(rand.New(rand.NewPCG(1, 2)), 1500-len(list))...))
	must(t, s.Checkpoint(t.Context()))

	m := streamtest.Mirror(t, s)
	prod := m.View().Cluster("prod")
	if prod.Deleted(events.KindNode, "gone") || !prod.Deleted(events.KindNode, "reported") || !prod.Deleted(spec.Kind, spec.Name) {
		t.Error("the view must have the delete events that something rests on, and no others")
	}
	// The write must not wait for a delete event that the view is never sent.
	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Second)
	defer cancel()
	if published, err := m.Put(ctx, gone); !published || err != nil {
		t.Errorf("putting a deleted node back: %v, %v", published, err)
	}
}

func TestARunningViewForgetsWhatIsSwept(t *testing.T) {
	t.Parallel()
	s := streamtest.New(t)
	m := streamtest.Mirror(t, s)
	const old = 48 * time.Hour
	streamtest.Publish(t, s, aged(node("stays", "A"), old), aged(events.Deleted("test", node("gone", "").Ref), old),
		aged(events.Changed("test", "prod", "done", events.Write{State: events.WriteDone}), old),
		aged(events.Changed("test", "prod", "stuck", events.Write{State: events.WritePending}), old),
		aged(events.Changed("test", "prod", "ended", events.Silence{Until: time.Now().Add(-old)}), old),
		aged(events.Changed("test", "prod", "on", events.Silence{Until: time.Now().Add(time.Hour)}), old))
	must(t, Janitor{Mirror: m, Retention: time.Hour}.Sweep(t.Context()))
	want := sequences(streamtest.History(t, s, stream.Query{}))
	if len(want) != 4 {
		t.Fatalf("the stream holds %v", want)
	}
	eventually.True(t, "the view holds what the stream does", func() bool { return slices.Equal(sequences(m.View().All()), want) })
}

func TestAStreamThatStateFillsIsLeftAlone(t *testing.T) {
	t.Parallel()
	s := streamtest.Connect(t, stream.Options{URL: streamtest.Server(t), MaxBytes: 100 << 10})
	j := Janitor{Mirror: streamtest.Mirror(t, s), Retention: time.Hour}
	usage, added := stream.Usage{}, 0
	fillTo := func(fill float64) {
		for usage.Fill() < fill {
			added++
			streamtest.Publish(t, s, node(fmt.Sprint(added), "A"))
			var err error
			usage, err = s.Usage(t.Context())
			must(t, err)
		}
	}
	var last outcome
	for _, fill := range []float64{0.85, 0.96} {
		fillTo(fill)
		if !j.mayMakeRoom(t.Context(), usage, last) {
			t.Errorf("no sweep is due at %v", fill)
		}
		var err error
		last, err = j.sweep(t.Context())
		must(t, err)
		if j.mayMakeRoom(t.Context(), usage, last) {
			t.Errorf("at %v, a sweep is due after one that freed nothing", fill)
		}
	}
	if !j.mayMakeRoom(t.Context(), usage.With(-usage.MaxBytes/20), last) {
		t.Error("no sweep is due after someone else has begun to make room")
	}
	streamtest.Publish(t, s, events.Deleted("test", node("1", "").Ref))
	if !j.mayMakeRoom(t.Context(), usage, last) {
		t.Error("no sweep is due after a delete in a full stream")
	}
}

func TestAnEventAheadOfItsTimeChangesNoAnswerAndCostsLittle(t *testing.T) {
	t.Parallel()
	const n = 3000
	s, list := streamtest.New(t), churn(rand.New(rand.NewPCG(9, 10)), n)
	list[100] = aged(node("early", "A"), n*time.Minute)
	list[200] = node("early", "B")
	list[700] = aged(node("wrong-clock", "A"), -time.Hour)
	list[499].Time, list[999].Time = time.Now().Add(-(n-499)*time.Minute), time.Now().Add(-(n-999)*time.Minute) // not late ones
	store(t, s, list)
	must(t, s.Checkpoint(t.Context()))

	at := time.Now().Add(-time.Hour)
	var past stream.Past
	var err error
	cost := delivered(s, func() { past, err = s.SnapshotAt(t.Context(), stream.Scope{}, at) })
	must(t, err)
	if got, want := describe(past.View), describe(replayed(streamtest.History(t, s, stream.Query{}), at, "")); got != want {
		t.Errorf("the state is\n%s, want\n%s", got, want)
	}
	if cost > n/2 {
		t.Errorf("it took %d messages", cost)
	}
}
