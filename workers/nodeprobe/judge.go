package nodeprobe

import (
	"cmp"
	"slices"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/ports/nodes"
)

// policy is a cluster's [nodes.Policy], joined with the built-in tables.
type policy struct {
	nodes.Policy
	markers []marker
}

func newPolicy(settings nodes.Policy) *policy {
	return &policy{Policy: settings, markers: slices.Concat(ownMarkers(settings.Markers), builtinMarkers)}
}

// evidence is all that a verdict rests on.
type evidence struct {
	parts
	target target
	node   *events.Node
	// nodeChanged is when the node's last change was observed.
	nodeChanged time.Time
	// last is the verdict so far on the same Node, if any. It may be of an earlier boot.
	last *events.Probe
	// reach is what the network role says of the node. It may be zero.
	reach events.ProbePart
	// lease is empty unless the watch can be believed.
	lease events.LeaseState
	// sameAddress is another node with the same address, if there is one.
	sameAddress string
	// proxyServed says that one of the node's peers has served kube-proxy's port.
	proxyServed bool
	// runtimeReportedBroken says that the agent's last event calls the runtime down or hung.
	runtimeReportedBroken bool
	// fellSilent is when this probe began, if no kubelet answers it and this one
	// answered a moment before.
	fellSilent time.Time
}

// judge returns the verdict and the findings that the evidence gives.
func (pol *policy) judge(e evidence, now time.Time) events.Probe {
	now = stamp(now)
	p := events.Probe{
		UID: e.target.uid, BootID: e.target.bootID, Address: e.target.address,
		Kubelet: e.kubelet, Runtime: e.runtime, Certificate: e.certificate, Clock: e.clock, Since: now,
	}
	p.Proxy, p.KubeProxy = judgeProxy(e)
	p.Network = judgeNetwork(e, now)
	verdict, cause := pol.decide(e, p.KubeProxy, p.Network)
	p.Verdict, p.Reason, p.Message = verdict, cause.Reason, cause.Message
	if e.target.owns(e.last) && e.last.Verdict == p.Verdict && !e.last.Since.IsZero() {
		p.Since = e.last.Since
	}
	p.FailingSince = pol.failingSince(e, p.Verdict, now)
	p.SilentSince = silentSince(e)

	p.Markers = pol.markerTimes(e, &p, now)
	p.Starting = pol.startingParts(e, &p, now)
	work := pol.plannedWork(e, &p, now)
	p.Planned = work.planned
	if pol.cutShort(e.last, &p, work, now) {
		p.FailingSince = now // or the excused time would count as the wait, and page at once
	}
	p.Failures = countFailures(e.last, p.Verdict, work.excuses(), now)
	p.Findings = slices.Concat(
		pol.probeFindings(e, &p, work, now),
		pol.stuckFindings(e.node, &p, work, now),
		pol.conditionFindings(e.node, now),
		certificateFindings(e.certificate),
	)
	return p
}

// stamp returns a time as it reads back from the stream.
func stamp(t time.Time) time.Time { return t.UTC().Truncate(time.Millisecond) }

// up reports whether a verdict says that the node works.
func up(verdict events.Verdict) bool {
	return verdict == events.VerdictHealthy || verdict == events.VerdictDraining
}

// waitsOnTime reports whether a verdict can change although its evidence does not.
func (pol *policy) waitsOnTime(node *events.Node, p *events.Probe) bool {
	if node == nil || p == nil {
		return node != nil
	}
	return p.Failures >= flapThreshold || p.Planned.By != "" || len(p.Markers) > 0 || p.Reason == reasonProxyTerminating ||
		p.Reason == reasonReturning || len(pol.badConditions(node, nodes.WeightWarning)) > 0
}

// judgeProxy returns whether the node serves kube-proxy's port, and what counts of
// the port's answer. A failure counts only if the node or a peer has served the
// port before, and only if the machine is the right one and within reach.
func judgeProxy(e evidence) (events.ProxyState, events.ProbePart) {
	part := e.proxy
	reached := e.kubelet.Outcome != events.OutcomeUnknown && e.kubelet.Reason != reasonUnreachable
	answered := part.Outcome == events.OutcomePass || part.Reason == reasonProxyStale

	var state events.ProxyState
	switch {
	case part.Outcome == "" || e.kubelet.Reason == reasonWrongMachine:
		return "", events.ProbePart{}
	case answered:
		return events.ProxyServing, part
	case e.last != nil && e.last.Proxy == events.ProxyServing:
		state = events.ProxyServing
	case part.Reason == reasonProxyDown && e.kubelet.Outcome == events.OutcomePass:
		state = events.ProxyAbsent
	case e.last != nil:
		state = e.last.Proxy
	}
	switch {
	case !reached && part.Reason != reasonProxyDown:
		part = events.ProbePart{}
	case state != events.ProxyServing && !e.proxyServed:
		part = unknown(reasonProxyNotServed, "Neither this node nor one like it has served kube-proxy's health port, so it does not count.")
	}
	return state, part
}

