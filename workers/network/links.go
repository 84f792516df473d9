package network

import "slices"

// findLinks notes the broken links, and returns the paths that are on none of them.
func (l *location) findLinks(by grouping, paths []path, nodes []*node) []path {
	group := numberGroups(by, nodes)
	pairOf := func(p path) pair { return pair{group[p.from.index], group[p.to.index]} }
	tallies := map[pair]*tally{}
	for _, p := range paths {
		// A pool that is rebooted on purpose must not pass for a link.
		if !p.passes() && (p.from.cordoned || p.to.cordoned) {
			continue
		}
		t := tallies[pairOf(p)]
		if t == nil {
			t = new(tally)
			tallies[pairOf(p)] = t
		}
		t.add(p)
	}

	broken := map[pair]bool{}
	for k, t := range tallies {
		// Where a side fails within itself too, the fault is its nodes'.
		within := tallies[pair{k.from, k.from}].allFail() || tallies[pair{k.to, k.to}].allFail()
		if !within && (t.allFail() || t.failsWith(tallies[pair{k.to, k.from}])) {
			broken[k] = true
			l.links[t.failing[0].link(by)] = t.failing
		}
	}
	if len(broken) == 0 {
		return paths
	}
	return slices.DeleteFunc(slices.Clone(paths), func(p path) bool { return broken[pairOf(p)] })
}

// pair is a link, by the numbers of its groups. They hash much faster than names.
type pair struct{ from, to int32 }

// numberGroups returns a number for each node's group, by the node's index.
func numberGroups(by grouping, nodes []*node) []int32 {
	numbers, byName := make([]int32, len(nodes)), map[string]int32{}
	for i, n := range nodes {
		number, known := byName[n.groups[by]]
		if !known {
			number = int32(len(byName))
			byName[n.groups[by]] = number
		}
		numbers[i] = number
	}
	return numbers
}

// tally is how the paths of one link stand. A nil tally has no paths.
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

// down reports whether next to none of the paths passes, and some have failed for a while.
func (t *tally) down() bool { return t != nil && nearlyAll(t.missed, t.paths) && len(t.failing) > 0 }

// allFail reports whether the link is down, and no one node accounts for that.
func (t *tally) allFail() bool { return t.down() && spread(t.failing) }

// failsWith is allFail for a link together with its way back. All the paths out of
// a small pool may begin at one node.
func (t *tally) failsWith(back *tally) bool {
	return t.down() && back.down() && spread(slices.Concat(t.failing, back.failing))
}

// spread reports whether no one node is at an end of all these paths, which must be some.
func spread(paths []path) bool {
	avoids := func(n *node) bool {
		return slices.ContainsFunc(paths, func(p path) bool { return p.from != n && p.to != n })
	}
	return avoids(paths[0].from) && avoids(paths[0].to)
}
