package stream

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/retry"
)

// ErrFull says that the stream has no room.
var ErrFull = errors.New("the stream is full: raise --stream-max-bytes, or delete clusters that are gone")

// errCodeStoreFailed is the server's code for a message that it cannot store.
const errCodeStoreFailed jetstream.ErrorCode = 10077

// ConflictError says that a subject's last message is not the one expected.
type ConflictError struct {
	// Last is the sequence of its last message, or 0 if it has none.
	Last uint64
}

func (e *ConflictError) Error() string {
	return fmt.Sprintf("another writer came first (the last sequence is %d)", e.Last)
}

// IsConflict reports whether err is or wraps a [*ConflictError].
func IsConflict(err error) bool {
	_, ok := errors.AsType[*ConflictError](err)
	return ok
}

// Publish stores an event whatever its object's state, and returns its sequence.
// It suits a writer that has no view; one that has calls [Mirror.Put].
func (s *Stream) Publish(ctx context.Context, event events.Event) (uint64, error) {
	body, err := event.MarshalJSON()
	if err != nil {
		return 0, fmt.Errorf("encoding %s: %w", event.Ref, err)
	}
	return s.sendOne(ctx, &nats.Msg{Subject: event.Subject(), Data: body})
}

// Append stores messages as they are, in order, [Batch] to a round trip.
func (s *Stream) Append(ctx context.Context, msgs ...*nats.Msg) error {
	for batch := range slices.Chunk(msgs, Batch) {
		writes := make([]*pendingWrite, len(batch))
		for i, msg := range batch {
			writes[i] = &pendingWrite{msg: msg}
		}
		if err := s.sendBatch(ctx, writes); err != nil {
			return err
		}
		for _, w := range writes {
			if w.err != nil {
				return w.err
			}
		}
	}
	return nil
}

// CompareAndAppend stores msg only if the last sequence of its subject is last,
// 0 meaning none. Otherwise it returns a [*ConflictError].
func (s *Stream) CompareAndAppend(ctx context.Context, msg *nats.Msg, last uint64) (uint64, error) {
	return s.sendOne(ctx, msg, jetstream.WithExpectLastSequencePerSubject(last))
}

// sendOne stores msg and returns its sequence. It sets no Nats-Msg-Id: one made
// from the content would drop the second A of A, B, A.
func (s *Stream) sendOne(ctx context.Context, msg *nats.Msg, opts ...jetstream.PublishOpt) (sequence uint64, err error) {
	markStructured(msg)
	err = s.Call(ctx, msg.Subject, func(ctx context.Context) error {
		var delays backoff.BackOff
		for {
			ack, err := s.js.PublishMsg(ctx, msg, opts...)
			if err == nil {
				sequence = ack.Sequence
				return nil
			}
			if !inFlight(err) {
				return classify(err)
			}
			if delays == nil {
				delays = retry.Forever(2*time.Millisecond, 100*time.Millisecond)
			}
			if !retry.Sleep(ctx, delays.NextBackOff()) {
				return ctx.Err()
			}
		}
	})
	s.noteWrite(msg.Subject, err)
	return sequence, s.explain(ctx, err)
}

// contentType marks a structured CloudEvent. Version 1.0.2 of CloudEvents' NATS
// binding knows no other mode, but by section 3 of 1.0.3-wip a message without
// this header is in binary mode.
const contentType = "application/cloudevents+json"

func markStructured(msg *nats.Msg) {
	if msg.Header == nil {
		msg.Header = nats.Header{}
	}
	msg.Header.Set("Content-Type", contentType)
}

// StoredBytes returns how much of the stream's limit a message uses, if its only
// header is the content type.
func StoredBytes(subject string, body []byte) int64 {
	const framing = 34 + len("NATS/1.0\r\nContent-Type: \r\n\r\n")
	return int64(len(subject) + len(body) + len(contentType) + framing)
}

// inFlight reports whether err is what a replicated stream says, even to a sole
// writer, while the subject's previous write is being applied. It is no mismatch.
func inFlight(err error) bool {
	return errorCode(err) == jetstream.JSErrCodeStreamWrongLastSequenceConstant
}

func errorCode(err error) jetstream.ErrorCode {
	if apiErr, ok := errors.AsType[*jetstream.APIError](err); ok {
		return apiErr.ErrorCode
	}
	return 0
}

// classify turns the server's refusal of a message into a [*ConflictError] or [ErrFull].
func classify(err error) error {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	switch {
	case !ok:
		return err
	case refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence:
		return readConflict(refusal)
	case refusal.ErrorCode == errCodeStoreFailed && refusal.Description == "maximum bytes exceeded":
		return ErrFull // the code alone would also match a failing disk
	default:
		return err
	}
}

// readConflict finds the subject's last sequence in a refusal, where it is the only
// number. To ask the stream's leader for it instead would take a permission that
// NATS cannot confine to some subjects.
func readConflict(refusal *jetstream.APIError) error {
	numbers := strings.FieldsFunc(refusal.Description, func(r rune) bool { return !unicode.IsDigit(r) })
	if len(numbers) == 1 {
		if last, err := strconv.ParseUint(numbers[0], 10, 64); err == nil {
			return &ConflictError{Last: last}
		}
	}
	return fmt.Errorf("this release cannot read the subject's last sequence in the NATS server's answer: %w", refusal)
}
