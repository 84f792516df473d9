package network

import (
	"context"
	"net/netip"
	"slices"
	"sync"

	"github.com/rollcall/rollcall/internal/ports/beacons"
)

// askTimeout leaves half of a round for judging and publishing.
const askTimeout = beacons.Interval / 2

// updatePeers gives each node those of its peers that have a beacon just now. It
// chooses them anew if the mesh's members have changed.
func (w *worker) updatePeers(nodes []*node) {
	members := make([]place, 0, len(nodes))
	for _, n := range nodes {
		if n.member {
			members = append(members, n.place)
		}
	}
	if !slices.Equal(members, w.members) {
		w.members, w.peers = members, choosePeers(members)
	}

	expected := make(map[string]*node, len(nodes))
	for _, n := range filter(nodes, (*node).expected) {
		expected[n.name] = n
	}
	for _, n := range nodes {
		n.peers = make([]*node, 0, degree)
		for _, name := range w.peers[n.name] {
			if peer := expected[name]; peer != nil {
				n.peers = append(n.peers, peer)
			}
		}
	}
}

// askAll hands each beacon its plan, and notes its report. All are asked at once,
// so that a zone which does not answer delays the round no more than one node does.
func (w *worker) askAll(ctx context.Context, nodes []*node, service string) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	serviceAddress, _ := netip.ParseAddrPort(service) // what does not parse is not tried
	var asking sync.WaitGroup
	for _, n := range filter(nodes, (*node).expected) {
		plan := planFor(n, serviceAddress)
		asking.Go(func() { n.report, n.err = w.Beacons.Ask(ctx, n.address, plan) })
	}
	asking.Wait()
}

func planFor(n *node, service netip.AddrPort) beacons.Plan {
	plan := beacons.Plan{Node: n.name, Peers: make([]beacons.Peer, len(n.peers)), Service: service}
	for i, peer := range n.peers {
		plan.Peers[i] = beacons.Peer{Node: peer.name, Pod: peer.address, Host: peer.host}
	}
	return plan
}
