// Package instancegroup says which machines are outdated, which never joined,
// and how far each group's rollout has come.
//
// It has two keys. One lists the clouds, on a timer. The other joins the cached
// listings with the Nodes, in a pure function, and publishes what changed. So
// a slow cloud delays no node event, and a node event calls no cloud.
//
// The join is kept between passes. A Node that changes, comes or goes costs only
// its own instance, and its group if that is affected.
//
// Config.Sources has an internal type, so outside this module the role runs
// without a cloud, on the Nodes alone.
package instancegroup

import (
	"cmp"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/pool/relist"
	"github.com/rollcall/rollcall/internal/ports/groups"
	"github.com/rollcall/rollcall/workers"
)

// maxMessage limits text that comes from a cloud or a cluster, in bytes.
const maxMessage = 1024

// Config sets up the worker of one cluster. The zero value calls no cloud.
type Config struct {
	// Sources are the clouds that the cluster's machines may be in.
	Sources []groups.Source
	// Resync is how often a cloud is listed. Zero means a minute.
	Resync time.Duration
	// JoinGrace is how long a machine may run without a Node. Zero means ten
	// minutes.
	JoinGrace time.Duration
	// StallAfter is how long a rollout may make no progress. Zero means thirty
	// minutes.
	StallAfter time.Duration
}

// New returns the role. configure must not block.
func New(configure func(cluster string) Config) workers.Role {
	return workers.Role{
		Name:        "instancegroup",
		Reads:       []events.Kind{events.KindNode, events.KindCluster, events.KindSync, events.KindProbe},
		Writes:      []events.Kind{events.KindGroup, events.KindInstance},
		Concurrency: 2,
		New: func(env workers.Env) workers.Worker {
			config := configure(env.Cluster)
			config.Resync = cmp.Or(config.Resync, time.Minute)
			config.JoinGrace = cmp.Or(config.JoinGrace, 10*time.Minute)
			config.StallAfter = cmp.Or(config.StallAfter, 30*time.Minute)
			listings := &caches{resync: config.Resync, scopes: map[scope]*relist.Cache[listing]{}}
			return &worker{env: env, config: config, caches: listings, changed: changes{}}
		},
	}
}
