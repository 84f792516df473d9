package member

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/stream/view"
	"github.com/rollcall/rollcall/internal/text"
	"github.com/rollcall/rollcall/workers"
)

// SourcePrefix and the role make the source of a result.
const SourcePrefix = "rollcall/"

var errNotOwner = errors.New("this member no longer owns the key")

// results implements workers.Results.
type results struct{ run *workerRun }

func (r results) Put(ctx context.Context, name string, result events.Payload) error {
	return r.set(ctx, result.EventKind(), name, result)
}

func (r results) Delete(ctx context.Context, kind events.Kind, name string) error {
	return r.set(ctx, kind, name, nil)
}

func (r results) set(ctx context.Context, kind events.Kind, name string, data events.Payload) error {
	if !r.run.writes(kind) {
		return fmt.Errorf("role %s does not declare that it writes kind %s", r.run.role.Name, kind)
	}
	if err := r.checkRival(ctx, r.run.event(kind, name, data)); err != nil {
		return err
	}
	published, err := r.run.publish(ctx, kind, name, data)
	if changed, ok := ctx.Value(changedKey{}).(*atomic.Bool); ok && published {
		changed.Store(true)
	}
	return err
}

// checkRival returns an error if event would replace another source's once too
// often. A reconcile that a person asked for always may.
func (r results) checkRival(ctx context.Context, event events.Event) error {
	last := r.run.mirror.View().Last(event.Ref)
	if last == nil || last.Source() == event.Source || view.Unchanged(last, event) || workers.Requested(ctx) {
		return nil
	}
	if r.run.overwrites.take(last) {
		return nil
	}
	rival := cmp.Or(last.Source(), "a writer of invalid events")
	return fmt.Errorf("%s keeps writing %s %s too, so its version stands for now: stop one of the two", rival, event.Kind, event.Name)
}

func (run *workerRun) writes(kind events.Kind) bool { return slices.Contains(run.role.Writes, kind) }

// publish stores an object, or deletes it if data is nil, as long as the run
// lasts and nobody else has written it since the view showed it.
func (run *workerRun) publish(ctx context.Context, kind events.Kind, name string, data events.Payload) (bool, error) {
	if !run.stillOwner() {
		return false, errNotOwner
	}
	published, err := run.compareAndPut(ctx, run.event(kind, name, data))
	if err != nil {
		return published, fmt.Errorf("publishing %s %s: %w", kind, name, err)
	}
	return published, nil
}

func (run *workerRun) compareAndPut(ctx context.Context, event events.Event) (published bool, err error) {
	results, err := run.mirror.CompareAndPut(ctx, event)
	if err != nil {
		return false, err
	}
	return results[0].Published, results[0].Err
}

func (run *workerRun) event(kind events.Kind, name string, data events.Payload) events.Event {
	ref := events.Ref{Cluster: run.share.Cluster, Kind: kind, Name: name}
	return events.Event{Ref: ref, Source: run.source(), Data: data}
}

func (run *workerRun) source() string { return SourcePrefix + run.role.Name }

// recordName returns role/what. Where that is too long, a hash replaces its end.
func (run *workerRun) recordName(what string) string {
	name := run.role.Name + "/" + what
	if len(name) <= events.MaxNameBytes {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%s-%x", text.Clip(name, events.MaxNameBytes-17), sum[:8])
}
