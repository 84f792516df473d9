package lease

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rs/zerolog"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/pool/roster"
	"github.com/rollcall/rollcall/internal/retry"
	"github.com/rollcall/rollcall/internal/stream"
)

// heartbeater keeps a member's heartbeat, and with it the member's epoch.
type heartbeater struct {
	*Holder
	sequence     uint64
	freshHistory freshHistory
	gaps         gapQueue
}

func (h *heartbeater) run(ctx context.Context) error {
	for {
		next := time.After(h.untilBeat())
		err := h.renew(ctx)
		if errors.Is(err, stream.ErrRefused) && h.sequence == 0 {
			return fmt.Errorf("keeping the heartbeat of role %s: %w", h.opts.Role, err)
		}
		if err != nil {
			zerolog.Ctx(ctx).Debug().Err(err).Msg("could not renew the lease")
		}
		select {
		case <-ctx.Done():
			return nil
		case <-next:
		case <-h.beatNow:
			// Shares start in bursts, and each one makes the heartbeat larger.
			retry.Sleep(ctx, min(20*time.Millisecond+time.Duration(h.Owned())*100*time.Microsecond, h.interval()/2))
		}
	}
}

// untilBeat returns the time until the next heartbeat is due. The members of a process
// beat together, and so wake it once. Processes keep apart, since they start at
// different times.
func (h *heartbeater) untilBeat() time.Duration {
	return h.interval() - time.Since(h.table.made)%h.interval()
}

func (h *heartbeater) renew(ctx context.Context) error {
	// Others count from when they see the heartbeat, which is later than this.
	until := time.Now().Add(h.opts.TTL * 2 / 3)
	soon, cancel := context.WithTimeout(ctx, 2*h.interval())
	defer cancel()
	msg := message(memberSubject(h.opts.Role, h.opts.Only, h.id), h.heartbeat())
	sequence, err := h.table.s.CompareAndAppend(soon, msg, h.sequence)

	current := h.epoch.Load()
	if conflict, ok := errors.AsType[*stream.ConflictError](err); ok {
		// A later heartbeat is one of ours whose answer was lost. An earlier one,
		// or none, means that the bucket was wiped, and our claims with it.
		if conflict.Last < h.sequence && current != nil {
			current.end()
		}
		sequence, err = h.table.s.CompareAndAppend(soon, msg, conflict.Last)
	}
	if err != nil {
		return err
	}
	h.sequence = sequence
	extended := current.extend(until)
	if !extended {
		h.firstBeat.Store(sequence)
		h.epoch.Store(newEpoch(ctx, until))
		h.Wake()
	}
	return nil
}

// leave frees all of the member's claims with one write.
func (h *heartbeater) leave(ctx context.Context) {
	if h.sequence == 0 {
		return
	}
	ctx, cancel := retry.Linger(ctx, 2*time.Second)
	defer cancel()
	beat := h.heartbeat()
	beat.Left = true
	if err := h.table.s.Append(ctx, message(memberSubject(h.opts.Role, h.opts.Only, h.id), beat)); err != nil {
		zerolog.Ctx(ctx).Warn().Err(err).Msg("could not hand over; others take the work when the lease lapses")
	}
}

func (h *heartbeater) heartbeat() heartbeat {
	beat := heartbeat{ID: h.id, Process: h.table.process, Entry: roster.Entry{
		Name: h.opts.Name, Role: h.opts.Role, Clusters: h.opts.Only, Partitions: h.opts.Partitions, TTL: h.opts.TTL,
		Fresh: map[string]uint64{}, RecordsGaps: true,
	}}
	if h.opts.Named {
		beat.Clusters = h.opts.Clusters()
		if len(beat.Clusters) == 0 {
			beat.Clusters = []string{events.Fleet} // to name none would be to serve all
		}
	}
	if h.opts.Queued != nil {
		beat.Queued = h.opts.Queued()
	}

	able := h.opts.Able == nil || h.opts.Able()
	h.mu.Lock()
	beat.Declined = h.declined
	for cluster, share := range h.shares {
		if able && share.fresh.Load() && share.Valid() {
			beat.Fresh[cluster] = share.Partitions
		}
	}
	h.mu.Unlock()
	now := time.Now().Round(0) // the wall clock, which goes on while the machine is suspended
	h.noteGaps(beat.Fresh, now)
	beat.WasFresh = h.freshHistory.update(beat.Fresh, now, h.unresumed())
	return beat
}
