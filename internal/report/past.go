package report

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/pool/roster"
	"github.com/rollcall/rollcall/internal/report/findings"
	"github.com/rollcall/rollcall/internal/text"
)

// Observes reports whether nodes can fail unseen during a gap of this role.
func Observes(role string) bool { return role == roster.RoleWatch || role == roleNodeProbe }

// Doubts say in sentences what cannot be told of a past moment. A gate must not
// pass while there are any.
func (s *State) Doubts() []string {
	var doubts []string
	if !s.Horizon.IsZero() {
		doubts = append(doubts, s.beyondHorizon().Message)
	}
	if len(s.Lost) > 0 {
		names := make([]string, len(s.Lost))
		for i, ref := range s.Lost {
			names[i] = ref.String()
		}
		doubts = append(doubts, lostMessage(names))
	}
	unserved := map[string][]string{}
	for _, cluster := range slices.Sorted(maps.Keys(s.Gaps)) {
		for _, gap := range s.scope(cluster).gaps() {
			unserved[gap.Role] = append(unserved[gap.Role], cluster)
		}
	}
	for _, role := range slices.Sorted(maps.Keys(unserved)) {
		doubts = append(doubts, fmt.Sprintf("No %s worker was at work then in %s, so its results are unknown.", role, text.Some(unserved[role], 5)))
	}
	return doubts
}

func lostMessage(names []string) string {
	return fmt.Sprintf("History no longer reaches back that far for %s: %s.", text.Count(len(names), "object"), text.Some(names, 8))
}

// beyondHorizon returns nil unless the moment is one whose history has been removed.
func (s *State) beyondHorizon() *Stale {
	if s.Horizon.IsZero() {
		return nil
	}
	return &Stale{
		Reason:  findings.ReasonHistoryLost,
		Message: "History no longer reaches back that far: it is whole only from " + s.Horizon.Local().Format(time.RFC3339) + ", so objects may be missing.",
	}
}

// notWatched returns nil unless the moment lies in a gap of role for the key with this name.
func (c *scope) notWatched(role, name string) *Stale {
	for _, gap := range c.Gaps[c.Name] {
		if gap.Role == role && roster.Concerns(gap, name) {
			return &Stale{Reason: findings.ReasonNotWatched, Message: gapMessage(gap), Since: gap.From}
		}
	}
	return nil
}

func gapMessage(gap events.Gap) string {
	return fmt.Sprintf("No %s worker was at work from %s to %s.", gap.Role, gap.From.Local().Format(time.RFC3339), gap.To.Local().Format(time.RFC3339))
}

// gaps returns a gap for each role whose absence leaves something in the view unknown.
// Triage's does not, since findings are gathered anew.
func (c *scope) gaps() []events.Gap {
	var found []events.Gap
	for _, gap := range c.Gaps[c.Name] {
		seen := slices.ContainsFunc(found, func(other events.Gap) bool { return other.Role == gap.Role })
		if !seen && c.restsOn(gap.Role) {
			found = append(found, gap)
		}
	}
	return found
}

func (c *scope) restsOn(role string) bool {
	switch role {
	case roster.RoleWatch:
		return c.needs(roleNeed{role: role}, pool{})
	case roleNodeProbe:
		return slices.Contains(c.Kinds(), events.KindNode)
	case roleTriage:
		return false
	}
	if kind, builtIn := results[role]; builtIn {
		return slices.Contains(c.Kinds(), kind)
	}
	return slices.ContainsFunc(c.outsideKinds(), func(kind events.Kind) bool {
		return slices.ContainsFunc(c.List(kind), func(record *events.Record) bool { return record.Source() == "rollcall/"+role })
	})
}

// pastFindings name what cannot be told of the cluster at a past moment.
func (c *scope) pastFindings() []events.Finding {
	var found []events.Finding
	add := func(reason string, kind events.Kind, name, message string, since time.Time) {
		found = append(found, events.Finding{Reason: reason, Severity: events.SeverityWarning, Kind: kind, Name: name, Message: message, Since: since.UTC()})
	}
	if stale := c.beyondHorizon(); stale != nil && c.Name == events.Fleet {
		add(findings.ReasonHistoryLost, findings.KindStream, events.Self, stale.Message, c.Now)
	}
	var lost []string
	for _, ref := range c.Lost {
		if ref.Cluster == c.Name {
			lost = append(lost, string(ref.Kind)+"/"+ref.Name)
		}
	}
	if len(lost) > 0 {
		add(findings.ReasonHistoryLost, events.KindCluster, events.Self, lostMessage(lost), c.Now)
	}
	for _, gap := range c.gaps() {
		add(findings.ReasonNotWatched, findings.KindRole, gap.Role, gapMessage(gap), gap.From)
	}
	return found
}

// saysUnknown reports whether a finding says only that something is not known.
func (f Finding) saysUnknown() bool {
	return f.Reason == findings.ReasonHistoryLost || f.Reason == findings.ReasonNotWatched
}
