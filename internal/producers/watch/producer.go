package watch

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/adapters/kube"
	"github.com/rollcall/rollcall/internal/pool/lease"
	"github.com/rollcall/rollcall/internal/pool/roster"
	"github.com/rollcall/rollcall/internal/producers/publish"
	"github.com/rollcall/rollcall/internal/retry"
	"github.com/rollcall/rollcall/internal/stream"
)

// Kinds returns the kinds that a producer needs in its mirror.
func Kinds() []events.Kind {
	return []events.Kind{events.KindCluster, events.KindNode, events.KindService, events.KindSync, events.KindClusterConfig, events.KindSilence}
}

// Options describe a producer, which is a member of the watch pool.
type Options struct {
	// Name and LeaseTTL are as Name and TTL of [lease.Options].
	Name     string
	LeaseTTL time.Duration
	// Contexts are the clusters that it can reach, unless Listing is set.
	Contexts []kube.Context
	// Listing returns them as they change. It is called every second.
	Listing func() kube.Listing
	// Only are the only clusters that it may ever have. Empty means any.
	Only []string
	// Grace returns how long a cluster that was taken away is kept. Nil means 2 minutes.
	Grace  func(cluster string) time.Duration
	Timing Timing
	// BeaconNamespace returns where a cluster's beacons are, or "". Nil means that none has any.
	BeaconNamespace func(cluster string) string
	// BeforeSweep, if set, is called before history is removed to let a cluster retire.
	BeforeSweep func(context.Context)
	// Quiet does not log why a cluster cannot be watched, for a caller that
	// reports the broken sync itself.
	Quiet bool
}

// Producer watches those of its clusters whose lease it holds. A cluster that is
// down, forbidden or refused harms no other.
type Producer struct {
	opts   Options
	mirror *stream.Mirror
	table  *lease.Table
	leases *lease.Holder
	names  *names

	// retiring has a channel for each cluster whose objects are being deleted,
	// which is closed when they have been.
	retiring sync.Map

	mu       sync.Mutex
	clusters map[string]*cluster // nil until the first listing
	// removed has when each cluster was lately taken out of the listing.
	removed  map[string]time.Time
	complete []string // as in [kube.Listing]
}

// cluster is one of a producer's contexts.
type cluster struct {
	kube.Context
	// listed ends when the cluster is taken away, which remove does.
	listed context.Context
	remove context.CancelFunc
	// refusal passes to guardName why the cluster's watcher has stopped.
	refusal chan error
	// checked is closed once the name has been checked, if it needed that.
	checked chan struct{}
	// current says that the stream has all that the watcher has seen.
	current atomic.Bool
	// skipped says that the name is refused, and that the stream shows it.
	skipped atomic.Bool
}

// New returns a producer. The mirror must hold [Kinds].
func New(mirror *stream.Mirror, table *lease.Table, opts Options) *Producer {
	opts.Timing = opts.Timing.withDefaults()
	if opts.Listing == nil {
		opts.Listing = func() kube.Listing { return kube.Listing{Clusters: opts.Contexts} }
	}
	if opts.Grace == nil {
		opts.Grace = func(string) time.Duration { return 2 * time.Minute }
	}
	p := &Producer{
		opts: opts, mirror: mirror, table: table, removed: map[string]time.Time{},
		names: &names{view: mirror.View(), byUID: map[string]string{}},
	}
	p.leases = lease.NewHolder(table, lease.Options{
		Name: opts.Name, Role: roster.RoleWatch, TTL: opts.LeaseTTL, Only: opts.Only, Named: true,
		Clusters: func() []string { return slices.Sorted(maps.Keys(p.snapshot())) },
		Serve:    p.serve,
		Hold:     mirror.Hold,
		Able:     mirror.Live,
	})
	return p
}

// snapshot returns the present clusters. The map is never changed.
func (p *Producer) snapshot() map[string]*cluster {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.clusters
}

