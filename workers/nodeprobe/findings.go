package nodeprobe

import (
	"fmt"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/ports/nodes"
)

// probeFindings returns the findings that rest on the verdict. A failing node has
// exactly one with the verdict's reason, and that comes first.
func (pol *policy) probeFindings(e evidence, p *events.Probe, work plannedWork, now time.Time) []events.Finding {
	var all []events.Finding
	switch {
	case p.Verdict.Failing():
		failure := events.Finding{
			Kind: events.KindNode, Reason: p.Reason, Severity: events.SeverityCritical,
			Message: p.Message + work.remark(), Since: p.FailingSince,
		}
		if work.excuses() {
			failure.Severity = events.SeverityInfo
		}
		all = append(all, failure)
	case p.Reason == reasonCutOff, p.Reason == reasonUnexpected:
		all = append(all, nodeWarning(p.Reason, p.Message, time.Time{}))
	case p.Reason == reasonProxyTerminating && now.Sub(p.Since) >= pol.MaintenanceGrace:
		all = append(all, nodeWarning(p.Reason, p.Message+" That should have ended by now.", p.Since))
	case p.Reason == reasonDraining && !nodes.Leaving(e.node):
		message := "kube-proxy tells load balancers to send the node no traffic, but the Node shows no removal. " +
			"It does that when it finds no Node of its own name: compare its --hostname-override with the Node's."
		all = append(all, nodeWarning(reasonProxyIneligible, message, time.Time{}))
	}
	if p.Kubelet.Reason == reasonWrongMachine {
		all = append(all, nodeWarning(reasonWrongMachine, p.Kubelet.Message, time.Time{}))
	}
	if p.Failures >= flapThreshold && up(p.Verdict) {
		message := fmt.Sprintf("The node is up, but has failed %d times without ten steady minutes between. "+
			"Each recovery restarts the timers of remediation tools.", p.Failures)
		all = append(all, nodeWarning(reasonFlapping, message, time.Time{}))
	}
	if e.sameAddress != "" && !virtual(e.node) {
		message := fmt.Sprintf("Node %s has the same address, %s. One of the two is probably left over from a machine that is gone.",
			excerpt(e.sameAddress), e.target.kubelet)
		all = append(all, nodeWarning(reasonDuplicate, message, time.Time{}))
	}
	return all
}

func nodeWarning(reason, message string, since time.Time) events.Finding {
	return events.Finding{Kind: events.KindNode, Reason: reason, Severity: events.SeverityWarning, Message: message, Since: since}
}

func clusterFinding(reason string, severity events.Severity, message string) events.Finding {
	return events.Finding{Kind: events.KindCluster, Name: events.Self, Reason: reason, Severity: severity, Message: message}
}
