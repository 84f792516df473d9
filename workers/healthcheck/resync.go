package healthcheck

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/rs/zerolog"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/workers"
)

// cache holds the last listing, and what has been learned of single checks since.
type cache struct {
	// fetching admits one listing at a time. It is a channel so that waiting
	// can be cancelled.
	fetching chan struct{}

	mu      sync.Mutex
	listing *listing
	since   map[ID]sighting
	clock   uint64
	// retries spaces the listings after a failed one, and early those that new
	// load balancers ask for.
	retries, early backoff.BackOff
}

// sighting is what a read or a write showed of one check.
type sighting struct {
	// check is nil if it is absent.
	check *Check
	api   string
	// doubtful says that what a write made of it must be read.
	doubtful bool
	clock    uint64
}

func newCache(resync time.Duration) *cache {
	return &cache{fetching: make(chan struct{}, 1), since: map[ID]sighting{}, retries: delays(time.Second, resync), early: delays(time.Second, resync)}
}

// delays grows fourfold from first to most, and never gives up.
func delays(first, most time.Duration) backoff.BackOff {
	return backoff.NewExponentialBackOff(backoff.WithInitialInterval(min(first, most)), backoff.WithMaxInterval(most),
		backoff.WithMultiplier(4), backoff.WithRandomizationFactor(0.1), backoff.WithMaxElapsedTime(0))
}

func (c *cache) current() (*listing, uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.listing, c.clock
}

// replace installs a listing that began at a reading of the clock. Sightings
// made while it was under way are newer than it, and stay.
func (c *cache) replace(l *listing, began uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	moved := c.listing != nil && c.listing.project != l.project
	maps.DeleteFunc(c.since, func(_ ID, s sighting) bool { return moved || s.clock <= began })
	c.listing = l
}

func (c *cache) note(id ID, s sighting) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.clock++
	s.clock = c.clock
	c.since[id] = s
}

// lookup returns the listing, and any later sighting of a check.
func (c *cache) lookup(id ID) (l *listing, s sighting, sighted bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s, sighted = c.since[id]
	return c.listing, s, sighted
}

func (c *cache) next(delays backoff.BackOff, reset bool) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if reset {
		delays.Reset()
		return 0
	}
	return delays.NextBackOff()
}

// ensureListing lists the site's project, unless the last listing is of that
// project and still will do. A part that fails is no error here: it makes the
// checks that rest on it Unknown.
func (w *worker) ensureListing(ctx context.Context, s site, willDo func(*listing) bool) error {
	cached := func() bool {
		l, _ := w.cache.current()
		return l != nil && l.project == s.project && willDo(l)
	}
	if !w.reads(s) || cached() {
		return nil
	}
	select {
	case w.cache.fetching <- struct{}{}:
		defer func() { <-w.cache.fetching }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if cached() {
		return nil
	}

	_, began := w.cache.current()
	l := list(ctx, &w.config, s.project, w.index.demand())
	if err := ctx.Err(); err != nil {
		return err
	}
	w.cache.replace(l, began)
	workers.Step(ctx, "listed the health checks of project %s", s.project)

	failures := l.failures()
	if len(failures) > 0 {
		zerolog.Ctx(ctx).Warn().Err(failures[0]).Int("parts", len(failures)).Str("project", s.project).Msg("parts of a listing failed")
	}
	mayPass := slices.ContainsFunc(failures, func(err error) bool { return !errors.Is(err, ErrDenied) && !errors.Is(err, ErrNotFound) })
	if retry := w.cache.next(w.cache.retries, !mayPass); mayPass {
		w.env.Queue.AddAfter(resyncKey, retry)
	}
	w.env.Queue.AddAfter(resyncKey, w.config.Resync)
	w.queueAll(s)
	return nil
}

func anyListing(*listing) bool { return true }
func noListing(*listing) bool  { return false }

// reads reports whether the cloud is to be called.
func (w *worker) reads(s site) bool { return w.config.Cloud != nil && s.project != "" }

func (w *worker) resync(ctx context.Context) error {
	s := w.site()
	w.cache.next(w.cache.early, true)
	w.history.prune()
	w.env.Queue.AddAfter(resyncKey, w.config.Resync)
	return w.ensureListing(ctx, s, noListing)
}

// resyncEarly lists again for claims that are newer than the listing. It waits
// longer each time, so that a burst of Services shares a few listings. The
// wait is not left to the queue, whose delays never end in a one-off run.
func (w *worker) resyncEarly(ctx context.Context) error {
	current := func(l *listing) bool { return l.version >= w.index.demand().version }
	l, _ := w.cache.current()
	if l == nil || current(l) {
		return nil
	}
	select {
	case <-time.After(time.Until(l.started.Add(w.cache.next(w.cache.early, false)))):
		return w.ensureListing(ctx, w.site(), current)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// queueAll queues every check that is claimed, has a result, or is in the cloud
// and may be this cluster's.
func (w *worker) queueAll(s site) {
	for _, id := range w.index.demand().ids {
		w.queue(id)
	}
	for _, result := range w.env.View.List(events.KindHealthCheck) {
		w.env.Queue.Add(workers.Key{Kind: events.KindHealthCheck, Name: result.Name})
	}
	if l, _ := w.cache.current(); l != nil {
		for _, check := range l.checks() {
			if owner, _ := controllerOf(s, check.Name); owner != "" || markerOf(check).of(s) {
				w.queue(check.ID)
			}
		}
	}
}
