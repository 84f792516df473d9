package lease

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/rollcall/rollcall/internal/pool/roster"
)

func someMembers(random *rand.Rand, n int) []candidate {
	members := make([]candidate, n)
	for i := range members {
		members[i].id = fmt.Sprint(random.Uint64())
	}
	return members
}

func TestSharesDifferByOneAtMost(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		clusters, partitions := []string{"a"}, 16
		if random.IntN(2) == 0 {
			clusters, partitions = nil, 1
			for i := range 1 + random.IntN(40) {
				clusters = append(clusters, fmt.Sprint("c", i))
			}
		}
		members := someMembers(random, 1+random.IntN(20))
		owners := assign(clusters, partitions, members, nil, nil, nil)

		load := map[string]int{}
		for _, m := range members {
			load[m.id] = 0
		}
		for _, id := range owners {
			load[id]++
		}
		loads := slices.Sorted(maps.Values(load))
		if len(owners) != len(clusters)*partitions || loads[len(loads)-1]-loads[0] > 1 {
			t.Fatalf("%d clusters of %d partitions were shared as %v", len(clusters), partitions, loads)
		}
	}
}

func TestJoinAndLeaveMoveOnlyThatMembersShare(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 200 {
		members := someMembers(random, 2+random.IntN(18))
		mover := members[0].id
		before := assign([]string{"a"}, 16, members[1:], nil, nil, nil)
		joined := assign([]string{"a"}, 16, members, nil, before, nil)
		left := assign([]string{"a"}, 16, members[1:], nil, joined, nil)
		for u, id := range joined {
			if id != mover && (before[u] != id || left[u] != id) {
				t.Fatalf("with %d members, partition %d moved between two that stayed", len(members), u.partition)
			}
		}
		if again := assign([]string{"a"}, 16, members, nil, joined, nil); !maps.Equal(again, joined) {
			t.Fatal("a settled assignment moved")
		}
	}
}

func TestNamedMembersAndReservations(t *testing.T) {
	members := []candidate{{id: "hub"}, {id: "spoke", clusters: []string{"edge"}}}
	got := assign([]string{"core", "dead", "edge"}, 1, members, map[string]bool{"dead": true}, nil, nil)
	want := map[unit]string{{"core", 0}: "hub", {"edge", 0}: "spoke"}
	if !maps.Equal(got, want) {
		t.Errorf("assigned %v, want %v", got, want)
	}
}

func TestObserverCountsOnlyTimeInWhichItHearsItself(t *testing.T) {
	const ttl = 5 * time.Second
	now := time.Now()
	o := observer{interval: time.Second}
	own := heartbeat{ID: "own", Entry: roster.Entry{TTL: ttl}}
	silent := heartbeat{ID: "silent", Entry: roster.Entry{TTL: ttl}, sequence: 1}
	beatAfter := func(d time.Duration) (live int) {
		now = now.Add(d)
		own.sequence++
		return len(o.live(now, own, []heartbeat{own, silent}))
	}

	beatAfter(0)
	if beatAfter(time.Minute) != 2 {
		t.Fatal("an outage of NATS made a peer lapse")
	}
	for range 4 {
		if beatAfter(time.Second) != 2 {
			t.Fatal("a peer lapsed before its TTL")
		}
	}
	if beatAfter(time.Second) != 1 {
		t.Fatal("a peer outlived its TTL")
	}
	if silent.sequence++; beatAfter(time.Second) != 2 {
		t.Fatal("a peer that came back is not live")
	}
}

func TestNewcomerDoesNotWaitForTheLongDead(t *testing.T) {
	now := time.Now()
	own, dead := heartbeat{ID: "own", sequence: 2}, heartbeat{ID: "dead", Entry: roster.Entry{TTL: 5 * time.Second}, sequence: 1}
	own.Seen, dead.Seen = now, now.Add(-time.Hour)
	o := observer{interval: time.Second}
	if live := o.live(now, own, []heartbeat{own, dead}); len(live) != 1 {
		t.Errorf("live members: %v", live)
	}
	dead.ID = "a spoke whose reservation was lifted just now"
	if live := o.live(now, own, []heartbeat{own, dead}); len(live) != 1 {
		t.Errorf("live members, later: %v", live)
	}
}

func TestTokenHoldsOnlyWhatKeysAllow(t *testing.T) {
	if got, want := Token("arn:aws/me@x.y+é="), "arn=3Aaws/me=40x=2Ey=2B=C3=A9=3D"; got != want {
		t.Errorf("Token = %s, want %s", got, want)
	}
}

func clusterNames(n int) (names []string) {
	for i := range n {
		names = append(names, fmt.Sprint("c", i))
	}
	return names
}

// Each role sees the processes join in an order of its own, as when all start at once.
func TestAllRolesOfAClusterEndInOneProcess(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	roles := map[string]int{"capability": 1, "nodeprobe": 16, "triage": 1}
	for range 20 {
		clusters, table := clusterNames(16+random.IntN(60)), newContents()
		pools, claims := map[string][]candidate{}, map[string]map[unit]string{}
		step := func(role string) {
			claims[role] = assign(clusters, roles[role], pools[role], nil, claims[role], table.homes(role, pools[role]))
			for u, owner := range claims[role] {
				table.claims[claimSubject(role, u)] = claim{Role: role, Cluster: u.cluster, Partition: u.partition, Owner: owner}
			}
		}
		for _, role := range []string{"triage", "nodeprobe", "capability"} {
			for _, p := range random.Perm(4) {
				m := candidate{id: fmt.Sprint(role, p), process: fmt.Sprint("process", p)}
				table.heartbeats[m.id] = heartbeat{ID: m.id, Process: m.process}
				pools[role] = append(pools[role], m)
				step(role)
			}
		}
		step("nodeprobe")
		step("triage")

		held := map[string]map[string]bool{}
		for _, claim := range table.claims {
			process := table.heartbeats[claim.Owner].Process
			if held[process] == nil {
				held[process] = map[string]bool{}
			}
			held[process][claim.Cluster] = true
		}
		for process, set := range held {
			if n := len(set); n < len(clusters)/4 || n > (len(clusters)+3)/4 {
				t.Fatalf("%s works on %d of %d clusters", process, n, len(clusters))
			}
		}
	}
}

func TestClustersAreSplitWhileFewOrBesideAnOlderMember(t *testing.T) {
	a, b := candidate{id: "a", process: "1"}, candidate{id: "b", process: "2"}
	for name, tc := range map[string]struct {
		clusters int
		members  []candidate
		want     int // of the first cluster's partitions, for each member that has any
	}{
		"many":            {8, []candidate{a, b}, 16},
		"few":             {7, []candidate{a, b}, 8},
		"an older member": {8, []candidate{a, {id: "b"}}, 8},
	} {
		owners, got := assign(clusterNames(tc.clusters), 16, tc.members, nil, nil, nil), 0
		for p := range 16 {
			if owners[unit{"c0", p}] == owners[unit{"c0", 0}] {
				got++
			}
		}
		if got != tc.want {
			t.Errorf("%s: one member has %d partitions, want %d", name, got, tc.want)
		}
	}
}
