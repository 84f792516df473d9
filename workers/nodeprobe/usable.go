package nodeprobe

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/ports/nodes"
)

// kindPool is the kind of a finding about a node pool.
const kindPool events.Kind = "pool"

// obstacle is what keeps pods off a node. The zero value means that nothing does.
// Taints of the owner's own choosing are none: some pods are meant to tolerate them.
type obstacle struct {
	cause string
	// since is zero if it is not known.
	since time.Time
	// routine says that it should pass by itself.
	routine bool
	// onlyCordon says that it is a cordon, and that no other marker explains it.
	onlyCordon bool
}

const causeCordon = "cordoned"

func (pol *policy) obstacleOf(v nodeVerdict) obstacle {
	// A node without kube-proxy, or without traffic, still runs pods.
	if v.probe.Verdict.Failing() && !proxyFault(v.probe.Reason) && !onlyNetwork(v.probe) {
		cause := v.probe.Reason
		if fatal := pol.badConditions(v.node, nodes.WeightFatal); cause == reasonFatalCondition && len(fatal) > 0 {
			cause = excerpt(fatal[0].Type)
		}
		return obstacle{cause: cause, since: v.probe.FailingSince, routine: v.excused()}
	}
	// Memory pressure turns away only the pods that request nothing.
	for _, pressure := range []string{"DiskPressure", "PIDPressure"} {
		if c := conditionOf(v.node, pressure); c.Status == events.StatusTrue {
			return obstacle{cause: pressure, since: c.Since, routine: v.excused()}
		}
	}
	for _, f := range v.probe.Findings {
		if f.Reason == reasonStartupStuck {
			return obstacle{cause: f.Reason, since: f.Since, routine: v.excused()}
		}
	}
	// Someone sets this one on a dead node, and must take it off once the node is back.
	for _, t := range v.node.Taints {
		if t.Key == "node.kubernetes.io/out-of-service" {
			return obstacle{cause: "out of service", since: t.TimeAdded, routine: v.excused()}
		}
	}
	if since, cordoned := v.probe.Markers[signCordon]; cordoned {
		return obstacle{cause: causeCordon, since: since, routine: v.excused(), onlyCordon: !v.excused() || v.probe.Planned.By == byCordon}
	}
	if slices.ContainsFunc(startupTaints, func(s sign) bool { return !v.probe.Markers[s.name].IsZero() }) {
		return obstacle{cause: "starting", routine: true}
	}
	return obstacle{}
}

// unusableFindings reports a cluster, or else each pool, in which no node can run a pod.
func (pol *policy) unusableFindings(all []nodeVerdict) []events.Finding {
	var workers, reserved []obstacle
	pools := map[string][]obstacle{}
	for _, v := range all {
		if pol.beingRemoved(v) {
			continue // a pool that is being scaled to zero has no nodes
		}
		o := pol.obstacleOf(v)
		if v.node.Pool != "" {
			pools[v.node.Pool] = append(pools[v.node.Pool], o)
		}
		if slices.ContainsFunc(controlPlaneRoles, func(role string) bool { return hasTaint(v.node, role) }) {
			reserved = append(reserved, o)
		} else {
			workers = append(workers, o)
		}
	}
	// Nodes that are reserved for the control plane count only where there are no others.
	if len(workers) == 0 {
		workers = reserved
	}
	if unusable(workers) || allCordoned(workers) {
		finding := clusterFinding(nodes.ReasonNoUsableNode, events.SeverityCritical, "No node can run a new pod: "+countCauses(workers)+".")
		finding.Since = latest(workers)
		return []events.Finding{finding}
	}

	var findings []events.Finding
	for _, pool := range slices.Sorted(maps.Keys(pools)) {
		if obstacles := pools[pool]; unusable(obstacles) && len(findings) < maxListed {
			findings = append(findings, events.Finding{
				Kind: kindPool, Name: pool, Reason: nodes.ReasonPoolUnusable, Severity: events.SeverityWarning, Since: latest(obstacles),
				Message: fmt.Sprintf("No node of pool %s can run a new pod: %s.", excerpt(pool), countCauses(obstacles)),
			})
		}
	}
	return findings
}

func (pol *policy) beingRemoved(v nodeVerdict) bool {
	return len(v.probe.Markers) > 0 && slices.ContainsFunc(pol.markers, func(m marker) bool {
		return m.removal && !v.probe.Markers[m.sign.name].IsZero()
	})
}

// unusable reports whether every node has an obstacle, and routine work does not
// explain that. An old cordon beside a planned reboot is still routine.
func unusable(obstacles []obstacle) bool {
	routine, fault := false, false
	for _, o := range obstacles {
		switch {
		case o.cause == "":
			return false
		case o.routine:
			routine = true
		case o.cause != causeCordon:
			fault = true
		}
	}
	return len(obstacles) > 0 && (fault || !routine)
}

// allCordoned reports whether there are several nodes, and each has a bare cordon.
// A tool that reboots nodes leaves some in service, so that is no routine.
func allCordoned(obstacles []obstacle) bool {
	return len(obstacles) > 1 && !slices.ContainsFunc(obstacles, func(o obstacle) bool { return !o.onlyCordon })
}

// latest returns when the last node became unusable.
func latest(obstacles []obstacle) time.Time {
	return slices.MaxFunc(obstacles, func(a, b obstacle) int { return a.since.Compare(b.since) }).since
}

// countCauses returns, for instance, "2 DiskPressure, 1 cordoned".
func countCauses(obstacles []obstacle) string {
	counts := map[string]int{}
	for _, o := range obstacles {
		counts[o.cause]++
	}
	var words []string
	for _, cause := range slices.Sorted(maps.Keys(counts)) {
		words = append(words, fmt.Sprint(counts[cause], " ", cause))
	}
	return strings.Join(words, ", ")
}
