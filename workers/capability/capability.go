// Package capability works out what each cluster can do, and says for each
// answer what it rests on. It reads only the stream and writes nothing outside.
package capability

import (
	"context"
	"maps"
	"slices"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/workers"
)

// Config holds the settings for one cluster. The zero value is ready.
type Config struct {
	// Overrides are answers that replace the cluster's own, by JSON name. They
	// are written as in Rancher's capabilities/<field> annotations, and win over those.
	Overrides map[string]string
}

// New returns the role, whose workers take their settings from configure.
func New(configure func(cluster string) Config) workers.Role {
	return workers.Role{
		Name:   "capability",
		Reads:  []events.Kind{events.KindCluster, events.KindNode, events.KindService, events.KindProbe},
		Writes: []events.Kind{events.KindCapabilities},
		New:    func(env workers.Env) workers.Worker { return &worker{env: env, config: configure(env.Cluster)} },
	}
}

// worker keeps the distinct facts of its cluster's nodes and Services, so that
// an event costs the same in a cluster of any size.
type worker struct {
	env    workers.Env
	config Config

	nodes    factIndex[nodeFacts]
	services factIndex[serviceFacts]
	releases memo[release]
	proxies  memo[events.ProxyState]

	// result, if set, is the answer for this cluster record and the present facts.
	result  *events.Capabilities
	cluster *events.Record
}

func (w *worker) Keys(change workers.Change) []workers.Key {
	key := workers.Key{Kind: events.KindCapabilities, Name: events.Self}
	switch {
	case change.Own || change.Cluster != w.env.Cluster:
		return nil
	case change.Kind == events.KindNode, change.Kind == events.KindProbe:
		w.nodes.markDirty(change.Name)
	case change.Kind == events.KindService:
		w.services.markDirty(change.Name)
	case change.Kind == events.KindCapabilities:
		key.Name = change.Name
	}
	return []workers.Key{key}
}

func (w *worker) Reconcile(ctx context.Context, key workers.Key) error {
	if key.Kind == events.KindCapabilities && key.Name != events.Self {
		return w.env.Results.Delete(ctx, key.Kind, key.Name)
	}
	record := w.env.View.Get(events.KindCluster, events.Self)
	cluster := workers.Decode[events.Cluster](record)
	if cluster.Value != nil && cluster.Value.Deleting {
		workers.Step(ctx, "the cluster is being deleted, so its capabilities are left as they are")
		return nil
	}

	nodesChanged := w.nodes.refresh(w.env.View, w.readNode)
	servicesChanged := w.services.refresh(w.env.View, readService)
	if nodesChanged || servicesChanged || record != w.cluster {
		w.result = nil
		w.cluster = record
	}
	if !cluster.Exists() && len(w.nodes.facts) == 0 && len(w.services.facts) == 0 {
		return w.env.Results.Delete(ctx, events.KindCapabilities, events.Self)
	}
	if w.result == nil {
		in := inputs{
			invalid:  cluster.Err != nil,
			nodes:    slices.Collect(maps.Keys(w.nodes.entries)),
			services: slices.Collect(maps.Keys(w.services.entries)),
		}
		if cluster.Value != nil {
			in.Cluster = *cluster.Value
		}
		w.result = decide(in, w.config.Overrides)
	}
	workers.Step(ctx, "looked at %d nodes and %d Services", len(w.nodes.facts), len(w.services.facts))
	return w.env.Results.Put(ctx, events.Self, w.result)
}
