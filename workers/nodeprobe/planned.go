package nodeprobe

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/ports/beacons"
	"github.com/rollcall/rollcall/internal/ports/nodes"
)

// plannedWork is what a node's markers and its age amount to.
type plannedWork struct {
	// planned is set while the work covers the node.
	planned events.Planned
	// overdue is work whose grace has ended, if nothing covers the node.
	overdue events.Planned
	// removal says that the overdue work should have removed the node.
	removal bool
}

// excuses reports whether a failure of the node needs no one. A node that should
// have gone is not missed, however long its Node stays.
func (w plannedWork) excuses() bool { return w.planned.By != "" || w.removal }

// remark is what the finding of a failure says about the work.
func (w plannedWork) remark() string {
	switch {
	case w.planned.By == byNewNode:
		return " The node is new, and still starting."
	case w.planned.By == byBeaconStart:
		return " The kubelet's next try may still succeed."
	case w.planned.By != "":
		return fmt.Sprintf(" This is planned work (%s).", w.planned.By)
	case w.removal:
		return fmt.Sprintf(" The node is being removed (%s).", w.overdue.By)
	case w.overdue.By != "":
		return fmt.Sprintf(" Planned work (%s) began at %s, and no longer excuses it.", w.overdue.By, w.overdue.Since.Format(time.RFC3339))
	}
	return ""
}

// markerTimes returns the start of each marker and start-up taint that the node
// has, or is remembered to have had.
func (pol *policy) markerTimes(e evidence, p *events.Probe, now time.Time) map[string]time.Time {
	var stored map[string]time.Time
	if e.last != nil {
		stored = e.last.Markers
	}
	times := map[string]time.Time{}
	firstSeen := earlier(e.nodeChanged, now)
	for _, m := range pol.markers {
		name := m.sign.name
		if own, found := m.sign.find(e.node); found {
			times[name] = markerStart(own, stored[name], firstSeen, now)
		} else if since, had := stored[name]; had && pol.remembers(name, since, e.node, p, now) {
			times[name] = since
		}
	}

	// A start-up taint on a node that is seen for the first time came with the node.
	if e.last == nil {
		firstSeen = earlier(e.node.Created, firstSeen)
	}
	for _, s := range startupTaints {
		if own, found := s.find(e.node); found {
			times[s.name] = markerStart(own, stored[s.name], firstSeen, now)
		}
	}
	if len(times) == 0 {
		return nil
	}
	return times
}

// markerStart prefers a marker's own time to when it was first seen. Once stored,
// the start moves only if the marker has clearly been set again: its own time is
// by another clock, and a cordon gets one only a moment after it is made.
func markerStart(own, stored, firstSeen, now time.Time) time.Time {
	setAgain := own.Sub(stored) > time.Minute && !own.After(now)
	switch {
	case stored.IsZero():
		return earlier(own, firstSeen)
	case setAgain:
		return stamp(own)
	}
	return stored
}

// remembers reports whether a marker that has left the Node still counts.
func (pol *policy) remembers(name string, since time.Time, node *events.Node, p *events.Probe, now time.Time) bool {
	switch {
	case up(p.Verdict):
		return false
	case (name == signShutdown || name == signPreemption) && node.Ready != events.StatusTrue:
		return true // the node controller overwrites the message once the kubelet is silent
	}
	// A tool takes its marker off once the kubelet is back, which may be before kube-proxy is.
	inGrace := now.Sub(workStart(name, since, p.FailingSince)) < pol.MaintenanceGrace
	return p.Verdict.Failing() && p.Kubelet.Outcome == events.OutcomePass && inGrace
}

// azureNotice is how long after announcing an event Azure may begin it: 15 minutes, and a margin.
// https://learn.microsoft.com/azure/virtual-machines/linux/scheduled-events#event-scheduling
const azureNotice = 20 * time.Minute

// workStart returns the moment from which a marker's grace runs. That is the marker's
// own start, except for Azure's, whose notice would use up all of the default grace.
func workStart(name string, marked, trouble time.Time) time.Time {
	if name == signAzureEvent && trouble.After(marked) && trouble.Sub(marked) < azureNotice {
		return trouble
	}
	return marked
}

// plannedWork reads p's markers and starting parts.
func (pol *policy) plannedWork(e evidence, p *events.Probe, now time.Time) plannedWork {
	trouble := cmp.Or(p.FailingSince, p.SilentSince)
	var work plannedWork
	for _, m := range pol.markers {
		since, marked := p.Markers[m.sign.name]
		// A cordon or a drain is also what a person does to a node that has broken.
		tooLate := (m.sign.name == signCordon || m.by == byDrain) && !trouble.IsZero() && !since.Before(trouble)
		since = workStart(m.sign.name, since, trouble)
		switch {
		case !marked, tooLate:
		case now.Sub(since) < pol.MaintenanceGrace:
			return plannedWork{planned: pol.keepName(e.last, events.Planned{By: m.by, Since: since}, now)}
		case work.overdue.By == "", m.removal && !work.removal:
			work = plannedWork{overdue: events.Planned{By: m.by, Since: since}, removal: m.removal}
		}
	}
	if p.Verdict.Failing() && pol.isNew(e.node, now) && slices.Contains(p.Starting, pol.partAtFault(e.node, p.Reason)) {
		return plannedWork{planned: events.Planned{By: byNewNode, Since: stamp(e.node.Created)}}
	}
	if since, stopped := pol.calicoStopped(e.node, p); stopped && now.Sub(since) < pol.graceOf(byCalico) {
		work.planned = events.Planned{By: byCalico, Since: since}
	}
	if onlyBeaconStart(e.last, p) && now.Sub(p.FailingSince) < pol.graceOf(byBeaconStart) {
		work.planned = events.Planned{By: byBeaconStart, Since: p.FailingSince}
	}
	return work
}

