package network

import (
	"errors"
	"math"
	"net/netip"
	"slices"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/ports/beacons"
)

const (
	// failAfter is how many tries in a row must fail for a check to count as failing.
	failAfter = 3
	// aloneAfter is the same for a path that fails with no other to bear it out.
	// Where other paths lose tries, it takes more.
	aloneAfter = 5
)

// evidence is all that one round's conclusions rest on.
type evidence struct {
	now time.Time
	// nodes are sorted by name.
	nodes []*node
	// mesh is the one last published.
	mesh events.Mesh
	// stale says that the watch is broken, so that the nodes may be out of date.
	stale bool
}

// node is what is known of one node in one round.
type node struct {
	place
	// index is its position among the round's nodes.
	index int
	// address is the beacon's, and host the node's own. Each may be zero.
	address, host netip.AddrPort
	// member says that the node is given peers and observers.
	member bool
	// absent says why the node's beacon is neither asked nor tried. It is zero if it is.
	absent conclusion
	// stuck says that its beacon has waited too long for an address.
	stuck bool
	// ready says that Kubernetes holds the beacon to be ready.
	ready bool
	// starting says that the node or its beacon is new, and has not passed yet.
	starting bool
	cordoned bool

	// peers are those in its beacon's plan, in that order.
	peers []*node
	// report counts only if err is nil.
	report beacons.Report
	err    error
}

func (n *node) expected() bool { return n.absent.reason == "" }
func (n *node) answered() bool { return n.expected() && n.err == nil }

// credible reports whether the node's beacon gave results that are current.
func (n *node) credible() bool { return n.answered() && !n.report.Starved }

func (n *node) crowded() bool { return n.answered() && n.report.Crowded }

// results yields each peer of a credible node, and what its beacon has found of it.
func (n *node) results(yield func(*node, *beacons.PeerReport) bool) {
	if !n.credible() {
		return
	}
	for i := range min(len(n.peers), len(n.report.Peers)) {
		peer, result := n.peers[i], &n.report.Peers[i]
		if result.Node == peer.name && !yield(peer, result) {
			return
		}
	}
}

// path is one check from one node to another, of which something is known.
type path struct {
	from, to *node
	check    *beacons.Check
}

func (p path) passes() bool { return p.check.FailedInARow() == 0 }
func (p path) fails() bool  { return p.check.FailedInARow() >= failAfter }

func (p path) link(by grouping) link { return linkBetween(by, p.from.place, p.to.place) }

// passedLately reports whether the path worked within the beacon's memory.
func (p path) passedLately() bool { return p.check.Failed() < p.check.Tries }

// paths returns what is known of each layer between the nodes.
func (e evidence) paths() (pod, host, large []path) {
	room := degree * len(e.nodes)
	pod, host, large = make([]path, 0, room), make([]path, 0, room), make([]path, 0, room)
	for _, from := range e.nodes {
		for to, peer := range from.results {
			pod = appendKnown(pod, path{from, to, &peer.Pod})
			host = appendKnown(host, path{from, to, &peer.Host})
			// A peer that is short of CPU returns no large packet either.
			if peer.Pod.FailedInARow() == 0 && to.credible() {
				large = appendKnown(large, path{from, to, &peer.Large})
			}
		}
	}
	return pod, host, large
}

// unproven returns the starting nodes at an end of a path that has yet to pass.
// Routes to a new node reach some of its peers before others.
func (e evidence) unproven() map[*node]bool {
	unproven := map[*node]bool{}
	for _, from := range e.nodes {
		for to, peer := range from.results {
			if peer.Pod.PassedInARow() > 0 {
				continue
			}
			unproven[from], unproven[to] = from.starting, to.starting
		}
	}
	return unproven
}

// appendKnown leaves out a path whose failure may not be the network's.
func appendKnown(paths []path, p path) []path {
	if !tells(*p.check) || !p.passes() && p.excused() {
		return paths
	}
	return append(paths, p)
}

// excused reports whether a beacon at either end is starting, or the one at the far
// end cannot take connections for a reason of its own.
func (p path) excused() bool {
	restarting := p.check.Cause == beacons.Refused && (!p.to.ready || errors.Is(p.to.err, beacons.ErrNotListening))
	return restarting || p.to.crowded() || p.from.starting || p.to.starting
}

// notTheNetwork are the causes of failures that say nothing against a network.
var notTheNetwork = []beacons.Cause{beacons.Silent, beacons.Stranger, beacons.Guarded}

// tells reports whether a check's last try says anything of the network.
func tells(c beacons.Check) bool {
	return c.Tries > 0 && (c.FailedInARow() == 0 || !slices.Contains(notTheNetwork, c.Cause))
}

// beyondChance reports whether so many failures together would hardly ever come by
// luck to any of so many nodes or paths, where each try fails at this rate.
func beyondChance(failures int, rate float64, among int) bool {
	return math.Pow(rate, float64(failures))*float64(among) < 1e-4
}

// nearlyAll reports whether part is at least nine tenths of all, and not nothing.
func nearlyAll(part, all int) bool { return part > 0 && 10*part >= 9*all }

// ratio is zero if all is.
func ratio(part, all int) float64 { return float64(part) / float64(max(all, 1)) }

func count[T any](items []T, test func(T) bool) int {
	n := 0
	for _, item := range items {
		if test(item) {
			n++
		}
	}
	return n
}

func filter[T any](items []T, keep func(T) bool) []T {
	var kept []T
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}
