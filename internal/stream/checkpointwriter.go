package stream

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/stream/view"
)

const (
	// partBytes is the size at which a part is stored. With one more event of the
	// largest size it still fits a NATS message, however badly it compresses.
	partBytes = 256 << 10
	// waitingBytes is how much may wait in all the parts that are not full.
	waitingBytes = 8 << 20
)

// checkpointWriter stores the messages of one checkpoint.
type checkpointWriter struct {
	s *Stream
	checkpoint
	contents []part

	waiting map[part]*waitingPart
	bytes   int

	// A node's delete event is needed while its runtime report remains, which is
	// known only at the end.
	deletedNodes []*events.Record
	runtimes     map[events.Ref]bool
}

type waitingPart struct {
	msgs  []Message
	bytes int
}

func newCheckpointWriter(s *Stream, c checkpoint) *checkpointWriter {
	return &checkpointWriter{s: s, checkpoint: c, waiting: map[part]*waitingPart{}, runtimes: map[events.Ref]bool{}}
}

// add takes an object's last record. Of delete events it keeps those that a view
// would, but not the ones that each replaced node leaves: those are the bulk of a
// churning fleet's history.
func (w *checkpointWriter) add(ctx context.Context, record *events.Record) error {
	if !record.Deleted() {
		if record.Kind == events.KindRuntime {
			w.runtimes[record.Ref] = true
		}
		return w.keep(ctx, record)
	}
	perNode := []events.Kind{events.KindProbe, events.KindRuntime, events.KindReach, events.KindInstance}
	switch {
	case record.Kind == events.KindNode:
		w.deletedNodes = append(w.deletedNodes, record)
	case record.Kind == events.KindCheckSpec,
		!slices.Contains(perNode, record.Kind) && time.Since(record.Time()) <= view.DeleteMemory:
		return w.keep(ctx, record)
	}
	return nil
}

func (w *checkpointWriter) keep(ctx context.Context, record *events.Record) error {
	key := part{Cluster: record.Cluster, Kind: record.Kind}
	if w.waiting[key] == nil {
		w.waiting[key] = new(waitingPart)
	}
	p, msg := w.waiting[key], Message{Subject: record.Subject(), Sequence: record.Sequence, Stored: record.Stored.UTC(), Body: record.Body}
	size := len(msg.Subject) + len(msg.Body)
	p.msgs = append(p.msgs, msg)
	p.bytes += size
	w.bytes += size
	w.Records++
	switch {
	case p.bytes >= partBytes:
		return w.flush(ctx, key)
	case w.bytes >= waitingBytes:
		return w.flushAll(ctx)
	}
	return nil
}

func (w *checkpointWriter) flush(ctx context.Context, key part) (err error) {
	p := w.waiting[key]
	delete(w.waiting, key)
	w.bytes -= p.bytes
	key.Sequence, err = storePacked(ctx, w, p.msgs)
	w.contents = append(w.contents, key)
	return err
}

func (w *checkpointWriter) flushAll(ctx context.Context) error {
	for key := range w.waiting {
		if err := w.flush(ctx, key); err != nil {
			return err
		}
	}
	return nil
}

// finish stores what waits, and then the list of the parts.
func (w *checkpointWriter) finish(ctx context.Context) (err error) {
	for _, node := range w.deletedNodes {
		if !w.runtimes[events.Ref{Cluster: node.Cluster, Kind: events.KindRuntime, Name: node.Name}] {
			continue
		}
		if err := w.keep(ctx, node); err != nil {
			return err
		}
	}
	if err := w.flushAll(ctx); err != nil {
		return err
	}
	w.Contents, err = storePacked(ctx, w, w.contents)
	return err
}

func storePacked[T Message | part](ctx context.Context, w *checkpointWriter, values []T) (uint64, error) {
	packed, err := pack(values...)
	if err != nil {
		return 0, err
	}
	sequence, err := w.s.sendOne(ctx, &nats.Msg{Subject: w.subjectPrefix() + strconv.Itoa(len(w.contents)), Data: packed})
	w.First = cmp.Or(w.First, sequence)
	return sequence, err
}
