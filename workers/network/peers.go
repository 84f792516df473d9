package network

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"slices"
)

const (
	// degree is how many peers each beacon tries, and how many try it.
	degree = 6
	// pathsPerLink is how many paths should lead from each zone to each zone, and
	// from each pool to each pool. With fewer, one node could pass for the link.
	pathsPerLink = 3
	// maxGroups is the most zones, or pools, whose pairs are covered on purpose.
	maxGroups = 128
)

// grouping is a way to group nodes: by zone or by pool.
type grouping int

const (
	byZone grouping = iota
	byPool
)

var groupings = [...]grouping{byZone, byPool}

func (g grouping) String() string { return [...]string{"zone", "pool"}[g] }

// place is a node's name, and its group under each grouping.
type place struct {
	name   string
	groups [len(groupings)]string
}

// link is the way from one zone to another, or from one pool to another.
type link struct {
	by       grouping
	from, to string
}

func linkBetween(by grouping, from, to place) link { return link{by, from.groups[by], to.groups[by]} }

// choosePeers returns the sorted peers of each node, by name.
//
// The nodes stand on a ring in the order of their names' hashes, and each tries
// the next few. So every node has as many observers as peers, and one that joins
// changes only its neighbours' lists. A ring covers a small pool only by chance,
// so links that lack paths then get them by swaps, which keep both numbers.
func choosePeers(nodes []place) map[string][]string {
	r := newRing(nodes)
	// Every link gets its first path before any gets a second.
	for want := 1; want <= pathsPerLink; want++ {
		for _, by := range groupings {
			r.cover(by, want, func(l link) bool { return r.paths[l] < want })
		}
	}
	// A link whose paths all meet at one node could not be told from that node.
	for _, by := range groupings {
		narrow := r.narrowLinks(by)
		r.cover(by, pathsPerLink-1, func(l link) bool { return narrow[l] })
	}
	chosen := make(map[string][]string, len(nodes))
	for i, node := range r.nodes {
		for _, peer := range r.peers[i] {
			chosen[node.name] = append(chosen[node.name], r.nodes[peer].name)
		}
		slices.Sort(chosen[node.name])
	}
	return chosen
}

// ring holds who tries whom. A node is its index in nodes.
type ring struct {
	nodes            []place
	peers, observers [][]int
	paths            map[link]int
}

// edge says that one node tries another.
type edge struct{ from, to int }

func newRing(nodes []place) *ring {
	hashes := make(map[string]uint64, len(nodes))
	for _, node := range nodes {
		hashes[node.name] = hash(node.name)
	}
	r := &ring{nodes: slices.Clone(nodes), peers: make([][]int, len(nodes)), observers: make([][]int, len(nodes)), paths: map[link]int{}}
	slices.SortFunc(r.nodes, func(a, b place) int {
		return cmp.Or(cmp.Compare(hashes[a.name], hashes[b.name]), cmp.Compare(a.name, b.name))
	})
	for i := range nodes {
		for step := range min(degree, len(nodes)-1) {
			r.add(edge{i, (i + 1 + step) % len(nodes)})
		}
	}
	return r
}

func hash(name string) uint64 {
	sum := sha256.Sum256([]byte(name))
	return binary.BigEndian.Uint64(sum[:])
}

func (r *ring) link(by grouping, e edge) link { return linkBetween(by, r.nodes[e.from], r.nodes[e.to]) }

func (r *ring) count(e edge, change int) {
	for _, by := range groupings {
		r.paths[r.link(by, e)] += change
	}
}

func (r *ring) add(e edge) {
	r.peers[e.from] = append(r.peers[e.from], e.to)
	r.observers[e.to] = append(r.observers[e.to], e.from)
	r.count(e, +1)
}

func (r *ring) remove(e edge) {
	r.peers[e.from] = slices.DeleteFunc(r.peers[e.from], func(peer int) bool { return peer == e.to })
	r.observers[e.to] = slices.DeleteFunc(r.observers[e.to], func(observer int) bool { return observer == e.from })
	r.count(e, -1)
}

