package network

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/ports/beacons"
	"github.com/rollcall/rollcall/internal/sim/fabric"
)

// simulation drives the worker's own choice of peers, judge and waits on a simulated
// network. It leaves out the stream, which would take most of the time.
type simulation struct {
	luck    *rand.Rand
	now     time.Time
	network *fabric.Network
	worker  *worker
	nodes   []*node
	plans   []beacons.Plan
	mesh    events.Mesh
}

func newSimulation(size int, seed uint64) *simulation {
	s := &simulation{luck: rand.New(rand.NewPCG(seed, 0)), now: time.Unix(1e9, 0), worker: new(worker)}
	s.network = fabric.New(seed, func() time.Time { return s.now })
	for i, p := range fleet(size, s.luck) {
		n := &node{
			place: p, index: i, member: true, ready: true,
			address: netip.AddrPortFrom(loopback(2, i), beacons.Port), host: netip.AddrPortFrom(loopback(1, i), beacons.HostPort),
		}
		s.network.Start(fabric.Place{Name: p.name, Zone: p.groups[byZone], Pool: p.groups[byPool]}, n.address.Addr())
		s.nodes = append(s.nodes, n)
	}
	s.worker.updatePeers(s.nodes)
	for _, n := range s.nodes {
		s.plans = append(s.plans, planFor(n, netip.MustParseAddrPort(where.Service)))
	}
	s.askAfter(0)
	return s
}

func (s *simulation) askAfter(d time.Duration) {
	s.now = s.now.Add(d)
	for i, n := range s.nodes {
		n.report, n.err = s.network.Ask(context.Background(), n.address, s.plans[i])
	}
}

// inject brings about one to three faults, and returns what must be said of them.
// Each is a node's, except that the first is a link's or DNS's in one trial of four.
func (s *simulation) inject(conditions fabric.Conditions) (want []string, broken []string) {
	faults := 1 + s.luck.IntN(3)
	pair := func(prefix string, groups int) (a, b string) {
		order := s.luck.Perm(groups)
		return fmt.Sprint(prefix, min(order[0], order[1])), fmt.Sprint(prefix, max(order[0], order[1]))
	}
	switch s.luck.IntN(16) {
	case 0:
		a, b := pair("zone-", 3)
		conditions.Cut, want = between(zoneOf, a, b), []string{"ZoneLinkDown between zone " + a + " and zone " + b}
	case 1:
		a, b := pair("pool-", 8)
		conditions.Cut, want = between(poolOf, a, b), []string{"PoolLinkDown between pool " + a + " and pool " + b}
	case 2:
		a, b := pair("zone-", 3)
		conditions.DropsLarge, want = between(zoneOf, a, b), []string{"PathDropsLargePackets between zone " + a + " and zone " + b}
	case 3:
		conditions.DNSDown, want = true, []string{"ClusterDNSDown"}
	}
	s.network.Set(conditions)
	for len(want) < faults {
		name, c := s.nodes[s.luck.IntN(len(s.nodes))].name, nodeFaults[s.luck.IntN(len(nodeFaults))]
		// Nothing could show that a node's DNS fails while every node's does.
		if slices.Contains(broken, name) || conditions.DNSDown && c.fault == fabric.DropsDNS {
			continue
		}
		s.network.Break(name, c.fault)
		want, broken = append(want, name+" "+c.want.reason), append(broken, name)
	}
	slices.Sort(want)
	return want, broken
}

// round returns the blames and findings that would stand published after one more round.
func (s *simulation) round(standings []standing) (said []string, blamed []string) {
	s.askAfter(beacons.Interval)
	j := judge(evidence{now: s.now, nodes: s.nodes, mesh: s.mesh})
	s.mesh = events.Mesh{Result: events.Result{Findings: s.worker.settleFindings(j)}, Worked: j.worked}
	for i, n := range s.nodes {
		standings[i].settle(j.conclusions[i], s.now)
		if c := standings[i].settled; c.outcome == events.OutcomeFail {
			said, blamed = append(said, n.name+" "+c.reason), append(blamed, n.name)
		}
	}
	for _, f := range s.mesh.Findings {
		words := f.Reason
		if i := strings.IndexAny(f.Message, ".,"); f.Reason != beacons.ReasonClusterDNSDown {
			_, place, _ := strings.Cut(strings.Replace(f.Message[:i], "are lost", "each other", 1), "each other")
			words += place
		}
		said = append(said, words)
	}
	slices.Sort(said)
	return said, blamed
}

// score counts trials.
type score struct{ trials, right, inTime, falseBlames int }

