package instancegroup

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/cloud/providerid"
)

// gceInstanceID is the annotation in which GKE records which VM a Node is for.
const gceInstanceID = "container.googleapis.com/instance_id"

func (a *assessment) instance(m *member) *events.Instance {
	machine := cmp.Or(m.machine, &Machine{})
	j, signal := judge(m)
	out := &events.Instance{
		ID:     m.id(),
		Status: j.Status, Reason: j.Reason, Message: j.Message, Signal: signal, Current: j.Current, Wanted: j.Wanted,
		Roles: m.roles(), MachineType: machine.Type, Zone: machine.Zone, InternalIP: machine.InternalIP, ExternalIP: machine.ExternalIP,
		State: machine.State, CloudState: machine.CloudState, Problem: clip(machine.Problem, maxMessage), UID: machine.UID,
	}
	if m.group != nil {
		out.Group = m.group.name
	}
	n := m.node()
	switch {
	case n != nil:
		out.Node, out.NodeUID, out.Cordoned, out.Verdict = n.name, n.UID, n.Unschedulable, cmp.Or(n.verdict, events.VerdictUnknown)
		out.MachineType = cmp.Or(out.MachineType, n.Labels["node.kubernetes.io/instance-type"], n.Labels["beta.kubernetes.io/instance-type"])
		out.Zone = cmp.Or(out.Zone, n.Zone, n.id.Zone)
		out.InternalIP = cmp.Or(out.InternalIP, n.address("InternalIP"))
		out.ExternalIP = cmp.Or(out.ExternalIP, n.address("ExternalIP"))
	case m.claim != nil:
		out.Problem = cmp.Or(out.Problem, m.claim.Problem)
	}
	if m.gone() || m.machine == nil && m.unread != nil && m.before.State == events.StateGone {
		out.State = events.StateGone
	}
	if unreadable := m.unread != nil || n != nil && n.invalid; unreadable && out.Status == events.InstanceUnknown {
		out.LastStatus, out.Current, out.Wanted = m.before.LastStatus, m.before.Current, m.before.Wanted
		if m.before.Status != events.InstanceUnknown {
			out.LastStatus = m.before.Status
		}
		if m.group != nil && m.group.Err != nil {
			out.Message = "Its group could not be read." // the cause may vary, and is written once, on the group
		}
	}
	if m.shouldJoin() && !m.joined() {
		out.WaitingSince = a.waitingSince(m)
	}
	out.Findings = slices.Concat(a.neverJoined(m, out), noInstance(m, out), duplicate(m), inherited(m))
	return out
}

func (m *member) id() string {
	if n := m.node(); n != nil && n.idErr == nil {
		return n.id.Name
	}
	if id, err := providerid.Parse(m.name); err == nil {
		return id.Name
	}
	return m.name[strings.LastIndex(m.name, "/")+1:]
}

func (m *member) roles() []string {
	var roles []string
	if n := m.node(); n != nil {
		for key, value := range n.Labels {
			if role, ok := strings.CutPrefix(key, "node-role.kubernetes.io/"); ok && role != "" {
				roles = append(roles, role)
			} else if key == "kubernetes.io/role" && value != "" {
				roles = append(roles, value)
			}
		}
	}
	switch {
	case len(roles) > 0:
		slices.Sort(roles)
		return slices.Compact(roles)
	case m.group != nil && len(m.group.Roles) > 0:
		return m.group.Roles
	case m.unread != nil && len(m.before.Roles) > 0:
		return m.before.Roles
	}
	return []string{"node"}
}

// shouldJoin reports whether the machine is meant to have a Node by now or soon.
func (m *member) shouldJoin() bool {
	if m.machine == nil {
		return m.claim != nil && !m.claim.Deleting
	}
	// Without an id its Node could not be found.
	return slices.Contains(inService, m.machine.State) && m.machine.id.Key != "" && (len(m.nodes) > 0 || !slices.Contains(m.roles(), "bastion"))
}

func (m *member) joined() bool { return len(m.nodes) > 0 && !m.nodeIsAnothers() }

