package notify

import (
	"context"
	"time"

	"github.com/rs/zerolog"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/stream/archive"
)

// deliver returns nil once the notice is dealt with: taken, refused for good, or parked.
func (s *sender) deliver(ctx context.Context, n notice, suspect bool) error {
	s.outcome = nil
	if requests := s.destination.format(n, time.Now()); len(requests) > 0 {
		switch err := s.post(ctx, requests, suspect); {
		case isRefusal(err), isServerError(err):
			if err := s.recordRefusal(ctx, n, err); err != nil {
				return err
			}
			// The destination still knows what it knew. An end that it has refused for
			// good is recorded all the same, or the entry would stay forever.
			if !n.isLast() || s.isParked(n.ref()) {
				return nil
			}
		case err != nil:
			return err
		default:
			zerolog.Ctx(ctx).Info().Stringer(string(n.ref().Kind), n.ref()).Str("transition", string(n.Transition)).Msg("delivered a notice")
			s.clearRefusal(ctx, n.ref())
			s.archive(ctx, n)
		}
	}
	if err := s.ledger.record(ctx, n); err != nil {
		return err
	}
	if !n.isLast() && s.isInherited(n) {
		s.inherited[n.ref()] = n
	}
	return nil
}

// archive notes, for an incident's post-mortem, that the destination has taken a notice.
// It leaves out routine, of which an autoscaler makes much, and mere changes of wording.
func (s *sender) archive(ctx context.Context, n notice) {
	reworded := n.Transition == updated && n.before.Finding.Severity == n.Finding.Severity
	if n.Finding.Incident == "" || n.Finding.Severity == events.SeverityInfo || reworded {
		return
	}
	// A destination that hears of each finding gets many notices for one incident.
	news := [2]string{n.Finding.Incident, string(n.Transition)}
	if news == s.lastArchived {
		return
	}
	s.lastArchived = news
	// The archive must not hold up the next page.
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	told := report.Delivery{Time: time.Now().UTC(), Destination: s.destination.String(), Transition: string(n.Transition)}
	if err := (archive.Archive{Stream: s.mirror.Stream()}).Tell(ctx, n.Cluster, n.Finding.Incident, told); err != nil {
		zerolog.Ctx(ctx).Warn().Err(err).Msg("cannot archive that a notice was delivered")
	}
}

// post tries the requests of one notice, unless it is too soon. It returns nil, a
// refusal, errLater, or the 5xx of a suspect.
func (s *sender) post(ctx context.Context, requests []request, suspect bool) error {
	if time.Now().Before(s.notBefore) {
		return errLater
	}
	var err error
	for i := 0; i < len(requests) && err == nil; i++ {
		err = s.attempt(ctx, requests[i])
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return ctx.Err()
	case err == nil, isRefusal(err):
		s.endOutage(ctx)
		return err
	case isServerError(err) && suspect:
		return err
	}
	s.backOff()
	s.noteOutage(ctx, err)
	if isServerError(err) {
		return errServer
	}
	return errLater
}

// attempt makes one request, and tells those who wait for its outcome.
func (s *sender) attempt(ctx context.Context, r request) error {
	err := s.request(ctx, r)
	s.answerAskers(ctx, err)
	return err
}

// request makes one request, at the receiver's pace, and counts its outcome. Any
// goroutine may call it.
func (s *sender) request(ctx context.Context, r request) error {
	if err := s.destination.pace.Wait(ctx); err != nil {
		return err
	}
	err := s.destination.send(ctx, s.client, r)
	outcome := "retried"
	if err == nil {
		outcome = "delivered"
	} else if isRefusal(err) {
		outcome = "refused"
	}
	s.attempts.WithLabelValues(s.name, outcome).Inc()
	return err
}
