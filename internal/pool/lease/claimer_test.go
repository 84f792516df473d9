package lease

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rollcall/rollcall/internal/dev/eventually"
	"github.com/rollcall/rollcall/internal/pool/roster"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/stream/streamtest"
)

func TestClaimerMovesTowardsTheAssignment(t *testing.T) {
	prod := unit{cluster: "prod"}
	me, other := candidate{id: "me"}, candidate{id: "other"}
	naming := func(c candidate) candidate { return candidate{id: c.id, clusters: []string{"prod"}} }
	// The claim in the table, if it has an owner, is of sequence 5.
	for name, c := range map[string]struct {
		owner string
		held  uint64
		live  []candidate
		want  string
	}{
		"a free unit is taken":                   {"", 0, []candidate{me}, "take at 0"},
		"a dead member's is taken":               {"other", 0, []candidate{me}, "take at 5"},
		"a live member's is waited for":          {"other", 0, []candidate{naming(me), other}, "nothing"},
		"its own is kept":                        {"me", 5, []candidate{me, other}, "hold"},
		"its own is kept while the table lags":   {"other", 6, []candidate{me, other}, "hold"},
		"one that was taken since is dropped":    {"other", 4, []candidate{me, other}, "nothing"},
		"an earlier epoch's is written again":    {"me", 0, []candidate{me}, "take at 5"},
		"one that is another's due is released":  {"me", 5, []candidate{me, naming(other)}, "release at 5"},
		"an earlier epoch's is released as well": {"me", 0, []candidate{me, naming(other)}, "release at 5"},
	} {
		holder := NewHolder(nil, Options{Role: "r"})
		holder.id = me.id
		claimer, table := newClaimer(holder), newContents()
		if c.owner != "" {
			table.claims[claimSubject("r", prod)] = claim{Role: "r", Cluster: "prod", Owner: c.owner, sequence: 5}
		}
		if c.held != 0 {
			claimer.held[prod] = c.held
		}

		next := claimer.compare(table, []string{"prod"}, c.live, nil)
		got := "nothing"
		switch {
		case len(next.take) > 0:
			got = fmt.Sprint("take at ", next.take[prod])
		case len(next.release) > 0:
			got = fmt.Sprint("release at ", next.release[prod])
		case len(claimer.held) > 0:
			got = "hold"
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAHubLeavesOutSpokesThatCannotBearOnIt(t *testing.T) {
	table := newContents()
	for id, only := range map[string][]string{"hub": nil, "kept": {"kept"}, "open": {"open"}, "far": {"far"}, "several": {"far", "farther"}} {
		subject := memberSubject("watch", only, id)
		table.heartbeats[subject] = heartbeat{ID: id, subject: subject, Entry: roster.Entry{Role: "watch", Clusters: only}}
	}
	for named, want := range map[bool]string{false: "[open] [hub open several]", true: "[kept open] [hub kept open several]"} {
		claimer := newClaimer(NewHolder(nil, Options{Role: "watch", Named: named}))
		clusters, peers := claimer.withinReach(table, []string{"kept", "open"}, map[string]bool{"kept": true})
		var ids []string
		for _, peer := range peers {
			ids = append(ids, peer.ID)
		}
		slices.Sort(ids)
		if got := fmt.Sprint(clusters, ids); got != want {
			t.Errorf("with Named %t, its clusters and peers are %s, want %s", named, got, want)
		}
	}
}

// join starts a member with a table of its own, for the one cluster prod.
func join(t *testing.T, s *stream.Stream, only []string, serve func(context.Context, *Share)) (h *Holder, leave func()) {
	table := NewTable(s, nil)
	h = NewHolder(table, Options{
		Role: "r", TTL: time.Minute, Only: only, Serve: serve,
		Clusters: func() []string { return []string{"prod"} },
	})
	streamtest.Go(t, table.Run)
	return h, streamtest.Go(t, h.Run)
}

func TestClaimIsReleasedOnlyAfterItsWorkHasStopped(t *testing.T) {
	t.Parallel()
	s := streamtest.New(t)
	owner := func() string {
		bucket, _, err := read(context.WithoutCancel(t.Context()), s, nil)
		if err != nil {
			t.Error(err)
			return ""
		}
		return bucket.claims[claimSubject("r", unit{cluster: "prod"})].Owner
	}
	var starts atomic.Int32
	ownerAtStop := make(chan string, 2)
	hub, _ := join(t, s, nil, func(ctx context.Context, _ *Share) {
		starts.Add(1)
		<-ctx.Done()
		ownerAtStop <- owner()
	})
	eventually.True(t, "the hub is at work", func() bool { return starts.Load() == 1 })

	spoke, leave := join(t, s, []string{"prod"}, func(ctx context.Context, _ *Share) { <-ctx.Done() })
	if got := <-ownerAtStop; got != hub.id {
		t.Errorf("while the hub was stopping, the claim was %q", got)
	}
	eventually.True(t, "the spoke is at work", func() bool { return slices.Contains(spoke.Clusters(), "prod") })

	// The TTL is a minute, but a member that leaves is not waited for.
	leave()
	eventually.True(t, "the hub is at work again", func() bool { return starts.Load() == 2 })
}

func TestWorkStopsWithItsEpochAndResumesInTheNext(t *testing.T) {
	t.Parallel()
	shares := make(chan *Share, 2)
	h, _ := join(t, streamtest.New(t), nil, func(ctx context.Context, share *Share) {
		shares <- share
		<-ctx.Done()
	})
	first := <-shares
	first.epoch.end()
	<-first.done
	h.Decline("none", false) // brings the next heartbeat forward
	if second := <-shares; first.Valid() || !second.Valid() {
		t.Errorf("the first share is valid: %v; the second: %v", first.Valid(), second.Valid())
	}
}
