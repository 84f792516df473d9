package instancegroup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/workers"
)

var (
	listKey   = workers.Key{Kind: "cloud", Name: events.Self}
	assessKey = workers.Key{Kind: events.KindGroup, Name: events.Self}
)

// parallelism bounds the results in flight to the stream, and the scopes being
// listed.
const parallelism = 16

type worker struct {
	env    workers.Env
	config Config
	caches *caches

	// A person's request arrives under a key of its own, beside the two above.
	listing, assessing sync.Mutex
	// join is that of the last pass, if it succeeded. assessing guards it.
	join *join

	mu sync.Mutex
	// changed holds the objects that have changed since that pass began.
	changed changes
}

// Keys implements [workers.Worker].
func (w *worker) Keys(change workers.Change) []workers.Key {
	if change.Own {
		return nil // publish has noted it
	}
	w.note(change.Kind, change.Name)
	return []workers.Key{assessKey}
}

func (w *worker) note(kind events.Kind, name string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.changed[workers.Key{Kind: kind, Name: name}] = true
}

func (w *worker) takeChanges() changes {
	w.mu.Lock()
	defer w.mu.Unlock()
	changed := w.changed
	w.changed = changes{}
	return changed
}

// Reconcile implements [workers.Worker].
func (w *worker) Reconcile(ctx context.Context, key workers.Key) error {
	switch {
	case workers.Requested(ctx):
		defer w.env.Queue.Add(assessKey)
		return errors.Join(w.list(ctx), w.assess(ctx))
	case key == listKey:
		defer w.env.Queue.Add(assessKey)
		return w.list(ctx)
	}
	return w.assess(ctx)
}

// list reads each scope that is due, and returns the errors of all that are
// unreadable, so that the pool keeps its failure record while any is.
func (w *worker) list(ctx context.Context) error {
	w.listing.Lock()
	defer w.listing.Unlock()

	queries := w.queries()
	errs := make([]error, len(queries))
	var running errgroup.Group
	running.SetLimit(parallelism)
	for i, q := range queries {
		running.Go(func() error {
			if err := w.caches.refresh(ctx, q); err != nil {
				errs[i] = fmt.Errorf("listing %s: %w", q.scope, err)
			}
			return nil
		})
	}
	_ = running.Wait()
	w.caches.keep(queries)
	w.schedule(queries)
	return errors.Join(errs...)
}

// queries returns what there is to list now. While nothing changes, it is what the join was built for.
func (w *worker) queries() []query {
	if w.assessing.TryLock() { // a slow stream should not delay a listing
		var queries []query
		if w.join != nil {
			queries = w.join.queries
		}
		w.mu.Lock()
		quiet := len(w.changed) == 0
		w.mu.Unlock()
		w.assessing.Unlock()
		if queries != nil && quiet {
			return queries
		}
	}
	return w.read().queries()
}

// schedule asks for the next listing.
func (w *worker) schedule(queries []query) {
	for _, q := range queries {
		w.wake(listKey, w.caches.due(q))
	}
}

// assess publishes what has changed of the groups and instances.
func (w *worker) assess(ctx context.Context) error {
	w.assessing.Lock()
	defer w.assessing.Unlock()

	j, changed := w.join, w.takeChanges()
	w.join = nil // after a failure, the next pass starts afresh
	updated := false
	if !workers.Requested(ctx) && w.reusable(j) {
		updated = j.update(w.env.View, changed)
	}
	if !updated {
		j = w.rebuild()
	}
	if j == nil {
		return nil // a new owner would otherwise call everything unknown for a moment
	}

	for _, s := range j.dirty.behind {
		cache := w.caches.of(s)
		cache.Hurry()
		w.wake(listKey, cache.Due())
	}

	out := assess(j, time.Now())
	j.wake = out.wake
	if !j.wake.IsZero() {
		w.wake(assessKey, j.wake)
	}
	workers.Step(ctx, "assessed %d instances in %d groups", len(j.machines), len(j.groups))
	// Instances go first, so that whoever waits for a group finds them current.
	if err := publish(ctx, w, out.instances); err != nil {
		return err
	}
	if err := publish(ctx, w, out.groups); err != nil {
		return err
	}
	w.join, j.dirty = j, dirty{}
	return nil
}

// reusable reports whether a join is still good as to what no event announces: the
// time, the listings, and whether every Node is known.
func (w *worker) reusable(j *join) bool {
	return j != nil && (j.wake.IsZero() || time.Now().Before(j.wake)) && j.in.synced == w.synced() &&
		!slices.ContainsFunc(j.listings, func(l *listing) bool { return w.caches.of(l.scope).Last() != l })
}

// rebuild makes a join afresh. It returns nil while a scope has yet to be listed.
func (w *worker) rebuild() *join {
	in := w.read()
	queries := in.queries()
	w.schedule(queries)
	listings := make([]*listing, len(queries))
	for i, q := range queries {
		listings[i] = w.caches.of(q.scope).Last()
		if listings[i] == nil {
			return nil
		}
	}
	j := newJoin(in, listings)
	j.queries = queries
	return j
}

func (w *worker) wake(key workers.Key, at time.Time) {
	if delay := time.Until(at); delay > 0 {
		w.env.Queue.AddAfter(key, delay)
	} else {
		w.env.Queue.Add(key)
	}
}

// publish stores results, and deletes those that are nil. One that is refused
// does not hold up the others.
func publish[T events.Payload](ctx context.Context, w *worker, results map[string]*T) error {
	var zero T
	var running errgroup.Group
	running.SetLimit(parallelism)
	for name, result := range results {
		w.note(zero.EventKind(), name) // a result rests on the one before it
		running.Go(func() error {
			if result == nil {
				return w.env.Results.Delete(ctx, zero.EventKind(), name)
			}
			return w.env.Results.Put(ctx, name, *result)
		})
	}
	return running.Wait()
}
