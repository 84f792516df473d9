package stream

import (
	"context"

	"github.com/nats-io/nats.go"
)

// CompareAndAppendAll stores a batch of empty messages, each its subject's
// first, and returns their sequences.
func (s *Stream) CompareAndAppendAll(ctx context.Context, subjects ...string) (sequences []uint64, err error) {
	var offers []*offer
	for _, subject := range subjects {
		offers = append(offers, &offer{msg: &nats.Msg{Subject: subject}})
	}
	err = s.compareAndAppendAll(ctx, offers)
	for _, o := range offers {
		sequences = append(sequences, o.sequence)
	}
	return sequences, err
}
