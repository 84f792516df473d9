package watch

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/adapters/kube"
	"github.com/rollcall/rollcall/internal/producers/projection"
	"github.com/rollcall/rollcall/internal/retry"
)

const (
	// leaseListInterval is the longest time between two listings. It is about what is
	// left of the oldest Lease on time: a kubelet renews its 40 s every 10 s.
	leaseListInterval = 30 * time.Second
	// expiryGap is the least time between two listings for Leases that may have
	// expired, so that a zone's outage does not cost one for each node.
	expiryGap = time.Second
	// News of a node brings a listing forward, but no closer to the last than newsGap,
	// or newsGapPerLease for each Lease. So churn costs 500 Leases a second at most.
	newsGap         = 100 * time.Millisecond
	newsGapPerLease = 2 * time.Millisecond
	// maxAwaited is how many of the Leases that are stale or missing are watched.
	maxAwaited = 5
)

// leaseSource is a cluster, as far as following its node Leases goes.
type leaseSource interface {
	// listLeases is as [kube.Client.Leases].
	listLeases(ctx context.Context, use func(kube.LeaseList)) error
	// watchLease signals each change to a node's Lease after a listing, until the watch fails.
	watchLease(ctx context.Context, node, resourceVersion string, changed chan struct{})
	// nodesWhere returns the names of the nodes that pass a test, sorted.
	nodesWhere(test func(node string) bool) []string
}

// leaseFollower keeps a sink in step with the states of a cluster's node Leases.
//
// Renewals are nearly all that a cluster sends, and most tell nothing, so they are
// not watched. The Leases are listed, again by the time that the first of them
// could expire, and sooner on news that a node may have come back.
type leaseFollower struct {
	source leaseSource
	sink   kube.Sink
	// poll is the time between tries while Leases are denied.
	poll time.Duration
	news chan struct{}

	// mu guards changes to the clock, which only run makes.
	mu    sync.Mutex
	clock leaseClock

	// awaited has a watch for some nodes whose Leases are not fresh.
	awaited  map[string]leaseWatch
	watching sync.WaitGroup
}

// leaseWatch is the watch of one Lease.
type leaseWatch struct {
	ended func() bool
	stop  context.CancelFunc
}

func newLeaseFollower(source leaseSource, sink kube.Sink, clock leaseClock, poll time.Duration) *leaseFollower {
	return &leaseFollower{source: source, sink: sink, clock: clock, poll: poll, news: make(chan struct{}, 1), awaited: map[string]leaseWatch{}}
}

// run blocks until ctx ends, and retries every failure.
func (f *leaseFollower) run(ctx context.Context) {
	defer f.watching.Wait()
	delays := retry.Forever(100*time.Millisecond, min(f.poll, 10*time.Second))
	sinkIsCurrent := false
	for ctx.Err() == nil {
		asked := time.Now()
		var changed bool
		var resourceVersion string
		err := f.source.listLeases(ctx, func(list kube.LeaseList) {
			f.mu.Lock()
			defer f.mu.Unlock()
			changed, resourceVersion = f.clock.observe(list.Items, asked), list.ResourceVersion
		})
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			f.sink.Fail(err)
			sinkIsCurrent = false
			delay := max(delays.NextBackOff(), kube.RetryAfter(err))
			if !errors.Is(kube.Unlisted(err), projection.ErrUnread) {
				delay = f.poll
			}
			retry.Sleep(ctx, delay)
			continue
		}
		delays.Reset()

		if changed || !sinkIsCurrent {
			f.sink.Replace(f.clock.items())
			sinkIsCurrent = true
		}
		f.await(ctx, resourceVersion)
		f.sleep(ctx, asked)
	}
}

// sleep returns when the listing after the one asked for at this time is due.
func (f *leaseFollower) sleep(ctx context.Context, asked time.Time) {
	listed := time.Now()
	due := f.clock.firstExpiry(asked.Add(leaseListInterval))
	if time.Until(due) > leaseListInterval/2 {
		due = due.Truncate(usualPing) // none is late, so go with the pings: see [kube.UntilTick]
	}
	ctx, cancel := context.WithTimeout(ctx, max(time.Until(due), expiryGap))
	defer cancel()
	select {
	case <-ctx.Done():
	case <-f.news:
		gap := max(newsGap, time.Duration(len(f.clock.leases))*newsGapPerLease)
		retry.Sleep(ctx, time.Until(listed.Add(gap)))
	}
}

// await watches a few of the Leases that are stale or missing. The return of any
// other node shows in its Node, or in the next listing.
func (f *leaseFollower) await(ctx context.Context, resourceVersion string) {
	wanted := f.source.nodesWhere(func(node string) bool { return !f.clock.leases[node].fresh() })
	// The one that was renewed last is the likeliest to come back.
	slices.SortStableFunc(wanted, func(a, b string) int { return cmp.Compare(f.clock.leases[b].renewed, f.clock.leases[a].renewed) })
	wanted = wanted[:min(len(wanted), maxAwaited)]

	for node, watch := range f.awaited {
		if watch.ended() || !slices.Contains(wanted, node) {
			watch.stop()
			delete(f.awaited, node)
		}
	}
	for _, node := range wanted {
		if _, ok := f.awaited[node]; ok {
			continue
		}
		ctx, stop := context.WithCancel(ctx)
		f.awaited[node] = leaseWatch{stop: stop, ended: func() bool { return ctx.Err() != nil }}
		f.watching.Go(func() {
			defer stop()
			f.source.watchLease(ctx, node, resourceVersion, f.news)
		})
	}
}

// nodeChanged takes a change to a Node as news, unless its Lease is fresh: a
// kubelet that joins or comes back reports its status.
func (f *leaseFollower) nodeChanged(node string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.clock.leases[node].fresh() {
		retry.Wake(f.news)
	}
}

// clusterLeases is the [leaseSource] of a session.
type clusterLeases struct {
	*session
	table *projection.Table
}

func (c clusterLeases) listLeases(ctx context.Context, use func(kube.LeaseList)) error {
	return c.client.Leases(ctx, c.table.API, use)
}

func (c clusterLeases) watchLease(ctx context.Context, node, resourceVersion string, changed chan struct{}) {
	informer := kube.Informer{Client: c.client, API: c.table.API, Trim: c.table.Trim, Sink: wakeSink{changed}}
	informer.API.Name = node
	_ = informer.Watch(ctx, resourceVersion) // listings go on without it
}

func (c clusterLeases) nodesWhere(test func(string) bool) []string {
	return c.state.NamesWhere(events.KindNode, test)
}