// byCalico is the planned work of replacing Calico's pod, and calicoGrace is the most
// that it may take. That is less than the longest back-off of a pod that keeps failing.
const (
	byCalico    = "Calico restart"
	calicoGrace = 3 * time.Minute
)

// byBeaconStart is the planned work of starting a beacon's pod.
const byBeaconStart = "beacon start"

// onlyBeaconStart reports whether the node's failure has been, from its beginning, that its
// beacon cannot start. Otherwise a node that fails in two ways by turns would never page.
func onlyBeaconStart(last, p *events.Probe) bool {
	return p.Reason == beacons.ReasonCannotStart && (last == nil || !wasFailing(last) || last.Planned.By == byBeaconStart)
}

// graceOf returns how long planned work excuses a node.
func (pol *policy) graceOf(by string) time.Duration {
	switch by {
	case byCalico:
		return min(calicoGrace, pol.MaintenanceGrace)
	case byBeaconStart:
		return beacons.RetryGrace
	}
	return pol.MaintenanceGrace
}

// calicoStopped reports whether the node fails only by the condition that Calico's
// pod sets as it stops, and since when. The node's routes stay in place meanwhile.
func (pol *policy) calicoStopped(node *events.Node, p *events.Probe) (time.Time, bool) {
	fatal := pol.badConditions(node, nodes.WeightFatal)
	if p.Reason != reasonFatalCondition || len(fatal) != 1 {
		return time.Time{}, false
	}
	c := fatal[0]
	return earlier(c.Since, p.FailingSince), c.Reason == "CalicoIsDown" && strings.Contains(c.Message, "shutting down")
}

// cutShort reports whether the work under which a failure began has stopped covering
// it before its grace ran out: the marker was taken off, or another part has failed.
func (pol *policy) cutShort(last, p *events.Probe, work plannedWork, now time.Time) bool {
	if last == nil || last.Planned.By == "" || work.excuses() || !p.Verdict.Failing() {
		return false
	}
	was := last.Planned
	return !was.Since.After(p.FailingSince) && now.Sub(was.Since) < pol.graceOf(was.By)
}

// keepName keeps the last name of the work while a later marker prolongs it. A tool
// may leave a taint, a cordon and a deletion seconds apart, and without this the end
// of each one's grace would be a write.
func (pol *policy) keepName(last *events.Probe, current events.Planned, now time.Time) events.Planned {
	if last == nil || last.Planned.By == "" {
		return current
	}
	ended := last.Planned.Since.Add(pol.MaintenanceGrace)
	if !now.Before(ended) && current.Since.Before(ended) {
		return last.Planned
	}
	return current
}

// byNewNode is the planned work of a node that is starting.
const byNewNode = "new node"

// The parts of a new node, each of which is excused until it has first been well.
const (
	partKubelet = "kubelet"
	partProxy   = "kube-proxy"
	partNetwork = "network"
)

func (pol *policy) isNew(node *events.Node, now time.Time) bool {
	return now.Sub(node.Created) < pol.MaintenanceGrace
}

// partAtFault returns the part that a failure is about, or "" if no start explains it.
func (pol *policy) partAtFault(node *events.Node, reason string) string {
	switch {
	case proxyFault(reason):
		return partProxy
	case reason != reasonFatalCondition:
		return partKubelet // which is Ready only once the runtime is up
	case slices.ContainsFunc(pol.badConditions(node, nodes.WeightFatal), func(c events.Condition) bool { return !aboutNetwork(c) }):
		return ""
	}
	return partNetwork
}

func proxyFault(reason string) bool {
	return reason == reasonProxyDown || reason == reasonProxyHung || reason == reasonProxyStale
}

// aboutNetwork reports whether a condition is one that is bad until a node has its routes.
func aboutNetwork(c events.Condition) bool {
	return c.Type == "NetworkUnavailable" || c.Type == "NetworkingReady"
}

// startingParts returns the parts of a node that have never been well.
func (pol *policy) startingParts(e evidence, p *events.Probe, now time.Time) []string {
	var starting []string
	switch {
	case e.last != nil:
		starting = e.last.Starting
	case pol.isNew(e.node, now):
		starting = pol.startingAtFirstSight(e.node)
	}

	// A kubelet answers before it is Ready, and set-up scripts restart it in between.
	kubeletWell := e.node.Ready == events.StatusTrue || p.Kubelet.Outcome == events.OutcomePass && !notReady(e.node)
	well := map[string]bool{
		partKubelet: kubeletWell,
		partProxy:   p.KubeProxy.Outcome == events.OutcomePass,
		partNetwork: kubeletWell && !slices.ContainsFunc(pol.badConditions(e.node, nodes.WeightFatal), aboutNetwork),
	}
	var still []string
	for _, part := range starting {
		if !well[part] {
			still = append(still, part)
		}
	}
	return still
}

// startingAtFirstSight leaves out the parts that the Node shows to have been well
// before: a condition that turned bad long after its creation was not bad at first.
func (pol *policy) startingAtFirstSight(node *events.Node) []string {
	turnedBad := func(c events.Condition) bool { return c.Since.Sub(node.Created) > time.Minute }
	ready := conditionOf(node, "Ready")
	stoppedReporting := ready.Status == events.StatusUnknown
	wasReady := ready.Reason != "NodeStatusNeverUpdated" && (stoppedReporting || turnedBad(ready))
	hadNetwork := slices.ContainsFunc(pol.badConditions(node, nodes.WeightFatal), turnedBad)

	starting := []string{partProxy}
	if !wasReady {
		starting = append(starting, partKubelet)
	}
	if !hadNetwork {
		starting = append(starting, partNetwork)
	}
	return starting
}
