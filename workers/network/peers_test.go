package network

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

// fleet returns nodes in three zones and eight pools, the smallest of three nodes.
func fleet(size int, luck *rand.Rand) []place {
	places := make([]place, size)
	for i := range places {
		pool := min(luck.IntN(6), luck.IntN(6))
		if i < 3 {
			pool = 6
		} else if i < 10 {
			pool = 7
		}
		places[i] = place{fmt.Sprintf("node-%04d-%x", i, luck.Uint32()), [...]string{fmt.Sprint("zone-", i%3), fmt.Sprint("pool-", pool)}}
	}
	return places
}

func TestEveryNodeHasAsManyPeersAsObservers(t *testing.T) {
	for _, size := range []int{1, 2, 3, 7, 8, 100, 5000} {
		places := fleet(size, rand.New(rand.NewPCG(1, 0)))
		peers, observers, want := choosePeers(places), map[string]int{}, min(degree, size-1)
		for _, p := range places {
			own := peers[p.name]
			if len(slices.Compact(slices.Clone(own))) != want || slices.Contains(own, p.name) {
				t.Fatalf("of %d nodes, %s tries %v", size, p.name, own)
			}
			for _, peer := range own {
				observers[peer]++
			}
		}
		for _, p := range places {
			if observers[p.name] != want {
				t.Fatalf("of %d nodes, %s has %d observers", size, p.name, observers[p.name])
			}
		}
	}
}

func TestEveryPairOfZonesAndOfPoolsIsCovered(t *testing.T) {
	for seed := range uint64(20) {
		places := fleet(200+int(seed)*50, rand.New(rand.NewPCG(seed, 0)))
		named, paths := map[string]place{}, map[link]int{}
		for _, p := range places {
			named[p.name] = p
		}
		for from, peers := range choosePeers(places) {
			for _, to := range peers {
				for _, by := range groupings {
					paths[linkBetween(by, named[from], named[to])]++
				}
			}
		}
		if want := 3*3 + 8*8; len(paths) != want {
			t.Errorf("seed %d: %d links have a path, want %d", seed, len(paths), want)
		}
	}
}

func TestAJoinChangesFewLists(t *testing.T) {
	const joins = 20
	for _, size := range []int{200, 2000} {
		places := fleet(size+joins, rand.New(rand.NewPCG(1, 0)))
		changed, before := 0, choosePeers(places[:size])
		for i := range joins {
			after := choosePeers(places[:size+i+1])
			for name, peers := range before {
				if !slices.Equal(peers, after[name]) {
					changed++
				}
			}
			before = after
		}
		t.Logf("a join to %d nodes changes %.1f lists", size, float64(changed)/joins)
		if changed > joins*3*degree {
			t.Errorf("%d joins to %d nodes changed %d lists", joins, size, changed)
		}
	}
}