// Run works until ctx ends, and then hands its leases over.
func (p *Producer) Run(ctx context.Context) error {
	select {
	case <-p.mirror.Ready():
	case <-ctx.Done():
		return nil
	}
	ctx, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()

	first := p.opts.Listing()
	for _, name := range first.Former {
		p.removed[name] = time.Now()
	}
	p.update(ctx, first, &running)
	running.Go(func() {
		for retry.Sleep(ctx, kube.UntilTick(p.opts.Timing.Ping/4)) {
			p.update(ctx, p.opts.Listing(), &running)
		}
	})
	running.Go(func() { p.retireRemoved(ctx) })
	return p.leases.Run(ctx)
}

// update starts on the clusters that are new, and stops on those that have gone.
// The others go on undisturbed: their clients take up new credentials themselves.
func (p *Producer) update(ctx context.Context, listing kube.Listing, running *sync.WaitGroup) {
	old, next := p.snapshot(), map[string]*cluster{}
	var added []*cluster
	for _, listed := range listing.Clusters {
		c := old[listed.Name]
		if c == nil {
			c = &cluster{Context: listed, refusal: make(chan error, 1), checked: make(chan struct{})}
			c.listed, c.remove = context.WithCancel(ctx)
			added = append(added, c)
		}
		next[c.Name] = c
	}
	p.guardNames(added, running)

	p.mu.Lock()
	defer p.mu.Unlock()
	for name, c := range old {
		if next[name] == nil {
			c.remove()
			p.names.forget(name)
			p.removed[name] = time.Now()
		}
	}
	p.clusters, p.complete = next, listing.Complete
}

// Idle reports whether the producer, as the only member of its pool, has published
// all that it has to say of each cluster, be that a broken sync.
func (p *Producer) Idle() bool {
	members, clusters := p.table.Roster(), p.snapshot()
	for name, c := range clusters {
		if !c.skipped.Load() && (!c.current.Load() || !members.Fresh(roster.RoleWatch, name, events.Self)) {
			return false
		}
	}
	return clusters != nil
}

// serve watches a cluster for as long as its lease lasts.
func (p *Producer) serve(ctx context.Context, share *lease.Share) {
	// A cluster can go and come back before its lease has been given up.
	for ctx.Err() == nil {
		if c := p.snapshot()[share.Cluster]; c != nil {
			p.serveWhileListed(ctx, c, share)
		}
		retry.Sleep(ctx, p.opts.Timing.Ping/4)
	}
}

func (p *Producer) serveWhileListed(ctx context.Context, c *cluster, share *lease.Share) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(c.listed, stop)()
	defer c.current.Store(false)
	p.awaitRetirement(c.Name)
	delays := retry.Forever(100*time.Millisecond, time.Second)
	for p.mirror.Load(ctx, c.Name) != nil {
		if !retry.Sleep(ctx, delays.NextBackOff()) {
			return
		}
	}
	w := watcher{Context: c.Context, Timing: p.opts.Timing, view: p.mirror.View(), names: p.names, quiet: p.opts.Quiet}
	if p.opts.BeaconNamespace != nil {
		w.beaconNamespace = p.opts.BeaconNamespace(c.Name)
	}
	w.stream, w.conn = Leased{p.mirror, share}, p.mirror.Stream().Conn()
	w.live = publish.NewLive(w.stream, c.Name, Source, func(current bool) {
		share.SetFresh(current)
		c.current.Store(current)
	})
	if refusal := w.run(ctx); refusal != nil {
		share.SetFresh(false)
		p.leases.Decline(c.Name, true)
		<-ctx.Done()
		select {
		case c.refusal <- refusal:
		default:
		}
	}
}

// Leased is a mirror that publishes only while a lease holds, so that a process
// which was frozen does not publish what it saw before.
type Leased struct {
	publish.Mirror
	Share *lease.Share
}

// CompareAndPut is [stream.Mirror.CompareAndPut] under the lease.
func (l Leased) CompareAndPut(ctx context.Context, batch ...events.Event) ([]stream.PutResult, error) {
	if !l.Share.Valid() {
		return nil, errors.New("the lease has lapsed")
	}
	return l.Mirror.CompareAndPut(ctx, batch...)
}
