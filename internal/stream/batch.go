package stream

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Batch is how many messages share a round trip.
const Batch = 128

// A pendingWrite is a message to store, and then the server's answer to it.
type pendingWrite struct {
	msg *nats.Msg
	// expected is the last sequence that the subject must have, where that matters.
	expected uint64

	sequence uint64
	err      error
}

// compareAndAppendAll is [Stream.CompareAndAppend] for each write. Its own error says
// that NATS gave no answer, so that any of them may have been stored.
func (s *Stream) compareAndAppendAll(ctx context.Context, writes []*pendingWrite) error {
	if len(writes) > 1 {
		for _, w := range writes {
			w.msg.Header = nats.Header{jetstream.ExpectedLastSubjSeqHeader: {strconv.FormatUint(w.expected, 10)}}
		}
		// The library's retries would go on after ctx has ended.
		if err := s.sendBatch(ctx, writes, jetstream.WithRetryAttempts(0)); err != nil {
			return err
		}
		// What came during an election, or behind a write in flight, goes again alone.
		writes = slices.DeleteFunc(slices.Clone(writes), func(w *pendingWrite) bool {
			return !errors.Is(w.err, jetstream.ErrNoStreamResponse) && !inFlight(w.err)
		})
	}
	for _, w := range writes {
		w.sequence, w.err = s.CompareAndAppend(ctx, w.msg, w.expected)
		if w.err != nil && !IsConflict(w.err) {
			return w.err
		}
	}
	return nil
}

// sendBatch sends all writes before it waits for any, and fills in their answers.
func (s *Stream) sendBatch(ctx context.Context, writes []*pendingWrite, opts ...jetstream.PublishOpt) error {
	err := s.Call(ctx, commonPrefix(writes), func(ctx context.Context) (err error) {
		if err := ctx.Err(); err != nil {
			return err
		}
		acks := make([]jetstream.PubAckFuture, len(writes))
		for i, w := range writes {
			markStructured(w.msg)
			if acks[i], err = s.js.PublishMsgAsync(w.msg, opts...); err != nil {
				return err
			}
		}
		// Once the last is answered, the others seldom need waiting for.
		for i, w := range slices.Backward(writes) {
			select {
			case ack := <-acks[i].Ok():
				w.sequence, w.err = ack.Sequence, nil
			case err := <-acks[i].Err():
				w.err = classify(err)
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return nil
	})
	return s.explain(ctx, err)
}

// commonPrefix returns the beginning that the subjects of writes share.
func commonPrefix(writes []*pendingWrite) string {
	prefix := writes[0].msg.Subject
	for _, w := range writes[1:] {
		for !strings.HasPrefix(w.msg.Subject, prefix) {
			prefix = prefix[:len(prefix)-1]
		}
	}
	return prefix
}
