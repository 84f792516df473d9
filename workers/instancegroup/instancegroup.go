// Package instancegroup says which machines are outdated, which never joined,
// and how far each group's rollout has come.
//
// It has two keys. One lists the clouds, on a timer. The other joins the cached
// listings with the Nodes, in a pure function, and publishes what changed. So
// a slow cloud delays no node event, and a node event calls no cloud.
package instancegroup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/workers"
)

// Config sets up the worker of one cluster. The zero value calls no cloud.
type Config struct {
	// Sources are the clouds that the cluster's machines may be in.
	Sources []Source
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
			return &worker{env: env, config: config, cache: cache{resync: config.Resync}}
		},
	}
}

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
	cache  cache

	// A person's request arrives under a key of its own, beside the two above.
	listing, assessing sync.Mutex
}

// Keys implements [workers.Worker].
func (w *worker) Keys(change workers.Change) []workers.Key {
	if change.Own {
		return nil
	}
	return []workers.Key{assessKey}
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

	in := w.read()
	queries := in.queries()
	errs := make([]error, len(queries))
	var running errgroup.Group
	running.SetLimit(parallelism)
	for i, q := range queries {
		running.Go(func() error {
			last, due := w.cache.get(q)
			if workers.Requested(ctx) || !due.After(in.now) {
				last = w.cache.refresh(ctx, q)
				workers.Step(ctx, "listed %s: %d groups", q.scope, len(last.Groups))
			}
			if err := cmp.Or(last.err, last.DetailErr); err != nil {
				errs[i] = fmt.Errorf("listing %s: %w", q.scope, err)
			}
			return nil
		})
	}
	_ = running.Wait()
	w.cache.keep(queries)
	return errors.Join(errs...)
}

// assess publishes the state of every group and instance.
func (w *worker) assess(ctx context.Context) error {
	w.assessing.Lock()
	defer w.assessing.Unlock()

	in := w.read()
	listed := true
	for _, q := range in.queries() {
		last, due := w.cache.get(q)
		w.wake(listKey, due)
		in.listings = append(in.listings, last)
		listed = listed && last != nil
	}
	if !listed {
		return nil // a new owner would otherwise call everything unknown for a moment
	}

	out := assess(in)
	if !out.wake.IsZero() {
		w.wake(assessKey, out.wake)
	}
	workers.Step(ctx, "assessed %d instances in %d groups", len(out.instances), len(out.groups))
	// Instances go first, so that whoever waits for a group finds them current.
	if err := publish(ctx, w.env, in.instances, out.instances); err != nil {
		return err
	}
	return publish(ctx, w.env, in.groups, out.groups)
}

func (w *worker) wake(key workers.Key, at time.Time) {
	if delay := time.Until(at); delay > 0 {
		w.env.Queue.AddAfter(key, delay)
	} else {
		w.env.Queue.Add(key)
	}
}

// publish turns the stored results of one kind into the wanted ones. A result
// that is refused does not hold up the others.
func publish[T events.Payload](ctx context.Context, env workers.Env, stored, wanted map[string]*T) error {
	var running errgroup.Group
	running.SetLimit(parallelism)
	for name, result := range wanted {
		// Put would notice too, but only after encoding the result.
		if !reflect.DeepEqual(stored[name], result) {
			running.Go(func() error { return env.Results.Put(ctx, name, *result) })
		}
	}
	var zero T
	for name := range stored {
		if wanted[name] == nil {
			running.Go(func() error { return env.Results.Delete(ctx, zero.EventKind(), name) })
		}
	}
	return running.Wait()
}
