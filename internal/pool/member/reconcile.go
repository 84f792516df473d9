package member

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/workers"
)

// dispatch reconciles queued keys, on goroutines that last only while keys wait, so
// that a high concurrency costs nothing while it is not used.
func (run *workerRun) dispatch(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	slots := make(chan struct{}, run.role.Concurrency)
	for {
		// The slot comes first: while its key stays in the queue, repeats of it are merged.
		slots <- struct{}{}
		t := run.nextTask()
		if t == nil {
			return
		}
		running.Go(func() {
			run.workFrom(ctx, t)
			<-slots
		})
	}
}

// workFrom reconciles a key, and then others until none waits. A new goroutine for
// each would spend as long growing its stack as it takes to decode an event.
func (run *workerRun) workFrom(ctx context.Context, t *task) {
	for ; t != nil; t = run.nextTask() {
		run.queue.done(t, run.reconcile(ctx, t))
		if run.queue.Len() == 0 {
			return
		}
	}
}

// nextTask blocks until a key is due. It returns nil once the run is over.
func (run *workerRun) nextTask() *task {
	t, ok := run.queue.next()
	if !ok || !run.stillOwner() {
		return nil
	}
	return t
}

// changedKey finds, in a reconcile's context, the flag that its results set.
type changedKey struct{}

// reconcile runs the worker on a key, and turns the outcome into a queue action.
func (run *workerRun) reconcile(ctx context.Context, t *task) outcome {
	var changed atomic.Bool
	workCtx := context.WithValue(ctx, changedKey{}, &changed)
	if len(t.requests) > 0 {
		workCtx = workers.WithSteps(workCtx, func(step string) {
			for _, r := range t.requests {
				r.step(step)
			}
		})
	}
	began := time.Now()
	var err error
	if panicked := catchPanic(ctx, func() { err = run.worker.Reconcile(workCtx, t.key) }); panicked != nil {
		err = panicked
	}
	run.member.metrics.duration.Observe(time.Since(began).Seconds())

	switch {
	case ctx.Err() != nil || !run.share.Valid():
		return outcome{err: errNotOwner}
	case err == nil:
		run.succeeded(ctx, t.key)
	case errors.Is(err, workers.ErrHeld):
		workers.Step(workCtx, "%v", err)
		run.succeeded(ctx, t.key)
		run.retries.hold(t.key)
		run.queue.AddAfter(t.key, heldDelay)
		err = nil
	case stream.IsConflict(err):
		run.queue.Add(t.key) // the view now shows the other writer's result
	default:
		run.failed(ctx, t, err)
	}
	return outcome{changed: changed.Load(), err: err}
}