// trial has up to 1% loss, and DNS pods on three nodes. It ends once exactly its
// faults have been named for two rounds, or after a minute.
func (s *simulation) trial(tb testing.TB, total *score) {
	pick := func() string { return s.nodes[s.luck.IntN(len(s.nodes))].name }
	background := fabric.Conditions{Loss: s.luck.Float64() / 100, DNSOn: []string{pick(), pick(), pick()}}
	s.network.Set(background)
	s.askAfter((aloneAfter + 1) * beacons.Interval)
	s.mesh, s.worker.seen = events.Mesh{Worked: []string{checkAPI, checkDNS, checkLarge, checkPod, checkService}}, nil
	standings := slices.Repeat([]standing{{settled: reachable, pending: reachable}}, len(s.nodes))

	want, broken := s.inject(background)
	began, rightFor, innocent := s.now, 0, map[string]bool{}
	var said, blamed []string
	for rightFor < 2 && s.now.Sub(began) < time.Minute {
		said, blamed = s.round(standings)
		rightFor++
		if !slices.Equal(said, want) {
			rightFor = 0
		}
		for _, name := range blamed {
			if !slices.Contains(broken, name) {
				innocent[name] = true
			}
		}
	}

	total.trials++
	total.falseBlames += len(innocent)
	if rightFor == 2 {
		total.right++
	}
	if rightFor == 2 && s.now.Sub(began)-beacons.Interval <= deadline {
		total.inTime++
	}
	if rightFor < 2 || len(innocent) > 0 {
		tb.Logf("trial %d: want %q, got %q, falsely blamed %q", total.trials, want, said, slices.Sorted(maps.Keys(innocent)))
	}
	for _, name := range broken {
		s.network.Break(name, fabric.Well)
	}
}

// simulate runs seeded trials, on a new fleet for every fifty.
func simulate(tb testing.TB, size, trials int) score {
	var total score
	var s *simulation
	for i := range trials {
		if i%50 == 0 {
			s = newSimulation(size, uint64(i))
		}
		s.trial(tb, &total)
		if total.trials%100 == 0 {
			tb.Logf("so far: %+v", total)
		}
	}
	if 100*total.right < 99*trials || 1000*total.falseBlames >= trials {
		tb.Errorf("%+v: want 99%% right, and under one false blame in 1,000 trials", total)
	}
	return total
}

func TestSimulation(t *testing.T) {
	simulate(t, 5000, 4)
	simulate(t, 200, 200)
}

// BenchmarkSimulation makes as many trials as -benchtime says, such as 2000x.
func BenchmarkSimulation(b *testing.B) {
	total := simulate(b, 5000, b.N)
	b.ReportMetric(100*float64(total.right)/float64(b.N), "%right")
	b.ReportMetric(100*float64(total.inTime)/float64(b.N), "%in-15s")
	b.ReportMetric(float64(total.falseBlames), "false-blames")
}

func TestEveryLinkToASmallPoolIsNamed(t *testing.T) {
	for seed := range uint64(10) {
		for pool := range 6 {
			s, other := newSimulation(200, seed), fmt.Sprint("pool-", pool)
			s.askAfter(beacons.Interval)
			s.network.Set(fabric.Conditions{Cut: between(poolOf, other, "pool-6")})
			standings := make([]standing, len(s.nodes))
			var said []string
			for range deadline / beacons.Interval {
				said, _ = s.round(standings)
			}
			if want := "PoolLinkDown between pool " + other + " and pool pool-6"; !slices.Equal(said, []string{want}) {
				t.Errorf("seed %d: got %q, want %q", seed, said, want)
			}
		}
	}
}

// A try takes several packets, so it is lost several times as often as a packet.
func TestLostTriesAreNoFailingPaths(t *testing.T) {
	s := newSimulation(500, 1)
	s.network.Set(fabric.Conditions{Loss: 0.15})
	standings := make([]standing, len(s.nodes))
	for round := range 200 {
		if said, _ := s.round(standings); len(said) > 0 {
			t.Fatalf("round %d: %q", round, said)
		}
	}
}

func TestABeaconSendsAsMuchAmongFiveThousandAsAmongAHundred(t *testing.T) {
	tries := map[int]bool{}
	for _, size := range []int{100, 5000} {
		s := newSimulation(size, 1)
		s.askAfter(10 * beacons.Interval)
		for _, n := range s.nodes[:100] {
			tries[s.network.Tries(n.name)] = true
		}
	}
	if len(tries) != 1 || tries[0] {
		t.Errorf("beacons made these numbers of tries: %v", slices.Sorted(maps.Keys(tries)))
	}
}
