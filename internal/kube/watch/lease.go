package watch

import (
	"context"
	"sync"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/kube/client"
	"github.com/rollcall/rollcall/internal/kube/projection"
	"github.com/rollcall/rollcall/internal/retry"
)

// leaseClock turns renewals of node Leases into fresh or stale. It times them
// on this process's monotonic clock, since a kubelet's may be wrong.
type leaseClock struct {
	table     client.Sink
	serverNow func() time.Time
	wasFresh  func(node string) bool

	mu     sync.Mutex
	leases map[string]renewal
	held   bool // renewals may be going unseen, so nothing expires
}

// renewal is the last that was seen of one Lease.
type renewal struct {
	node    string
	renewed int64     // as the kubelet wrote it; only ever compared
	expires time.Time // zero once stale
}

func (l renewal) item(key string) projection.Item {
	if l.expires.IsZero() {
		return projection.LeaseItem(key, l.node, events.LeaseStale)
	}
	return projection.LeaseItem(key, l.node, events.LeaseFresh)
}

func newLeaseClock(table client.Sink, serverNow func() time.Time, wasFresh func(string) bool) *leaseClock {
	return &leaseClock{table: table, serverNow: serverNow, wasFresh: wasFresh, leases: map[string]renewal{}}
}

func (c *leaseClock) run(ctx context.Context) {
	for retry.Sleep(ctx, time.Second) {
		c.expire()
	}
}

func (c *leaseClock) expire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.held {
		return
	}
	now := time.Now()
	for key, l := range c.leases {
		if !l.expires.IsZero() && now.After(l.expires) {
			l.expires = time.Time{}
			c.leases[key] = l
			c.table.Put(l.item(key))
		}
	}
}

// observe returns a Lease's state now that item has been seen.
func (c *leaseClock) observe(item projection.Item) (l renewal, ok bool) {
	read, err := projection.ParseRenewal(item)
	if err != nil {
		return renewal{}, false
	}
	old, seen := c.leases[item.Key]
	l = renewal{node: item.Target, renewed: read.Renewed.UnixMicro()}
	left := read.Duration
	switch {
	case seen && old.renewed == l.renewed:
		return old, true
	case !seen:
		left -= max(0, c.serverNow().Sub(read.Stored))
		// After an outage of the API server every Lease is overdue, and kubelets
		// need a moment to renew.
		if left < read.Duration/2 && c.wasFresh(l.node) {
			left = read.Duration / 2
		}
	}
	if left > 0 {
		l.expires = time.Now().Add(left)
	}
	return l, true
}

func (c *leaseClock) Put(item projection.Item) {
	c.mu.Lock()
	defer c.mu.Unlock()
	l, ok := c.observe(item)
	if !ok {
		delete(c.leases, item.Key)
		c.table.Put(projection.Item{Key: item.Key})
		return
	}
	c.leases[item.Key] = l
	c.table.Put(l.item(item.Key))
}

func (c *leaseClock) Replace(items []projection.Item) {
	c.mu.Lock()
	defer c.mu.Unlock()
	leases := make(map[string]renewal, len(items))
	states := make([]projection.Item, 0, len(items))
	for _, item := range items {
		if l, ok := c.observe(item); ok {
			leases[item.Key] = l
			states = append(states, l.item(item.Key))
		}
	}
	c.leases, c.held = leases, false
	c.table.Replace(states)
}

func (c *leaseClock) Fail(why error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.leases)
	c.table.Fail(why)
}

// hold stops Leases from expiring until the next listing.
func (c *leaseClock) hold() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.held = true
}
