package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/adapters/providerid"
	"github.com/rollcall/rollcall/internal/ports/nodes"
	"github.com/rollcall/rollcall/internal/report/balancers"
	"github.com/rollcall/rollcall/internal/text"
	"github.com/rollcall/rollcall/workers"
)

// checklist is what rollcall looks at for an item, and how each came out.
type checklist []checkResult

type checkResult struct {
	name string
	events.ProbePart
}

// part adds a check that a worker has made. If none has, untested says why.
func (l *checklist) part(name string, part events.ProbePart, untested string) {
	if part.Outcome == "" {
		part = events.ProbePart{Outcome: events.OutcomeUnknown, Message: untested}
	}
	*l = append(*l, checkResult{name, part})
}

func (l *checklist) unknown(name, why string) { l.part(name, events.ProbePart{}, why) }

func (l *checklist) judge(name string, passed bool, message string) {
	outcome := events.OutcomeFail
	if passed {
		outcome = events.OutcomePass
	}
	l.part(name, events.ProbePart{Outcome: outcome, Message: message}, "")
}

// addChecklist adds the sections on what was checked, and on what could not be.
func (c *scope) addChecklist(e *Explanation) {
	var list checklist
	switch item := e.Item.(type) {
	case Node:
		list = slices.Concat(probeChecks(item), c.networkChecks(item), kubernetesChecks(item))
	case Cluster:
		list = slices.Concat(c.controlPlaneChecks(), fleetChecks(item))
	case Service:
		list = serviceChecks(item, c.balancerOf(workers.Get[events.Balancer](c, item.Name)))
	case Group:
		list = groupChecks(item)
	}
	checked, unchecked := newTable("CHECK", "OUTCOME", "DETAIL"), newTable("CHECK", "WHY")
	for _, check := range list {
		detail := textCell(cmp.Or(check.Message, check.Reason))
		if check.Outcome == events.OutcomeUnknown {
			unchecked.add(textCell(check.name), detail)
			e.unchecked = append(e.unchecked, check.name)
		} else {
			checked.add(textCell(check.name), toned(check.Outcome), detail)
		}
	}
	if len(checked.Rows) > 0 {
		e.section("Checked").Table = checked
	}
	if len(unchecked.Rows) > 0 {
		e.section("Not checked").Table = unchecked
	}
}

func probeChecks(n Node) (l checklist) {
	const all = "kubelet, kube-proxy, runtime, certificate, clock"
	switch {
	case n.probe == nil || n.LastVerdict != "":
		l.unknown(all, n.Message)
	case n.NoProbe:
		l.unknown(all, "Nodes from files are probed only with --probe.")
	default:
		l.part("kubelet", n.probe.Kubelet, "It was not asked.")
		l.part("kube-proxy", n.probe.KubeProxy, "Its health port is not probed on this node.")
		l.part("runtime", n.probe.Runtime, "No agent reports from this node.")
		l.part("certificate", n.probe.Certificate, "The prober has not seen the kubelet's certificate.")
		l.part("clock", n.probe.Clock, "The kubelet has not told the prober its time.")
	}
	return l
}

// networkChecks is empty in a cluster without beacons.
func (c *scope) networkChecks(n Node) (l checklist) {
	for _, r := range c.reaches(n.Name) {
		l.part("network", events.ProbePart{Outcome: r.Outcome, Reason: r.Reason, Message: r.Message}, "")
	}
	return l
}

func kubernetesChecks(n Node) (l checklist) {
	if n.LastReady != "" {
		l.unknown("Ready, Lease, conditions", "The Node may have changed since it was last read.")
		return l
	}
	if n.Node.Ready == "" {
		l.unknown("Ready", "The Node has no such condition.")
	} else {
		l.judge("Ready", n.Ready == events.StatusTrue, "Kubernetes says "+string(n.Ready)+".")
	}
	if n.Lease == "" {
		l.unknown("Lease", "It was not read.")
	} else {
		l.judge("Lease", n.Lease == events.LeaseFresh, "It is "+string(n.Lease)+".")
	}

	var bad, unlisted []string
	for _, condition := range n.Conditions {
		switch {
		case nodes.Policy{}.Weigh(condition) != nodes.WeightIgnore, n.blames(condition):
			bad = append(bad, condition.Type+"="+string(condition.Status))
		case condition.Type != "Ready" && !nodes.KnownCondition(condition.Type):
			unlisted = append(unlisted, condition.Type)
		}
	}
	l.judge("conditions", len(bad) == 0, cmp.Or(strings.Join(bad, ", "), "None that is known to be a problem is set."))
	for _, name := range unlisted {
		l.unknown(name, "The built-in table lacks this condition, so it counts only with a --condition-rule.")
	}
	return l
}

