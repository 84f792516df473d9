package lease

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rollcall/rollcall/internal/stream"
)

// replacedAfter is how long the heartbeat of a member that has a successor is kept.
const replacedAfter = 10 * time.Minute

// Sweep removes the heartbeats of members that are long gone. The last of its
// sort stays for retention: it is how a missing worker is noticed.
func Sweep(ctx context.Context, s *stream.Stream, retention time.Duration) error {
	info, err := s.Info(ctx, stream.Leases)
	if err != nil {
		return err
	}
	c, now, err := read(ctx, s, nil)
	if err != nil {
		return err
	}
	var markers []uint64
	for _, beat := range c.heartbeats {
		if silent := now.Sub(beat.Seen); silent < replacedAfter || silent < retention && !c.replaced(beat) {
			continue
		}
		// Tables hear of an empty value, and would not hear of a removal.
		marker, err := s.CompareAndAppend(ctx, &nats.Msg{Subject: beat.subject}, beat.sequence)
		if _, back := errors.AsType[*stream.ConflictError](err); back {
			continue
		} else if err != nil {
			return err
		}
		markers = append(markers, marker)
	}
	return s.Remove(ctx, stream.Leases, info.Created, markers)
}

func (c *contents) replaced(beat heartbeat) bool {
	for _, other := range c.heartbeats {
		if other.Role == beat.Role && slices.Equal(other.Clusters, beat.Clusters) && other.Seen.After(beat.Seen) {
			return true
		}
	}
	return false
}
