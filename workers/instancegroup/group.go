package instancegroup

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/ports/groups"
)

func (a *assessment) group(g *group) *events.Group {
	before := cmp.Or(a.in.groups[g.name], &events.Group{})
	t := count(g)
	out := &events.Group{
		Cloud: g.scope.cloud, Scope: g.scope.name, Owner: g.Owner, Pool: g.pool, Wanted: g.Wanted,
		Min: g.Min, Target: g.Target, Max: g.Max,
		UpToDate: t.upToDate, NeedUpdate: len(t.outdated), Nodes: t.nodes, Members: len(g.machines),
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

	out.Status, out.Reason, out.Message = status(g, t, out)
	out.Since = stamp(a.now)
	if out.Status == before.Status {
		out.Since = before.Since
	}
	return out
}

func status(g *group, t tally, out *events.Group) (_ events.GroupStatus, reason, message string) {
	if i := slices.IndexFunc(t.outdated, func(s *summary) bool { return s.lastStatus == "" }); i >= 0 {
		first := t.outdated[i]
		return events.GroupNeedsUpdate, first.reason, fmt.Sprintf("The group has outdated machines (%d of %d), such as %s. %s",
			out.NeedUpdate, out.Members, first.id, first.message)
	}
	switch {
	case g.Err != nil:
		return events.GroupUnknown, groups.ReasonCloudUnreadable, sentence("The cloud could not be read: " + g.Err.Error())
	case out.Members == 0 && out.Target == 0:
		return events.GroupEmpty, "ScaledToZero", "It has no machines, and wants none."
	case out.Members == 0:
		return events.GroupEmpty, reasonBelowTarget, fmt.Sprintf("It has no machines, but wants %d.", out.Target)
	}

	// A machine that was outdated when last read may well be so still.
	unknown := &g.machines[0].summary
	if len(t.outdated) > 0 {
		unknown = t.outdated[0]
	}
	switch {
	case len(t.outdated) > 0 || t.current == 0:
		return events.GroupUnknown, unknown.reason, fmt.Sprintf("Whether it is current cannot be told. %s: %s", unknown.id, unknown.message)
	case out.Nodes == 0 && (len(t.waiting) > 0 || t.capacity == 0 && out.Target > 0):
		return events.GroupUnknown, "NoneJoined", "Its machines are current, but none is known to have a Node."
	case !out.ShortSince.IsZero():
		return events.GroupReady, reasonBelowTarget, fmt.Sprintf("No machine is outdated, but only %d of %d are in service.",
			t.capacity, out.Target)
	case len(t.waiting) > 0:
		return events.GroupReady, "Joining", fmt.Sprintf("No machine is outdated. Without a Node: %s.", some(t.waiting))
	case out.UpToDate < out.Members:
		return events.GroupReady, groups.ReasonPartlyKnown, fmt.Sprintf("Current: %d of %d. The rest cannot be told.", out.UpToDate, out.Members)
	}
	return events.GroupReady, groups.ReasonCurrent, "Every machine is current."
}

// belowTarget is only information while the group may just be growing.
func (a *assessment) belowTarget(g *group, t tally, out *events.Group) []events.Finding {
	if out.ShortSince.IsZero() {
		return nil
	}
	severity := events.SeverityInfo
	if t.problem != "" || a.outlasted(out.ShortSince, a.in.config.JoinGrace) {
		severity = events.SeverityWarning
	}
	return []events.Finding{{
		Reason: reasonBelowTarget, Severity: severity, Since: out.ShortSince,
		Message: sentence(fmt.Sprintf("Group %s has %d in service of a target of %d: %s",
			g.name, t.capacity, out.Target, cmp.Or(t.problem, "no cause was read from the cloud"))),
	}}
}