// nodeIsAnothers reports whether the Node is that of an earlier VM. GCE gives a
// recreated VM its old name, and so its old provider ID.
func (m *member) nodeIsAnothers() bool {
	if m.cloud != providerid.GCE || m.unread != nil || m.machine.UID == "" {
		return false
	}
	id := m.node().Annotations[gceInstanceID]
	// A listing can also be the older of the two.
	return id != "" && id != m.machine.UID && (m.machine.Started.IsZero() || m.node().Created.Before(m.machine.Started))
}

// waitingSince counts from the machine's start, unless it has had a Node or
// another job since: then from when that ended.
func (a *assessment) waitingSince(m *member) time.Time {
	var uid string
	var started time.Time
	if m.machine != nil {
		uid, started = m.machine.UID, m.machine.Started
	} else {
		started = m.claim.Created
	}
	known := m.before.Status != "" && m.before.UID == uid && m.before.State != events.StateCreating
	switch {
	case known && !m.before.WaitingSince.IsZero():
		return m.before.WaitingSince
	case known || started.IsZero():
		return stamp(a.now)
	}
	return stamp(started)
}

func (a *assessment) neverJoined(m *member, out *events.Instance) []events.Finding {
	switch {
	case out.WaitingSince.IsZero():
		return nil
	case !a.allNodes || m.unread != nil:
		return kept(m.before.Findings, reasonNeverJoined)
	case !a.outlasted(out.WaitingSince, a.config.JoinGrace):
		return nil
	}
	what := "Machine " + out.ID
	if m.machine == nil {
		what = m.claim.Kind + " " + m.claim.Name
	}
	if m.group != nil {
		what += " of group " + m.group.name
	}
	return []events.Finding{{
		Reason: reasonNeverJoined, Severity: events.SeverityWarning, Since: out.WaitingSince,
		Message: sentence(fmt.Sprintf("%s has had no Node for over %s: %s", what, brief(a.config.JoinGrace),
			cmp.Or(out.Problem, "read its boot log, and check that it can reach the API server"))),
	}}
}

func noInstance(m *member, out *events.Instance) []events.Finding {
	if out.State != events.StateGone {
		return nil
	}
	n := m.node()
	severity := events.SeverityWarning
	if n.Deleting || n.tainted(autoscalerTaint, karpenterTaint, kopsTaint) {
		severity = events.SeverityInfo // someone is removing both
	}
	return []events.Finding{{
		Reason: reasonNoInstance, Severity: severity,
		Message: fmt.Sprintf("The machine %s of Node %s no longer exists. If the Node stays, delete it and check the cloud controller.", out.ID, n.name),
	}}
}

func duplicate(m *member) []events.Finding {
	if len(m.nodes) < 2 {
		return nil
	}
	names := make([]string, len(m.nodes))
	for i, n := range m.nodes {
		names[i] = n.name
	}
	return []events.Finding{{
		Reason: reasonDuplicate, Severity: events.SeverityWarning,
		Message: fmt.Sprintf("Nodes %s all have the provider ID %s. The first is the newest; delete those that are left over.", some(names), m.name),
	}}
}

// inherited finds a new machine that sits idle behind its predecessor's cordon.
func inherited(m *member) []events.Finding {
	n, before := m.node(), m.before
	if n == nil || !n.Unschedulable || m.machine == nil {
		return nil
	}
	sameNode := before.NodeUID == n.UID && before.Cordoned
	replaced := before.UID != "" && m.machine.UID != "" && before.UID != m.machine.UID ||
		before.State == events.StateRecreating && before.UID == "" && m.machine.UID != ""
	if still := len(kept(before.Findings, reasonInheritedNode)) > 0; !m.nodeIsAnothers() && (!sameNode || !replaced && !still) {
		return nil
	}
	return []events.Finding{{
		Reason: reasonInheritedNode, Severity: events.SeverityWarning,
		Message: fmt.Sprintf("Machine %s was recreated, but Node %s is its predecessor's and still cordoned. Uncordon or delete the Node.", m.id(), n.name),
	}}
}
