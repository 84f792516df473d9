package nodeprobe

import (
	"time"

	"github.com/rollcall/rollcall/events"
)

// failed reports whether a probe found any part at fault.
func (p parts) failed() bool {
	return p.kubelet.Outcome == events.OutcomeFail || p.proxy.Outcome == events.OutcomeFail || p.runtime.Outcome == events.OutcomeFail
}

// onset is called after each probe, with its start and the parts before it. If the
// node has failed or recovered since the probe before, it estimates when.
func (m *monitor) onset(start time.Time, before parts) time.Time {
	last, now := m.probedAt, time.Now()
	m.probedAt = now
	closed := time.Unix(0, m.closedAt.Load())
	switch recovered := before.failed(); {
	case last.IsZero(), before.failed() == m.parts.failed():
		return time.Time{}
	case recovered && now.Sub(start) > m.FailAfter/5:
		return stamp(now) // it came back while the probe was waiting
	case recovered:
		start = now // or in the probe's first moments
	case closed.After(last) && closed.Before(start):
		return stamp(closed)
	}
	// It can be any moment between the two probes, and the middle is least wrong.
	return stamp(start.Add(-min(start.Sub(last), m.Interval) / 2))
}

// coarseInterval is the interval from which failures are not dated closely, since
// whoever sets it wants few probes.
const coarseInterval = 10 * time.Second

// probesOften reports whether the node is down, and its next probe is to come within a
// quarter of the interval. The start of a freeze is known to half an interval, which is
// 1.5 s by default. For its length to be right to 2 s, its end must be known to 0.5 s.
func (m *monitor) probesOften() bool {
	if !m.parts.failed() || m.Interval >= coarseInterval {
		return false
	}
	last := m.lastVerdict(m.name, m.target)
	return last != nil && last.Verdict.Failing()
}
