package lease

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rollcall/rollcall/internal/dev/eventually"
	"github.com/rollcall/rollcall/internal/pool/roster"
	"github.com/rollcall/rollcall/internal/retry"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/stream/streamtest"
)

var edge = []string{"edge"}

func spokeTable(s *stream.Stream) *Table {
	table := NewTable(s, edge)
	table.Spoke = []string{"nodeprobe"}
	return table
}

func TestASpokeNeedsTheFleetOnlyIfOthersDidItsWork(t *testing.T) {
	type owners map[string][]string // by role, of each partition
	for name, tc := range map[string]struct {
		owners      owners
		selfReliant bool
	}{
		"a new cluster":                    {nil, true},
		"all is its own":                   {owners{"nodeprobe": {"own", "own"}, "watch": {"own"}}, true},
		"one replica gives way to another": {owners{"nodeprobe": {"own", ""}}, true},
		"the hub has another role":         {owners{"nodeprobe": {"own"}, "network": {"hub"}}, true},
		"the hub has a partition":          {owners{"nodeprobe": {"own", "hub"}}, false},
		"the hub watches":                  {owners{"nodeprobe": {"own"}, "watch": {"hub"}}, false},
		"someone has released it all":      {owners{"nodeprobe": {"", ""}}, false},
	} {
		c := newContents()
		for role, list := range tc.owners {
			c.heartbeats[memberSubject(role, edge, "own")] = heartbeat{}
			for partition, owner := range list {
				c.claims[claimSubject(role, unit{"edge", partition})] = claim{Role: role, Owner: owner}
			}
		}
		if got := spokeTable(nil).selfReliant(c); got != tc.selfReliant {
			t.Errorf("%s: self-reliant is %t", name, got)
		}
	}
}

func TestASpokeTakesNothingFromAHubThatIsAlive(t *testing.T) {
	t.Parallel()
	s := streamtest.New(t)
	// This hub goes on for a minute, and releases nothing.
	hub := heartbeat{ID: "hub", Entry: roster.Entry{Name: "hub", Role: "nodeprobe", TTL: time.Minute}}
	put := func(owner string) {
		held := claim{Role: hub.Role, Cluster: "edge", Owner: owner}
		if err := s.Append(t.Context(), message(claimSubject(hub.Role, unit{cluster: "edge"}), held)); err != nil {
			t.Fatal(err)
		}
	}
	if err := s.Append(t.Context(), message(memberSubject(hub.Role, nil, hub.ID), hub)); err != nil {
		t.Fatal(err)
	}
	table := spokeTable(s)
	knows := func(name string) bool {
		return slices.ContainsFunc(table.Roster().Members, func(m roster.Entry) bool { return m.Name == name })
	}
	spoke := NewHolder(table, Options{
		Name: "spoke", Role: hub.Role, TTL: time.Minute, Only: edge,
		Clusters: func() []string { return slices.Clone(edge) },
		Serve:    func(ctx context.Context, _ *Share) { <-ctx.Done() },
	})
	streamtest.Go(t, table.Run)
	streamtest.Go(t, spoke.Run)
	eventually.True(t, "the spoke is at work", func() bool { return spoke.Owned() == 1 })
	if knows("hub") {
		t.Error("the spoke reads the heartbeats of a hub that has none of its work")
	}

	put(hub.ID)
	eventually.True(t, "the spoke has given way to the hub", func() bool { return knows("hub") && spoke.Owned() == 0 })
	bucket, _, err := read(t.Context(), s, nil)
	if err != nil {
		t.Fatal(err)
	}
	if owner := bucket.claims[claimSubject(hub.Role, unit{cluster: "edge"})].Owner; owner != hub.ID {
		t.Errorf("the claim has gone to %q", owner)
	}

	put("")
	eventually.True(t, "the spoke is at work again", func() bool { return spoke.Owned() == 1 })
}

func TestASpokeStopsReadingTheFleetOnceItsWorkIsItsOwnAndFresh(t *testing.T) {
	t.Parallel()
	const linger = time.Second
	table := spokeTable(streamtest.New(t))
	var fresh atomic.Bool
	streamtest.Go(t, NewHolder(table, Options{
		Role: "nodeprobe", TTL: 5 * linger, Only: edge,
		Clusters: func() []string { return slices.Clone(edge) },
		Serve: func(ctx context.Context, share *Share) {
			retry.Sleep(ctx, 3*linger) // a slow start
			fresh.Store(true)
			share.SetFresh(true)
			<-ctx.Done()
		},
	}).Run)
	ctx, cancel := context.WithTimeout(t.Context(), eventually.Timeout)
	defer cancel()
	for !table.hasClaim() { // on a slow machine it may stop before the first
		if err := table.followFleet(ctx, linger); err != nil || ctx.Err() != nil {
			t.Fatalf("it did not stop by itself: %v", err)
		}
	}
	if !fresh.Load() {
		t.Error("it stopped before it could know of a gap")
	}
}

func (t *Table) hasClaim() bool {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return len(t.contents.claims) > 0
}
