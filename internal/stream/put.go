package stream

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/stream/view"
)

// headerBytes is roughly the size of the header with the expected sequence.
const headerBytes = 54

// Batches is how many batches a process has under way at most, so that a
// heartbeat never waits behind more messages than take a moment.
const Batches = 4

// Put makes event its object's state, over whatever anyone else wrote. It
// publishes nothing, and reports false, if the event would change nothing: see
// [view.Unchanged]. When it returns nil, the view shows the effect.
func (m *Mirror) Put(ctx context.Context, event events.Event) (published bool, err error) {
	for {
		results, err := m.CompareAndPut(ctx, event)
		if err != nil {
			return false, err
		}
		if result := results[0]; !IsConflict(result.Err) {
			return result.Published, result.Err
		}
	}
}

// PutResult is what came of one event of [Mirror.CompareAndPut].
type PutResult struct {
	Published bool
	Err       error
}

// CompareAndPut is like [Mirror.Put], with two differences. It takes up to [Batch]
// objects of one cluster, which share a round trip. And it leaves alone an object
// that someone else has written since the view showed it: that event's error is a
// [*ConflictError], and the view then shows the other's write.
//
// If CompareAndPut itself fails, any of the events may have been published.
func (m *Mirror) CompareAndPut(ctx context.Context, batch ...events.Event) ([]PutResult, error) {
	weight := int64(min(len(batch), Batch))
	if err := m.publishing.Acquire(ctx, weight); err != nil {
		return nil, err
	}
	defer m.publishing.Release(weight)
	session := m.session.Load()
	if session == nil || !session.Live() {
		return nil, errRebuilding
	}
	if m.room.outdated() {
		if err := m.room.refresh(ctx, m.s); err != nil {
			return nil, err
		}
	}

	results := make([]PutResult, len(batch))
	var puts []*pendingPut
	for i, event := range batch {
		p, err := m.prepare(event)
		if p == nil {
			results[i].Err = err
			continue
		}
		defer m.room.answered.Add(p.bytes)
		p.index = i
		puts = append(puts, p)
		m.outbox.add(event.Ref, event.Source, p.msg.Data)
		defer m.outbox.remove(event.Ref)
	}
	if len(puts) == 0 {
		return results, nil
	}
	if err := m.store(ctx, session, puts); err != nil {
		return nil, err
	}
	var newest uint64
	for _, p := range puts {
		results[p.index] = PutResult{Published: p.err == nil, Err: p.err}
		if p.err == nil {
			newest = max(newest, p.sequence)
		}
	}
	return results, m.reach(ctx, session, batch[0].Cluster, newest)
}

// A pendingPut is an event on its way to replace the record that the view showed.
type pendingPut struct {
	pendingWrite
	ref   events.Ref
	last  *events.Record
	bytes int64 // that it takes of the stream's limit
	index int   // in its batch
}

// prepare returns nil if there is nothing to publish.
func (m *Mirror) prepare(event events.Event) (*pendingPut, error) {
	if !m.scope.has(event.Ref) || m.view.Omits(event.Ref) {
		return nil, fmt.Errorf("%s is outside what this process reads", event.Ref)
	}
	last := m.view.Last(event.Ref)
	if view.Unchanged(last, event) {
		return nil, nil
	}
	body, err := event.MarshalJSON()
	if err != nil {
		return nil, fmt.Errorf("encoding %s: %w", event.Ref, err)
	}
	p := &pendingPut{pendingWrite: pendingWrite{msg: &nats.Msg{Subject: event.Subject(), Data: body}}, ref: event.Ref, last: last}
	p.bytes = StoredBytes(p.msg.Subject, body) + headerBytes
	if !m.room.take(p.bytes, fillLimit(event.Ref)) {
		return nil, ErrFull
	}
	if last != nil {
		p.expected = last.Sequence
	}
	return p, nil
}

// store writes puts to the server. One ends in a conflict only if someone else
// has written its object, and the view then shows that.
func (m *Mirror) store(ctx context.Context, session *Session, puts []*pendingPut) error {
	for len(puts) > 0 {
		writes := make([]*pendingWrite, len(puts))
		for i, p := range puts {
			writes[i] = &p.pendingWrite
		}
		if err := m.s.compareAndAppendAll(ctx, writes); err != nil {
			return err
		}
		var again []*pendingPut
		for _, p := range puts {
			conflict, ok := errors.AsType[*ConflictError](p.err)
			if !ok {
				continue
			}
			if err := m.reach(ctx, session, p.ref.Cluster, conflict.Last); err != nil {
				return err
			}
			if sameMessage(m.view.Last(p.ref), p.last) && p.expected != conflict.Last {
				// Nobody wrote. The subject was purged, which no consumer hears of, or its
				// last event is a delete that the view has forgotten.
				p.expected = conflict.Last
				again = append(again, p)
			}
		}
		puts = again
	}
	return nil
}

// sameMessage reports whether two records, either of which may be nil, are of one
// message. A view that compresses them makes a new record for each read.
func sameMessage(a, b *events.Record) bool {
	return a == b || a != nil && b != nil && a.Sequence == b.Sequence && a.Stored.Equal(b.Stored)
}

// reach waits until the view has applied a cluster's message of this sequence.
func (m *Mirror) reach(ctx context.Context, session *Session, cluster string, sequence uint64) error {
	c := session.consumers[max(0, slices.Index(m.scope.clusters(), cluster))]
	if c.position().sequence >= sequence {
		return nil
	}
	if met, err := c.wait(ctx, position{sequence: sequence}, time.After(callTimeout)); met || err != nil {
		return err
	}
	return c.catchUp(ctx, sequence) // the view lags, or the message is gone already
}