func (r *ring) canAdd(e edge) bool { return e.from != e.to && !slices.Contains(r.peers[e.from], e.to) }

// narrowLinks says of each link between two groups whether all its paths begin at
// one node, or all end at one.
func (r *ring) narrowLinks(by grouping) map[link]bool {
	edges := map[link][]edge{}
	for from, peers := range r.peers {
		for _, to := range peers {
			l := r.link(by, edge{from, to})
			edges[l] = append(edges[l], edge{from, to})
		}
	}
	narrow := map[link]bool{}
	for l, all := range edges {
		oneSource := !slices.ContainsFunc(all, func(e edge) bool { return e.from != all[0].from })
		oneTarget := !slices.ContainsFunc(all, func(e edge) bool { return e.to != all[0].to })
		narrow[l] = l.from != l.to && (oneSource || oneTarget)
	}
	return narrow
}

// cover gives one more path to each link that lacks one, from links that have more than want.
func (r *ring) cover(by grouping, want int, lacks func(link) bool) {
	members := map[string][]int{}
	for i, node := range r.nodes {
		members[node.groups[by]] = append(members[node.groups[by]], i)
	}
	if len(members) > maxGroups {
		return
	}
	groups := slices.Sorted(maps.Keys(members))
	for _, from := range groups {
		for _, to := range groups {
			if l := (link{by, from, to}); lacks(l) {
				r.addPath(l, members[from], members[to], want)
			}
		}
	}
}

// addPath makes one of the sources try one of the targets, if any can.
func (r *ring) addPath(l link, sources, targets []int, want int) {
	// Paths that share no node tell a link from a node, so the least used go first.
	used := map[int]int{}
	for _, source := range sources {
		for _, peer := range r.peers[source] {
			if r.link(l.by, edge{source, peer}) == l {
				used[source]++
				used[peer]++
			}
		}
	}
	ins := r.spareEdges(l, targets, used, want, func(target int) (all []edge) {
		for _, observer := range r.observers[target] {
			all = append(all, edge{observer, target})
		}
		return all
	})
	outs := r.spareEdges(l, sources, used, want, func(source int) (all []edge) {
		for _, peer := range r.peers[source] {
			all = append(all, edge{source, peer})
		}
		return all
	})
	for _, out := range outs {
		for _, in := range ins {
			if r.swap(out, in, want) {
				return
			}
		}
	}
}

// spareEdges returns a few of these nodes' edges whose links can do without them.
func (r *ring) spareEdges(l link, nodes []int, used map[int]int, want int, edgesOf func(int) []edge) []edge {
	// Each link begins at its own point of the ring, so that the swaps spread over the
	// group, and so that a node which joins elsewhere does not move them.
	point := hash(l.from + "\x00" + l.to)
	start, _ := slices.BinarySearchFunc(nodes, point, func(node int, point uint64) int { return cmp.Compare(hash(r.nodes[node].name), point) })
	nodes = slices.Concat(nodes[start:], nodes[:start])
	slices.SortStableFunc(nodes, func(a, b int) int { return used[a] - used[b] })

	var spare []edge
	for _, node := range nodes {
		for _, e := range edgesOf(node) {
			if r.hasMore(e, want) {
				spare = append(spare, e)
			}
		}
		if len(spare) >= 2*degree {
			break
		}
	}
	return spare
}

// hasMore reports whether each link of an edge has more than this many paths.
func (r *ring) hasMore(e edge, than int) bool {
	return r.paths[r.link(byZone, e)] > than && r.paths[r.link(byPool, e)] > than
}

// swap turns a→x and y→b into a→b and y→x, unless that leaves a link short of paths.
func (r *ring) swap(out, in edge, want int) bool {
	wanted, other := edge{out.from, in.to}, edge{in.from, out.to}
	if !r.canAdd(wanted) || !r.canAdd(other) {
		return false
	}
	r.count(out, -1) // the two may be of one link
	spare := r.hasMore(in, want)
	r.count(out, +1)
	if spare {
		r.remove(out)
		r.remove(in)
		r.add(wanted)
		r.add(other)
	}
	return spare
}
