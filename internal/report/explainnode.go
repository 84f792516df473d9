package report

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/ports/nodes"
	"github.com/rollcall/rollcall/internal/text"
	"github.com/rollcall/rollcall/workers"
)

func (c *scope) explainNode(_ context.Context, e *Explanation) {
	n := e.Item.(Node)
	e.about = append(e.about,
		c.ref(events.KindProbe, n.Name), c.ref(events.KindRuntime, n.Name),
		c.ref(events.KindFailure, roleNodeProbe+"/node/"+n.Name),
	)
	if n.Verdict == events.VerdictUnknown {
		e.also = func(f Finding) bool { return f.Reason == n.Reason && f.Name == events.Self }
	}
	c.explainVerdict(e, n)
	c.explainNodeImpact(e, n)
	c.explainKubernetes(e, n)
	c.explainNetwork(e, n.Name)
	c.explainRuntime(e, n)
	c.explainMachine(e, n)
	c.explainEndpoints(e, n)

	if n.Verdict != events.VerdictHealthy && n.Stale == nil && (n.probe == nil || len(n.probe.Findings) == 0) {
		e.Cause = n.Reason + ": " + text.Sentence(n.Message)
	}
	if n.Verdict != events.VerdictHealthy && n.Stale == nil {
		if unit := units[n.Reason]; unit != nil && n.address() != "" {
			e.Next = append(e.Next, text.Shell("ssh", "--", n.address(), text.Shell(unit...)))
		}
		if strings.HasPrefix(n.Reason, "Proxy") || n.Ready != events.StatusTrue {
			e.Next = append(e.Next, text.Shell("kubectl", "get", "pods", "-A", "-o", "wide", "--field-selector", "spec.nodeName="+n.Name))
		}
		e.Next = append(e.Next, command(c.Name, "reconcile", "node", n.Name))
	}
}

// units has, by a verdict's reason, what to run on a node that is still up.
var units = map[string][]string{
	nodes.ReasonKubeletDown:        {"journalctl", "-u", "kubelet", "-n", "50"},
	nodes.ReasonKubeletCheckFailed: {"journalctl", "-u", "kubelet", "-n", "50"},
	nodes.ReasonCutOff:             {"journalctl", "-u", "kubelet", "-n", "50"},
	nodes.ReasonRuntimeDown:        {"journalctl", "-u", "containerd", "-u", "crio", "-n", "50"},
	nodes.ReasonRuntimeHung:        {"journalctl", "-u", "containerd", "-u", "crio", "-n", "50"},
}

func (c *scope) explainVerdict(e *Explanation, n Node) {
	s := e.section("Health")
	s.field("Verdict", lastKnown(n.Verdict, n.LastVerdict))
	s.field("For", age(n.Since))
	s.field("Reason", textCell(n.Reason))
	s.field("Message", textCell(n.Message))
	if n.Planned.By != "" {
		s.field("Planned work", textCell(n.Planned.By))
		s.field("Planned for", age(n.Planned.Since))
	}
	if n.probe == nil {
		return
	}
	s.field("Probed at", textCell(n.probe.Address))
	if n.probe.Failures > 1 {
		s.field("Recent failures", number(n.probe.Failures))
	}
	if n.Verdict.Failing() {
		s.Notes = c.otherFailures(n)
	}
}

// otherFailures says whether a failing node is alone in its zone, pool and cluster,
// which tells a machine's fault from a shared one.
func (c *scope) otherFailures(n Node) []string {
	others := slices.DeleteFunc(c.nodes(""), func(o Node) bool { return o.Name == n.Name })
	share := func(where string, same func(Node) bool) (note []string) {
		total, failing := 0, 0
		for _, o := range others {
			if same(o) {
				total++
				if o.Verdict.Failing() {
					failing++
				}
			}
		}
		if failing == 0 {
			return nil
		}
		return []string{fmt.Sprintf("Failing too in %s: %d of %s.", where, failing, text.Count(total, "other node"))}
	}
	notes := slices.Concat(
		share("the cluster", func(Node) bool { return true }),
		share("zone "+n.Zone, func(o Node) bool { return n.Zone != "" && o.Zone == n.Zone }),
		share("pool "+n.Pool, func(o Node) bool { return n.Pool != "" && o.Pool == n.Pool }),
	)
	if len(notes) == 0 && len(others) > 0 {
		return []string{"No other node of the cluster is failing."}
	}
	return notes
}

