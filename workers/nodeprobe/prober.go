package nodeprobe

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/ports/nodes"
	"github.com/rollcall/rollcall/internal/retry"
	"github.com/rollcall/rollcall/workers"
)

// restPerNode is how long a key that reads the whole cluster rests after each
// pass, so that a burst of verdicts costs a few passes and not one each.
const restPerNode = 50 * time.Microsecond

// maxListed limits each list in the prober's result, to keep it within the size of an event.
const maxListed = 100

// nodeVerdict is a node with its verdict.
type nodeVerdict struct {
	name string
	node *events.Node
	// probe is the zero value if there is no verdict on this Node. Just after a
	// reboot it is still that of the boot before.
	probe *events.Probe
}

// removalOverdue reports whether the node should have gone by now.
func (v nodeVerdict) removalOverdue() bool {
	return slices.ContainsFunc(v.probe.Findings, func(f events.Finding) bool { return f.Reason == reasonRemovalStuck })
}

// excused reports whether a failure of the node would be no surprise.
func (v nodeVerdict) excused() bool { return v.probe.Planned.By != "" || v.removalOverdue() }

// nodeVerdicts returns the valid nodes, sorted by name.
func (w *worker) nodeVerdicts() []nodeVerdict {
	nodes := workers.List[events.Node](w.View)
	all := make([]nodeVerdict, 0, len(nodes))
	for _, node := range nodes {
		if node.Value == nil {
			continue
		}
		probe := workers.Get[events.Probe](w.View, node.Name).Value
		if probe == nil || probe.UID != node.Value.UID {
			probe = new(events.Probe)
		}
		all = append(all, nodeVerdict{node.Name, node.Value, probe})
	}
	return all
}

func (w *worker) reconcileProber(ctx context.Context) error {
	all := w.nodeVerdicts()
	if len(all) == 0 {
		return w.Results.Delete(ctx, events.KindProber, events.Self)
	}
	prober := summarize(all, w.ProxyPort)
	if prober.Blind {
		finding, recheck := blindFinding(all, w.Complete(events.KindNode) == nil, time.Now())
		prober.Findings = slices.Insert(prober.Findings, 0, finding)
		if recheck > 0 {
			w.Queue.AddAfter(proberKey, recheck)
		}
	}
	prober.Findings = append(prober.Findings, w.policy.unusableFindings(all)...)
	prober.Findings = append(prober.Findings, clockFindings(all)...)
	pending := w.conditions.pending()
	prober.Pending = pending[:min(len(pending), maxListed)]
	prober.MorePending = len(pending) - len(prober.Pending)
	if shortage := w.Network.Shortage(); shortage != "" {
		prober.Findings = append(prober.Findings, clusterFinding(reasonLowFileLimit, events.SeverityWarning, shortage))
	}
	if (prober.Braked || len(prober.BrakedZones) > 0) && !prober.Blind && w.Nodes != nil {
		where := "the cluster"
		if !prober.Braked {
			where = "zone " + excerpt(strings.Join(prober.BrakedZones, ", "))
		}
		prober.Findings = append(prober.Findings, clusterFinding(reasonHeld, events.SeverityWarning, fmt.Sprintf(
			"More than a third of the nodes in %s fail, so no Node condition there is True: replacing nodes would not cure a shared cause.", where)))
	}
	if err := w.Results.Put(ctx, events.Self, prober); err != nil {
		return fmt.Errorf("publishing the prober's state: %w", err)
	}
	w.Queue.AddAfter(shortageKey, time.Minute)
	retry.Sleep(ctx, time.Duration(len(all))*restPerNode)
	return nil
}

