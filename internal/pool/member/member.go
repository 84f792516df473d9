// Package member runs a role as one member of its pool: for each share of a
// cluster that its leases give it, a worker with a queue, retries and the gate.
package member

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/pool/lease"
	"github.com/rollcall/rollcall/internal/retry"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/workers"
)

// Options configure a member. The zero value serves all clusters.
type Options struct {
	// Name, Clusters and LeaseTTL are as Name, Only and TTL of lease.Options.
	Name     string
	Clusters []string
	LeaseTTL time.Duration
	// MaxWrites returns a cluster's budget of outside writes a minute. Nil means 60.
	MaxWrites func(cluster string) int
	// OneOff makes a run that comes to rest: timers never fire, a failing key is
	// given up, and the gate lets nothing pass.
	OneOff bool
	// Metrics may be nil.
	Metrics *Metrics
}

// Member is one member of a role's pool.
type Member struct {
	role    workers.Role
	opts    Options
	mirror  *stream.Mirror
	table   *lease.Table
	lease   *lease.Holder
	metrics roleMetrics
	// known are the clusters that the leases last heard of, sorted.
	known atomic.Pointer[[]string]
	// queued counts the keys that wait in the queues of all runs.
	queued atomic.Int64

	mu   sync.Mutex
	runs map[string]*workerRun // by cluster
}

// New returns a member of role's pool. The mirror must hold [Kinds] of the role.
func New(role workers.Role, mirror *stream.Mirror, table *lease.Table, opts Options) (*Member, error) {
	if err := validate(role); err != nil {
		return nil, fmt.Errorf("role %q: %w", role.Name, err)
	}
	role.Partitions, role.Concurrency = cmp.Or(role.Partitions, 1), cmp.Or(role.Concurrency, 1)
	if opts.MaxWrites == nil {
		opts.MaxWrites = func(string) int { return 60 }
	}
	m := &Member{role: role, opts: opts, mirror: mirror, table: table, runs: map[string]*workerRun{}}
	m.known.Store(new([]string))
	m.lease = lease.NewHolder(table, lease.Options{
		Name: opts.Name, Role: role.Name, Partitions: role.Partitions, TTL: opts.LeaseTTL,
		Only: opts.Clusters, Reserve: true,
		Clusters: m.clusters, Serve: m.serve, Hold: mirror.Hold, Queued: func() int { return int(m.queued.Load()) },
		Able: func() bool { return mirror.Live() && !mirror.Usage().Full() && mirror.Stream().Fault() == nil },
	})
	m.metrics = opts.Metrics.of(m)
	return m, nil
}

func validate(role workers.Role) error {
	// A role's name has the form of a kind.
	for _, kind := range slices.Concat([]events.Kind{events.Kind(role.Name)}, role.Reads, role.Writes) {
		if err := (events.Ref{Cluster: events.Fleet, Kind: kind, Name: events.Self}).Validate(); err != nil {
			return err
		}
	}
	switch {
	case role.New == nil:
		return errors.New("it has no New")
	case role.Partitions < 0 || role.Partitions > 64:
		return errors.New("it may have at most 64 partitions")
	case role.Concurrency < 0:
		return errors.New("its concurrency is negative")
	}
	return nil
}

// Kinds returns the kinds that a member of role needs in its mirror. Nil means all.
func Kinds(role workers.Role) []events.Kind {
	if role.Reads == nil {
		return nil
	}
	return slices.Concat(role.Reads, role.Writes,
		[]events.Kind{events.KindCluster, events.KindSync, events.KindFailure, events.KindWrite})
}

// Run works until ctx ends, and then hands its leases over.
func (m *Member) Run(ctx context.Context) error {
	select {
	case <-m.mirror.Ready():
	case <-ctx.Done():
		return nil
	}
	unsubscribe := m.mirror.Subscribe(stream.Subscriber{
		Rebuilt: m.lease.Wake,
		Changed: func(change workers.Change) {
			if change.Old != nil {
				return
			}
			if _, known := slices.BinarySearch(*m.known.Load(), change.Cluster); !known {
				m.lease.Wake()
			}
		},
	})
	defer unsubscribe()
	return m.lease.Run(ctx)
}

// clusters returns those that have an input or a result of the role.
func (m *Member) clusters() []string {
	var kinds []events.Kind
	if m.role.Reads != nil {
		kinds = slices.Concat(m.role.Reads, m.role.Writes, []events.Kind{events.KindCluster})
	}
	clusters := m.mirror.View().Clusters(kinds...)
	m.known.Store(new(slices.Clone(clusters)))
	if m.role.Fleet {
		clusters = append(clusters, events.Fleet)
	}
	return clusters
}

// serve works a share in runs: a new one, with a new worker, after each
// rebuild of the view.
func (m *Member) serve(ctx context.Context, share *lease.Share) {
	stopListening := m.listen(ctx, share)
	defer stopListening()
	delays := retry.Forever(100*time.Millisecond, time.Second)
	for ctx.Err() == nil {
		err := newWorkerRun(m, share).serve(ctx)
		if err == nil {
			delays.Reset()
		} else if ctx.Err() == nil {
			zerolog.Ctx(ctx).Debug().Err(err).Msg("cannot start work yet")
			retry.Sleep(ctx, delays.NextBackOff())
		}
	}
}

func (m *Member) runOf(cluster string) *workerRun {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.runs[cluster]
}

// register makes run the one that answers for its cluster, unless it is over already.
func (m *Member) register(run *workerRun) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !run.stillOwner() {
		return false
	}
	m.runs[run.share.Cluster] = run
	return true
}

// withdraw undoes register, once run is over.
func (m *Member) withdraw(run *workerRun) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.runs, run.share.Cluster)
}

// Clusters returns the clusters of which the member owns some part.
func (m *Member) Clusters() []string { return m.lease.Clusters() }

// Idle reports whether the member, as the only one of its pool, has taken on
// every cluster and has nothing to do but wait for timers.
func (m *Member) Idle() bool {
	roster := m.table.Roster()
	for _, cluster := range m.clusters() {
		if len(m.opts.Clusters) > 0 && !slices.Contains(m.opts.Clusters, cluster) {
			continue
		}
		run := m.runOf(cluster)
		whole := run != nil && run.share.Partitions == 1<<m.role.Partitions-1
		if !whole || !run.idle() || !roster.Fresh(m.role.Name, cluster, events.Self) {
			return false
		}
	}
	return true
}
