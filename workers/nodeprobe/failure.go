package nodeprobe

import (
	"cmp"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/ports/nodes"
)

// A node is flapping once it has begun to fail flapThreshold times, and until one
// verdict has stood for steadyAfter.
const (
	flapThreshold = 3
	steadyAfter   = 10 * time.Minute
)

// failingSince returns the start of the node's unbroken failure, or zero. A spell
// of unknown neither begins a failure nor ends one, unless only the Node told of it:
// a node that cannot be probed is never more than unknown.
func (pol *policy) failingSince(e evidence, verdict events.Verdict, now time.Time) time.Time {
	switch {
	case up(verdict):
		return time.Time{}
	case !verdict.Failing() && e.last != nil && nodes.ToldByNode(e.last.Reason):
		return time.Time{}
	case e.last != nil && wasFailing(e.last):
		return cmp.Or(e.last.FailingSince, e.last.Since, now) // older verdicts have only Since
	case !verdict.Failing():
		return time.Time{}
	case e.last != nil:
		return cmp.Or(e.last.SilentSince, now)
	case notReady(e.node):
		return earlier(cmp.Or(conditionOf(e.node, "Ready").Since, e.nodeChanged), now)
	}
	if fatal := pol.badConditions(e.node, nodes.WeightFatal); len(fatal) > 0 {
		return earlier(fatal[0].Since, now)
	}
	return now
}

func wasFailing(last *events.Probe) bool {
	return last.Verdict.Failing() || !last.FailingSince.IsZero()
}

// earlier returns t, unless it is zero or after limit, as another machine's clock may make it.
func earlier(t, limit time.Time) time.Time {
	if t.IsZero() || t.After(limit) {
		return limit
	}
	return stamp(t)
}

// silentSince keeps the start of a silence for as long as the prober is blind.
func silentSince(e evidence) time.Time {
	switch {
	case e.kubelet.Reason != reasonBlind:
		return time.Time{}
	case e.last != nil && !e.last.SilentSince.IsZero():
		return e.last.SilentSince
	}
	return e.fellSilent
}

// countFailures returns how often the node has begun to fail, unexcused, since it
// was last steady. A count below flapThreshold is reset only by the next change of
// verdict: to reset it on time would be a write that tells no one anything.
func countFailures(last *events.Probe, verdict events.Verdict, excused bool, now time.Time) int {
	counts := verdict.Failing() && !excused
	count := 0
	if last != nil {
		count = last.Failures
		steady := now.Sub(last.Since) >= steadyAfter
		if steady && (count >= flapThreshold || last.Verdict != verdict) {
			count = 0
		}
		if counts && !wasFailing(last) {
			count++
		}
	}
	if counts {
		return max(count, 1)
	}
	return count
}
