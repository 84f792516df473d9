package instancegroup

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rollcall/rollcall/internal/pool/relist"
	"github.com/rollcall/rollcall/workers"
)

const (
	// firstGap is the least time between two listings of a scope.
	firstGap = 5 * time.Second
	// listTimeout ends a listing that hangs, which then counts as failed. A
	// longer resync period extends it.
	listTimeout = time.Minute
)

// caches holds the last listing of each scope. It is safe for concurrent use.
type caches struct {
	resync time.Duration

	mu     sync.Mutex
	scopes map[scope]*relist.Cache[listing]
}

func (c *caches) of(s scope) *relist.Cache[listing] {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.scopes[s] == nil {
		c.scopes[s] = relist.New[listing](c.resync, firstGap)
	}
	return c.scopes[s]
}

// due returns when a query should next be made, which is sooner if Nodes have
// come or gone since its last listing.
func (c *caches) due(q query) time.Time {
	cache := c.of(q.scope)
	if last := cache.Last(); last != nil && last.isBehind(q) {
		if q.allNodes && !last.allNodes {
			return time.Time{} // it was made while the Nodes were still arriving
		}
		cache.Hurry()
	}
	return cache.Due()
}

// refresh lists a scope if that is due, or if a person asks. It returns what is
// wrong with the last listing.
func (c *caches) refresh(ctx context.Context, q query) error {
	cache := c.of(q.scope)
	suffices := func(*listing) bool { return !workers.Requested(ctx) && c.due(q).After(time.Now()) }
	_, err := cache.Refresh(ctx, suffices, func() relist.Result[listing] {
		began := time.Now()
		limited, cancel := context.WithTimeout(ctx, max(listTimeout, c.resync))
		defer cancel()
		l := c.list(limited, q, cache.Last())
		workers.Step(ctx, "listed %s: %d groups", q.scope, len(l.Groups))
		return relist.Result[listing]{Listing: l, Began: began, Retry: l.err != nil}
	})
	if err != nil {
		return err
	}
	last := cache.Last()
	return cmp.Or(last.err, last.DetailErr)
}

// list returns what a scope holds, which is last itself if nothing has changed.
//
// What the cloud has read for another cluster can confirm the last listing, but never
// replace it: an older target beside newer machines would look like a rollout.
func (c *caches) list(ctx context.Context, q query, last *listing) *listing {
	q.MaxAge = 0
	if last != nil && last.err == nil && !last.isBehind(q) && !workers.Requested(ctx) {
		q.MaxAge = c.resync / 2
	}
	found, err := q.cloud.List(ctx, q.Query)
	l := newListing(q, found, err)
	switch {
	case last != nil && l.equal(last):
		return last
	case found.Reused:
		return c.list(ctx, q, nil)
	}
	return l
}

// keep forgets every scope that no query is for.
func (c *caches) keep(queries []query) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.scopes, func(s scope, _ *relist.Cache[listing]) bool {
		return !slices.ContainsFunc(queries, func(q query) bool { return q.scope == s })
	})
}
