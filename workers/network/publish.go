package network

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/workers"
)

const (
	// pathKept is how long a path keeps its outcome while nothing certain is known of it.
	pathKept = 30 * time.Second
	// writers is how many results are published at once. A broken link changes thousands.
	writers = 32
)

// publishReaches settles each node's conclusion, and publishes those that differ.
func (w *worker) publishReaches(ctx context.Context, j *judgement) error {
	decided, unproven := j.pathsFrom(), j.unproven()
	var writes errgroup.Group
	writes.SetLimit(writers)
	for _, n := range j.nodes {
		m, next := w.memories[n.name], j.conclusions[n.index]
		if next == reachable && !unproven[n] {
			m.graceEnds, m.bootEnds = time.Time{}, time.Time{}
		}
		// While the watch is broken, a beacon may have moved unseen. A pass is still a pass.
		if j.stale && next != reachable {
			m.pending = conclusion{}
			continue
		}
		m.settle(next, j.now)

		published := workers.Get[events.Reach](w.View, n.name).Value
		if reach, due := w.reachOf(n, j, decided[n.index], published); due {
			writes.Go(func() error { return w.publishReach(ctx, n.name, reach, published) })
		}
	}
	if err := writes.Wait(); err != nil {
		return err
	}
	return w.removeLeftovers(ctx)
}

// reachOf returns a node's result, and whether it should replace the published one.
func (w *worker) reachOf(n *node, j *judgement, decided []events.Path, published *events.Reach) (reach events.Reach, due bool) {
	m := w.memories[n.name]
	c := m.settled
	if c.outcome == "" {
		return reach, false
	}
	reach = events.Reach{Outcome: c.outcome, Layer: c.layer, Reason: c.reason, Message: c.message, Since: m.since, UID: m.uid, BootID: m.bootID}
	was := *cmp.Or(published, new(events.Reach))
	sameConclusion := was.Outcome == c.outcome && was.Layer == c.layer && was.Reason == c.reason && was.Message == c.message &&
		was.Since.Equal(m.since) && was.UID == m.uid && was.BootID == m.bootID

	var awaited bool
	reach.Paths, awaited = w.pathsOf(n, j, decided, was.Paths)
	return reach, !sameConclusion || !awaited && !slices.Equal(reach.Paths, was.Paths)
}

// pathsOf returns the paths to a node's peers. One that the round leaves undecided
// stays as it was for a while, so that a lost packet is no write. awaited says that
// a new peer has yet to be tried.
func (w *worker) pathsOf(n *node, j *judgement, decided, published []events.Path) (paths []events.Path, awaited bool) {
	m, peers := w.memories[n.name], w.peers[n.name]
	maps.DeleteFunc(m.undecided, func(peer string, _ time.Time) bool { return !slices.Contains(peers, peer) })
	silenced := !n.credible() && m.settled.outcome != events.OutcomePass
	paths = make([]events.Path, 0, len(peers))
	for _, peer := range peers {
		path, known := pathTo(peer, decided)
		if known {
			delete(m.undecided, peer)
		} else if !silenced && m.undecidedFor(peer, j.now) < pathKept {
			path, known = pathTo(peer, published)
			awaited = awaited || !known
		}
		paths = append(paths, path)
	}
	return paths, awaited
}

// pathTo returns a path whose outcome is unknown if none leads to the peer.
func pathTo(peer string, paths []events.Path) (path events.Path, found bool) {
	if i := slices.IndexFunc(paths, func(p events.Path) bool { return p.To == peer }); i >= 0 {
		return paths[i], true
	}
	return events.Path{To: peer, Outcome: events.OutcomeUnknown}, false
}

// undecidedFor notes that the path to a peer is undecided, and returns for how long.
func (m *memory) undecidedFor(peer string, now time.Time) time.Duration {
	if m.undecided == nil {
		m.undecided = map[string]time.Time{}
	}
	m.undecided[peer] = cmp.Or(m.undecided[peer], now)
	return now.Sub(m.undecided[peer])
}

func (w *worker) publishReach(ctx context.Context, name string, reach events.Reach, before *events.Reach) error {
	if err := w.Results.Put(ctx, name, reach); err != nil {
		return fmt.Errorf("publishing the reach of %s: %w", name, err)
	}
	if wasFailing := before != nil && before.Outcome == events.OutcomeFail; wasFailing != (reach.Outcome == events.OutcomeFail) {
		zerolog.Ctx(ctx).Info().Str("node", name).Str("outcome", string(reach.Outcome)).Str("reason", reach.Reason).Msg("reach changed")
	}
	return nil
}

// removeLeftovers deletes the results of the nodes that the worker does not know.
func (w *worker) removeLeftovers(ctx context.Context) error {
	for _, record := range w.View.List(events.KindReach) {
		if w.memories[record.Name] != nil {
			continue
		}
		if err := w.Results.Delete(ctx, events.KindReach, record.Name); err != nil {
			return fmt.Errorf("removing the reach of %s: %w", record.Name, err)
		}
	}
	return nil
}

func (w *worker) publishMesh(ctx context.Context, j *judgement) error {
	mesh := events.Mesh{Result: events.Result{Findings: w.settleFindings(j)}, Worked: j.worked}
	if err := w.Results.Put(ctx, events.Self, mesh); err != nil {
		return fmt.Errorf("publishing the mesh: %w", err)
	}
	return nil
}
