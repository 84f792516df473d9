// Package nodeprobe probes each node's kubelet and kube-proxy, asks its agent
// about the container runtime, and publishes a verdict. That takes in what the
// network role says of the node (network.go).
//
// Each node has a key (node.go). It probes the node's parts (monitor.go), repeats
// any probe whose result is new (debounce.go), and passes the results to a pure
// function that gives the verdict and the findings (judge.go).
//
// Two more keys read all verdicts. One publishes the facts about the whole
// cluster (prober.go), and the other sets Node conditions (writeconditions.go).
// Both are named self, so that one member of the pool owns them.
package nodeprobe

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/ports/nodes"
	"github.com/rollcall/rollcall/workers"
)

// Config holds the settings and adapters for one cluster.
type Config struct {
	// Network reaches the nodes. It is required.
	Network nodes.Network
	// Interval is the longest time between two probes of a node. Zero means 3 s.
	Interval time.Duration
	// FailAfter is how long a fault must last to count, besides two misses in a
	// row. Zero means 1.5 s, which lets a daemon restart.
	FailAfter time.Duration
	// ProxyPort is kube-proxy's health port. Zero means that it is not probed.
	ProxyPort uint16
	// Agents reaches the nodes' agents. Nil means that runtimes are not tested.
	Agents nodes.Agents
	// Nodes writes Node conditions. Nil means that none are written.
	Nodes nodes.ConditionWriter
	// ConditionGrace is how long a fault must last before its condition is set.
	ConditionGrace time.Duration
	// Policy says what excuses a node, and what its conditions weigh.
	Policy nodes.Policy
}

// New returns the role. configure is called for each new worker and must not block.
func New(configure func(cluster string) Config) workers.Role {
	return workers.Role{
		Name:       "nodeprobe",
		Reads:      []events.Kind{events.KindNode, events.KindRuntime, events.KindReach, events.KindCluster, events.KindSync},
		Writes:     []events.Kind{events.KindProbe, events.KindProber},
		Partitions: 16,
		// A hanging node holds its key for seconds, and must delay no other.
		Concurrency: 10_000,
		New: func(env workers.Env) workers.Worker {
			config := configure(env.Cluster)
			config.Interval = cmp.Or(config.Interval, 3*time.Second)
			config.FailAfter = cmp.Or(config.FailAfter, 1500*time.Millisecond)
			return &worker{Env: env, Config: config, policy: newPolicy(config.Policy), monitors: map[string]*monitor{}}
		},
	}
}

var (
	proberKey     = workers.Key{Kind: events.KindProber, Name: events.Self}
	shortageKey   = workers.Key{Kind: "shortage", Name: events.Self}
	conditionsKey = workers.Key{Kind: "conditions", Name: events.Self}
)

func nodeKey(name string) workers.Key { return workers.Key{Kind: events.KindNode, Name: name} }

type worker struct {
	workers.Env
	Config

	policy       *policy
	index        index
	witnessCheck witnessCheck
	conditions   conditionState

	mu       sync.Mutex
	monitors map[string]*monitor // nil once stopped
}

// Keys implements [workers.Worker].
func (w *worker) Keys(change workers.Change) []workers.Key {
	var names []string
	switch change.Kind {
	case events.KindRuntime:
		return []workers.Key{nodeKey(change.Name)}
	case events.KindReach:
		if !reachFails(change.Old) && !reachFails(change.New) {
			return nil
		}
		return []workers.Key{nodeKey(change.Name)}
	case events.KindNode:
		target, _ := targetOf(workers.Decode[events.Node](change.New).Value, w.Network)
		names = append(w.index.setAddress(change.Name, target.kubelet), change.Name)
		names = append(names, w.indexProxy(change.Name)...)
	case events.KindProbe:
		probe := workers.Decode[events.Probe](change.New).Value
		w.conditions.observe(change.Name, workers.Decode[events.Probe](change.Old).Value, probe)
		names = w.indexProxy(change.Name)
		if !change.Own {
			names = append(names, change.Name)
		}
	case events.KindSync:
		w.conditions.clock.ResetAll()
		// Whether a Lease is evidence has changed.
		for _, node := range workers.List[events.Node](w.View) {
			if node.Value != nil && node.Value.Lease == events.LeaseStale {
				names = append(names, node.Name)
			}
		}
	case events.KindProber:
		if change.Own {
			return nil
		}
	}
	keys := []workers.Key{proberKey}
	if w.Nodes != nil {
		keys = append(keys, conditionsKey)
	}
	for _, name := range names {
		keys = append(keys, nodeKey(name))
	}
	return keys
}

// indexProxy notes whether a node has served kube-proxy's port, and returns the
// nodes whose verdicts that may change.
func (w *worker) indexProxy(name string) []string {
	node, probe := workers.Get[events.Node](w.View, name).Value, workers.Get[events.Probe](w.View, name).Value
	if node == nil || probe == nil {
		return w.index.setProxy(name, nil)
	}
	return w.index.setProxy(name, &proxyRecord{peersOf(node), probe.Proxy == events.ProxyServing})
}

// Reconcile implements [workers.Worker].
func (w *worker) Reconcile(ctx context.Context, key workers.Key) error {
	switch {
	case key.Kind == events.KindNode:
		return w.reconcileNode(ctx, key.Name)
	case key == proberKey:
		return w.reconcileProber(ctx)
	case key == shortageKey:
		w.checkShortage()
	case key == conditionsKey && w.Nodes != nil:
		return w.reconcileConditions(ctx)
	}
	return nil
}

// Run implements [workers.Runner]: it closes the connections at the end.
func (w *worker) Run(ctx context.Context) {
	<-ctx.Done()
	w.mu.Lock()
	monitors := w.monitors
	w.monitors = nil
	w.mu.Unlock()
	for _, m := range monitors {
		m.close()
	}
}
