package stream

import (
	"context"
	"math"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// CompareAndAppendAll stores a batch of empty messages, each its subject's
// first, and returns their sequences.
func (s *Stream) CompareAndAppendAll(ctx context.Context, subjects ...string) (sequences []uint64, err error) {
	var writes []*pendingWrite
	for _, subject := range subjects {
		writes = append(writes, &pendingWrite{msg: &nats.Msg{Subject: subject}})
	}
	err = s.compareAndAppendAll(ctx, writes)
	for _, w := range writes {
		sequences = append(sequences, w.sequence)
	}
	return sequences, err
}

// Shed outlines at once the clusters that have no hold.
func (m *Mirror) Shed() {
	m.shed(time.Now())
	m.shed(time.Now().Add(2 * linger))
}

// WorthCompacting is [worthCompacting].
var WorthCompacting = worthCompacting

// MinCompacted is [minCompacted].
const MinCompacted = minCompacted

// CheckpointAround makes a first checkpoint, and calls between after the first of its two readings.
func (s *Stream) CheckpointAround(ctx context.Context, between func()) error {
	next, err := s.readSegment(ctx, span{0, math.MaxUint64}, minSegment)
	if err != nil {
		return err
	}
	between()
	info, err := s.Info(ctx, Events)
	if err != nil {
		return err
	}
	return s.addCheckpoint(ctx, index{}, info, next)
}

// Checkpointed returns the last sequence that a reader would take from a checkpoint.
func (s *Stream) Checkpointed(ctx context.Context) (uint64, error) {
	info, err := s.Info(ctx, Events)
	if err != nil {
		return 0, err
	}
	x, err := s.readIndex(ctx, info)
	return x.head().Through, err
}

// WrapJetStream puts a client in front of the stream's own, before that is used.
func (s *Stream) WrapJetStream(wrap func(jetstream.JetStream) jetstream.JetStream) { s.js = wrap(s.js) }
