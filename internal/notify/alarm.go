package notify

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/pool/roster"
	"github.com/rollcall/rollcall/internal/report/findings"
	"github.com/rollcall/rollcall/internal/retry"
)

// alarmEvery is how often [Options.Unstorable] is asked.
const alarmEvery = time.Second

// An alarm tells one destination of the finding that the stream cannot carry. It
// needs no lease, consumer or ledger, since all of those take writes. So each replica
// sounds its own, under one id, and forgets it when it stops.
type alarm struct {
	*sender
	// finding is the trouble as it was last seen, at the time seen. It is nil between troubles.
	finding *events.OpenFinding
	seen    time.Time
	// told is the notice that the destination has taken, at the time toldAt.
	told   *notice
	toldAt time.Time
}

func (s *sender) runAlarm(ctx context.Context) {
	a := &alarm{sender: s}
	delays := retry.Forever(alarmEvery, 30*time.Second)
	for wait := alarmEvery; retry.Sleep(ctx, wait); {
		err := a.step(ctx, time.Now())
		if err == nil || ctx.Err() != nil {
			wait = alarmEvery
			delays.Reset()
			continue
		}
		zerolog.Ctx(ctx).Warn().Err(err).Stringer("destination", s.destination).Msg("could not deliver a notice about rollcall's storage")
		wait = max(delays.NextBackOff(), retryAfterIn(err))
	}
	// Nobody else would tell the end that this replica was still waiting to be sure of.
	if a.told != nil && a.Unstorable() == nil {
		last, cancel := retry.Linger(ctx, time.Second)
		defer cancel()
		_ = a.end(last)
	}
}

// step sends what is due. The trouble is the cause of all others, so it waits half as
// long as they do, both to be told and to count as over.
func (a *alarm) step(ctx context.Context, now time.Time) error {
	present := a.Unstorable()
	if present != nil {
		present.Since = now.UTC()
		if a.finding != nil {
			present.Since = a.finding.Since
		}
		a.finding, a.seen = present, now
	}
	if a.finding == nil {
		return a.endOrphan(ctx, now)
	}
	n := a.opening(*a.finding)
	in := a.interest(n, a.routeNames)
	wait := in.wait / 2
	switch {
	case present == nil && now.Sub(a.seen) >= wait:
		return a.end(ctx)
	case a.told != nil && a.destination.repeat != nil && now.Sub(a.toldAt) >= a.Round:
		return a.send(ctx, *a.told, now)
	case a.told == nil && present != nil && in.wanted && !present.Silenced() && now.Sub(n.since()) >= wait:
		return a.send(ctx, n, now)
	}
	return nil
}

func (a *alarm) opening(f events.OpenFinding) notice {
	n := notice{
		ID: digest(16, f.Reason, f.Since.Format(time.RFC3339Nano)), AlertID: f.Reason,
		Transition: opened, Time: f.Since, Cluster: events.Fleet, Finding: f,
	}
	if a.destination.kind == events.KindFinding {
		n.Name = findings.Name(f.Finding)
	}
	return n
}

func (a *alarm) end(ctx context.Context) error {
	if a.told != nil {
		if err := a.send(ctx, a.told.resolution(a.seen), a.seen); err != nil {
			return err
		}
	}
	a.finding, a.told = nil, nil
	return nil
}

// endOrphan resolves the alert that a replica may have left open, if it stopped while
// nothing could be stored. A pager ignores the end of an alert that it does not have.
func (a *alarm) endOrphan(ctx context.Context, now time.Time) error {
	if !a.mayHaveOrphan.Load() {
		return nil
	}
	n := a.opening(events.OpenFinding{Finding: events.Finding{
		Kind: findings.KindStream, Name: events.Self, Reason: findings.ReasonStorageFailing, Severity: events.SeverityCritical,
	}})
	if a.destination.keepsAlerts && a.interest(n, a.routeNames).wanted {
		if err := a.send(ctx, n.resolution(now), now); err != nil {
			return err
		}
	}
	a.told = nil
	a.mayHaveOrphan.Store(false)
	return nil
}

// vanished reports whether a member of a role has been silent for long without having
// said that it stops, as one is whose disk was full.
func vanished(members roster.Roster, role string) bool {
	return slices.ContainsFunc(members.Members, func(m roster.Entry) bool {
		return m.Role == role && !m.Left && members.Now.Sub(m.Seen) > roster.FreshFor
	})
}

// send counts a notice that is refused for good as told.
func (a *alarm) send(ctx context.Context, n notice, now time.Time) error {
	for _, r := range a.destination.format(n, time.Now()) {
		err := a.request(ctx, r)
		if isRefusal(err) {
			zerolog.Ctx(ctx).Error().Err(err).Stringer("destination", a.destination).Msg("a notice about rollcall's storage was refused")
		} else if err != nil {
			return err
		}
	}
	a.told, a.toldAt = &n, now
	return nil
}

func retryAfterIn(err error) time.Duration {
	if answer, ok := errors.AsType[*answerError](err); ok {
		return answer.retryAfter
	}
	return 0
}
