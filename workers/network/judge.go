package network

import (
	"cmp"
	"slices"

	"github.com/rollcall/rollcall/events"
)

// The checks, as [events.Mesh] names them.
const (
	checkPod     = "pod"
	checkLarge   = "mtu"
	checkService = "service"
	checkAPI     = "apiserver"
	checkDNS     = "dns"
)

// judgement is what one round's evidence amounts to.
type judgement struct {
	evidence
	// conclusions has one for each node, by its index.
	conclusions []conclusion
	// findings are the faults that are no single node's.
	findings []finding
	// worked names the checks that have passed on most nodes, now or before, sorted.
	worked []string

	podPaths, hostPaths, largePaths []path
	pod, host, large                *location
	// doubts are the nodes that a fault other than their own cuts off from others.
	doubts map[*node]conclusion
	// sharedChecks are those of the nodes that nothing cuts off.
	*sharedChecks
	// behindLinks holds those of the nodes behind a broken link, by zone and pool.
	behindLinks map[[len(groupings)]string]*sharedChecks
	// blind says that fewer than half of the beacons answered.
	blind bool
	// stuckAlike says that most beacons cannot start, which is then no node's fault.
	stuckAlike bool
	// hostsOpen says that pods may connect to hosts in this cluster at all.
	hostsOpen bool
	// hostMissed are the nodes to whose own address a connection has just failed.
	hostMissed map[*node]bool
}

// judge joins the beacons' views. It reads no clock, and changes nothing.
func judge(e evidence) *judgement {
	j := &judgement{evidence: e, conclusions: make([]conclusion, len(e.nodes)), hostMissed: map[*node]bool{}}
	expected, stuck := count(e.nodes, (*node).expected), count(e.nodes, func(n *node) bool { return n.stuck })
	j.blind = 2*count(e.nodes, (*node).answered) < expected
	j.stuckAlike = stuck >= expected

	j.podPaths, j.hostPaths, j.largePaths = e.paths()
	j.pod = locate(j.podPaths, e.nodes, !j.blind)
	j.host = locate(j.hostPaths, e.nodes, !j.blind)
	j.large = locate(j.largePaths, e.nodes, !j.blind)
	j.doubts = j.pod.inDoubt(e.nodes)
	j.hostsOpen = slices.Contains(j.host.reached, true)
	for _, p := range j.hostPaths {
		if !p.passes() {
			j.hostMissed[p.to] = true
		}
	}

	j.gatherByReach()
	j.worked = j.everWorked()

	for _, n := range e.nodes {
		j.conclusions[n.index] = j.conclude(n)
	}
	j.findings = j.meshFindings()
	return j
}

// gatherByReach gathers the checks of Services and DNS. They are comparable only
// between nodes that reach the same pods.
func (j *judgement) gatherByReach() {
	var connected []*node
	behind := map[[len(groupings)]string][]*node{}
	for _, n := range j.nodes {
		switch inDoubt, doubted := j.doubts[n]; {
		case !n.credible() || j.pod.blames(n) || j.pod.everywhere || j.blind:
		case !doubted:
			connected = append(connected, n)
		case inDoubt != pathsFail:
			behind[n.groups] = append(behind[n.groups], n)
		}
	}
	j.sharedChecks, j.behindLinks = gatherShared(connected), map[[len(groupings)]string]*sharedChecks{}
	for groups, alike := range behind {
		if len(alike) > witnesses {
			j.behindLinks[groups] = gatherShared(alike)
		}
	}
}

func (j *judgement) everWorked() []string {
	mostPass := func(paths []path) bool { return 2*count(paths, path.passes) > len(paths) }
	worked := slices.Clone(j.mesh.Worked)
	for check, works := range map[string]bool{
		checkPod: mostPass(j.podPaths), checkLarge: mostPass(j.largePaths),
		checkService: j.service.works(), checkAPI: j.api.works(), checkDNS: j.dns.works(),
	} {
		if works {
			worked = append(worked, check)
		}
	}
	slices.Sort(worked)
	return slices.Compact(worked)
}

func (j *judgement) hasWorked(check string) bool { return slices.Contains(j.worked, check) }

// shutOff reports whether the beacons reach each other and nothing else, as under a
// NetworkPolicy that keeps a namespace to itself.
func (j *judgement) shutOff() bool {
	return j.dns.down() && nearlyAll(j.api.missing, len(j.api.nodes)) && !j.servicesDown() &&
		(j.hasWorked(checkAPI) || !j.hasWorked(checkDNS))
}

