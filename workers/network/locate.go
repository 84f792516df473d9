package network

import (
	"maps"
	"slices"
)

// witnesses is how many other nodes must bear out a node's fault. With one, either
// end of the path could be the cause.
const witnesses = 2

// location is where the failures of one layer lie.
type location struct {
	// everywhere says that next to no path passes. Nothing narrower is then named.
	everywhere bool
	// links holds the failing paths of each broken link.
	links map[link][]path
	// cannotReceive and cannotSend are the nodes at fault.
	cannotReceive, cannotSend map[*node]bool
	// unexplained are the paths that keep failing, and fit none of those.
	unexplained []path

	// reached and reaches are the nodes at the end, and at the start, of a path that passes.
	reached, reaches map[*node]bool
}

func (l *location) blames(n *node) bool { return l.cannotReceive[n] || l.cannotSend[n] }

// explainedByNode reports whether a node's own fault accounts for a failing path.
func (l *location) explainedByNode(p path) bool { return l.blames(p.from) || l.blames(p.to) }

// certain reports whether a path's failure is beyond bad luck: it has a known cause, or has lasted.
func (l *location) certain(p path) bool {
	if !p.fails() {
		return false
	}
	onLink := l.links[p.link(byZone)] != nil || l.links[p.link(byPool)] != nil
	return onLink || l.everywhere || l.explainedByNode(p) || p.check.FailedInARow() >= aloneAfter
}

// locate finds the fewest causes that account for the failing paths. It rests on
// one rule: a path that passes clears both its ends, and the link between them.
// Links come first, since a node whose observers are all behind one is not at fault.
func locate(paths []path, nodes int, blameNodes bool) *location {
	l := &location{
		links: map[link][]path{}, cannotReceive: map[*node]bool{}, cannotSend: map[*node]bool{},
		reached: make(map[*node]bool, nodes), reaches: make(map[*node]bool, nodes),
	}
	missed := 0
	for _, p := range paths {
		if p.passes() {
			l.reaches[p.from], l.reached[p.to] = true, true
		} else {
			missed++
		}
	}
	if !slices.ContainsFunc(paths, path.fails) {
		return l // as nearly always
	}
	if nearlyAll(missed, len(paths)) {
		l.everywhere = true
		return l
	}

	for _, by := range groupings {
		paths = l.findLinks(by, paths)
	}
	if blameNodes {
		l.findNodes(paths, nodes)
	}
	// Between two small groups, every path may happen to touch a broken node.
	maps.DeleteFunc(l.links, func(_ link, failing []path) bool {
		return !slices.ContainsFunc(failing, func(p path) bool { return !l.explainedByNode(p) })
	})
	l.unexplained = filter(paths, func(p path) bool { return p.check.FailedInARow() >= aloneAfter && !l.explainedByNode(p) })
	return l
}

// findLinks notes the broken links, and returns the paths that are on none of them.
func (l *location) findLinks(by grouping, paths []path) []path {
	tallies := map[link]*tally{}
	for _, p := range paths {
		// A pool that is rebooted on purpose must not pass for a link.
		if !p.passes() && (p.from.cordoned || p.to.cordoned) {
			continue
		}
		t := tallies[p.link(by)]
		if t == nil {
			t = new(tally)
			tallies[p.link(by)] = t
		}
		t.add(p)
	}
	for k, t := range tallies {
		// Where a side fails within itself too, the fault is its nodes'.
		if t.allFail() && !tallies[link{by, k.from, k.from}].allFail() && !tallies[link{by, k.to, k.to}].allFail() {
			l.links[k] = t.failing
		}
	}
	if len(l.links) == 0 {
		return paths
	}
	return slices.DeleteFunc(slices.Clone(paths), func(p path) bool { return l.links[p.link(by)] != nil })
}

// tally is how the paths of one link stand.
type tally struct {
	paths, missed int
	failing       []path
}

func (t *tally) add(p path) {
	t.paths++
	if !p.passes() {
		t.missed++
	}
	if p.fails() {
		t.failing = append(t.failing, p)
	}
}

// allFail reports whether next to none of the paths passes, and no one node is at
// an end of all that fail. A nil tally has no paths.
func (t *tally) allFail() bool {
	if t == nil || !nearlyAll(t.missed, t.paths) {
		return false
	}
	avoids := func(n *node) bool {
		return slices.ContainsFunc(t.failing, func(p path) bool { return p.from != n && p.to != n })
	}
	return len(t.failing) > 1 && avoids(t.failing[0].from) && avoids(t.failing[0].to)
}

// findNodes notes the nodes that no path reaches, and those from which none passes.
// A failure counts against one end only if the other end is known to work.
func (l *location) findNodes(paths []path, nodes int) {
	failsIn, failsOut := map[*node]int{}, map[*node]int{}
	failing := filter(paths, path.fails)
	for _, p := range failing {
		if l.reaches[p.from] && !l.reached[p.to] {
			failsIn[p.to]++
		}
		if l.reached[p.to] && !l.reaches[p.from] {
			failsOut[p.from]++
		}
	}

	// A cut that follows neither zones nor pools, such as one between two subnets,
	// leaves some nodes with all their peers on the far side by chance.
	suspect := func(n *node) bool { return failsIn[n] >= witnesses || failsOut[n] >= witnesses }
	elsewhere := count(failing, func(p path) bool { return !suspect(p.from) && !suspect(p.to) })
	rate := ratio(elsewhere, elsewhere+count(paths, path.passes))
	for n, failures := range failsIn {
		l.cannotReceive[n] = failures >= witnesses && beyondChance(failures, rate, nodes)
	}
	for n, failures := range failsOut {
		l.cannotSend[n] = failures >= witnesses && beyondChance(failures, rate, nodes)
	}
}

// inDoubt returns the nodes that a fault other than a node's own cuts off from others.
func (l *location) inDoubt(nodes []*node) map[*node]conclusion {
	doubts := map[*node]conclusion{}
	for _, p := range l.unexplained {
		doubts[p.from], doubts[p.to] = pathsFail, pathsFail
	}
	for _, by := range slices.Backward(groupings[:]) {
		cut := map[string]bool{}
		for k := range l.links {
			if k.by == by {
				cut[k.from], cut[k.to] = true, true
			}
		}
		for _, n := range nodes {
			if cut[n.groups[by]] {
				doubts[n] = behindLink[by]
			}
		}
	}
	return doubts
}
