package fabric

import (
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/ports/beacons"
)

// serviceTries is how many connections one check of the Service may make, as in a real beacon.
const serviceTries = 4

type node struct {
	Place
	fault Fault
	luck  *rand.Rand
	beacon
}

// beacon is all that a node's beacon forgets when it is replaced.
type beacon struct {
	address            netip.Addr
	plan               beacons.Plan
	planned, nextRound time.Time
	report             beacons.Report
	tries              int
}

// follow takes up a plan, and returns what is known of the things in it.
func (n *node) follow(plan beacons.Plan, now time.Time) beacons.Report {
	if now.Sub(n.planned) > beacons.PlanLife {
		n.plan, n.report = beacons.Plan{}, beacons.Report{}
	}
	if !slices.Equal(plan.Peers, n.plan.Peers) {
		peers := make([]beacons.PeerReport, len(plan.Peers))
		for i, peer := range plan.Peers {
			peers[i].Node = peer.Node
			if before := slices.Index(n.plan.Peers, peer); before >= 0 {
				peers[i] = n.report.Peers[before]
			}
		}
		n.report.Peers = peers
	}
	n.plan, n.planned = plan, now

	report := n.report
	report.Node, report.Peers = n.Name, slices.Clone(report.Peers)
	report.Starved, report.Crowded = n.fault == Starved, n.fault == Crowded
	return report
}

// makeRounds makes the rounds that have come due.
func (w *Network) makeRounds(n *node, now time.Time) {
	for ; !n.nextRound.After(now); n.nextRound = n.nextRound.Add(beacons.Interval) {
		runs := n.fault != Dead && n.fault != Starved && n.fault != Stopped
		if runs && n.nextRound.Sub(n.planned) <= beacons.PlanLife {
			w.makeRound(n)
		}
	}
}

func (w *Network) makeRound(n *node) {
	note := func(check *beacons.Check, cause beacons.Cause) {
		n.tries++
		*check = check.With(cause)
	}
	for i, peer := range n.plan.Peers {
		result, to := &n.report.Peers[i], w.byAddress[peer.Pod.Addr()]
		small := w.toBeacon(n, to)
		if small == beacons.Passed && to.Name != peer.Node {
			small = beacons.Stranger
		}
		note(&result.Pod, small)
		if small == beacons.Passed {
			note(&result.Large, w.try(n, w.carriesLarge(n, to)))
		}
		if to == nil || to.Name != peer.Node {
			to = w.byName[peer.Node] // its beacon has moved
		}
		if peer.Host.IsValid() {
			note(&result.Host, w.try(n, w.reachesHost(n, to)))
		}
	}
	if n.plan.Service.IsValid() {
		note(&n.report.Service, w.toService(n))
	}
	note(&n.report.APIServer, w.try(n, w.hasServices(n)))
	note(&n.report.DNS, w.try(n, w.resolves(n)))
}

// try returns how a try ends that passes if it works and is not lost.
func (w *Network) try(n *node, works bool) beacons.Cause {
	if works && n.luck.Float64() >= w.conditions.Loss {
		return beacons.Passed
	}
	return beacons.Timeout
}

func (w *Network) toBeacon(from, to *node) beacons.Cause {
	cause := w.try(from, to != nil && w.reachesPods(from, to) && to.fault != Crowded)
	switch {
	case cause == beacons.Passed && to.fault == Stopped:
		return beacons.Refused
	case cause == beacons.Passed && to.fault == Starved:
		return beacons.Silent
	}
	return cause
}

func (w *Network) toService(n *node) (cause beacons.Cause) {
	if !w.hasServices(n) {
		return beacons.Timeout
	}
	for range serviceTries {
		cause = w.toBeacon(n, w.nodes[n.luck.IntN(len(w.nodes))])
		if cause == beacons.Passed {
			break
		}
	}
	return cause
}

func (w *Network) resolves(n *node) bool {
	if !w.hasServices(n) || n.fault == DropsDNS || w.conditions.DNSDown {
		return false
	}
	on := w.conditions.DNSOn
	return len(on) == 0 || w.reachesPods(n, w.byName[on[n.luck.IntN(len(on))]])
}

func (w *Network) hasServices(n *node) bool {
	return n.sends() && n.fault != NoServiceRules && !w.conditions.ServicesDown
}

func (n *node) sends() bool {
	return n.fault != BridgeDown && n.fault != DropsPeers && n.fault != DropsOutgoing
}

func (w *Network) reachesHost(from, to *node) bool {
	cut := w.conditions.Cut != nil && w.conditions.Cut(from.Place, to.Place)
	return from.sends() && to.fault != Dead && to.fault != DropsPeers && !cut
}

func (w *Network) reachesPods(from, to *node) bool {
	return w.reachesHost(from, to) && to.fault != BridgeDown && to.fault != DropsIncoming
}

func (w *Network) carriesLarge(from, to *node) bool {
	dropped := w.conditions.DropsLarge != nil && w.conditions.DropsLarge(from.Place, to.Place)
	return from.fault != SmallMTU && to.fault != SmallMTU && !dropped
}