// decide returns the verdict and its cause. The deepest fault comes first.
func (pol *policy) decide(e evidence, proxy, network events.ProbePart) (events.Verdict, events.ProbePart) {
	kubelet := e.kubelet
	kubelet.Message += leaseSays[kubelet.Reason][e.lease]
	fatal := pol.badConditions(e.node, nodes.WeightFatal)
	switch {
	case kubelet.Reason == reasonUnreachable && e.node.Ready != events.StatusFalse:
		return events.VerdictUnreachable, kubelet
	case kubelet.Outcome == events.OutcomeFail:
		return events.VerdictUnhealthy, kubelet
	case e.runtime.Outcome == events.OutcomeFail:
		return events.VerdictUnhealthy, e.runtime
	case notReady(e.node):
		return events.VerdictUnhealthy, whyNotReady(e.node, kubelet, proxy)
	case len(fatal) > 0:
		return events.VerdictUnhealthy, fail(reasonFatalCondition, "The node reports "+describeConditions(fatal)+".")
	case network.Outcome == events.OutcomeFail && proxy.Outcome != events.OutcomeFail:
		return events.VerdictUnhealthy, network
	case kubelet.Outcome != events.OutcomePass:
		return events.VerdictUnknown, kubelet
	case proxy.Outcome == events.OutcomeFail:
		return events.VerdictUnhealthy, proxy
	case proxy.Outcome == events.OutcomeUnknown && proxy.Reason != reasonProxyNotServed:
		return events.VerdictUnknown, proxy
	case e.runtime.Outcome == events.OutcomeUnknown && e.runtimeReportedBroken:
		return events.VerdictUnknown, e.runtime
	case network.Reason == reasonReturning:
		return events.VerdictUnknown, network
	case proxy.Reason == reasonDraining, proxy.Reason == reasonProxyTerminating:
		return events.VerdictDraining, proxy
	case nodes.Leaving(e.node):
		return events.VerdictDraining, pass(reasonDraining, "The node answers, and is being removed.")
	case e.lease == events.LeaseStale:
		return events.VerdictHealthy, pass(reasonCutOff,
			"The kubelet answers but its Lease is stale: the node is cut off from the API server, which will evict its pods.")
	}
	return events.VerdictHealthy, kubelet
}

// leaseSays is what the Lease adds to each failure of a kubelet. A Lease stays
// fresh for 40 s after its kubelet dies, so a fresh one settles nothing at first.
var leaseSays = map[string]map[events.LeaseState]string{
	reasonUnreachable: {
		events.LeaseStale: " Its Lease is stale too: the node is down.",
		events.LeaseFresh: " Its Lease is fresh: unless that lapses within a minute, this is a path problem between the prober and the node.",
	},
	reasonKubeletDown: {
		events.LeaseStale: " Its Lease is stale too.",
		events.LeaseFresh: " Its Lease should lapse within a minute. If it stays fresh, look for a firewall that rejects the probes.",
	},
	reasonCheckFailed: {events.LeaseStale: " Its Lease is stale too."},
}

// whyNotReady explains a node that Kubernetes holds to be not Ready. False is the
// kubelet's own word, and Unknown says that nothing has been heard from it.
func whyNotReady(node *events.Node, kubelet, proxy events.ProbePart) events.ProbePart {
	ready := conditionOf(node, "Ready")
	ready.Type, ready.Status = "Ready", cmp.Or(ready.Status, node.Ready)
	reason, message := reasonNotReady, "Kubernetes says "+describeCondition(ready)+"."
	switch {
	case ready.Status == events.StatusFalse:
	case kubelet.Outcome == events.OutcomePass, kubelet.Reason == reasonAuthFailed:
		reason = reasonCutOff
		message = "The kubelet answers, but Kubernetes no longer hears from it and says Ready=Unknown: " +
			"the node is cut off from the API server, which will evict its pods."
	default:
		message += " Its kubelet has stopped reporting: the node is down, or cut off from the API server."
	}
	if proxy.Reason == reasonProxyHealthy {
		message += " The node still passes the load balancers' check on kube-proxy, so they may keep sending it traffic."
	}
	return fail(reason, message)
}
