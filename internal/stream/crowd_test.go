package stream_test

import (
	"context"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rollcall/rollcall/internal/dev/eventually"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/stream/streamtest"
)

// deafServer makes consumers whose messages never arrive.
type deafServer struct{ jetstream.JetStream }

func (d deafServer) CreateConsumer(ctx context.Context, name string, config jetstream.ConsumerConfig) (jetstream.Consumer, error) {
	consumer, err := d.JetStream.CreateConsumer(ctx, name, config)
	return deafConsumer{consumer}, err
}

type deafConsumer struct{ jetstream.Consumer }

// Consume passes on the first message of a consumer, and drops the rest.
func (d deafConsumer) Consume(handle jetstream.MessageHandler, opts ...jetstream.PullConsumeOpt) (jetstream.ConsumeContext, error) {
	return d.Consumer.Consume(func(msg jetstream.Msg) {
		if meta, err := msg.Metadata(); err == nil && meta.Sequence.Consumer == 1 {
			handle(msg)
		}
	}, opts...)
}

// Such a spoke skips the checks of a consumer that is delivering.
func TestOneOfManySpokesNoticesThatItsLastMessageWasLost(t *testing.T) {
	t.Parallel()
	s := streamtest.New(t)
	for range 210 {
		config := jetstream.ConsumerConfig{MemoryStorage: true, FilterSubject: stream.Filter("other", "", ""), InactiveThreshold: time.Hour}
		if _, err := s.JetStream().CreateConsumer(t.Context(), stream.Events, config); err != nil {
			t.Fatal(err)
		}
	}
	s.WrapJetStream(func(js jetstream.JetStream) jetstream.JetStream { return deafServer{js} })
	m := s.Mirror(stream.Scope{Clusters: []string{"prod"}})
	streamtest.Go(t, m.Run)
	<-m.Ready()
	streamtest.Publish(t, s, node("a", "first"))
	eventually.True(t, "the first message has arrived", func() bool { return pool(m, "a") == "first" })
	streamtest.Publish(t, s, node("a", "lost"))
	eventually.True(t, "a replay has brought the second", func() bool { return pool(m, "a") == "lost" })
}
