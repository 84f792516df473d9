package stream

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"
)

// Remove deletes messages of stream name, in no particular order. created is the
// creation time of the stream in which the sequences were read: after a wipe
// they would name other messages.
func (s *Stream) Remove(ctx context.Context, name string, created time.Time, sequences []uint64) error {
	for batch := range slices.Chunk(sequences, 64) {
		handle, err := s.handle(ctx, name)
		if err != nil {
			return err
		}
		if !handle.CachedInfo().Created.Equal(created) {
			return errors.New("the stream was wiped meanwhile")
		}
		var group errgroup.Group
		for _, sequence := range batch {
			group.Go(func() error {
				return s.Call(ctx, api("STREAM.MSG.DELETE", name), func(ctx context.Context) error { return remove(ctx, handle, sequence) })
			})
		}
		if err := group.Wait(); err != nil {
			return fmt.Errorf("removing a message: %w", err)
		}
	}
	return nil
}

func remove(ctx context.Context, handle jetstream.Stream, sequence uint64) error {
	err := handle.DeleteMsg(ctx, sequence)
	if errors.Is(err, jetstream.ErrMsgDeleteUnsuccessful) {
		if _, getErr := handle.GetMsg(ctx, sequence); errors.Is(getErr, jetstream.ErrMsgNotFound) {
			return nil // pushed out by its subject's later versions
		}
	}
	return err
}
