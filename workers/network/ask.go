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

// updatePeers chooses the peers anew if the mesh's members have changed.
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
}

// askAll hands each beacon its plan, and notes its report. All are asked at once,
// so that a zone which does not answer delays the round no more than one node does.
func (w *worker) askAll(ctx context.Context, nodes []*node, service string) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	serviceAddress, _ := netip.ParseAddrPort(service) // what does not parse is not tried
	named := byName(nodes)
	var asking sync.WaitGroup
	for _, n := range filter(nodes, (*node).expected) {
		plan := planFor(n, w.peers[n.name], named, serviceAddress)
		asking.Go(func() { n.report, n.err = w.Beacons.Ask(ctx, n.address, plan) })
	}
	asking.Wait()
}

// planFor leaves out the peers that have no beacon just now.
func planFor(n *node, peers []string, named map[string]*node, service netip.AddrPort) beacons.Plan {
	plan := beacons.Plan{Node: n.name, Peers: make([]beacons.Peer, 0, len(peers)), Service: service}
	for _, name := range peers {
		if peer := named[name]; peer.expected() {
			plan.Peers = append(plan.Peers, beacons.Peer{Node: name, Pod: peer.address, Host: peer.host})
		}
	}
	return plan
}
