package stream

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rollcall/rollcall/events"
)

// headerBytes is roughly the size of the header with the expected sequence.
const headerBytes = 70

// maxPublishing bounds a process's publishes, so that a heartbeat never waits
// behind more of them than take a moment.
const maxPublishing = 512

// urgent kinds may use the last 5% of the stream.
func urgent(kind events.Kind) bool {
	switch kind {
	case events.KindPause, events.KindSilence, events.KindSync, events.KindFinding, events.KindHorizon:
		return true
	default:
		return false
	}
}

// Put makes event its object's state, over whatever anyone else wrote. It
// publishes nothing, and reports false, if the stream already holds the same
// data from the same source, or for a delete, no such object. When it returns
// nil, the view shows the effect. It takes a round trip, so a bulk writer calls
// it from several goroutines.
func (m *Mirror) Put(ctx context.Context, event events.Event) (published bool, err error) {
	for {
		published, err = m.Swap(ctx, event)
		if _, conflict := errors.AsType[*ConflictError](err); !conflict {
			return published, err
		}
	}
}

// Swap is like Put, but if someone else has written the object since the view
// showed it, Swap waits until the view shows that and returns a [*ConflictError].
func (m *Mirror) Swap(ctx context.Context, event events.Event) (published bool, err error) {
	select {
	case m.publishing <- struct{}{}:
		defer func() { <-m.publishing }()
	case <-ctx.Done():
		return false, ctx.Err()
	}
	t := m.tail.Load()
	switch {
	case !m.scope.has(event.Ref):
		return false, fmt.Errorf("%s is outside what this process reads", event.Ref)
	case t == nil || !t.Live():
		return false, errRebuilding
	}
	last := m.view.Last(event.Ref)
	if event.Data == nil && (last == nil || last.Deleted()) {
		return false, nil
	}
	body, err := event.MarshalJSON()
	switch {
	case err != nil:
		return false, fmt.Errorf("encoding %s: %w", event.Ref, err)
	case last != nil && repeats(last.Body, body):
		return false, nil
	case !urgent(event.Kind) && m.Usage().Full():
		return false, ErrFull
	}

	m.outbox.add(event.Ref, event.Source, body)
	defer m.outbox.remove(event.Ref)
	msg := &nats.Msg{Subject: event.Subject(), Data: body}
	var expected uint64
	if last != nil {
		expected = last.Sequence
	}
	sequence, err := m.s.CompareAndAppend(ctx, msg, expected)
	if conflict, ok := errors.AsType[*ConflictError](err); ok {
		if err := m.reach(ctx, t, event.Cluster, conflict.Last); err != nil {
			return false, err
		}
		if !sameMessage(m.view.Last(event.Ref), last) {
			return false, conflict
		}
		// Nobody wrote. The subject was purged, which no consumer hears of, or its
		// last event is a delete that the view has forgotten.
		sequence, err = m.s.CompareAndAppend(ctx, msg, conflict.Last)
	}
	if err != nil {
		return false, err
	}
	m.added.Add(StoredBytes(msg.Subject, body) + headerBytes)
	return true, m.reach(ctx, t, event.Cluster, sequence)
}

// sameMessage reports whether two records, either of which may be nil, are of one
// message. A view that packs them makes a new record for each read.
func sameMessage(a, b *events.Record) bool {
	return a == b || a != nil && b != nil && a.Sequence == b.Sequence && a.Stored.Equal(b.Stored)
}

// repeats reports whether stored is a valid envelope that differs from ours only
// in id and time. It compares bytes, so that publishing never costs decoding.
func repeats(stored, ours []byte) bool {
	parts := func(body []byte) (id, names, at, data []byte) {
		id, rest, _ := bytes.Cut(body, []byte(`,"source":`))
		names, rest, _ = bytes.Cut(rest, []byte(`,"time":`))
		at, data, _ = bytes.Cut(rest, []byte(`,"cluster":`))
		return id, names, at, data
	}
	id, names, at, data := parts(stored)
	_, ourNames, _, ourData := parts(ours)
	id, versioned := bytes.CutPrefix(id, []byte(`{"specversion":"1.0","id":`))
	var text string
	var when time.Time
	return bytes.Equal(data, ourData) && bytes.Equal(names, ourNames) && versioned &&
		json.Unmarshal(id, &text) == nil && text != "" && when.UnmarshalJSON(at) == nil && !when.IsZero()
}

// reach waits until the view has applied a cluster's message of this sequence.
func (m *Mirror) reach(ctx context.Context, t *Tail, cluster string, sequence uint64) error {
	f := t.feeds[max(0, slices.Index(m.scope.clusters(), cluster))]
	if f.position().sequence >= sequence {
		return nil
	}
	if met, err := f.wait(ctx, position{sequence: sequence}, time.After(callTimeout)); met || err != nil {
		return err
	}
	return f.catchUp(ctx, sequence) // the view lags, or the message is gone already
}