func (c *scope) explainKubernetes(e *Explanation, n Node) {
	s := e.section("Kubernetes")
	s.field("Ready", lastKnown(n.Ready, n.LastReady))
	s.field("Lease", textCell(n.Lease))
	if n.Unschedulable {
		s.field("Cordoned", Cell{Text: "yes", Tone: ToneWarning})
	}
	if n.Deleting {
		s.field("Being deleted", Cell{Text: "yes", Tone: ToneWarning})
	}
	var addresses []string
	for _, a := range n.Addresses {
		addresses = append(addresses, a.Address)
	}
	s.field("Taints", n.taintsCell())
	s.field("Addresses", list(addresses))
	s.field("Pool", textCell(n.Pool))
	s.field("Zone", textCell(n.Zone))
	s.field("Kubelet", textCell(n.KubeletVersion))
	s.field("Runtime", textCell(n.ContainerRuntime))
	s.field("OS", textCell(n.OSImage))
	s.field("UID", textCell(n.UID))
	s.field("Age", age(n.Created))
	if len(n.Conditions) > 0 {
		s.Table = newTable("CONDITION", "STATUS", "SINCE", "REASON", "MESSAGE")
	}
	for _, cond := range n.Conditions {
		s.Table.add(textCell(cond.Type), statusCell(cond), age(cond.Since), textCell(cond.Reason), textCell(cond.Message))
	}
	if n.Ready == events.StatusTrue && n.Verdict.Failing() {
		s.notef("Kubernetes still takes the node for Ready.")
	}
}

// taintsCell warns of the taints by which Kubernetes says that a node is unfit,
// or has not finished starting. An owner's own taints are no fault.
func (n Node) taintsCell() Cell {
	var taints []string
	var tone Tone
	for _, t := range n.Taints {
		taints = append(taints, strings.TrimSuffix(t.Key+"="+t.Value, "=")+":"+t.Effect)
		builtIn := strings.HasPrefix(t.Key, "node.kubernetes.io/") || strings.HasPrefix(t.Key, "node.cloudprovider.kubernetes.io/")
		marked := n.probe != nil && !n.probe.Markers["taint:"+t.Key].IsZero()
		if builtIn || marked {
			tone = ToneWarning
		}
	}
	return Cell{Text: strings.Join(taints, ","), Tone: tone}
}

// statusCell shows a condition's status in the tone of its weight.
func statusCell(condition events.Condition) Cell {
	byWeight := map[nodes.Weight]Tone{nodes.WeightFatal: ToneBad, nodes.WeightWarning: ToneWarning}
	return Cell{Text: string(condition.Status), Tone: byWeight[nodes.Policy{}.Weigh(condition)]}
}

func (c *scope) explainMachine(e *Explanation, n Node) {
	object := workers.Get[events.Instance](c, cmp.Or(n.Instance, "node/"+n.Name))
	if !object.Exists() {
		if n.ProviderID != "" {
			e.section("Machine").field("Provider ID", textCell(n.ProviderID))
		}
		return
	}
	i := c.instance(object)
	e.about = append(e.about, c.ref(events.KindInstance, i.Name))
	s := e.section("Machine")
	s.field("Instance", textCell(n.Instance))
	s.field("Type", textCell(i.MachineType))
	s.field("State", textCell(i.State))
	s.field("Status", lastKnown(i.Status, i.LastStatus))
	s.field("Reason", textCell(i.Reason))
	s.field("Message", textCell(i.Message))
	s.field("Problem", textCell(i.Problem))
	for _, g := range c.groups("") {
		if g.Name == i.Group {
			s.field("Group", textf("%s: %s, %d of %d up to date", g.Name, g.Status, g.UpToDate, g.Members))
		}
	}
}

// explainEndpoints lists the load balancers that lose a backend with this node.
func (c *scope) explainEndpoints(e *Explanation, n Node) {
	t := newTable("SERVICE", "POLICY", "OTHER-NODES", "CHECKS")
	for _, service := range c.services("") {
		if service.Endpoints != nil && slices.Contains(service.Endpoints.Nodes, n.Name) {
			t.add(textCell(service.Name), textCell(service.ExternalTrafficPolicy), number(len(service.Endpoints.Nodes)-1), service.checksCell())
		}
	}
	if len(t.Rows) > 0 {
		e.section("Load-balanced Services with endpoints here").Table = t
	}
}