// servicesDown reports whether no node reaches a Service. The beacons' own failing
// alone is a mistake in that Service.
func (j *judgement) servicesDown() bool {
	return j.service.down() && !j.api.works() && len(j.api.nodes) > 0
}

// conclude returns the conclusion on one node. The deepest cause comes first.
func (j *judgement) conclude(n *node) conclusion {
	inDoubt, doubted := j.doubts[n]
	switch {
	case n.stuck && !j.stuckAlike:
		return beaconCannotStart
	case !n.expected():
		return n.absent
	case j.pod.blames(n):
		return j.pathFault(n)
	case doubted && inDoubt != pathsFail:
		return cmp.Or(j.faultBehindLink(n), inDoubt)
	case j.blind && !misconfigured(n.err):
		return workerBlind
	case doubted:
		return inDoubt
	case j.pod.everywhere:
		return isolated
	case !n.answered():
		return unanswered(n.err)
	case n.report.Starved:
		return beaconStarved
	case n.crowded() && !j.pod.reached[n.index]:
		return beaconCrowded
	}
	passes := j.pod.reached[n.index] && j.pod.reaches[n.index]
	switch {
	case n.starting && (!passes || j.missesWhatWorks(n)):
		return nodeStarting
	case !passes:
		return tooFewPeers
	}
	return j.beyondPeers(n)
}

// faultBehindLink returns the fault that a node has besides a broken link, or zero.
// The link may be what keeps it from a Service or DNS, so it is held only against
// the nodes of its own zone and pool.
func (j *judgement) faultBehindLink(n *node) conclusion {
	alike := j.behindLinks[n.groups]
	switch {
	case j.large.blames(n):
		return largePacketsDropped
	case alike == nil || n.starting:
		return conclusion{}
	}
	return alike.ownFault(n, len(j.nodes))
}

// missesWhatWorks reports whether a node has just failed a check that most nodes pass.
func (j *judgement) missesWhatWorks(n *node) bool {
	return j.service.works() && j.service.misses(n) || j.dns.works() && j.dns.misses(n)
}

// pathFault names the fault of a node whose paths all fail, in one direction or both.
func (j *judgement) pathFault(n *node) conclusion {
	hostToo := j.hostsOpen && j.hostMissed[n] && !j.host.reached[n.index]
	switch {
	case j.pod.reached[n.index]:
		return cannotSend
	case j.pod.reaches[n.index] && hostToo:
		return hostCannotReceive
	case j.pod.reaches[n.index]:
		return podsCannotReceive
	case hostToo:
		return hostNetworkDown
	}
	return podNetworkDown
}

// beyondPeers returns the conclusion on a node whose small packets pass both ways.
func (j *judgement) beyondPeers(n *node) conclusion {
	switch own := j.ownFault(n, len(j.nodes)); {
	case j.large.blames(n):
		return largePacketsDropped
	case own != conclusion{}:
		return own
	case j.servicesDown() && j.hasWorked(checkService):
		return serviceDown
	case j.shutOff() && j.hasWorked(checkDNS):
		return isolated
	case j.dns.down() && j.hasWorked(checkDNS):
		return dnsDown
	case j.service.fails(n) && !j.service.down(), j.dns.fails(n) && !j.dns.down():
		return inconclusive
	}
	return reachable
}

// pathsFrom returns how each node's paths stand, by its index. It leaves out those
// of which the round says nothing certain.
func (j *judgement) pathsFrom() [][]events.Path {
	all := make([][]events.Path, len(j.nodes))
	for i, n := range j.nodes {
		all[i] = make([]events.Path, 0, len(n.peers))
	}
	for _, p := range j.podPaths {
		switch {
		case p.passes():
			all[p.from.index] = append(all[p.from.index], events.Path{To: p.to.name, Outcome: events.OutcomePass})
		case j.pod.certain(p):
			all[p.from.index] = append(all[p.from.index], events.Path{To: p.to.name, Outcome: events.OutcomeFail, Layer: events.LayerPod})
		}
	}
	// deepen makes a path that has one outcome so far fail at a layer.
	deepen := func(p path, sofar events.Outcome, layer events.Layer) {
		for i, known := range all[p.from.index] {
			if known.To == p.to.name && known.Outcome == sofar {
				all[p.from.index][i].Outcome, all[p.from.index][i].Layer = events.OutcomeFail, layer
			}
		}
	}
	for _, p := range j.hostPaths {
		if j.hostsOpen && p.fails() {
			deepen(p, events.OutcomeFail, events.LayerHost)
		}
	}
	for _, p := range j.largePaths {
		if j.large.certain(p) {
			deepen(p, events.OutcomePass, events.LayerMTU)
		}
	}
	return all
}
