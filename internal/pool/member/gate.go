package member

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rs/zerolog"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/retry"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/workers"
)

// gate implements workers.Gate.
type gate struct{ run *workerRun }

func (g gate) Pass(ctx context.Context, write workers.Write) error {
	// Looking first keeps a held write off the stream.
	if err := g.open(); err != nil {
		return err
	}
	limit := g.run.member.opts.MaxWrites(g.run.share.Cluster)
	if !g.run.budget.take(limit) {
		return overBudget(limit)
	}
	name := g.run.recordName(write.Target)
	record := events.Write{
		Action: write.Action, Reason: write.Reason, Before: write.Before, After: write.After,
		State: events.WritePending,
	}
	_, err := g.run.publish(ctx, events.KindWrite, name, record)
	if errors.Is(err, stream.ErrFull) {
		return fmt.Errorf("%w: %w", workers.ErrHeld, stream.ErrFull)
	}
	if err != nil {
		return err
	}

	record.State, err = g.attempt(ctx, write, limit)
	if err != nil {
		record.Error = clip(err.Error())
	}
	g.conclude(ctx, name, record)
	return err
}

// attempt makes a write that has been recorded, unless the last check withdraws it.
func (g gate) attempt(ctx context.Context, write workers.Write, limit int) (events.WriteState, error) {
	if err := g.lastCheck(ctx, write, limit); err != nil {
		return events.WriteWithdrawn, err
	}
	if err := write.Do(ctx); err != nil {
		return events.WriteFailed, err
	}
	return events.WriteDone, nil
}

// open returns why no write may pass now.
func (g gate) open() error {
	switch {
	case g.run.member.opts.OneOff:
		return fmt.Errorf("%w: a one-off run writes nothing outside", workers.ErrHeld)
	case g.run.mirror.View().Paused(g.run.share.Cluster, g.run.role.Name) != nil:
		return fmt.Errorf("%w: writes are paused", workers.ErrHeld)
	case g.run.mirror.Usage().Full():
		return fmt.Errorf("%w: %w", workers.ErrHeld, stream.ErrFull)
	}
	if err := g.run.mirror.Stream().Unsound(); err != nil {
		return fmt.Errorf("%w: %w", workers.ErrHeld, err)
	}
	return nil
}

// lastCheck runs on a view that has all that was stored before the write's
// record. So a write that is recorded after a pause is never made.
func (g gate) lastCheck(ctx context.Context, write workers.Write, limit int) error {
	if err := g.run.mirror.CatchUp(ctx); err != nil {
		return err
	}
	if err := g.open(); err != nil {
		return err
	}
	if g.run.budget.spent() > limit {
		return overBudget(limit)
	}
	if write.Check != nil {
		if err := write.Check(); err != nil {
			return err
		}
	}
	if !g.run.stillOwner() {
		return errNotOwner
	}
	return nil
}

// conclude records the outcome, even if the run has just ended.
func (g gate) conclude(ctx context.Context, name string, record events.Write) {
	log := zerolog.Ctx(ctx)
	g.run.member.metrics.writes.WithLabelValues(string(record.State)).Inc()
	log.Info().Str("target", name).Str("action", record.Action).Str("outcome", string(record.State)).Msg("outside write")

	lingering, cancel := retry.Linger(ctx, 2*time.Second)
	defer cancel()
	if _, err := g.run.compareAndPut(lingering, g.run.event(events.KindWrite, name, record)); err != nil {
		log.Warn().Err(err).Str("target", name).Msg("could not record the outcome of a write")
	}
}

func overBudget(limit int) error {
	return fmt.Errorf("%w: the cluster's %d writes a minute (--max-writes) are used up", workers.ErrHeld, limit)
}

func (g gate) Pause(ctx context.Context, reason string) error {
	published, err := g.run.publish(ctx, events.KindPause, g.run.role.Name, events.Pause{Reason: reason, By: g.run.role.Name})
	if published {
		zerolog.Ctx(ctx).Warn().Str("reason", reason).Msg("paused outside writes until rollcall resume")
	}
	return err
}
