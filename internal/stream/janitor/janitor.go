// Package janitor keeps the stream within its limits. It removes history, never
// state: superseded versions, deleted objects and finished write records. It also
// has the stream make its checkpoints.
package janitor

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/cenkalti/backoff/v4"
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
	// regrowth is how much a stream that state fills must change in size to be swept again.
	regrowth = 0.02
)

// Janitor removes history.
type Janitor struct {
	Mirror *stream.Mirror
	// Retention is how long history is kept while there is room.
	Retention time.Duration
	// BeforeSweep, if set, saves what must outlast history.
	BeforeSweep func(context.Context)
}

// Run sweeps now and then, and whenever the stream fills up, until ctx ends. In
// between it makes checkpoints. The caller holds the lease.
func (j Janitor) Run(ctx context.Context) {
	every := min(j.Retention/2, time.Hour)
	// A sweep reads the whole stream, so it keeps away from a process's start.
	due := time.Now().Add(min(every, 15*time.Minute))
	delays := retry.Forever(time.Second, 30*time.Second)
	checkpoints := checkpointer{s: j.Mirror.Stream(), delays: retry.Forever(time.Second, time.Hour)}
	var last outcome
	for wait := time.Second; retry.Sleep(ctx, wait); {
		usage := j.Mirror.Usage()
		if time.Now().Before(due) && !j.mayMakeRoom(ctx, usage, last) {
			checkpoints.update(ctx, usage)
			wait = time.Second
			delays.Reset()
			continue
		}
		if swept, err := j.sweep(ctx); err == nil {
			last, due = swept, time.Now().Add(every)
			checkpoints.update(ctx, usage)
		} else if ctx.Err() == nil {
			zerolog.Ctx(ctx).Warn().Err(err).Msg("could not remove old history")
		}
		wait = max(delays.NextBackOff(), time.Second)
	}
}

// outcome is how a sweep left the stream.
type outcome struct {
	stream.Usage
	// through is the last sequence that it read.
	through uint64
}

// mayMakeRoom reports whether the stream needs room, and a sweep could find some.
// If the last left it that full, state fills it, and only new events can change that.
func (j Janitor) mayMakeRoom(ctx context.Context, now stream.Usage, last outcome) bool {
	switch {
	case now.Fill() < trimAbove:
		return false
	case last.Fill() < trimAbove || !now.Created.Equal(last.Created):
		return true
	case !now.Full():
		return math.Abs(now.Fill()-last.Fill()) >= regrowth // it shrinks when a cluster is deleted
	}
	info, err := j.Mirror.Stream().Info(ctx, stream.Events)
	return err == nil && info.State.LastSeq != last.through
}

// checkpointer makes checkpoints while the stream changes.
type checkpointer struct {
	s      *stream.Stream
	delays backoff.BackOff
	// done is the stream's size when they were last up to date.
	done      int64
	notBefore time.Time
}

func (c *checkpointer) update(ctx context.Context, usage stream.Usage) {
	if usage.Bytes == c.done || time.Now().Before(c.notBefore) {
		return
	}
	if err := c.s.Checkpoint(ctx); err == nil {
		c.done = usage.Bytes
		c.delays.Reset()
	} else if ctx.Err() == nil {
		c.notBefore = time.Now().Add(c.delays.NextBackOff())
		zerolog.Ctx(ctx).Warn().Err(err).Msg("could not make a checkpoint; readers will take longer")
	}
}

// Sweep removes what is due now.
func (j Janitor) Sweep(ctx context.Context) error {
	_, err := j.sweep(ctx)
	return err
}

func (j Janitor) sweep(ctx context.Context) (outcome, error) {
	if j.BeforeSweep != nil {
		j.BeforeSweep(ctx)
	}
	s := j.Mirror.Stream()
	usage, err := s.Usage(ctx)
	if err != nil {
		return outcome{}, err
	}
	inv := inventory{last: map[events.Ref]lastRecord{}}
	if err := s.History(ctx, stream.Query{}, func(r *events.Record) error { inv.add(r); return nil }); err != nil {
		return outcome{}, err
	}
	var need int64
	if usage.Fill() >= trimAbove {
		need = usage.Bytes - int64(trimTo*float64(usage.MaxBytes))
	}
	if err := j.remove(ctx, inv.plan(time.Now().Add(-j.Retention), need), usage.Created); err != nil {
		return outcome{}, err
	}
	for _, ref := range inv.abandoned() {
		if _, err := s.Publish(ctx, events.Deleted(source, ref)); err != nil {
			return outcome{}, err
		}
	}
	if err := lease.Sweep(ctx, s, j.Retention); err != nil {
		return outcome{}, err
	}
	usage, err = s.Usage(ctx)
	return outcome{usage, inv.through}, err
}

func (j Janitor) remove(ctx context.Context, r stream.Removal, created time.Time) error {
	count := len(r.Superseded) + len(r.Last)
	if count == 0 {
		return nil
	}
	if now := time.Now(); r.Horizon.After(now) {
		r.Horizon = now // a producer's clock is ahead
	}
	// The horizon moves first, unless only the removal makes room for that.
	if err := j.moveHorizon(ctx, r.Horizon); err != nil && !errors.Is(err, stream.ErrFull) {
		return err
	}
	if err := j.Mirror.Stream().RemoveHistory(ctx, created, r); err != nil {
		return err
	}
	zerolog.Ctx(ctx).Info().Int("events", count).Time("horizon", r.Horizon).Msg("removed old history")
	return j.moveHorizon(ctx, r.Horizon)
}

func (j Janitor) moveHorizon(ctx context.Context, to time.Time) error {
	if old := workers.Get[events.Horizon](j.Mirror.View().Cluster(events.Fleet), events.Self).Value; old != nil && !old.Time.Before(to) {
		return nil
	}
	_, err := j.Mirror.Put(ctx, events.Changed(source, events.Fleet, events.Self, events.Horizon{Time: to.UTC()}))
	return err
}