// blames reports whether one of the prober's findings names a condition. A report
// does not have the prober's --condition-rule, so this is how it learns of one.
func (n Node) blames(condition events.Condition) bool {
	named := " " + condition.Type + "=" + string(condition.Status)
	return n.probe != nil && condition.Type != "Ready" &&
		slices.ContainsFunc(n.probe.Findings, func(f events.Finding) bool { return strings.Contains(f.Message, named) })
}

func (c *scope) controlPlaneChecks() (l checklist) {
	plane := valueOf(workers.Get[events.Cluster](c, events.Self)).ControlPlane
	if stale := c.unlisted(events.KindNode); stale != nil {
		l.unknown("control plane", stale.Message)
		return l
	}
	const untested = "The cluster's source does not tell."
	l.part("API server", plane.Readyz, untested)
	l.part("scheduler", plane.Scheduler, untested)
	l.part("controller manager", plane.ControllerManager, untested)
	l.part("API server's certificate", plane.Certificate, untested)
	l.part("rollcall's credential", plane.Credential, untested)
	return l
}

// fleetChecks sums up a cluster's nodes, groups and health checks.
func fleetChecks(sum Cluster) (l checklist) {
	l.count("nodes", sum.Nodes, "rollcall get nodes says why", "None is known.")
	l.count("groups", sum.Groups, "rollcall get groups says why", "None is known.")
	l.count("health checks", sum.HealthChecks, "rollcall get healthchecks says why", "None is known; they need --cloud gce.")
	return l
}

// count adds a check for the things whose state is known, and one for the others.
func (l *checklist) count(name string, counts Counts, hint, none string) {
	var known []string
	unknown, passed := 0, true
	for _, state := range slices.Sorted(maps.Keys(counts)) {
		if isUnknown(state) {
			unknown += counts[state]
			continue
		}
		known = append(known, state)
		passed = passed && !toned(state).isAmiss()
	}
	if len(known) > 0 {
		l.judge(name, passed, counts.Only(known...))
	}
	switch total := counts.Total(); {
	case total == 0:
		l.unknown(name, none)
	case unknown == total:
		l.unknown(name, fmt.Sprintf("The state of none is known; %s.", hint))
	case unknown > 0:
		l.unknown(fmt.Sprintf("%d of %d %s", unknown, total, name), fmt.Sprintf("Their state is unknown; %s.", hint))
	}
}

func serviceChecks(s Service, balancer Balancer) (l checklist) {
	if s.Stale != nil {
		return nil
	}
	switch readiness := balancers.Readiness(&s.Service); {
	case readiness == "":
		l.unknown("ready pods", "Its EndpointSlices were not read.")
	case readiness != events.ReadinessSome:
		l.judge("ready pods", false, "It has none.")
	case s.Endpoints == nil || len(s.Endpoints.Nodes) == 0:
		l.judge("ready pods", true, "It has ready endpoints.")
	default:
		l.judge("ready pods", true, "On "+text.Count(len(s.Endpoints.Nodes), "node")+".")
	}
	switch {
	case s.Type != "LoadBalancer":
	case balancer.State == "":
		l.unknown("load balancer", "No balancer worker has reported on it.")
	case balancer.State == events.BalancerServing, balancer.State == events.BalancerDegraded, balancer.State == events.BalancerDown:
		l.judge("load balancer", balancer.State == events.BalancerServing, string(balancer.State)+": "+balancer.Reason+".")
	default:
		l.unknown("load balancer", string(balancer.State)+": "+balancer.Reason+".")
	}
	if len(s.HealthChecks) == 0 && balancer.Variant != providerid.GCE {
		return l // only GCE has such checks
	}
	states := Counts{}
	for _, check := range s.HealthChecks {
		states[string(check.State)]++
	}
	l.count("health checks", states, "see above", "None is known for this Service.")
	return l
}

func groupChecks(g Group) (l checklist) {
	if g.Status == events.GroupUnknown {
		l.unknown("up to date", g.Message)
	} else {
		l.judge("up to date", g.NeedUpdate == 0, fmt.Sprintf("%d of %s.", g.UpToDate, text.Count(g.Members, "member")))
	}
	switch {
	case g.Cloud == "":
		l.unknown("size", "Only its Nodes are known. Its target needs --cloud.")
	case g.LastStatus != "":
		l.unknown("size", "The counts above are the last that were read.")
	default:
		l.judge("size", g.ShortSince.IsZero(), fmt.Sprintf("Its target is %d.", g.Target))
	}
	return l
}
