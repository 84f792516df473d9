package stream

import (
	"context"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/view"
	"github.com/rollcall/rollcall/workers"
)

// Snapshot returns the present state of the objects in scope.
func (s *Stream) Snapshot(ctx context.Context, scope Scope) (*view.View, error) {
	state := new(view.View)
	err := s.Scan(ctx, Events, scope.filters(), func(msg Message) {
		if record := msg.record(); scope.has(record.Ref) {
			state.Apply(record)
		}
	})
	return state, err
}

// Past is the state at an earlier moment, and how far it can be trusted.
type Past struct {
	View *view.View
	// Horizon is set if history up to this later time has been removed, so that
	// objects may be missing.
	Horizon time.Time
	// Start is set if the first event in scope is of this later time.
	Start time.Time
	// Trimmed counts the objects that are left out because they have changed so
	// often since that the stream no longer has their version of that moment.
	Trimmed int
}

// SnapshotAt returns each object's last event whose time is not after at.
func (s *Stream) SnapshotAt(ctx context.Context, scope Scope, at time.Time) (Past, error) {
	past := Past{View: new(view.View)}
	later := map[events.Ref]int{}
	var start time.Time
	for _, cluster := range scope.clusters() {
		err := s.History(ctx, Query{Cluster: cluster}, func(record *events.Record) error {
			if record.Kind == events.KindHorizon {
				if horizon := workers.Decode[events.Horizon](record).Value; horizon != nil && horizon.Time.After(at) {
					past.Horizon = horizon.Time
				}
			}
			if !scope.has(record.Ref) {
				return nil
			}
			if start.IsZero() || record.Time().Before(start) {
				start = record.Time()
			}
			if record.Time().After(at) {
				later[record.Ref]++
			} else {
				past.View.Apply(record)
			}
			return nil
		})
		if err != nil {
			return Past{}, err
		}
	}
	if start.After(at) {
		past.Start = start
	}
	for _, versions := range later {
		if versions >= Depth {
			past.Trimmed++
		}
	}
	return past, nil
}
