package stream_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/stream/streamtest"
	"github.com/rollcall/rollcall/internal/stream/view"
	"github.com/rollcall/rollcall/workers"
)

func at(event events.Event, t time.Time) events.Event {
	event.Time = t
	return event
}

// pools describes the nodes of a view as name=pool.
func pools(v *view.View) string {
	var list []string
	for _, node := range workers.List[events.Node](v.Cluster("prod")) {
		list = append(list, node.Name+"="+node.Value.Pool)
	}
	return fmt.Sprint(list)
}

func TestSnapshotAt(t *testing.T) {
	t.Parallel()
	s := streamtest.New(t)
	hour := func(n int) time.Time { return time.Date(2026, 1, 1, n, 0, 0, 0, time.UTC) }
	streamtest.Publish(t, s,
		at(node("a", "A"), hour(1)), at(node("b", "A"), hour(1)), at(node("busy", "first"), hour(1)),
		at(node("a", "B"), hour(2)), at(events.Deleted("test", node("b", "").Ref), hour(3)))
	for range stream.FormerDepth {
		streamtest.Publish(t, s, at(node("busy", "later"), hour(4)))
	}

	for n, want := range []string{"[] 0 true", "[a=A b=A busy=first] 0 false", "[a=B b=A busy=first] 0 false", "[a=B busy=first] 0 false", "[a=B busy=later] 0 false"} {
		past, err := s.SnapshotAt(t.Context(), stream.Scope{Clusters: []string{"prod"}}, hour(n))
		if got := fmt.Sprint(pools(past.View), " ", len(past.Lost), !past.Start.IsZero()); err != nil || got != want {
			t.Errorf("at %d o'clock: %s, %v; want %s", n, got, err, want)
		}
	}
}

func TestLastNeedsNoConsumer(t *testing.T) {
	t.Parallel()
	s := streamtest.New(t)
	if last, err := s.Last(t.Context(), node("a", "").Ref); last != nil || err != nil {
		t.Errorf("Last of nothing = %v, %v", last, err)
	}
	streamtest.Publish(t, s, node("a", "A"), node("a", "B"))
	if last, err := s.Last(t.Context(), node("a", "").Ref); err != nil || last.Sequence != 2 || !last.Holds(node("a", "B").Data) {
		t.Errorf("Last = %v, %v", last, err)
	}
}

func TestFollowAcrossAnOutageAndAWipe(t *testing.T) {
	t.Parallel()
	url := streamtest.Server(t)
	s := streamtest.Connect(t, stream.Options{URL: url})
	far, link := streamtest.Linked(t, url)
	names := make(chan string, 100)
	streamtest.Go(t, func(ctx context.Context) error {
		return far.History(ctx, stream.Query{Follow: true}, func(r *events.Record) error { names <- r.Name; return nil })
	})
	expect := func(want string) {
		t.Helper()
		if got := <-names; got != want {
			t.Fatalf("followed %s, want %s", got, want)
		}
	}

	streamtest.Publish(t, s, node("before", ""))
	expect("before")
	link.Cut()
	streamtest.Publish(t, s, node("during", ""))
	link.Heal()
	expect("during")

	streamtest.Wipe(t, s)
	if err := s.Ensure(t.Context()); err != nil {
		t.Fatal(err)
	}
	streamtest.Publish(t, s, node("1", ""), node("2", ""), node("3", ""))
	expect("1")
}
