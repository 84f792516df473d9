package stream

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Remove deletes messages of stream name, in the order given, and stops at the
// first error. created is the creation time of the stream in which the
// sequences were read: after a wipe they would name other messages.
func (s *Stream) Remove(ctx context.Context, name string, created time.Time, sequences []uint64) error {
	var handle jetstream.Stream
	for i, sequence := range sequences {
		if i%100 == 0 {
			var err error
			if handle, err = s.handle(ctx, name); err != nil {
				return err
			}
			if !handle.CachedInfo().Created.Equal(created) {
				return errors.New("the stream was wiped meanwhile")
			}
		}
		err := s.Call(ctx, api("STREAM.MSG.DELETE", name), func(ctx context.Context) error {
			err := handle.DeleteMsg(ctx, sequence)
			if errors.Is(err, jetstream.ErrMsgDeleteUnsuccessful) {
				if _, getErr := handle.GetMsg(ctx, sequence); errors.Is(getErr, jetstream.ErrMsgNotFound) {
					return nil // pushed out by its subject's later versions
				}
			}
			return err
		})
		if err != nil {
			return fmt.Errorf("removing message %d: %w", sequence, err)
		}
	}
	return nil
}
