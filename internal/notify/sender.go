package notify

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/retry"
	"github.com/rollcall/rollcall/internal/stream"
)

const (
	// ackWait is how long the event of a replica that died waits for another.
	ackWait = 15 * time.Second
	// idleWait is how long a pull waits before the consumer is checked on.
	idleWait = 2 * time.Second
	// consumerLife removes the consumer of a destination that is no longer used.
	consumerLife = 7 * 24 * time.Hour
	// vanishRounds is how many rounds a finding must be missing, with no delete
	// event, to count as resolved. After a wipe, triage needs time to say it again.
	vanishRounds = 4
	// repeatBatch is how many alerts are sent again in one request.
	repeatBatch = 100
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

// consumer starts a new consumer at each finding's last event, so that it
// catches up with the present and never walks through the past.
func (s *sender) consumer(ctx context.Context) (consumer jetstream.Consumer, err error) {
	config := jetstream.ConsumerConfig{
		Durable: Role + "-" + s.name, DeliverPolicy: jetstream.DeliverLastPerSubjectPolicy,
		AckPolicy: jetstream.AckExplicitPolicy, AckWait: ackWait, MaxAckPending: 1, InactiveThreshold: consumerLife,
	}
	filter := func(token string) string {
		return events.SubjectPrefix + token + "." + string(events.KindFinding) + ".>"
	}
	if len(s.Clusters) == 0 {
		config.FilterSubject = filter("*")
	} else {
		for _, cluster := range s.clusters() {
			config.FilterSubjects = append(config.FilterSubjects, filter(events.ClusterToken(cluster)))
		}
	}
	err = s.mirror.Stream().Call(ctx, jetstream.DefaultAPIPrefix+"CONSUMER.", func(ctx context.Context) error {
		consumer, err = s.mirror.Stream().JetStream().CreateOrUpdateConsumer(ctx, stream.Events, config)
		return err
	})
	return consumer, err
}

// clusters returns the clusters that are served, with the fleet.
func (s *sender) clusters() []string {
	clusters := slices.Clone(s.Clusters)
	if len(clusters) == 0 {
		clusters = s.mirror.View().Clusters(events.KindFailure)
	}
	if !slices.Contains(clusters, events.Fleet) {
		clusters = append(clusters, events.Fleet)
	}
	return clusters
}

// pending returns how many events the consumer has yet to get through.
func (s *sender) pending(ctx context.Context, consumer jetstream.Consumer) (n uint64, err error) {
	err = s.mirror.Stream().Call(ctx, jetstream.DefaultAPIPrefix+"CONSUMER.INFO.", func(ctx context.Context) error {
		info, err := consumer.Info(ctx)
		if err == nil {
			n = info.NumPending + uint64(max(0, info.NumAckPending))
		}
		return err
	})
	return n, err
}

// next handles one event, if one comes soon.
func (s *sender) next(ctx context.Context, consumer jetstream.Consumer) error {
	pull, cancel := context.WithTimeout(ctx, min(idleWait, s.Round))
	defer cancel()
	msg, err := consumer.Next(jetstream.FetchContext(pull))
	if errors.Is(err, nats.ErrTimeout) || errors.Is(err, context.DeadlineExceeded) {
		_, err = s.pending(ctx, consumer) // a pull on a consumer that is gone just times out
		return err
	}
	if err != nil {
		return err
	}
	meta, err := msg.Metadata()
	if err != nil {
		return err
	}
	record := events.NewRecord(msg.Subject(), meta.Sequence.Stream, meta.Timestamp, msg.Data())

	// An attempt that has begun is seen through, so that a clean stop repeats nothing.
	work, done := lingering(ctx)
	defer done()
	s.delayed = ""
	err = s.handle(work, record, s.isAside(record.Ref))
	if errors.Is(err, errFault) && s.failures >= outageAttempts {
		err = s.overtake(work, consumer, msg, record)
	}
	switch {
	case err == nil:
		return s.mirror.Stream().Call(work, msg.Reply(), msg.DoubleAck)
	case errors.Is(err, errLater):
		// The server keeps the delay, so it holds for every replica and across a restart.
		s.delayed = msg.Reply()
		return msg.NakWithDelay(time.Until(s.notBefore))
	default:
		return errors.Join(err, msg.Nak())
	}
}

// lingering returns a context that ends two seconds after ctx.
func lingering(ctx context.Context) (context.Context, func()) {
	work, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		retry.Sleep(work, 2*time.Second)
		cancel()
	})
	return work, func() { stop(); cancel() }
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

// round does what no event asks for.
func (s *sender) round(ctx context.Context, consumer jetstream.Consumer) error {
	told, err := s.ledger.list(ctx)
	if err != nil {
		return err
	}
	aside := s.aside(told)
	s.expireRefusals(ctx, aside)
	if err := s.repeat(ctx, told); err != nil {
		return err
	}
	// While events wait, one of them may be the finding's own end.
	if n, err := s.pending(ctx, consumer); err != nil || n > 0 || !s.mirror.Live() {
		return err
	}
	for _, record := range aside {
		if err := s.handle(ctx, record, true); err != nil {
			return err
		}
		if n, err := s.pending(ctx, consumer); err != nil || n > 0 {
			return err // what is new comes first
		}
	}
	return s.resolveVanished(ctx, slices.DeleteFunc(told, func(n notice) bool { return aside[n.ref()] != nil }))
}

func (s *sender) repeat(ctx context.Context, told []notice) error {
	if s.destination.repeat == nil {
		return nil
	}
	firing := slices.DeleteFunc(slices.Clone(told), func(n notice) bool { return !n.firing() })
	for batch := range slices.Chunk(firing, repeatBatch) {
		err := s.post(ctx, s.destination.repeat(batch, time.Now()), false)
		if refused(err) {
			err = s.recordRefusal(ctx, batch[0], err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// resolveVanished ends the findings whose delete event the consumer never saw,
// because their subject was purged or the stream wiped.
func (s *sender) resolveVanished(ctx context.Context, told []notice) error {
	missing := map[events.Ref]int{}
	for _, n := range told {
		if s.mirror.View().Get(n.ref()) == nil {
			missing[n.ref()] = s.missing[n.ref()] + 1
		}
	}
	s.missing = missing
	for _, n := range told {
		if missing[n.ref()] > vanishRounds {
			n.ID, n.Transition, n.Time = digest(16, n.ID), resolved, time.Now()
			if err := s.deliver(ctx, n, s.isAside(n.ref())); err != nil {
				return err
			}
		}
	}
	return nil
}
