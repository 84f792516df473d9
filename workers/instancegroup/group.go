package instancegroup

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rollcall/rollcall/events"
)

// tally is a group's members, counted.
type tally struct {
	// outdated are the members that need an update, and waiting those that
	// should have a Node and have none.
	outdated, waiting []*member
	upToDate, nodes   int
	// capacity is how much of the target the machines in service meet.
	capacity int
	// terminating counts the machines on their way out, and serving those in service.
	terminating, serving int
	// problem is the cloud's first complaint.
	problem string
}

// inService are the states that count towards a target. Warm and detached
// machines do not: they would hide a shortfall.
var inService = []events.InstanceState{events.StateRunning, events.StateStarting, events.StateUnknown}

func count(g *group) tally {
	t := tally{problem: clip(g.Problem, maxMessage)}
	for _, m := range g.members {
		switch cmp.Or(m.result.LastStatus, m.result.Status) {
		case events.InstanceNeedsUpdate:
			t.outdated = append(t.outdated, m)
		case events.InstanceUpToDate:
			t.upToDate++
		}
		if m.joined() {
			t.nodes++
		} else if m.shouldJoin() {
			t.waiting = append(t.waiting, m)
		}
		if m.machine != nil && slices.Contains(inService, m.machine.State) {
			t.capacity += cmp.Or(m.machine.Weight, 1)
			t.serving++
		} else if m.result.State == events.StateTerminating {
			t.terminating++
		}
		t.problem = cmp.Or(t.problem, m.result.Problem)
	}
	return t
}

func (a *assessment) group(g *group) *events.Group {
	before := cmp.Or(a.inputs.groups[g.name], &events.Group{})
	t := count(g)
	out := &events.Group{
		Cloud: g.scope.cloud, Scope: g.scope.name, Owner: g.Owner, Pool: g.Pool, Wanted: g.Wanted,
		Min: g.Min, Target: g.Target, Max: g.Max,
		UpToDate: t.upToDate, NeedUpdate: len(t.outdated), Nodes: t.nodes, Members: len(g.members),
	}
	if out.Cloud == "" {
		out.Min, out.Target, out.Max = out.Members, out.Members, out.Members
	}

	if g.Err != nil {
		out.ShortSince, out.Rollout = before.ShortSince, before.Rollout
		out.Findings = kept(before.Findings, reasonBelowTarget, reasonStalled, reasonOutdated)
		out.LastStatus = before.LastStatus
		if before.Status != events.GroupUnknown {
			out.LastStatus = cmp.Or(before.LastStatus, before.Status)
		}
	} else {
		if out.Cloud != "" && t.capacity < out.Target {
			out.ShortSince = cmp.Or(before.ShortSince, stamp(a.now))
		}
		out.Rollout = a.rollout(g, t, out, before)
		out.Findings = slices.Concat(a.belowTarget(g, t, out), a.rolloutFindings(g, t, out))
	}

	out.Status, out.Reason, out.Message = a.status(g, t, out)
	out.Since = stamp(a.now)
	if out.Status == before.Status {
		out.Since = before.Since
	}
	return out
}

func (a *assessment) status(g *group, t tally, out *events.Group) (status events.GroupStatus, reason, message string) {
	if i := slices.IndexFunc(t.outdated, func(m *member) bool { return m.result.LastStatus == "" }); i >= 0 {
		first := t.outdated[i].result
		return events.GroupNeedsUpdate, first.Reason, fmt.Sprintf("Outdated: %d of %d. %s: %s", out.NeedUpdate, out.Members, first.ID, first.Message)
	}
	switch {
	case g.Err != nil:
		return events.GroupUnknown, "CloudUnreadable", sentence("The cloud could not be read: " + g.Err.Error())
	case out.Members == 0 && out.Target == 0:
		return events.GroupEmpty, "ScaledToZero", "It has no members, and wants none."
	case out.Members == 0:
		return events.GroupEmpty, reasonBelowTarget, fmt.Sprintf("It has no members, but wants %d.", out.Target)
	}

	// A member that was outdated when last read may well be so still.
	unknown := g.members[0].result
	if len(t.outdated) > 0 {
		unknown = t.outdated[0].result
	}
	switch {
	case len(t.outdated) > 0 || !slices.ContainsFunc(g.members, func(m *member) bool { return m.result.Status == events.InstanceUpToDate }):
		return events.GroupUnknown, unknown.Reason, fmt.Sprintf("Whether it is current cannot be told. %s: %s", unknown.ID, unknown.Message)
	case out.Nodes == 0 && (len(t.waiting) > 0 || t.capacity == 0 && out.Target > 0):
		return events.GroupUnknown, "NoneJoined", "Its members are current, but none is known to have a Node."
	case !out.ShortSince.IsZero():
		return events.GroupReady, reasonBelowTarget, fmt.Sprintf("No member is outdated, but only %d of %d are in service.", t.capacity, out.Target)
	case len(t.waiting) > 0:
		return events.GroupReady, "Joining", fmt.Sprintf("No member is outdated. Without a Node: %s.", some(ids(t.waiting)))
	case out.UpToDate < out.Members:
		return events.GroupReady, "PartlyKnown", fmt.Sprintf("Current: %d of %d. The rest cannot be told.", out.UpToDate, out.Members)
	}
	return events.GroupReady, "Current", "Every member is current."
}

// belowTarget is only information while the group may just be growing.
func (a *assessment) belowTarget(g *group, t tally, out *events.Group) []events.Finding {
	if out.ShortSince.IsZero() {
		return nil
	}
	severity := events.SeverityInfo
	if t.problem != "" || a.outlasted(out.ShortSince, a.config.JoinGrace) {
		severity = events.SeverityWarning
	}
	return []events.Finding{{
		Reason: reasonBelowTarget, Severity: severity, Since: out.ShortSince,
		Message: sentence(fmt.Sprintf("Group %s has %d in service of a target of %d: %s",
			g.name, t.capacity, out.Target, cmp.Or(t.problem, "no cause was read from the cloud"))),
	}}
}

func ids(members []*member) []string {
	names := make([]string, len(members))
	for i, m := range members {
		names[i] = m.result.ID
	}
	return names
}
