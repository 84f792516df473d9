package nodeprobe

import (
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/ports/beacons"
	"github.com/rollcall/rollcall/workers"
)

// beaconLag is how much longer than the prober the beacons may take to see a node return.
const beaconLag = 20 * time.Second

// readReach returns what the network role says of a node as it is now, or zero.
func (w *worker) readReach(name string, node *events.Node) events.ProbePart {
	reach := workers.Get[events.Reach](w.View, name).Value
	if reach == nil || !reach.Describes(node) || beacons.SwitchedOff(w.View) {
		return events.ProbePart{}
	}
	return events.ProbePart{Outcome: reach.Outcome, Reason: reach.Reason, Message: reach.Message}
}

// reachFails reports whether a record is a reach that blames its node.
func reachFails(record *events.Record) bool {
	reach := workers.Decode[events.Reach](record).Value
	return reach != nil && reach.Outcome == events.OutcomeFail
}

// judgeNetwork returns what counts of a node's reach. Until that first fails it is
// nothing, so that a rollout of the beacons rewrites no verdict.
func judgeNetwork(e evidence, now time.Time) events.ProbePart {
	var last events.Probe
	if e.last != nil {
		last = *e.last
	}
	justReturned := last.Reason == reasonUnreachable || last.Reason == reasonReturning && now.Sub(last.Since) < beaconLag
	switch {
	case last.Network.Outcome == events.OutcomeFail:
	case e.reach.Outcome != events.OutcomeFail:
		if last.Network.Outcome != events.OutcomeUnknown {
			return last.Network
		}
	case e.kubelet.Reason == reasonUnreachable:
		return events.ProbePart{} // a dead node carries no traffic either
	case justReturned:
		return unknown(reasonReturning, "The kubelet answers again, and the beacons have yet to reach the node.")
	}
	return e.reach
}

// onlyNetwork reports whether a node fails by traffic alone, and still starts pods.
func onlyNetwork(p *events.Probe) bool {
	return p.Network.Outcome == events.OutcomeFail && p.Reason == p.Network.Reason && p.Reason != beacons.ReasonCannotStart
}
