package network

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/ports/beacons"
	"github.com/rollcall/rollcall/internal/text"
)

const (
	// named is how many paths, links or nodes a message names.
	named = 6
	// maxNodeFindings keeps the mesh within the size of an event.
	maxNodeFindings = 20
)

// finding is one of the mesh's, with how long it must hold before it is published.
type finding struct {
	events.Finding
	wait time.Duration
}

func clusterFinding(reason string, severity events.Severity, wait time.Duration, format string, args ...any) finding {
	message := fmt.Sprintf(format, args...)
	return finding{events.Finding{Kind: events.KindCluster, Name: events.Self, Reason: reason, Severity: severity, Message: message}, wait}
}

// only returns a list of one finding.
func only(reason string, severity events.Severity, wait time.Duration, message string) []finding {
	return []finding{clusterFinding(reason, severity, wait, "%s", message)}
}

// meshFindings returns the faults that are no single node's.
func (j *judgement) meshFindings() []finding {
	return slices.Concat(j.beaconFindings(), j.linkFindings(), j.pathFindings(), j.largeFindings(), j.sharedFindings(), j.hostFindings())
}

// published returns the open finding with this reason and object, or the zero value.
func (j *judgement) published(reason, name string) events.Finding {
	for _, f := range j.mesh.Findings {
		if f.Reason == reason && f.Name == name {
			return f
		}
	}
	return events.Finding{}
}

// beaconFindings says why the network as a whole is not judged.
func (j *judgement) beaconFindings() []finding {
	expected := filter(j.nodes, (*node).expected)
	waiting := filter(j.nodes, func(n *node) bool { return !n.expected() && n.absent.noEvidence && n.absent != noBeacon })
	switch {
	case len(waiting) > len(expected):
		return notChecked(reasonNotRunning, "Most beacons do not run, so the network is not checked. On %s: %s", excerpt(waiting[0].name), waiting[0].absent.message)
	case len(expected) == 0 && slices.ContainsFunc(j.nodes, func(n *node) bool { return n.absent == noBeacon }):
		return notChecked(reasonNotRunning, "No node has a beacon, so the network is not checked. Compare --beacon-namespace with the DaemonSet's namespace.")
	case j.blind && len(j.pod.links) == 0:
		first := expected[slices.IndexFunc(expected, func(n *node) bool { return !n.answered() })]
		return notChecked(beacons.ReasonUnreachable, "Most beacons do not answer the network worker, so the network is not checked. "+
			"The worker must run on the cluster's pod network, and no NetworkPolicy may keep it from port %d. On %s: %s",
			beacons.Port, excerpt(first.name), unanswered(first.err).message)
	case j.pod.everywhere:
		return notChecked(beacons.ReasonIsolated, "No beacon reaches another, so nobody is blamed. Either a NetworkPolicy shuts them off, "+
			"or no pod reaches another node's, as when a firewall drops the overlay's port.")
	case j.shutOff():
		return notChecked(beacons.ReasonIsolated, "The beacons reach each other, but neither DNS nor the API server's Service, so those are not checked. "+
			"Most likely a NetworkPolicy keeps them to their namespace.")
	}
	return nil
}

func notChecked(reason, format string, args ...any) []finding {
	return only(reason, events.SeverityWarning, lasting, fmt.Sprintf(format, args...))
}

// linkFindings returns one finding for the broken links between zones, and one for pools.
func (j *judgement) linkFindings() []finding {
	var all []finding
	for _, by := range groupings {
		var failing []path
		links := filter(slices.Collect(maps.Keys(j.pod.links)), func(k link) bool { return k.by == by })
		for _, k := range links {
			failing = append(failing, j.pod.links[k]...)
		}
		if len(links) == 0 {
			continue
		}
		reason := behindLink[by].reason
		f := clusterFinding(reason, events.SeverityCritical, nextRound,
			"Pods do not reach each other %s. Suspect the routes, firewall rules or security groups in between.", describeLinks(links))

		// Pools are sometimes kept apart on purpose.
		broke := by == byZone || slices.ContainsFunc(failing, path.passedLately)
		if !broke {
			f.Severity = events.SeverityWarning
		}
		// A zone or pool that has died is reported as that, and soon leaves the mesh.
		if !slices.ContainsFunc(failing, func(p path) bool { return p.to.answered() || j.host.reached[p.to.index] }) {
			f.wait = lasting
		}
		all = append(all, f)
	}
	return all
}

// describeLinks returns, for instance, "between zone a and zone b, from zone a to zone c".
func describeLinks(links []link) string {
	var words []string
	for _, k := range links {
		from, to := describeGroup(k.by, k.from), describeGroup(k.by, k.to)
		switch both := slices.Contains(links, link{k.by, k.to, k.from}); {
		case !both:
			words = append(words, "from "+from+" to "+to)
		case k.from < k.to:
			words = append(words, "between "+from+" and "+to)
		}
	}
	slices.Sort(words)
	return text.Some(words, named)
}

