package notify

import (
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/report/findings"
	"github.com/rollcall/rollcall/internal/stream/view"
	"github.com/rollcall/rollcall/internal/text"
	"github.com/rollcall/rollcall/workers"
)

// describe puts the event of a finding, an incident or a group in the form of a
// notice, with no transition yet. For a delete event, only the object is named.
func describe(event events.Event, v *view.View) notice {
	cluster := v.Cluster(event.Cluster)
	n := notice{
		ID:   digest(16, event.Subject(), event.Source, event.ID, event.Time.UTC().Format(time.RFC3339Nano)),
		Time: event.Time, Cluster: event.Cluster, Labels: cluster.Labels(),
	}
	switch event.Kind {
	case events.KindIncident:
		n.Finding.Incident, n.AlertID = event.Name, event.Name
	case events.KindGroup:
		n.Name, n.Kind = event.Name, event.Kind
	default:
		n.Name = event.Name
	}
	switch data := event.Data.(type) {
	case *events.OpenFinding:
		n.Finding = *data
		n.Pool, n.Zone = locate(data, cluster)
		n.Impact = impactOf(data, cluster)
	case *events.Incident:
		n.Key, n.Pool, n.Zone = data.Key, data.Pool, data.Zone
		n.Impact = findings.WhoWasHit(data.Impact)
		n.Finding = events.OpenFinding{
			Finding: events.Finding{
				Kind: data.Kind, Name: data.Object, Reason: data.Reason, Severity: data.Severity, Message: data.Summary, Since: data.Opened,
			},
			Incident: event.Name, Wait: data.Wait, MergedInto: data.MergedInto,
			SilencedBy: data.SilencedBy, SilencedUntil: data.SilencedUntil,
		}
	case *events.Group:
		// A rollout goes where a critical incident of its group would.
		n.Pool = data.Pool
		n.Finding.Finding = events.Finding{Kind: event.Kind, Name: event.Name, Severity: events.SeverityCritical}
		if rollout := data.Rollout; rollout != nil {
			n.Finding.Since, n.Finding.Message = rollout.Began, text.Count(rollout.Total, "machine")+" to replace."
		}
	}
	return n
}

// locate returns the pool and the zone of a finding's node, or else of its incident.
func locate(f *events.OpenFinding, cluster view.Cluster) (pool, zone string) {
	if node := workers.Get[events.Node](cluster, f.Name).Value; node != nil && f.Kind == events.KindNode {
		return node.Pool, node.Zone
	}
	if incident := workers.Get[events.Incident](cluster, f.Incident).Value; incident != nil {
		return incident.Pool, incident.Zone
	}
	return "", ""
}

// impactOf says who was hit by the failure of a finding's node, or else by its incident.
func impactOf(f *events.OpenFinding, cluster view.Cluster) string {
	incident := workers.Get[events.Incident](cluster, f.Incident).Value
	switch {
	case incident == nil:
		return ""
	case f.Kind == events.KindNode:
		return findings.WhoWasHit(findings.ImpactOn(incident.Impact, f.Name))
	}
	return findings.WhoWasHit(incident.Impact)
}

// interest is what the settings say of one notice and one destination.
type interest struct {
	// wanted says that the destination is to hear of it. One that has heard of it
	// is told the rest in any case.
	wanted bool
	wait   time.Duration
}

// decide fills in the transition that data means to a destination, if any, and
// when it is due. data is nil for a delete event. Since it compares states,
// seeing an event twice tells nothing twice.
func decide(n notice, data events.Payload, in interest) notice {
	if n.before != nil {
		// Labels are part of an alert's identity, so they stay as they were first told.
		n.Labels, n.AlertID = n.before.Labels, n.before.AlertID
	}
	switch data := data.(type) {
	case *events.OpenFinding:
		n.Transition, n.due = decideFinding(data, n.before, in)
	case *events.Incident:
		n.Transition, n.due = decideIncident(data, n.before, in)
		if !data.Open() {
			n.Time = data.Closed
		}
		// The end is told by the name of the start. A node that boots passes
		// through reasons that nobody was told of.
		if n.Transition == resolved {
			told := n.before.Finding
			n.Finding.Kind, n.Finding.Name, n.Finding.Reason = told.Kind, told.Name, told.Reason
		}
	case *events.Group:
		rolling := data.Rollout != nil && !data.Rollout.Began.IsZero()
		if rolling && n.before == nil && in.wanted {
			n.Transition = opened
		} else if data.Rollout == nil && data.Status != events.GroupUnknown && n.before != nil {
			n.Transition, n.Finding = resolved, n.before.Finding
		}
	default:
		// A merged incident ends with the one that took it over, not with its own event.
		if was := n.before; was != nil && was.Transition != merged {
			n.Transition, n.Finding, n.Pool, n.Zone = resolved, was.Finding, was.Pool, was.Zone
		}
	}
	// The trouble began before its event was written, whatever another clock says.
	if latest := n.Time.Add(in.wait); n.due.After(latest) {
		n.due = latest
	}
	return n
}

func decideFinding(f *events.OpenFinding, before *notice, in interest) (_ transition, due time.Time) {
	switch {
	case before == nil:
		if in.wanted && !f.Silenced() && f.MergedInto == "" {
			return opened, f.Due(in.wait)
		}
	case f.MergedInto != "":
		return merged, due
	case f.Silenced():
		if before.Transition != silenced {
			return silenced, due
		}
	case before.Transition == silenced:
		return opened, due
	case f.Severity != before.Finding.Severity, f.Message != before.Finding.Message, f.Covers != before.Finding.Covers:
		return updated, due
	}
	return "", due
}

func decideIncident(i *events.Incident, before *notice, in interest) (transition, time.Time) {
	if !i.Open() {
		switch {
		case before == nil, before.Transition == merged:
			return "", time.Time{}
		case i.MergedInto != "":
			return merged, time.Time{}
		}
		return resolved, time.Time{}
	}
	due, running := i.Wait.Due(in.wait)
	switch {
	case !running, i.Silenced():
	case before == nil:
		if in.wanted {
			return opened, due
		}
	case before.Transition == silenced: // only an entry taken over from a finding
		return opened, due
	case i.Severity.Rank() > before.Finding.Severity.Rank():
		return updated, due
	}
	return "", time.Time{}
}
