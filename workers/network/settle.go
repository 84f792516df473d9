package network

import (
	"cmp"
	"slices"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/ports/beacons"
)

// How long a change must hold before it is published. Each ends between two rounds.
const (
	nextRound = beacons.Interval / 2
	// allRetried is when every beacon has tried everything again. Until then, a fault
	// that has just ended lingers in some reports, and looks like another.
	allRetried = nextRound + beacons.Interval
	// steady is longer than a beacon needs to find a fault anew.
	steady = allRetried + beacons.Interval
	// foundAnew is how long beacons that have had no worker for a while take to find every fault.
	foundAnew = (aloneAfter + 2) * beacons.Interval
	// lasting outlasts a rollout, and the time that Kubernetes takes to see that a node is dead.
	lasting = 90 * time.Second
	// faultKept is how long a fault stands while nothing speaks for or against it,
	// so that replacing the node's beacon does not end its incident.
	faultKept = 5 * time.Minute
)

// standing is the conclusion on a node that has lasted, and the one that may replace it.
type standing struct {
	// settled is zero until there is one.
	settled conclusion
	// since is when the node last began or ceased to pass.
	since time.Time
	// blamed is when the node last began to fail. It is zero if that was before the worker began.
	blamed time.Time
	// addressed says that the node has given its beacon an address.
	addressed bool

	pending      conclusion
	pendingSince time.Time
}

// settle takes in a round's conclusion.
func (s *standing) settle(next conclusion, now time.Time) {
	if next.outcome != s.pending.outcome || next.noEvidence != s.pending.noEvidence || s.pending == s.settled {
		s.pendingSince = now
	}
	s.pending = next
	if now.Sub(s.pendingSince) < s.waitFor(next) {
		return
	}
	if s.since.IsZero() || (s.settled.outcome == events.OutcomePass) != (next.outcome == events.OutcomePass) {
		s.since = stamp(s.pendingSince)
	}
	if s.settled.outcome != events.OutcomeFail && next.outcome == events.OutcomeFail {
		s.blamed = now
	}
	s.settled = next
}

// unsettled reports whether the node is at fault, or its conclusion may soon change.
func (s *standing) unsettled() bool {
	return s.settled.outcome == events.OutcomeFail || s.pending != s.settled && s.pending != conclusion{}
}

// waitFor returns how long a conclusion must hold to replace the settled one.
func (s *standing) waitFor(next conclusion) time.Duration {
	wasFailing := s.settled.outcome == events.OutcomeFail
	switch {
	case s.settled == beaconCannotStart && s.addressed: // disproved, whether or not the beacon goes on to run
		return 0
	case s.settled == beaconCannotStart && s.pendingSince.Sub(s.blamed) < beacons.RetryGrace:
		return steady // its pod has gone, and a failed try or two must not come to a page
	case wasFailing && next.noEvidence:
		return faultKept
	case wasFailing, next.outcome == events.OutcomeUnknown:
		return steady
	case next.outcome == events.OutcomePass:
		return 0
	case s.settled.outcome == events.OutcomeUnknown && !s.settled.noEvidence:
		return allRetried
	}
	return nextRound
}

// stamp returns a time as it reads back from the stream.
func stamp(t time.Time) time.Time { return t.UTC().Truncate(time.Millisecond) }

type findingKey struct{ reason, name string }

// sighting is when a finding was first seen, and the worst that it has been.
type sighting struct {
	first    time.Time
	severity events.Severity
	// published says that it has outlasted its wait.
	published bool
	// ended is the first round that has not seen it since. It is zero while it holds.
	ended time.Time
}

// settleFindings returns the mesh's findings to publish: those that have outlasted
// their wait, and published ones that are not known to have ended.
func (w *worker) settleFindings(j *judgement) []events.Finding {
	var settled []events.Finding
	seen := map[findingKey]sighting{}
	for _, f := range j.findings {
		key := findingKey{f.Reason, f.Name}
		before, published := w.seen[key], j.published(f.Reason, f.Name)
		// The beacons soon forget that what fails now once worked.
		if before.severity == events.SeverityCritical || published.Severity == events.SeverityCritical {
			f.Severity = events.SeverityCritical
		}
		s := sighting{first: cmp.Or(before.first, j.now), severity: f.Severity}
		s.published = published.Reason != "" || !j.stale && j.now.Sub(s.first) >= f.wait
		seen[key] = s
		if s.published {
			f.Since = cmp.Or(published.Since, stamp(s.first))
			settled = append(settled, f.Finding)
		}
	}
	for _, f := range j.mesh.Findings {
		key := findingKey{f.Reason, f.Name}
		if _, holds := seen[key]; holds {
			continue
		}
		s, known := w.seen[key]
		if !known {
			s.ended = w.started.Add(foundAnew)
		}
		s.ended = cmp.Or(s.ended, j.now)
		if j.blind || j.now.Sub(s.ended) < allRetried {
			seen[key] = s
			settled = append(settled, f)
		}
	}
	w.seen = seen
	slices.SortFunc(settled, func(a, b events.Finding) int {
		return cmp.Or(cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Name, b.Name))
	})
	return settled
}
