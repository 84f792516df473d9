package stream

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"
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
	m.outlineUnheld(time.Now())
	m.outlineUnheld(time.Now().Add(2 * linger))
}
