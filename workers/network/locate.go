package network

import (
	"maps"
	"math/bits"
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

	// reached and reaches say, by index, which nodes are at the end, and at the start,
	// of a path that passes.
	reached, reaches []bool
	// paths is their number, and loss the share of tries that are lost on those that work.
	paths int
	loss  float64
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
	return onLink || l.everywhere || l.explainedByNode(p) || l.lasts(p)
}

// lasts reports whether a path has failed for longer than the other paths' luck explains.
func (l *location) lasts(p path) bool {
	run := p.check.FailedInARow()
	return run >= aloneAfter && beyondChance(run, l.loss, l.paths)
}

// recentLoss returns the share of their last few tries that the paths which work have lost.
func recentLoss(paths []path) float64 {
	tries, lost := 0, 0
	for _, p := range paths {
		if !p.fails() {
			tries += min(p.check.Tries, aloneAfter)
			lost += bits.OnesCount16(p.check.Failures % (1 << aloneAfter))
		}
	}
	return ratio(lost, tries)
}

// locate finds the fewest causes that account for the failing paths. It rests on
// one rule: a path that passes clears both its ends, and the link between them.
// Links come first, since a node whose observers are all behind one is not at fault.
func locate(paths []path, nodes []*node, blameNodes bool) *location {
	l := &location{
		links: map[link][]path{}, cannotReceive: map[*node]bool{}, cannotSend: map[*node]bool{},
		reached: make([]bool, len(nodes)), reaches: make([]bool, len(nodes)), paths: len(paths),
	}
	missed := 0
	for _, p := range paths {
		if p.passes() {
			l.reaches[p.from.index], l.reached[p.to.index] = true, true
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

	l.loss = recentLoss(paths)
	for _, by := range groupings {
		paths = l.findLinks(by, paths, nodes)
	}
	if blameNodes {
		l.findNodes(paths, count(nodes, (*node).expected))
	}
	// Between two small groups, every path may happen to touch a broken node.
	maps.DeleteFunc(l.links, func(_ link, failing []path) bool {
		return !slices.ContainsFunc(failing, func(p path) bool { return !l.explainedByNode(p) })
	})
	l.unexplained = filter(paths, func(p path) bool { return l.lasts(p) && !l.explainedByNode(p) })
	return l
}

// findNodes notes the nodes that no path reaches, and those from which none passes.
// A failure counts against one end only if the other end is known to work.
func (l *location) findNodes(paths []path, nodes int) {
	failsIn, failsOut := map[*node]int{}, map[*node]int{}
	failing := filter(paths, path.fails)
	for _, p := range failing {
		if l.reaches[p.from.index] && !l.reached[p.to.index] {
			failsIn[p.to]++
		}
		if l.reached[p.to.index] && !l.reaches[p.from.index] {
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
