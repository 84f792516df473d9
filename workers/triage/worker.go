package triage

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/workers"
)

// NoWorkerAfter is how long a role may have no worker before that is a finding.
const NoWorkerAfter = 30 * time.Second

// pollEvery is how often Options.Pipeline is asked: no event says that it changed.
const pollEvery = 3 * time.Second

// Options configure the role. The zero value suits a one-off run.
type Options struct {
	// Pipeline returns a cluster's [Input.Pipeline]. It is called often and must
	// not block. Nil means that it is not known, and published findings of that
	// sort are left as they are.
	Pipeline func(cluster string) []events.Finding
	// Settle is how long a new finding about a node or a zone waits for others
	// with the same cause, so that a dying zone pages once. It should outlast a
	// round of probes. Zero means no wait.
	Settle time.Duration
}

// New returns the role that publishes findings.
func New(options Options) workers.Role {
	return workers.Role{
		Name:   "triage",
		Writes: []events.Kind{events.KindFinding},
		Fleet:  true,
		New: func(env workers.Env) workers.Worker {
			return &worker{Env: env, options: options, started: time.Now()}
		},
	}
}

// Recorded returns the published findings that [Input.Pipeline] gave. They
// stand in for it where leases cannot be read, as for a past moment.
func Recorded(view workers.View) []events.Finding {
	var found []events.Finding
	for _, f := range workers.List[events.OpenFinding](view) {
		if f.Value != nil && (f.Value.Reason == ReasonNoWorker || f.Value.Reason == ReasonStreamFull) {
			found = append(found, f.Value.Finding)
		}
	}
	return found
}

// everything is the worker's one key: any finding may be the cause of any other.
var everything = workers.Key{Kind: events.KindFinding, Name: events.Self}

type worker struct {
	workers.Env
	options Options
	started time.Time
	// waiting has, for each finding that is held back, when it is due.
	waiting map[string]time.Time
	// calm says that no finding concerns a node, so that counting nodes cannot
	// change any.
	calm atomic.Bool

	mu sync.Mutex
	// seen is the pipeline's findings as of the last Reconcile.
	seen []events.Finding
}

func (w *worker) Keys(change workers.Change) []workers.Key {
	switch {
	case change.Own:
		return nil
	case change.Cluster != w.Cluster && change.Kind != events.KindSilence:
		return nil
	case w.matters(change.Ref), gives(change.Old), gives(change.New):
		return []workers.Key{everything}
	case change.Kind == events.KindProbe && gives(w.View.Get(events.KindRuntime, change.Name)):
		return []workers.Key{everything} // its agent may be back
	}
	return nil
}

// matters reports whether a change of an object can change the findings even
// though it carries none.
func (w *worker) matters(ref events.Ref) bool {
	switch ref.Kind {
	case events.KindFinding, events.KindSilence, events.KindCluster:
		return true
	case events.KindNode, events.KindProbe:
		return !w.calm.Load() || gives(w.View.Get(events.KindRuntime, ref.Name)) // see abandoned
	}
	return false
}

func gives(record *events.Record) bool { return record != nil && len(findingsIn(record)) > 0 }

// Run implements [workers.Runner].
func (w *worker) Run(ctx context.Context) {
	if w.options.Pipeline == nil {
		return
	}
	ticker := time.NewTicker(pollEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		now := w.options.Pipeline(w.Cluster)
		w.mu.Lock()
		changed := !slices.Equal(now, w.seen)
		w.mu.Unlock()
		if changed {
			w.Queue.Add(everything)
		}
	}
}

func (w *worker) pipeline() []events.Finding {
	if w.options.Pipeline == nil {
		return Recorded(w.View)
	}
	found := w.options.Pipeline(w.Cluster)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.seen = found
	return found
}

// Reconcile opens findings before it resolves any, so that a receiver never
// sees a moment of peace between a fault and its common cause.
func (w *worker) Reconcile(ctx context.Context, _ workers.Key) error {
	w.calm.Store(false)
	now := time.Now()
	gathered := Gather(Input{View: w.View, Fleet: w.Fleet, Pipeline: w.pipeline(), Now: now})
	w.calm.Store(!slices.ContainsFunc(gathered, func(f events.OpenFinding) bool { return nodeOf(w.View, f.Finding) != "" }))

	var errs []error
	current, waiting := findings{}, map[string]time.Time{}
	for _, f := range gathered {
		name := Name(f.Finding)
		current[name] = &f
		if f.MergedInto != "" {
			continue
		}
		if f.Silenced() {
			w.Queue.AddAfter(everything, f.SilencedUntil.Sub(now))
		}
		if due := w.due(name, f, now); due.After(now) {
			waiting[name] = due
			w.Queue.AddAfter(everything, due.Sub(now))
		} else if err := w.Results.Put(ctx, name, f); err != nil {
			errs = append(errs, fmt.Errorf("publishing finding %s: %w", name, err))
		}
	}
	w.waiting = waiting

	for _, published := range workers.List[events.OpenFinding](w.View) {
		if f := current[published.Name]; f == nil || f.MergedInto != "" {
			errs = append(errs, w.close(ctx, published, current))
		}
	}
	return errors.Join(errs...)
}

// due returns when a finding may be published.
func (w *worker) due(name string, f events.OpenFinding, now time.Time) time.Time {
	if w.View.Get(events.KindFinding, name) != nil {
		return now
	}
	if due, ok := w.waiting[name]; ok {
		return due
	}
	switch {
	case f.Reason == ReasonNoWorker && now.Sub(w.started) < NoWorkerAfter:
		// After a restart or an outage of NATS, the others are just starting too.
		return w.started.Add(NoWorkerAfter)
	case f.Reason == ReasonNoWorker, f.Reason == ReasonZoneDown, nodeOf(w.View, f.Finding) != "":
		return now.Add(w.options.Settle)
	}
	return now
}

// close deletes a published finding that has ended or been merged. A merged one
// stays until its cause is published, and then says where it went.
func (w *worker) close(ctx context.Context, published workers.Object[events.OpenFinding], current findings) error {
	if published.Value != nil {
		last := *published.Value
		if last.MergedInto = current.successor(published.Name, last.Reason); last.MergedInto != "" {
			if w.View.Get(events.KindFinding, last.MergedInto) == nil {
				return nil
			}
			if err := w.Results.Put(ctx, published.Name, last); err != nil {
				return fmt.Errorf("merging finding %s: %w", published.Name, err)
			}
		}
	}
	if err := w.Results.Delete(ctx, events.KindFinding, published.Name); err != nil {
		return fmt.Errorf("resolving finding %s: %w", published.Name, err)
	}
	return nil
}
