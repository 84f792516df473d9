package stream_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/dev/eventually"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/stream/streamtest"
	"github.com/rollcall/rollcall/internal/stream/view"
)

func onDemand(t *testing.T, s *stream.Stream, alone bool) *stream.Mirror {
	t.Helper()
	m := s.Mirror(stream.Scope{})
	m.OnDemand(stream.Demand{Alone: func(context.Context) bool { return alone }})
	streamtest.Go(t, m.Run)
	eventually.NoError(t, func() error { return m.CatchUp(t.Context()) })
	return m
}

func nodeIn(cluster, name string) events.Event {
	return events.Changed("test", cluster, name, events.Node{})
}

func TestAClusterIsWholeOnlyWhileItIsHeld(t *testing.T) {
	s := streamtest.New(t)
	spec := events.Ref{Cluster: "a", Kind: events.KindCheckSpec, Name: "old"}
	streamtest.Publish(t, s, nodeIn("a", "n1"), nodeIn("b", "n1"), events.Deleted("test", spec),
		events.Changed("test", "a", events.Self, events.Pause{Reason: "freeze"}))
	m := onDemand(t, s, false)
	a := m.View().Cluster("a")

	if got := m.View().Clusters(events.KindNode); !slices.Equal(got, []string{"a", "b"}) {
		t.Errorf("the clusters with nodes are %v", got)
	}
	if a.Get(events.KindNode, "n1") != nil || a.Get(events.KindPause, events.Self) == nil {
		t.Error("an outline should have the pause, and not the node")
	}
	// The view lacks the node, so a delete would seem to change nothing.
	if _, err := m.Put(t.Context(), events.Deleted("test", nodeIn("a", "n1").Ref)); err == nil {
		t.Error("a write was judged against an outline")
	}

	release := m.Hold("a")
	if err := m.Load(t.Context(), "a"); err != nil {
		t.Fatal(err)
	}
	m.Shed()
	if a.Get(events.KindNode, "n1") == nil || !a.Deleted(spec.Kind, spec.Name) || m.View().Whole("b") {
		t.Error("the held cluster should be whole, its deletes included, and the other not")
	}

	rebuilds := m.Rebuild("once")
	eventually.True(t, "the rebuild", func() bool { return m.Rebuilds() >= rebuilds })
	if a.Get(events.KindNode, "n1") == nil || m.View().Whole("b") {
		t.Error("a rebuild changed which clusters are whole")
	}

	release()
	m.Shed()
	if a.Get(events.KindNode, "n1") != nil || !slices.Contains(a.Kinds(), events.KindNode) {
		t.Error("the released cluster should be an outline again")
	}
	streamtest.Publish(t, s, events.Deleted("test", nodeIn("b", "n1").Ref))
	eventually.True(t, "the emptied cluster to go", func() bool { return slices.Equal(m.View().Clusters(), []string{"a"}) })
}

func TestAViewIsCompactedOnlyWhenMuchAndMostOfItHasGone(t *testing.T) {
	s := streamtest.New(t)
	sizes := map[string]int{"kept": 1, "small": 1, "large": stream.MinCompacted, "larger": stream.MinCompacted + 10}
	for cluster, size := range sizes {
		msgs := make([]*nats.Msg, size)
		for n := range msgs {
			msgs[n] = &nats.Msg{Subject: nodeIn(cluster, fmt.Sprint(n)).Subject(), Data: []byte("{}")}
		}
		if err := s.Append(t.Context(), msgs...); err != nil {
			t.Fatal(err)
		}
	}
	m := onDemand(t, s, true)
	release := map[string]func(){}
	for cluster := range sizes {
		release[cluster] = m.Hold(cluster)
	}
	for _, step := range []struct {
		gone     string
		rebuilds uint64
	}{{"large", 0}, {"larger", 1}, {"small", 1}} {
		release[step.gone]()
		m.Shed()
		eventually.NoError(t, func() error { return m.CatchUp(t.Context()) })
		eventually.True(t, "the replay", func() bool { return m.Rebuilds() >= step.rebuilds && m.Live() })
		if m.Rebuilds() != step.rebuilds || m.View().Whole(step.gone) || len(m.View().Cluster("kept").List(events.KindNode)) != 1 {
			t.Fatalf("without %s: %d rebuilds, want %d; held are %v", step.gone, m.Rebuilds(), step.rebuilds, m.View().Held())
		}
	}
	if got, want := m.View().Size(), (view.Size{Held: 1, Omitted: 2*stream.MinCompacted + 11}); got != want {
		t.Errorf("the size is %+v, want %+v", got, want)
	}
}

func TestAFleetThatIsSlowToReplayIsNotCompacted(t *testing.T) {
	for nodes, want := range map[int]bool{50_000: true, 1_000_000: false} {
		size := view.Size{Held: nodes, Omitted: 2 * nodes}
		if got := stream.WorthCompacting(size.Omitted, size); got != want {
			t.Errorf("with %d nodes: got %t", nodes, got)
		}
	}
}

func TestAProcessThatIsAloneReadsTheStreamOnce(t *testing.T) {
	s := streamtest.New(t)
	streamtest.Publish(t, s, nodeIn("a", "n1"))
	if m := onDemand(t, s, true); m.View().Get(nodeIn("a", "n1").Ref) == nil {
		t.Error("the first replay left a cluster out")
	}
}

// Clusters are loaded, one or many at a time, while their nodes change and the view
// is rebuilt. Each must end as in a mirror that had it all along.
func TestLoadingLosesNoChange(t *testing.T) {
	s := streamtest.New(t)
	whole, m := streamtest.Mirror(t, s), onDemand(t, s, false)
	clusters := []string{"a", "b", "c", "d", "e", "f"}
	random := rand.New(rand.NewPCG(3, 4))
	changes := func() (list []events.Event) {
		for range 60 {
			event := nodeIn(clusters[random.IntN(len(clusters))], fmt.Sprint("n", random.IntN(12)))
			if random.IntN(3) == 0 {
				event.Data = nil
			}
			list = append(list, event)
		}
		return list
	}
	versions := func(m *stream.Mirror, cluster string) (list []string) {
		for _, record := range m.View().Cluster(cluster).List(events.KindNode) {
			list = append(list, fmt.Sprint(record.Name, "@", record.Sequence))
		}
		return list
	}

	for round := range 18 {
		m.Shed()
		held, list := clusters[:1+round%len(clusters)], changes()
		var releases []func()
		for _, cluster := range held {
			releases = append(releases, m.Hold(cluster))
		}
		var writing sync.WaitGroup
		writing.Go(func() { streamtest.Publish(t, s, list[:30]...) })
		writing.Go(func() { streamtest.Publish(t, s, list[30:]...) })
		if round%5 == 4 {
			writing.Go(func() { m.Rebuild(fmt.Sprint(round)) })
		}
		for _, cluster := range held {
			eventually.NoError(t, func() error { return m.Load(t.Context(), cluster) })
		}
		writing.Wait()

		eventually.NoError(t, func() error { return whole.CatchUp(t.Context()) })
		eventually.NoError(t, func() error { return m.CatchUp(t.Context()) })
		for i, cluster := range held {
			if got, want := versions(m, cluster), versions(whole, cluster); !slices.Equal(got, want) {
				t.Fatalf("round %d: cluster %s has %v, want %v", round, cluster, got, want)
			}
			releases[i]()
		}
		if got, want := m.View().Clusters(), whole.View().Clusters(); !slices.Equal(got, want) {
			t.Fatalf("round %d: the clusters are %v, want %v", round, got, want)
		}
	}
}
