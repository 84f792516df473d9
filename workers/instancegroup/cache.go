package instancegroup

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v4"
)

const (
	// firstGap is the least time between two listings of a scope. It doubles,
	// up to the resync period, while each listing calls for an early next one.
	firstGap = 5 * time.Second
	// listTimeout ends a listing that hangs, which then counts as failed. A
	// longer resync period extends it.
	listTimeout = time.Minute
)

// listing is the outcome of one query. It never changes.
type listing struct {
	Listing
	query query
	err   error
	ended time.Time
	// gap is how long after it the scope may be listed again, if there is cause.
	gap time.Duration
	// accounted holds the key of every machine in the listing.
	accounted map[string]bool
}

// cache holds the last listing of each scope, and knows when the next is due.
type cache struct {
	resync time.Duration

	mu     sync.Mutex
	scopes map[scope]*cached
}

type cached struct {
	last *listing
	gaps *backoff.ExponentialBackOff
}

// get returns the last listing for a query, or nil, and when the next is due.
func (c *cache) get(q query) (*listing, time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	entry := c.scopes[q.scope]
	if entry == nil {
		return nil, time.Time{}
	}
	last := entry.last
	outrun := last.outrun(q)
	switch {
	case outrun && q.allNodes && !last.query.allNodes:
		return last, last.ended // it was made while the Nodes were still arriving
	case outrun || last.err != nil:
		return last, last.ended.Add(last.gap)
	}
	return last, last.ended.Add(c.resync)
}

// outrun reports whether Nodes have come or gone in a way that the listing does
// not explain.
func (l *listing) outrun(q query) bool {
	for key := range q.Machines {
		if !l.accounted[key] && !l.query.Machines[key] {
			return true
		}
	}
	for key := range l.query.Machines {
		if l.accounted[key] && !q.Machines[key] {
			return true
		}
	}
	return false
}

// refresh lists a scope.
func (c *cache) refresh(ctx context.Context, q query) *listing {
	began := time.Now()
	limited, cancel := context.WithTimeout(ctx, max(listTimeout, c.resync))
	defer cancel()
	l := &listing{query: q, accounted: map[string]bool{}}
	l.Listing, l.err = q.cloud.List(limited, q.Query)
	l.ended = time.Now()
	if ctx.Err() != nil {
		return l // whoever asked has given up, which says nothing of the cloud
	}
	for _, g := range l.Groups {
		for i := range g.Machines {
			l.accounted[g.Machines[i].parse()] = true
		}
		if l.err == nil {
			l.err = g.Err
		}
	}
	for i := range l.Others {
		if key := l.Others[i].parse(); q.Machines[key] {
			l.accounted[key] = true
		}
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.scopes == nil {
		c.scopes = map[scope]*cached{}
	}
	entry := c.scopes[q.scope]
	if entry == nil {
		entry = &cached{gaps: backoff.NewExponentialBackOff(
			backoff.WithInitialInterval(firstGap), backoff.WithMultiplier(2), backoff.WithRandomizationFactor(0.2),
			backoff.WithMaxInterval(c.resync), backoff.WithMaxElapsedTime(0))}
		c.scopes[q.scope] = entry
	} else if entry.last.err == nil && !entry.last.outrun(q) && began.Sub(entry.last.ended) >= c.resync {
		entry.gaps.Reset()
	}
	l.gap = min(entry.gaps.NextBackOff(), c.resync)
	entry.last = l
	return l
}

// keep forgets every scope that no query is for.
func (c *cache) keep(queries []query) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.scopes, func(s scope, _ *cached) bool {
		return !slices.ContainsFunc(queries, func(q query) bool { return q.scope == s })
	})
}
