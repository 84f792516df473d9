package backup

import (
	"context"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/pool/lease"
	"github.com/rollcall/rollcall/internal/pool/roster"
	"github.com/rollcall/rollcall/internal/stream"
)

// limits say what a backup's events cannot tell.
type limits struct {
	// DepthUntil is [stream.Stream.LimitedUntil].
	DepthUntil time.Time `json:"depthUntil,omitzero"`
	// Gaps begin, by cluster, where each role's work ends in the backup.
	Gaps map[string][]events.Gap `json:"gaps,omitempty"`
}

func readLimits(ctx context.Context, s *stream.Stream) (*limits, error) {
	until, err := s.LimitedUntil(ctx)
	if err != nil {
		return nil, err
	}
	members, err := lease.ReadRoster(ctx, s, nil)
	if err != nil {
		return nil, err
	}
	members.Now = members.Now.Add(2 * roster.FreshFor) // as if all had stopped
	return &limits{DepthUntil: until, Gaps: members.OpenGaps()}, nil
}

// restore records the limits in a stream that holds the backup's events. The time
// since the backup is a gap, for whatever was seen then is not in it.
func (l *limits) restore(ctx context.Context, s *stream.Stream) error {
	for cluster, gaps := range l.Gaps {
		for _, gap := range gaps {
			gap.To = time.Now().UTC()
			if gap.To.Sub(gap.From) <= roster.FreshFor {
				continue
			}
			if _, err := s.Publish(ctx, events.Changed("rollcall/restore", cluster, gap.Role, gap)); err != nil {
				return err
			}
		}
	}
	if l.DepthUntil.IsZero() {
		return nil
	}
	return s.SetLimitedUntil(ctx, l.DepthUntil)
}
