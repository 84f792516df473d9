// Package janitor keeps the stream within its limits. It removes history, never
// state: superseded versions, deleted objects and finished write records.
package janitor

import (
	"context"
	"errors"
	"time"

	"github.com/rs/zerolog"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/pool/lease"
	"github.com/rollcall/rollcall/internal/retry"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/stream/view"
	"github.com/rollcall/rollcall/workers"
)

const (
	// Role is the name of the janitor's lease.
	Role = "janitor"

	source = "rollcall/" + Role

	// Once the stream is this full, the oldest history goes until it is that full.
	trimAbove, trimTo = view.FillHigh, 0.7
)

// Janitor removes history.
type Janitor struct {
	Mirror *stream.Mirror
	// Retention is how long history is kept while there is room.
	Retention time.Duration
	// BeforeSweep, if set, saves what must outlast history.
	BeforeSweep func(context.Context)
}

// Run sweeps now and then, and whenever the stream fills up, until ctx ends.
// The caller holds the lease.
func (j Janitor) Run(ctx context.Context) {
	every := min(j.Retention/2, time.Hour)
	// A sweep reads the whole stream, so it keeps away from a process's start.
	due := time.Now().Add(min(every, 15*time.Minute))
	delays := retry.Forever(time.Second, 30*time.Second)
	for wait := time.Second; retry.Sleep(ctx, wait); {
		if time.Now().Before(due) && j.Mirror.Usage().Fill() < trimAbove {
			wait = time.Second
			delays.Reset()
			continue
		}
		if err := j.Sweep(ctx); err == nil {
			due = time.Now().Add(every)
		} else if ctx.Err() == nil {
			zerolog.Ctx(ctx).Warn().Err(err).Msg("could not remove old history")
		}
		wait = max(delays.NextBackOff(), time.Second)
	}
}

// Sweep removes what is due now.
func (j Janitor) Sweep(ctx context.Context) error {
	if j.BeforeSweep != nil {
		j.BeforeSweep(ctx)
	}
	s := j.Mirror.Stream()
	usage, err := s.Usage(ctx)
	if err != nil {
		return err
	}
	inv := inventory{last: map[events.Ref]lastRecord{}}
	if err := s.History(ctx, stream.Query{}, func(r *events.Record) error { inv.add(r); return nil }); err != nil {
		return err
	}
	var need int64
	if usage.Fill() >= trimAbove {
		need = usage.Bytes - int64(trimTo*float64(usage.MaxBytes))
	}
	if err := j.remove(ctx, inv.plan(time.Now().Add(-j.Retention), need), usage.Created); err != nil {
		return err
	}
	for _, ref := range inv.abandoned() {
		if _, err := s.Publish(ctx, events.Deleted(source, ref)); err != nil {
			return err
		}
	}
	return lease.Sweep(ctx, s, j.Retention)
}

func (j Janitor) remove(ctx context.Context, r removal, created time.Time) error {
	count := len(r.superseded) + len(r.last)
	if count == 0 {
		return nil
	}
	// The horizon moves first, unless only the removal makes room for that.
	if err := j.moveHorizon(ctx, r.horizon); err != nil && !errors.Is(err, stream.ErrFull) {
		return err
	}
	for _, sequences := range [][]uint64{r.superseded, r.last} {
		if err := j.Mirror.Stream().Remove(ctx, stream.Events, created, sequences); err != nil {
			return err
		}
	}
	zerolog.Ctx(ctx).Info().Int("events", count).Time("horizon", r.horizon).Msg("removed old history")
	return j.moveHorizon(ctx, r.horizon)
}

func (j Janitor) moveHorizon(ctx context.Context, to time.Time) error {
	if now := time.Now(); to.After(now) {
		to = now // a producer's clock is ahead
	}
	if old := workers.Get[events.Horizon](j.Mirror.View().Cluster(events.Fleet), events.Self).Value; old != nil && !old.Time.Before(to) {
		return nil
	}
	_, err := j.Mirror.Put(ctx, events.Changed(source, events.Fleet, events.Self, events.Horizon{Time: to.UTC()}))
	return err
}