// checkShortage looks for a shortage, which comes and goes with no event. The whole
// cluster is read again only while something is amiss with the prober.
func (w *worker) checkShortage() {
	last := workers.Get[events.Prober](w.View, events.Self).Value
	isShortage := func(f events.Finding) bool { return f.Reason == reasonLowFileLimit }
	if last == nil || last.Blind || slices.ContainsFunc(last.Findings, isShortage) || w.Network.Shortage() != "" {
		w.Queue.Add(proberKey)
	} else {
		w.Queue.AddAfter(shortageKey, time.Minute)
	}
}

// sharedCauses are the reasons that say more of the prober's set-up than of any
// node. Each gives one finding for the cluster.
var sharedCauses = []struct {
	reason   string
	severity events.Severity
	advice   string
}{
	{reasonAddressRefused, events.SeverityWarning, "Some nodes are not probed, as their addresses are not allowed."},
	{reasonNoAddress, events.SeverityInfo, "Some nodes are not probed, as they have no IP address."},
	{reasonNotSent, events.SeverityWarning, "Some probes fail on the prober's own side."},
	{reasonAuthFailed, events.SeverityWarning, "Some kubelets cannot check the probe's credential. Look at the API server first."},
	{reasonTokenRefused, events.SeverityWarning, "Some kubelets turn the credential down. It needs get on nodes/healthz, and kubelets of 1.33 or later."},
	{reasonTokenWithheld, events.SeverityWarning, "Some kubelets are sent no token. Set serverTLSBootstrap on them and approve their requests, or name their CA with --probe-ca-file."},
}

// summarize sums up a cluster's verdicts.
func summarize(all []nodeVerdict, proxyPort uint16) events.Prober {
	type example struct{ node, message string }
	first := map[string]example{} // by reason
	proxyMissed, proxyServed := false, false
	for _, v := range slices.Backward(all) {
		first[v.probe.Reason] = example{v.name, v.probe.Message}
		first[v.probe.Kubelet.Reason] = example{v.name, v.probe.Kubelet.Message}
		proxyServed = proxyServed || v.probe.Proxy == events.ProxyServing
		proxyMissed = proxyMissed || v.probe.KubeProxy.Reason == reasonProxyNotServed && v.probe.Kubelet.Outcome == events.OutcomePass
	}

	var p events.Prober
	p.Braked, p.BrakedZones = massFailure(all)
	_, p.Blind = first[reasonBlind]
	for _, cause := range sharedCauses {
		if e, ok := first[cause.reason]; ok {
			message := fmt.Sprintf("%s The first is %s. %s", cause.advice, excerpt(e.node), e.message)
			p.Findings = append(p.Findings, clusterFinding(cause.reason, cause.severity, message))
		}
	}
	if proxyMissed && !proxyServed {
		p.Findings = append(p.Findings, clusterFinding(reasonProxyNotServed, events.SeverityInfo, fmt.Sprintf(
			"No node has served port %d to the prober, so verdicts leave kube-proxy out. That is usual where Cilium or Calico replaces it, "+
				"but load balancers that check this port will fail every node. --proxy-port 0 stops asking.", proxyPort)))
	}
	return p
}

// massFailure reports where at least three nodes fail, and more than a third. Nodes
// that the prober is blind to count as failing; excused ones do not count.
func massFailure(all []nodeVerdict) (cluster bool, zones []string) {
	type count struct{ nodes, failing int }
	tooMany := func(c count) bool { return c.failing >= 3 && 3*c.failing > c.nodes }
	var total count
	byZone := map[string]count{}
	for _, v := range all {
		if nodes.Leaving(v.node) || v.excused() {
			continue
		}
		failing := 0
		if v.probe.Verdict.Failing() || v.probe.Kubelet.Reason == reasonBlind {
			failing = 1
		}
		zone := byZone[v.node.Zone]
		byZone[v.node.Zone] = count{zone.nodes + 1, zone.failing + failing}
		total = count{total.nodes + 1, total.failing + failing}
	}
	for zone, c := range byZone {
		if zone != "" && tooMany(c) {
			zones = append(zones, zone)
		}
	}
	slices.Sort(zones)
	return tooMany(total), zones
}
