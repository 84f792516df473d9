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

// Batches is how many batches a process has under way at most, so that a
// heartbeat never waits behind more messages than take a moment.
const Batches = 4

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
// [Mirror.SwapAll].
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
	results, err := m.SwapAll(ctx, []events.Event{event})
	if err != nil {
		return false, err
	}
	return results[0].Published, results[0].Err
}

// Swapped is what [Mirror.Swap] returns for one event.
type Swapped struct {
	Published bool
	Err       error
}

// SwapAll is Swap for up to [Batch] objects of one cluster, in one round trip.
// After an error of its own, any of the events may have been published.
func (m *Mirror) SwapAll(ctx context.Context, batch []events.Event) ([]Swapped, error) {
	weight := int64(min(len(batch), Batch))
	if err := m.publishing.Acquire(ctx, weight); err != nil {
		return nil, err
	}
	defer m.publishing.Release(weight)
	t := m.tail.Load()
	if t == nil || !t.Live() {
		return nil, errRebuilding
	}

	results := make([]Swapped, len(batch))
	var swaps []*swap
	for i, event := range batch {
		var s *swap
		if s, results[i].Err = m.prepare(event); s != nil {
			s.index, swaps = i, append(swaps, s)
			m.outbox.add(event.Ref, event.Source, s.msg.Data)
			defer m.outbox.remove(event.Ref)
		}
	}
	if len(swaps) == 0 {
		return results, nil
	}
	if err := m.store(ctx, t, swaps); err != nil {
		return nil, err
	}
	var newest uint64
	for _, s := range swaps {
		if results[s.index] = (Swapped{s.err == nil, s.err}); s.err == nil {
			m.added.Add(StoredBytes(s.msg.Subject, s.msg.Data) + headerBytes)
			newest = max(newest, s.sequence)
		}
	}
	return results, m.reach(ctx, t, batch[0].Cluster, newest)
}

// A swap is an event on its way to replace the record that the view showed.
type swap struct {
	offer
	ref   events.Ref
	last  *events.Record
	index int // in its batch
}

// prepare returns nil if there is nothing to publish.
func (m *Mirror) prepare(event events.Event) (*swap, error) {
	if !m.scope.has(event.Ref) {
		return nil, fmt.Errorf("%s is outside what this process reads", event.Ref)
	}
	last := m.view.Last(event.Ref)
	if event.Data == nil && (last == nil || last.Deleted()) {
		return nil, nil
	}
	body, err := event.MarshalJSON()
	switch {
	case err != nil:
		return nil, fmt.Errorf("encoding %s: %w", event.Ref, err)
	case last != nil && repeats(last.Body, body):
		return nil, nil
	case !urgent(event.Kind) && m.Usage().Full():
		return nil, ErrFull
	}
	s := &swap{offer: offer{msg: &nats.Msg{Subject: event.Subject(), Data: body}}, ref: event.Ref, last: last}
	if last != nil {
		s.expected = last.Sequence
	}
	return s, nil
}

// store offers swaps to the server. One ends in a conflict only if someone else
// has written its object, and the view then shows that.
func (m *Mirror) store(ctx context.Context, t *Tail, swaps []*swap) error {
	for len(swaps) > 0 {
		offers := make([]*offer, len(swaps))
		for i, s := range swaps {
			offers[i] = &s.offer
		}
		if err := m.s.compareAndAppendAll(ctx, offers); err != nil {
			return err
		}
		var again []*swap
		for _, s := range swaps {
			conflict, ok := errors.AsType[*ConflictError](s.err)
			if !ok {
				continue
			}
			if err := m.reach(ctx, t, s.ref.Cluster, conflict.Last); err != nil {
				return err
			}
			if sameMessage(m.view.Last(s.ref), s.last) && s.expected != conflict.Last {
				// Nobody wrote. The subject was purged, which no consumer hears of, or its
				// last event is a delete that the view has forgotten.
				s.expected, again = conflict.Last, append(again, s)
			}
		}
		swaps = again
	}
	return nil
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
