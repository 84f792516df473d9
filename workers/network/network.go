// Package network joins the views of a cluster's beacons, and says which node,
// link or layer is at fault.
//
// A cluster has one key, and each pass over it is a round. The worker reads where
// the beacons are (memory.go), chooses who tries whom (peers.go), and asks every
// beacon (ask.go). A pure function turns the reports into conclusions (judge.go).
// Those that have lasted (settle.go) are published (publish.go). While all is well,
// rounds are further apart (pace.go).
package network

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/ports/beacons"
	"github.com/rollcall/rollcall/internal/stream/freshness"
	"github.com/rollcall/rollcall/workers"
)

// Config holds the adapter for one cluster.
type Config struct {
	// Beacons reaches the cluster's beacons. It is required.
	Beacons beacons.Asker
}

// New returns the role. configure is called for each new worker and must not block.
func New(configure func(cluster string) Config) workers.Role {
	return workers.Role{
		Name:   "network",
		Reads:  []events.Kind{events.KindCluster, events.KindNode, events.KindSync},
		Writes: []events.Kind{events.KindReach, events.KindMesh},
		New: func(env workers.Env) workers.Worker {
			return &worker{Env: env, Config: configure(env.Cluster), started: time.Now()}
		},
	}
}

// roundKey is the worker's one key: any report may bear on any node.
var roundKey = workers.Key{Kind: events.KindMesh, Name: events.Self}

type worker struct {
	workers.Env
	Config

	started time.Time
	// memories has one for each node, by name.
	memories map[string]*memory
	// peers is what choosePeers last made of members.
	members []place
	peers   map[string][]string
	// seen holds the mesh's findings, published or not.
	seen map[findingKey]sighting
}

// Keys implements [workers.Worker]. Rounds keep their own pace, however often nodes change.
func (w *worker) Keys(change workers.Change) []workers.Key {
	switch {
	case change.Cluster != w.Cluster || change.Own:
	case change.Kind == events.KindCluster:
		return []workers.Key{roundKey}
	case change.Kind == events.KindReach, change.Kind == events.KindMesh:
		w.Queue.AddAfter(roundKey, beacons.Interval)
	}
	return nil
}

// Reconcile implements [workers.Worker]. Whatever the key, it makes one round.
func (w *worker) Reconcile(ctx context.Context, _ workers.Key) error {
	cluster := workers.Get[events.Cluster](w.View, events.Self)
	switch {
	case cluster.Err != nil:
		return nil // whether there are beacons is unknown until the event is mended
	case cluster.Value == nil || cluster.Value.Beacons == nil:
		return w.removeResults(ctx)
	}

	began, pause := time.Now(), beacons.Interval
	nodes, err := w.makeRound(ctx, cluster.Value.Beacons, began)
	if err == nil {
		pause = w.pause(nodes)
	}
	w.Queue.AddAfter(roundKey, time.Until(began.Add(pause)))
	return err
}

// makeRound asks, judges and publishes. It returns the nodes with their reports.
func (w *worker) makeRound(ctx context.Context, where *events.Beacons, now time.Time) ([]*node, error) {
	e := evidence{now: now, stale: freshness.IsStale(w.Complete(events.KindNode))}
	if mesh := workers.Get[events.Mesh](w.View, events.Self).Value; mesh != nil {
		e.mesh = *mesh
	}
	e.nodes = w.readNodes(where, now)
	w.updatePeers(e.nodes)
	w.askAll(ctx, e.nodes, where.Service)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	workers.Step(ctx, "Asked %d beacons, of which %d answered.", count(e.nodes, (*node).expected), count(e.nodes, (*node).answered))

	j := judge(e)
	if err := w.publishReaches(ctx, j); err != nil {
		return nil, err
	}
	return e.nodes, w.publishMesh(ctx, j)
}

// removeResults leaves nothing of a cluster whose network is not checked.
func (w *worker) removeResults(ctx context.Context) error {
	w.memories, w.members, w.peers, w.seen = nil, nil, nil, nil
	if err := errors.Join(w.removeLeftovers(ctx), w.Results.Delete(ctx, events.KindMesh, events.Self)); err != nil {
		return fmt.Errorf("removing the results: %w", err)
	}
	return nil
}
