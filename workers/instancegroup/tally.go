package instancegroup

import (
	"cmp"
	"slices"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/text"
)

// summary is all that a group's result takes from one machine. While no summary
// changes, the group needs no new assessment.
type summary struct {
	name, id                 string
	status, lastStatus       events.InstanceStatus
	reason, message, problem string
	// waiting says that it should have a Node and has none.
	joined, waiting, terminating bool
	// capacity is how much of the target it meets. Zero means that it is not in service.
	capacity int

	// The rest is set only for an outdated machine.

	scalingIn bool
	// sign is what shows that it is being replaced.
	sign string
	// draining is the name of its Node, if that is cordoned.
	draining string
}

// inService are the states that count towards a target. Warm and detached
// machines do not: they would hide a shortfall.
var inService = []events.InstanceState{events.StateRunning, events.StateStarting, events.StateUnknown}

func summarize(m *machine, result *events.Instance) summary {
	s := summary{
		name: m.name, id: result.ID, status: result.Status, lastStatus: result.LastStatus,
		reason: result.Reason, message: result.Message, problem: result.Problem,
		joined: m.joined(), waiting: !result.WaitingSince.IsZero(), terminating: result.State == events.StateTerminating,
	}
	if m.vm != nil && slices.Contains(inService, m.vm.State) {
		s.capacity = cmp.Or(m.vm.Weight, 1)
	}
	if s.lastKnown() != events.InstanceNeedsUpdate {
		return s
	}
	n := m.node()
	s.scalingIn = n != nil && n.tainted(autoscalerTaint)
	if !s.scalingIn {
		s.sign = signOfReplacement(n, result)
	}
	if n != nil && (n.Unschedulable || n.tainted(karpenterTaint, karpenterBetaTaint)) {
		s.draining = n.name
	}
	return s
}

func (s *summary) lastKnown() events.InstanceStatus { return cmp.Or(s.lastStatus, s.status) }

// notable reports whether a group's result says more of the machine than a number.
func (s *summary) notable() bool {
	return s.lastKnown() == events.InstanceNeedsUpdate || s.waiting && !s.joined || s.problem != ""
}

// totals are the sums over a group's summaries. They are kept up as those change.
type totals struct {
	upToDate, nodes int
	// current counts the machines that are known to be current now.
	current int
	// capacity is how much of the target the machines in service meet.
	capacity int
	// terminating counts the machines on their way out, and serving those in service.
	terminating, serving int
}

// add counts a summary in, or with a sign of -1, out.
func (t *totals) add(s *summary, sign int) {
	if s.lastKnown() == events.InstanceUpToDate {
		t.upToDate += sign
	}
	if s.status == events.InstanceUpToDate {
		t.current += sign
	}
	if s.joined {
		t.nodes += sign
	}
	if s.capacity != 0 {
		t.capacity += sign * s.capacity
		t.serving += sign
	} else if s.terminating {
		t.terminating += sign
	}
}

// setSummary replaces the summary of one of the group's machines.
func (g *group) setSummary(m *machine, s summary) {
	g.totals.add(&m.summary, -1)
	g.totals.add(&s, 1)
	m.summary = s
	switch i, found := slices.BinarySearchFunc(g.notable, m, compareMembers); {
	case s.notable() && !found:
		g.notable = slices.Insert(g.notable, i, m)
	case !s.notable() && found:
		g.notable = slices.Delete(g.notable, i, i+1)
	}
}

// tally is a group's machines, counted.
type tally struct {
	totals
	// outdated are the machines that need an update.
	outdated []*summary
	// waiting are the IDs of those that should have a Node and have none.
	waiting []string
	// problem is the cloud's first complaint.
	problem string
}

func count(g *group) tally {
	t := tally{totals: g.totals, problem: text.Clip(g.Problem, maxMessage)}
	for _, m := range g.notable {
		s := &m.summary
		if s.lastKnown() == events.InstanceNeedsUpdate {
			t.outdated = append(t.outdated, s)
		}
		if s.waiting && !s.joined {
			t.waiting = append(t.waiting, s.id)
		}
		t.problem = cmp.Or(t.problem, s.problem)
	}
	return t
}
