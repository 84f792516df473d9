package notify

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/retry"
	"github.com/rollcall/rollcall/internal/stream"
)

// sender serves one destination, in one goroutine.
type sender struct {
	Options
	destination Destination
	name        string
	mirror      *stream.Mirror
	client      *http.Client
	attempts    *prometheus.CounterVec

	ledger *ledger
	// missing counts the rounds for which each told finding has had no record.
	missing map[events.Ref]int

	// These describe the receiver's present outage.
	delays    *backoff.ExponentialBackOff
	notBefore time.Time
	failures  int
	since     time.Time
	// turn chooses the notice that overtakes.
	turn int
	// delayed is the ack subject of the event that waits for notBefore, if any.
	delayed string

	roundDue time.Time
	retries  chan retryRequest
	// askers wait for the next attempt, and outcome is the last one's.
	askers  []*nats.Msg
	outcome error
}

var (
	// errLater says that the receiver should be tried again at sender.notBefore.
	errLater = errors.New("the receiver is not available")
	// errFault is an errLater that the notice itself may have caused.
	errFault = fmt.Errorf("%w, or cannot take this notice", errLater)
)

func (s *sender) run(ctx context.Context) {
	delays := retry.Forever(100*time.Millisecond, 5*time.Second)
	for {
		began := time.Now()
		err := s.serve(ctx)
		if ctx.Err() != nil {
			return
		}
		if time.Since(began) > time.Minute {
			delays.Reset()
		}
		zerolog.Ctx(ctx).Warn().Err(err).Msg("cannot read findings to deliver; trying again")
		retry.Sleep(ctx, delays.NextBackOff())
	}
}

// serve delivers until something goes wrong with NATS.
func (s *sender) serve(ctx context.Context) (err error) {
	if err := s.mirror.CatchUp(ctx); err != nil {
		return err
	}
	if s.ledger, err = openLedger(ctx, s.mirror.Stream(), s.name); err != nil {
		return fmt.Errorf("opening stream %s: %w", ledgerStream, err)
	}
	stop, err := s.listen(ctx)
	if err != nil {
		return fmt.Errorf("listening for requests: %w", err)
	}
	defer stop()
	consumer, err := s.consumer(ctx)
	if err != nil {
		return fmt.Errorf("setting up the consumer: %w", err)
	}
	zerolog.Ctx(ctx).Info().Msg("delivering findings")

	// The first round is due at once, for alerts that a restart left unrepeated.
	s.roundDue = time.Time{}
	for ctx.Err() == nil {
		for len(s.retries) > 0 {
			if err := s.retryNow(ctx, consumer, <-s.retries); err != nil {
				return err
			}
		}
		if now := time.Now(); now.After(s.roundDue) && now.After(s.notBefore) {
			if err := s.round(ctx, consumer); err != nil && !errors.Is(err, errLater) {
				return err
			}
			s.roundDue = time.Now().Add(s.Round)
		}
		if err := s.next(ctx, consumer); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// handle tells the destination what a finding's event means to it, if anything.
// suspect says that a 5xx is to be blamed on the notice.
func (s *sender) handle(ctx context.Context, record *events.Record, suspect bool) error {
	n, news, err := s.news(ctx, record)
	switch {
	case err != nil:
		return err
	case news:
		return s.deliver(ctx, n, suspect)
	case n.ID != "" && (suspect || record.Deleted()):
		s.clearRefusal(ctx, record.Ref) // nothing is owed any more
	}
	return nil
}

// news returns the zero notice for an event that is to be ignored.
func (s *sender) news(ctx context.Context, record *events.Record) (n notice, news bool, err error) {
	event, invalid := record.Event()
	if invalid != nil || s.bygone(ctx, record) {
		return notice{}, false, nil //nolint:nilerr // triage reports an invalid event, and it resolves nothing
	}
	before, err := s.ledger.get(ctx, event.Ref)
	if err != nil {
		return notice{}, false, err
	}
	n, news = decide(event, before, s.MinSeverity)
	return n, news, nil
}

// bygone reports whether a record is old history that was stored again, as by a
// restore, and has been superseded.
func (s *sender) bygone(ctx context.Context, record *events.Record) bool {
	if record.Stored.Sub(record.Time()) < time.Minute || s.mirror.CatchUp(ctx) != nil {
		return false
	}
	last := s.mirror.View().Last(record.Ref)
	return last == nil || last.Sequence > record.Sequence
}

// deliver returns nil once the notice is dealt with: taken, refused for good,
// or set aside.
func (s *sender) deliver(ctx context.Context, n notice, suspect bool) error {
	if s.aboutItself(n) {
		return nil
	}
	if r, wanted := s.destination.format(n, time.Now()); wanted {
		switch err := s.post(ctx, r, suspect); {
		case refused(err), faulted(err):
			if err := s.recordRefusal(ctx, n, err); err != nil || !n.Transition.ends() || s.isAside(n.ref()) {
				return err
			}
		case err != nil:
			return err
		default:
			zerolog.Ctx(ctx).Info().Stringer("finding", n.ref()).Str("transition", string(n.Transition)).Msg("delivered a notice")
			s.clearRefusal(ctx, n.ref())
		}
	}
	return s.ledger.record(ctx, n)
}

// post makes one attempt, unless it is too soon. It returns nil, a refusal,
// errLater, or the 5xx of a suspect.
func (s *sender) post(ctx context.Context, r request, suspect bool) error {
	if time.Now().Before(s.notBefore) {
		return errLater
	}
	err := s.destination.post(ctx, s.client, r)
	defer s.attempted(ctx, err)
	outcome := "delivered"
	switch {
	case ctx.Err() != nil && err != nil:
		return ctx.Err()
	case refused(err):
		outcome = "refused"
		fallthrough
	case err == nil:
		s.endOutage(ctx)
	case faulted(err) && suspect:
		outcome = "retried"
	case faulted(err):
		outcome = "retried"
		s.noteOutage(ctx, err)
		err = errFault
	default:
		outcome = "retried"
		s.noteOutage(ctx, err)
		err = errLater
	}
	s.attempts.WithLabelValues(s.name, outcome).Inc()
	return err
}
