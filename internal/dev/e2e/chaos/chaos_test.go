//go:build e2e

// Package chaos breaks a deployment of real processes in seeded ways while its
// clusters churn, and checks after each round that nothing was lost or made up.
// docs/reliability.md describes the method.
package chaos

import (
	"cmp"
	"flag"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall/internal/dev/e2e/binary"
)

var (
	seed  = flag.Uint64("seed", 1, "seed of the faults and the churn")
	count = flag.Int("faults", 0, "how many faults to inject into each shape; the default is each sort once")
)

// faultsPerRound are in force at the same time.
const faultsPerRound = 3

func TestChaos(t *testing.T) {
	for _, s := range []shape{clustered(), single()} {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			play(t, s, cmp.Or(*count, len(s.faults)))
		})
	}
}

func play(t *testing.T, s shape, count int) {
	random := rand.New(rand.NewPCG(*seed, 0))
	r := newRig(t, s, binary.Path(t), random)
	// Whole shuffled decks, so that even a short run has every sort of fault.
	var deck []fault
	for len(deck) < count {
		next := slices.Clone(s.faults)
		random.Shuffle(len(next), func(i, j int) { next[i], next[j] = next[j], next[i] })
		deck = append(deck, next...)
	}

	var all []time.Duration
	byFault := map[string][]time.Duration{}
	for round := range slices.Chunk(deck[:count], faultsPerRound) {
		var names []string
		for _, f := range round {
			names = append(names, f.name)
		}
		took, err := r.round(round...)
		if err != nil {
			t.Fatalf("seed %d, round %d (%s): %v", *seed, len(all)+1, strings.Join(names, ", "), err)
		}
		all = append(all, took)
		for _, name := range names {
			byFault[name] = append(byFault[name], took)
		}
		t.Logf("round %d recovered in %.1f s from: %s", len(all), took.Seconds(), strings.Join(names, ", "))
	}

	summary := func(name string, times []time.Duration) {
		slices.Sort(times)
		t.Logf("%-28s %3d  median %4.1f s  longest %4.1f s", name, len(times), times[len(times)/2].Seconds(), times[len(times)-1].Seconds())
	}
	for _, name := range slices.Sorted(maps.Keys(byFault)) {
		summary(name, byFault[name])
	}
	summary("all rounds", all)
	t.Logf("%d faults, %d changes to objects and %d cloud writes, with no violation", count, r.world.changes, len(r.world.cloud.Writes()))
	t.Logf("pages: %s", r.pager)
}
