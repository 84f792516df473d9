package notify

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/stream"
)

const (
	ledgerStream = stream.Ledger
	ledgerPrefix = "rollcall.notified."
)

// ledger holds the last notice that a destination was told of each finding or
// incident that has not ended. It is a stream of its own, so that it outlives the consumer
// and is shared by replicas.
type ledger struct {
	s      *stream.Stream
	handle jetstream.Stream
	prefix string
}

// openLedger creates the ledger's stream, kept as the events are, if it is missing.
func openLedger(ctx context.Context, s *stream.Stream, destination string) (*ledger, error) {
	like, err := s.Info(ctx, stream.Events)
	if err != nil {
		return nil, err
	}
	l := &ledger{s: s, prefix: ledgerPrefix + destination + "."}
	return l, l.call(ctx, func(ctx context.Context) (err error) {
		if l.handle, err = s.JetStream().Stream(ctx, ledgerStream); errors.Is(err, jetstream.ErrStreamNotFound) {
			l.handle, err = s.JetStream().CreateStream(ctx, jetstream.StreamConfig{
				Name: ledgerStream, Description: "rollcall: what each destination was last told of each open finding",
				Subjects: []string{ledgerPrefix + ">"}, MaxMsgsPerSubject: 1, MaxBytes: 64 << 20,
				Storage: like.Config.Storage, Replicas: like.Config.Replicas,
			})
		}
		return err
	})
}

func (l *ledger) call(ctx context.Context, do func(context.Context) error) error {
	return l.s.Call(ctx, jetstream.DefaultAPIPrefix+"STREAM.", do)
}

func (l *ledger) subject(ref events.Ref) string {
	return l.prefix + strings.TrimPrefix(ref.Subject(), events.SubjectPrefix)
}

// get returns nil if the destination knows nothing of the object.
func (l *ledger) get(ctx context.Context, ref events.Ref) (told *notice, err error) {
	err = l.call(ctx, func(ctx context.Context) error {
		msg, err := l.handle.GetLastMsgForSubject(ctx, l.subject(ref))
		if err == nil {
			told = decodeNotice(msg.Data)
		}
		return err
	})
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, nil
	}
	return told, err
}

// decodeNotice takes a damaged entry for none, which at worst tells a thing twice.
func decodeNotice(body []byte) *notice {
	var n notice
	if json.Unmarshal(body, &n) != nil || n.ref().Validate() != nil {
		return nil
	}
	return &n
}

// record notes that the destination has been told n.
func (l *ledger) record(ctx context.Context, n notice) error {
	if n.isLast() {
		return l.forget(ctx, n.ref())
	}
	body, err := json.Marshal(n)
	if err != nil {
		return err
	}
	return l.s.Append(ctx, &nats.Msg{Subject: l.subject(n.ref()), Data: body})
}

func (l *ledger) forget(ctx context.Context, ref events.Ref) error {
	return l.call(ctx, func(ctx context.Context) error {
		return l.handle.Purge(ctx, jetstream.WithPurgeSubject(l.subject(ref)))
	})
}

// matchReplicas gives the ledger as many replicas as the events have. With fewer,
// the loss of one server could stop all notices.
func (l *ledger) matchReplicas(ctx context.Context) error {
	like, err := l.s.Info(ctx, stream.Events)
	if err != nil {
		return err
	}
	own, err := l.s.Info(ctx, ledgerStream)
	if err != nil || own.Config.Replicas >= like.Config.Replicas {
		return err
	}
	own.Config.Replicas = like.Config.Replicas
	return l.call(ctx, func(ctx context.Context) error {
		_, err := l.s.JetStream().UpdateStream(ctx, own.Config)
		return err
	})
}

func (l *ledger) list(ctx context.Context) ([]notice, error) {
	bySubject := map[string]notice{}
	err := l.s.Scan(ctx, ledgerStream, []string{l.prefix + ">"}, func(msg stream.Message) {
		if n := decodeNotice(msg.Body); n != nil {
			bySubject[msg.Subject] = *n
		}
	})
	return slices.Collect(maps.Values(bySubject)), err
}
