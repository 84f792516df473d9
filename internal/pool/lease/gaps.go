package lease

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/pool/roster"
	"github.com/rollcall/rollcall/internal/retry"
	"github.com/rollcall/rollcall/internal/stream"
)

// noteGaps queues a gap for each partition that has just become fresh, if nobody had
// it fresh for longer than results are believed. It must run before the member's
// history takes in fresh.
func (h *heartbeater) noteGaps(fresh map[string]uint64, now time.Time) {
	members := sync.OnceValue(func() roster.Roster {
		all := h.table.othersOf(h.opts.Role, h.id)
		all.Members = append(all.Members, roster.Entry{
			Role: h.opts.Role, Partitions: h.opts.Partitions, RecordsGaps: true,
			Fresh: h.freshHistory.last, WasFresh: h.freshHistory.former, Seen: all.Now.Add(h.freshHistory.at.Sub(now)),
		})
		return all
	})
	for cluster, partitions := range fresh {
		resumed := partitions &^ h.freshHistory.last[cluster]
		if resumed == 0 || cluster == events.Fleet {
			continue
		}
		for _, gap := range members().Gaps(h.opts.Role, cluster, resumed, h.opts.Partitions) {
			event := events.Changed("rollcall/"+h.opts.Role, cluster, h.opts.Role, gap)
			event.Time = gap.To
			h.gaps.add(event)
		}
	}
}

// unresumed returns a function that says which of some partitions the member must go on
// reporting as once fresh: those that nobody has had fresh since. Whoever resumes
// them then finds in the roster when the gap began.
func (h *heartbeater) unresumed() func(roster.WasFresh) uint64 {
	others := sync.OnceValue(func() roster.Roster { return h.table.othersOf(h.opts.Role, h.id) })
	clusters := sync.OnceValue(h.opts.Clusters)
	return func(was roster.WasFresh) (partitions uint64) {
		for partition := range h.opts.Partitions {
			last, _ := others().LastFreshPartition(h.opts.Role, was.Cluster, partition, h.opts.Partitions)
			resumed := last.After(others().Now.Add(-was.Ago))
			// A retired cluster matters only while an older heartbeat would pass for its last.
			matters := !last.IsZero() || slices.Contains(clusters(), was.Cluster)
			if !resumed && matters {
				partitions |= 1 << partition
			}
		}
		return partitions & was.Partitions
	}
}

// othersOf returns the roster of a role, without the member of this ID.
func (t *Table) othersOf(role, id string) roster.Roster {
	t.mu.RLock()
	defer t.mu.RUnlock()
	others := roster.Roster{Now: time.Now()}
	if t.session != nil {
		others.Now = others.Now.Add(t.session.Skew)
	}
	for _, beat := range t.contents.heartbeats {
		if beat.Role == role && beat.ID != id {
			others.Members = append(others.Members, beat.Entry)
		}
	}
	return others
}

// gapQueue holds gap events until they are stored, so that no heartbeat waits for that.
type gapQueue struct {
	mu      sync.Mutex
	waiting []events.Event
	added   chan struct{}
}

func (q *gapQueue) add(event events.Event) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = append(q.waiting, event)
	retry.Wake(q.added)
}

func (q *gapQueue) take() (taken []events.Event) {
	q.mu.Lock()
	defer q.mu.Unlock()
	taken, q.waiting = q.waiting, nil
	return taken
}

// run stores what is added until ctx ends, and then tries once more.
func (q *gapQueue) run(ctx context.Context, s *stream.Stream) {
	var unstored []events.Event
	for ctx.Err() == nil {
		var again <-chan time.Time
		if len(unstored) > 0 {
			again = time.After(time.Second)
		}
		select {
		case <-ctx.Done():
		case <-q.added:
		case <-again:
		}
		unstored = storeGaps(ctx, s, append(unstored, q.take()...))
	}
}

// storeGaps returns the events that are to be tried again.
func storeGaps(ctx context.Context, s *stream.Stream, gaps []events.Event) []events.Event {
	ctx, cancel := retry.Linger(ctx, 2*time.Second)
	defer cancel()
	for i, event := range gaps {
		switch _, err := s.Publish(ctx, event); {
		case errors.Is(err, stream.ErrRefused):
			zerolog.Ctx(ctx).Warn().Err(err).Msg("cannot record that this work was not done for a time; that time will read as watched")
		case err != nil:
			zerolog.Ctx(ctx).Debug().Err(err).Msg("could not record a gap yet")
			return gaps[i:]
		}
	}
	return nil
}
