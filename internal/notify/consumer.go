package notify

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/stream"
)

const (
	// ackWait is how long the event of a replica that died waits for another.
	ackWait = 15 * time.Second
	// idleWait is how long a pull waits before the consumer is checked on.
	idleWait = 2 * time.Second
	// leastWait is the shortest pull.
	leastWait = 50 * time.Millisecond
	// consumerLife removes the consumer of a destination that is no longer used.
	consumerLife = 7 * 24 * time.Hour
)

// openConsumer starts a new consumer at each object's last event, so that it
// catches up with the present and never walks through the past.
func (s *sender) openConsumer(ctx context.Context) (consumer jetstream.Consumer, err error) {
	config := jetstream.ConsumerConfig{
		Durable: s.consumerName(), DeliverPolicy: jetstream.DeliverLastPerSubjectPolicy,
		AckPolicy: jetstream.AckExplicitPolicy, AckWait: ackWait, MaxAckPending: 1, InactiveThreshold: consumerLife,
	}
	if len(s.Clusters) == 0 {
		config.FilterSubject = stream.Filter("", s.destination.kind, "")
	} else {
		for _, cluster := range s.clusters() {
			config.FilterSubjects = append(config.FilterSubjects, stream.Filter(cluster, s.destination.kind, ""))
		}
	}
	err = s.mirror.Stream().Call(ctx, jetstream.DefaultAPIPrefix+"CONSUMER.", func(ctx context.Context) error {
		consumer, err = s.mirror.Stream().JetStream().CreateOrUpdateConsumer(ctx, stream.Events, config)
		return err
	})
	return consumer, err
}

// consumerName differs by kind, since a release without incidents has left chat a
// consumer of findings.
func (s *sender) consumerName() string {
	if s.destination.kind == events.KindIncident {
		return stream.DurablePrefix + s.name + "-incidents"
	}
	return stream.DurablePrefix + s.name
}

// pending returns how many events the consumer has yet to get through, and
// brings s.position and s.backlog up to date.
func (s *sender) pending(ctx context.Context) (n uint64, err error) {
	err = s.mirror.Stream().Call(ctx, jetstream.DefaultAPIPrefix+"CONSUMER.INFO.", func(ctx context.Context) error {
		info, err := s.consumer.Info(ctx)
		if err == nil {
			n = info.NumPending + uint64(max(0, info.NumAckPending))
			s.backlog = n
			s.position = max(s.position, info.AckFloor.Stream)
		}
		return err
	})
	return n, err
}

// pull returns the next event, or nil if none comes before there is other work.
func (s *sender) pull(ctx context.Context) (jetstream.Msg, error) {
	idle, cancel := context.WithTimeout(ctx, idleWait)
	defer cancel()
	limit := jetstream.FetchContext(idle)
	wait := s.Round
	if s.backlog == 0 { // otherwise no notice is sent before the next event comes
		wait = s.untilDue(wait)
	}
	if wait < idleWait {
		// With a deadline this near, an event could arrive just too late, and wait for ackWait.
		limit = jetstream.FetchMaxWait(max(wait, leastWait))
	}
	msg, err := s.consumer.Next(limit)
	if errors.Is(err, nats.ErrTimeout) || errors.Is(err, context.DeadlineExceeded) {
		return nil, nil // no event is no failure
	}
	return msg, err
}

// consume handles an event, after the notices that were due before it.
func (s *sender) consume(ctx context.Context, msg jetstream.Msg) error {
	meta, err := msg.Metadata()
	if err != nil {
		return err
	}
	record := events.NewRecord(msg.Subject(), meta.Sequence.Stream, meta.Timestamp, msg.Data())
	s.delayedAck = ""
	switch err := s.tellInOrder(ctx, record); {
	case err == nil:
		s.position, s.backlog = record.Sequence, 0
		return s.mirror.Stream().Call(ctx, msg.Reply(), msg.DoubleAck)
	case errors.Is(err, errLater):
		// The server keeps the delay, so it holds for every replica and across a restart.
		s.delayedAck = msg.Reply()
		return msg.NakWithDelay(time.Until(s.notBefore))
	default:
		return errors.Join(err, msg.Nak())
	}
}

func (s *sender) tellInOrder(ctx context.Context, record *events.Record) error {
	// Routes read labels and nodes from the view, so it must not lag behind the event.
	if last := s.mirror.View().Last(record.Ref); last == nil || last.Sequence < record.Sequence {
		if err := s.mirror.CatchUp(ctx); err != nil {
			return err
		}
	}
	// The writer's clock may be ahead of ours, which must not cut others' waits short.
	moment := record.Time()
	if now := time.Now(); moment.After(now) {
		moment = now
	}
	if err := s.sendDue(ctx, moment); err != nil {
		return err
	}
	return s.tell(ctx, record, record.Time())
}