func describeGroup(by grouping, name string) string {
	if name == "" {
		return "the nodes of no " + by.String()
	}
	return by.String() + " " + excerpt(name)
}

func describePaths(paths []path) string {
	words := make([]string, len(paths))
	for i, p := range paths {
		words[i] = "from " + excerpt(p.from.name) + " to " + excerpt(p.to.name)
	}
	return text.Some(words, named)
}

// pathFindings lists the pairs that fit no cause.
func (j *judgement) pathFindings() []finding {
	paths := j.pod.unexplained
	if len(paths) == 0 || j.blind {
		return nil
	}
	wait := lasting
	if slices.ContainsFunc(paths, func(p path) bool { return p.to.answered() }) {
		wait = nextRound
	}
	return []finding{clusterFinding(beacons.ReasonPathsFailing, events.SeverityWarning, wait,
		"Pods do not reach each other %s. That fits no single node, zone or pool, so nobody is blamed.", describePaths(paths))}
}

// largeFindings says where large packets are lost, other than at one node.
func (j *judgement) largeFindings() []finding {
	var where string
	switch {
	case j.large.everywhere:
		where = "between any two nodes"
	case len(j.large.links) > 0:
		where = describeLinks(slices.Collect(maps.Keys(j.large.links)))
	case len(j.large.unexplained) > 0:
		where = describePaths(j.large.unexplained)
	default:
		return nil
	}
	return []finding{clusterFinding(reasonLargePackets, events.SeverityWarning, nextRound,
		"Small packets pass and full-size ones are lost %s, so large replies and TLS handshakes may hang. "+
			"The pods' MTU is more than the way can carry.", where)}
}

// sharedFindings reports a Service or DNS that fails on many nodes alike.
func (j *judgement) sharedFindings() []finding {
	const neverWorked = " It has never worked for the beacons, so it may be shut to them on purpose."
	const servicesFail = "Pods reach each other by their own addresses, but on no node by a Service's. Suspect kube-proxy, or what replaces it."
	const dnsFails = "Pods reach each other, but DNS queries fail on every node. Suspect the cluster's DNS pods and their Service."
	switch {
	case j.shutOff():
		return nil
	case j.servicesDown() && j.hasWorked(checkService):
		return only(beacons.ReasonServicesDown, events.SeverityCritical, nextRound, servicesFail)
	case j.servicesDown():
		return only(beacons.ReasonServicesDown, events.SeverityWarning, lasting, servicesFail+neverWorked)
	case j.service.down():
		return only(beacons.ReasonServicesDown, events.SeverityWarning, lasting,
			"No node reaches the beacons' own Service, although the API server's works. Check its selector and its port.")
	case j.dns.down() && !j.hasWorked(checkDNS):
		return only(beacons.ReasonClusterDNSDown, events.SeverityWarning, lasting, dnsFails+neverWorked)
	case j.dns.down():
		return only(beacons.ReasonClusterDNSDown, events.SeverityCritical, nextRound, dnsFails)
	case j.dns.lossy():
		return only(beacons.ReasonClusterDNSLossy, events.SeverityWarning, lasting,
			"A fifth or more of all DNS queries fail, so lookups are slow. Suspect one of the cluster's DNS pods, or the node that it is on.")
	case 2*j.api.failing > len(j.api.nodes) && j.hasWorked(checkAPI):
		return only(beacons.ReasonAPIService, events.SeverityWarning, lasting,
			"On most nodes, pods no longer reach the API server by its Service. Suspect that Service's endpoints, or a firewall before them.")
	}
	return nil
}

// hostFindings reports the nodes whose pods are reached, and whose own address has
// ceased to be. That is no verdict, since it is also what a new firewall rule does.
func (j *judgement) hostFindings() []finding {
	broke := map[*node]bool{}
	for _, p := range j.hostPaths {
		if j.host.cannotReceive[p.to] && (p.passedLately() || j.published(reasonHostUnreachable, p.to.name).Reason != "") {
			broke[p.to] = true
		}
	}
	var all []finding
	for _, n := range j.nodes {
		if broke[n] && j.conclusions[n.index] == reachable && !n.cordoned && len(all) < maxNodeFindings {
			all = append(all, finding{wait: nextRound, Finding: events.Finding{
				Kind: events.KindNode, Name: n.name, Reason: reasonHostUnreachable, Severity: events.SeverityWarning,
				Message: fmt.Sprintf("Other nodes' pods reach its pods, but no longer its host on port %d. Suspect its firewall.", beacons.HostPort),
			}})
		}
	}
	return all
}

// excerpt makes a name from outside safe to show: one short line, all printable.
func excerpt(words string) string { return text.Excerpt(words, 100) }
