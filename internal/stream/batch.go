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

// An offer is a message to store, and then the server's answer to it.
type offer struct {
	msg *nats.Msg
	// expected is the last sequence that the subject must have, where that matters.
	expected uint64

	sequence uint64
	err      error
}

// AppendAll stores messages in order.
func (s *Stream) AppendAll(ctx context.Context, msgs []*nats.Msg) error {
	for batch := range slices.Chunk(msgs, Batch) {
		offers := make([]*offer, len(batch))
		for i, msg := range batch {
			offers[i] = &offer{msg: msg}
		}
		if err := s.send(ctx, offers); err != nil {
			return err
		}
		for _, o := range offers {
			if o.err != nil {
				return o.err
			}
		}
	}
	return nil
}

// compareAndAppendAll is [Stream.CompareAndAppend] for each offer. Its own error
// says that NATS gave no answer, so that any of them may have been stored.
func (s *Stream) compareAndAppendAll(ctx context.Context, offers []*offer) error {
	if len(offers) > 1 {
		for _, o := range offers {
			o.msg.Header = nats.Header{jetstream.ExpectedLastSubjSeqHeader: {strconv.FormatUint(o.expected, 10)}}
		}
		// The library's retries would go on after ctx has ended.
		if err := s.send(ctx, offers, jetstream.WithRetryAttempts(0)); err != nil {
			return err
		}
		// What came during an election, or behind a write in flight, goes again alone.
		offers = slices.DeleteFunc(slices.Clone(offers), func(o *offer) bool {
			return !errors.Is(o.err, jetstream.ErrNoStreamResponse) && !inFlight(o.err)
		})
	}
	for _, o := range offers {
		o.sequence, o.err = s.CompareAndAppend(ctx, o.msg, o.expected)
		if _, conflict := errors.AsType[*ConflictError](o.err); o.err != nil && !conflict {
			return o.err
		}
	}
	return nil
}

// send has all offers under way at once, and fills in their answers.
func (s *Stream) send(ctx context.Context, offers []*offer, opts ...jetstream.PublishOpt) error {
	return s.Call(ctx, commonPrefix(offers), func(ctx context.Context) (err error) {
		if err := ctx.Err(); err != nil {
			return err
		}
		acks := make([]jetstream.PubAckFuture, len(offers))
		for i, o := range offers {
			if acks[i], err = s.js.PublishMsgAsync(o.msg, opts...); err != nil {
				return err
			}
		}
		// Once the last is answered, the others seldom need waiting for.
		for i, o := range slices.Backward(offers) {
			select {
			case ack := <-acks[i].Ok():
				o.sequence, o.err = ack.Sequence, nil
			case err := <-acks[i].Err():
				o.err = classify(err)
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return nil
	})
}

// commonPrefix returns the beginning that the subjects of offers share.
func commonPrefix(offers []*offer) string {
	prefix := offers[0].msg.Subject
	for _, o := range offers[1:] {
		for !strings.HasPrefix(o.msg.Subject, prefix) {
			prefix = prefix[:len(prefix)-1]
		}
	}
	return prefix
}
