package stream

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/stream/view"
)

// Snapshot returns the present state of the objects in scope.
func (s *Stream) Snapshot(ctx context.Context, scope Scope) (*view.View, error) {
	state, err := s.readPresent(ctx, scope)
	if errors.Is(err, errOvertaken) {
		return s.readPresent(ctx, scope)
	}
	return state, err
}

func (s *Stream) readPresent(ctx context.Context, scope Scope) (*view.View, error) {
	state := new(view.View)
	err := s.Scan(ctx, Events, scope.narrowFilters(), func(msg Message) {
		if record := msg.Record(); scope.has(record.Ref) {
			state.Apply(record)
		}
	})
	return state, err
}

// Last returns an object's last record, which may be a delete event, or nil. It
// needs no consumer. In a NATS cluster the answer may be a moment old.
func (s *Stream) Last(ctx context.Context, ref events.Ref) (*events.Record, error) {
	msg, err := s.lastMessage(ctx, Events, ref.Subject())
	if err != nil || msg.Sequence == 0 {
		return nil, err
	}
	return msg.Record(), nil
}

// lastMessage returns the last message of stream name that matches filter, or a
// zero one.
func (s *Stream) lastMessage(ctx context.Context, name, filter string) (Message, error) {
	return s.directGet(ctx, api("DIRECT.GET", name)+"."+filter, nil)
}

// message returns the message of stream name that has a sequence, or a zero one.
func (s *Stream) message(ctx context.Context, name string, sequence uint64) (Message, error) {
	return s.directGet(ctx, api("DIRECT.GET", name), fmt.Appendf(nil, `{"seq":%d}`, sequence))
}

func (s *Stream) directGet(ctx context.Context, subject string, request []byte) (found Message, err error) {
	err = s.Call(ctx, subject, func(ctx context.Context) error {
		msg, err := s.conn.RequestWithContext(ctx, subject, request)
		if errors.Is(err, nats.ErrNoResponders) {
			return ErrNoStream
		} else if err != nil || msg.Header.Get("Status") == "404" {
			return err
		}
		sequence, err := strconv.ParseUint(msg.Header.Get(jetstream.SequenceHeader), 10, 64)
		if err != nil {
			return fmt.Errorf("reading %s: NATS answered %s %s", subject, msg.Header.Get("Status"), msg.Header.Get("Description"))
		}
		stored, err := time.Parse(time.RFC3339Nano, msg.Header.Get(jetstream.TimeStampHeaer))
		found = Message{Subject: msg.Header.Get(jetstream.SubjectHeader), Sequence: sequence, Stored: stored, Body: msg.Data}
		return err
	})
	return found, err
}
