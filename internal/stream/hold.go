package stream

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/stream/view"
)

const (
	// linger is how long a cluster stays whole with no hold on it. It outlasts the
	// lapse of a lease, after which the same process often claims the cluster again.
	linger = 10 * time.Second
	// maxLoadFilters is the most clusters that are loaded by a consumer each. For
	// more, one reading of the whole stream costs the server less.
	maxLoadFilters = 4
	// minCompacted is the fewest records whose loss makes a view worth compacting.
	minCompacted = 20_000
	// maxCompacted is the most objects in a fleet whose view is compacted. No result is
	// reported as fresh during the replay, so that must take only a few seconds.
	maxCompacted = 1_000_000
)

// Demand makes a mirror keep whole only the clusters that its process works on.
// Of the others its view has an outline: see [view.View.Outline].
type Demand struct {
	// Everywhere are the kinds to keep of every cluster. Clusters, syncs, pauses and
	// silences always are.
	Everywhere []events.Kind
	// Alone reports whether the process will have to work on every cluster. The first
	// replay then keeps them all, which saves reading them twice.
	Alone func(context.Context) bool
}

// holds says which clusters a mirror must have whole.
type holds struct {
	// demand is nil for a mirror that has every cluster whole.
	demand  *Demand
	loading *semaphore.Weighted

	mu    sync.Mutex
	count map[string]int
	// unheld is since when each cluster that is still whole has had no hold.
	unheld map[string]time.Time

	// shedding guards the rest. dropped counts the records that shed has dropped since it
	// last compacted the view, and compacting says that it has just done so.
	shedding   sync.Mutex
	dropped    int
	compacting bool
}

// OnDemand applies a demand to a mirror that does not run yet. It does nothing if
// the mirror's scope names its clusters.
func (m *Mirror) OnDemand(demand Demand) {
	if len(m.scope.Clusters) > 0 {
		return
	}
	always := []events.Kind{events.KindCluster, events.KindSync, events.KindPause, events.KindSilence}
	demand.Everywhere = slices.Concat(always, demand.Everywhere)
	m.holds.demand, m.holds.loading = &demand, semaphore.NewWeighted(1)
}

// Hold says that the process works on a cluster, until release is called. Once
// [Mirror.Load] has succeeded, the cluster stays whole that long, through rebuilds too.
func (m *Mirror) Hold(cluster string) (release func()) {
	h := &m.holds
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.count == nil {
		h.count = map[string]int{}
	}
	h.count[cluster]++
	delete(h.unheld, cluster)
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.count[cluster]--
		if h.count[cluster] == 0 {
			delete(h.count, cluster)
		}
	}
}

// Load is [Mirror.CatchUp] for a cluster that the caller holds. It first reads the
// cluster from the stream if the view has only its outline.
func (m *Mirror) Load(ctx context.Context, cluster string) error {
	if err := m.CatchUp(ctx); err != nil || m.view.Whole(cluster) {
		return err
	}
	if err := m.holds.loading.Acquire(ctx, 1); err != nil {
		return err
	}
	defer m.holds.loading.Release(1)
	if m.view.Whole(cluster) {
		return nil // it came with the one before
	}
	// Clusters change hands many at a time, and one reading serves them all.
	if err := m.fill(ctx, m.heldOutlines()); err != nil {
		return fmt.Errorf("loading cluster %s: %w", cluster, err)
	}
	if !m.view.Whole(cluster) {
		return errRebuilding
	}
	return nil
}

// heldOutlines returns the clusters that have a hold and are not whole yet.
func (m *Mirror) heldOutlines() (clusters []string) {
	m.holds.mu.Lock()
	defer m.holds.mu.Unlock()
	for cluster := range m.holds.count {
		if !m.view.Whole(cluster) {
			clusters = append(clusters, cluster)
		}
	}
	return clusters
}

// fill makes outlined clusters whole. [view.View.Fill] says why the order matters.
func (m *Mirror) fill(ctx context.Context, clusters []string) error {
	var filters []string
	wanted := map[string]bool{}
	for _, cluster := range clusters {
		m.view.BeginFill(cluster)
		wanted[cluster] = true
		filters = append(filters, Filter(cluster, "", ""))
	}
	if len(filters) > maxLoadFilters {
		filters = m.scope.filters()
	}
	snapshot := new(view.View)
	err := m.s.Scan(ctx, Events, filters, func(msg Message) {
		if record := m.record(msg); record != nil && wanted[record.Cluster] {
			snapshot.Apply(record)
		}
	})
	if err != nil {
		return err
	}
	if err := m.CatchUp(ctx); err != nil {
		return err
	}
	for _, cluster := range clusters {
		m.view.Fill(cluster, snapshot)
	}
	return nil
}

// outliner returns the function that a replay into next calls before each record.
// It outlines the clusters that the process has no use for.
func (m *Mirror) outliner(ctx context.Context, next *view.View) func(cluster string) {
	h := &m.holds
	first := m.session.Load() == nil
	if h.demand == nil || first && h.demand.Alone(ctx) {
		return func(string) {}
	}
	decided := map[string]bool{events.Fleet: true}
	return func(cluster string) {
		if decided[cluster] {
			return
		}
		decided[cluster] = true
		h.mu.Lock()
		defer h.mu.Unlock()
		lingers := !first && m.view.Whole(cluster)
		if h.count[cluster] == 0 && !lingers {
			next.Outline(cluster, h.demand.Everywhere)
		}
	}
}

// shed outlines the clusters that have had no hold for a while. Those include the
// ones that appeared after the replay, which begin whole.
//
// Go moves no object, so what remains pins most of the pages of what has gone. Once more
// has gone than remains, a replay compacts the view. That takes a quarter off the memory
// of a replica that has handed over three quarters of a fleet.
func (m *Mirror) shed(now time.Time) {
	if m.holds.demand == nil || !m.Live() {
		return
	}
	h := &m.holds
	h.shedding.Lock()
	defer h.shedding.Unlock()
	dropped := m.outlineUnheld(now)
	h.dropped += dropped
	if dropped > 0 || h.compacting {
		debug.FreeOSMemory() // a quiet process would keep it for many minutes
	}
	h.compacting = dropped > 0 && worthCompacting(h.dropped, m.view.Size())
	if h.compacting {
		h.dropped = 0
		m.session.Load().Restart()
	}
}

func worthCompacting(dropped int, size view.Size) bool {
	return dropped >= max(minCompacted, size.Held) && size.Held+size.Omitted <= maxCompacted
}

// outlineUnheld returns how many records it has dropped.
func (m *Mirror) outlineUnheld(now time.Time) (dropped int) {
	h := &m.holds
	h.mu.Lock()
	defer h.mu.Unlock()
	unheld := map[string]time.Time{}
	for _, cluster := range m.view.Held() {
		since, known := h.unheld[cluster]
		switch {
		case h.count[cluster] > 0:
		case !known:
			unheld[cluster] = now
		case now.Sub(since) < linger:
			unheld[cluster] = since
		default:
			dropped += m.view.Outline(cluster, h.demand.Everywhere)
		}
	}
	h.unheld = unheld
	return dropped
}
