package notify

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/retry"
)

// sender serves one destination, in one goroutine.
type sender struct {
	*Notifier
	destination Destination
	// name is the destination's id, and names its consumer and its part of the ledger.
	name string
	// routeNames are the names by which routes know the destination. An empty one
	// says that a flag gave it, so that it gets everything.
	routeNames []string
	// serving says that its consumer is being read. Other goroutines may look.
	serving atomic.Bool
	// mayHaveOrphan tells the alarm that an earlier replica may have left its alert open.
	mayHaveOrphan atomic.Bool

	// These are made anew each time that serve begins.
	ledger   *ledger
	consumer jetstream.Consumer
	// position is the sequence up to which the consumer's events are handled.
	position uint64
	// backlog is how many events were pending when the consumer was last asked.
	backlog uint64
	waiting map[events.Ref]waiter
	// settled has, for an object whose notice was refused or sent out of turn, the
	// sequence up to which its events need nothing more.
	settled map[events.Ref]uint64
	// inherited has the ledger's entries that end by another object's event.
	inherited map[events.Ref]notice
	// missing counts the rounds for which each entry's object has had no record.
	missing  map[events.Ref]int
	roundDue time.Time

	// These describe the receiver's present outage.
	delays *backoff.ExponentialBackOff
	// notBefore is when a notice is next tried. askedToWait is the part of that
	// wait which the receiver asked for.
	notBefore, askedToWait time.Time
	failures               int
	since                  time.Time
	// turn chooses the notice that is tried ahead of a stuck one.
	turn int
	// delayedAck is the ack subject of the event that waits for notBefore, if any.
	delayedAck string

	// lastArchived is the incident and the transition that were last noted as delivered.
	lastArchived [2]string

	retries chan retryRequest
	// askers wait for the next attempt, and outcome is the last one's.
	askers  []*nats.Msg
	outcome error
}

var (
	// errLater says that the receiver should be tried again at sender.notBefore.
	errLater = errors.New("the receiver is not available")
	// errServer is an errLater that the notice itself may have caused.
	errServer = fmt.Errorf("%w, or cannot take this notice", errLater)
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
		zerolog.Ctx(ctx).Warn().Err(err).Msg("cannot read what to deliver; trying again")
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
	if s.consumer, err = s.openConsumer(ctx); err != nil {
		return fmt.Errorf("setting up the consumer: %w", err)
	}
	zerolog.Ctx(ctx).Info().Msg("delivering findings")
	s.serving.Store(true)
	defer s.serving.Store(false)

	s.waiting, s.settled, s.inherited = map[events.Ref]waiter{}, map[events.Ref]uint64{}, map[events.Ref]notice{}
	s.position, s.roundDue = 0, time.Time{}
	for ctx.Err() == nil {
		if err := s.step(ctx); err != nil && !errors.Is(err, errLater) {
			return err
		}
	}
	return ctx.Err()
}

// step does one thing: a person's retry, a round, or the next event.
func (s *sender) step(ctx context.Context) error {
	// An attempt that has begun is seen through, so that a clean stop repeats nothing.
	work, done := retry.Linger(ctx, 2*time.Second)
	defer done()
	switch {
	case len(s.retries) > 0:
		return s.retryNow(work, <-s.retries)
	case time.Now().After(s.roundDue):
		err := s.round(work)
		s.roundDue = time.Now().Add(s.Round)
		return err
	}
	msg, err := s.pull(ctx)
	if err != nil {
		return err
	}
	if msg != nil {
		return s.consume(work, msg)
	}
	// This also notices a consumer that is gone, on which a pull just times out.
	if pending, err := s.pending(ctx); err != nil || pending > 0 {
		return err
	}
	if err := s.sendDueNow(work); err != nil {
		return err
	}
	return s.followInherited(work)
}

// tell is handle for a notice that holds up others. If the receiver keeps
// failing on it and takes another, it has one more try and is then parked.
func (s *sender) tell(ctx context.Context, record *events.Record, now time.Time) error {
	err := s.handle(ctx, record, now, s.isParked(record.Ref))
	if !errors.Is(err, errServer) || s.failures < outageAttempts {
		return err
	}
	if err := s.tryNext(ctx, record.Ref); err != nil {
		return err
	}
	return s.handle(ctx, record, now, true)
}

// handle tells the destination what an event means to it, or keeps the event if
// that is not due by now. suspect says that a 5xx is to be blamed on the notice.
func (s *sender) handle(ctx context.Context, record *events.Record, now time.Time, suspect bool) error {
	n, err := s.news(ctx, record)
	switch {
	case err != nil:
		return err
	case n.Transition != "" && n.due.After(now):
		s.waiting[record.Ref] = waiter{record, n.due}
		return nil
	case n.Transition != "":
		if err := s.deliver(ctx, n, suspect); err != nil {
			return err
		}
		if !s.isParked(record.Ref) && isRefusal(s.outcome) && s.destination.repeat == nil {
			s.settled[record.Ref] = record.Sequence
		}
	case n.ID != "" && (suspect || hasEnded(record)):
		s.clearRefusal(ctx, record.Ref) // nothing is owed any more
	}
	delete(s.waiting, record.Ref)
	return nil
}

// hasEnded reports whether a record deletes its object, or closes an incident.
func hasEnded(record *events.Record) bool {
	event, _ := record.Event()
	incident, ok := event.Data.(*events.Incident)
	return record.Deleted() || ok && !incident.Open()
}

// news returns what an event means to the destination, by the ledger. That is the
// zero notice for an event that is to be ignored.
func (s *sender) news(ctx context.Context, record *events.Record) (notice, error) {
	if record.Sequence <= s.settled[record.Ref] || s.superseded(ctx, record) {
		return notice{}, nil
	}
	before, err := s.ledger.get(ctx, record.Ref)
	if err != nil {
		return notice{}, err
	}
	n := s.noticeOf(record, before)
	if !n.isIncident() || before != nil || n.Transition != opened || n.due.After(time.Now()) {
		return n, nil
	}
	if found, err := s.inherit(ctx, record); err != nil || !found {
		return n, err
	}
	before, err = s.ledger.get(ctx, record.Ref)
	return s.noticeOf(record, before), err
}

// noticeOf returns what an event means to the destination, if it was last told before.
func (s *sender) noticeOf(record *events.Record, before *notice) notice {
	event, err := record.Event()
	if err != nil {
		return notice{} // triage reports an invalid event, and it resolves nothing
	}
	n := describe(event, s.mirror.View())
	if s.isAboutItself(n) {
		return notice{}
	}
	n.before = before
	n = decide(n, event.Data, s.interest(n, s.routeNames))
	if n.Transition != "" {
		n.link = s.linkTo(n)
	}
	return n
}

// superseded reports whether a record is old history that was stored again, as by
// a restore, and has a later version.
func (s *sender) superseded(ctx context.Context, record *events.Record) bool {
	if record.Stored.Sub(record.Time()) < time.Minute || s.mirror.CatchUp(ctx) != nil {
		return false
	}
	last := s.mirror.View().Last(record.Ref)
	return last == nil || last.Sequence > record.Sequence
}
