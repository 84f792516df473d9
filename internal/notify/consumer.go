package notify

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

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
)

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
