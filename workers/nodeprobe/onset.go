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
	case recovered && now.Sub(start) > m.FailAfter/3:
		return stamp(now) // it came back while the probe was waiting
	case !recovered && closed.After(last) && closed.Before(start):
		return stamp(closed)
	}
	// It can be any moment between the two probes, and the middle is least wrong.
	return stamp(start.Add(-min(start.Sub(last), m.Interval) / 2))
}

// probesOften reports whether the probe that began at start failed at once. The next
// one then comes sooner, so that the end of the downtime is known more closely. A
// probe that hangs needs no help: it is under way most of the time.
func (m *monitor) probesOften(start time.Time) bool {
	if !m.parts.failed() || time.Since(start) >= m.Interval/3 {
		return false
	}
	last := m.lastVerdict(m.name, m.target)
	return last != nil && last.Verdict.Failing()
}
