package member

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/pool/lease"
	"github.com/rollcall/rollcall/internal/pool/roster"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/stream/view"
	"github.com/rollcall/rollcall/workers"
)

const (
	// firstPassLimit is how long a slow first pass may keep a share's results unknown.
	firstPassLimit = 10 * time.Second
	// stopPatience is how long a worker may take to stop before the member goes on without it.
	stopPatience = 5 * time.Second
)

// workerRun is the life of one worker: one share of a cluster, on one unbroken view.
// A change goes from the mirror to the inbox, from there as keys to the queue, and
// from there to Reconcile.
type workerRun struct {
	member *Member
	role   workers.Role
	mirror *stream.Mirror
	share  *lease.Share
	view   view.Cluster
	worker workers.Worker
	// rebuilds is the mirror's count when the run began.
	rebuilds uint64
	// over is closed when the run ends.
	over <-chan struct{}

	inbox      *inbox
	queue      *queue
	retries    retries
	budget     budget
	overwrites overwrites

	// keysMu makes the calls of worker.Keys come one at a time.
	keysMu sync.Mutex
}

func newWorkerRun(m *Member, share *lease.Share) *workerRun {
	return &workerRun{
		member: m, role: m.role, mirror: m.mirror, share: share,
		view:  m.mirror.View().Cluster(share.Cluster),
		inbox: newInbox(),
	}
}

// serve returns nil when ctx ends or the view is rebuilt, and an error if the run
// could not begin or the worker's Run panicked.
func (run *workerRun) serve(ctx context.Context) error {
	// The last owner's results must be in the view before we judge them.
	if err := run.mirror.Load(ctx, run.share.Cluster); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	run.queue = newQueue(run.share, run.member.opts.OneOff, &run.member.queued)
	unsubscribe := run.mirror.Subscribe(stream.Subscriber{
		Cluster: run.share.Cluster, Source: run.source(), Changed: run.receive, Rebuilt: stop,
	})
	defer unsubscribe()
	run.rebuilds, run.over = run.mirror.Rebuilds(), ctx.Done()
	run.budget.seed(run.view)

	stopped := make(chan error, 1)
	go func() {
		defer stop()
		stopped <- run.runWorker(ctx, stop)
	}()
	<-ctx.Done()
	run.member.withdraw(run)
	run.queue.close()

	select {
	case err := <-stopped:
		return err
	case <-time.After(stopPatience):
		// To wait on would hold up the role's handovers in every cluster. The worker
		// can no longer publish or pass the gate: see stillOwner.
		keys := run.queue.activeKeys()
		zerolog.Ctx(ctx).Warn().Strs("keys", keys[:min(len(keys), 10)]).
			Msg("a worker has not stopped though its context ended; going on without it")
		return nil
	}
}

// runWorker makes the worker and keeps it busy until ctx ends.
func (run *workerRun) runWorker(ctx context.Context, stop func()) error {
	if err := catchPanic(ctx, func() { run.worker = run.role.New(run.env()) }); err != nil {
		return err
	}

	for change := range run.view.Replay(run.role) {
		for _, key := range run.keys(ctx, change) {
			run.queue.Add(key)
		}
	}
	for _, key := range run.failedKeys() {
		run.queue.Add(key)
	}
	run.queue.seal()
	if !run.member.register(run) {
		return nil
	}

	var running sync.WaitGroup
	var panicked error
	if runner, ok := run.worker.(workers.Runner); ok {
		running.Go(func() {
			panicked = catchPanic(ctx, func() { runner.Run(ctx) })
			if panicked != nil {
				stop() // without its background work, the worker's results would go stale
			}
		})
	}
	running.Go(func() { run.reportFresh(ctx) })
	running.Go(func() { run.dispatch(ctx) })
	run.route(ctx)
	running.Wait()
	return panicked
}

func (run *workerRun) env() workers.Env {
	return workers.Env{
		Cluster: run.share.Cluster,
		View:    run.view,
		Fleet:   run.mirror.View().Cluster(events.Fleet),
		Complete: func(kind events.Kind) error {
			if !run.mirror.Live() {
				return errors.New("the stream cannot be read")
			}
			watched := run.member.table.Roster().Fresh(roster.RoleWatch, run.share.Cluster, events.Self)
			return run.view.Complete(kind, watched)
		},
		Results: results{run},
		Queue:   run.queue,
		Gate:    gate{run},
	}
}

// reportFresh has the heartbeat call the share's results fresh, from the end of the
// first pass until ctx ends.
func (run *workerRun) reportFresh(ctx context.Context) {
	defer run.share.SetFresh(false)
	select {
	case <-run.queue.passed:
	case <-time.After(firstPassLimit):
	case <-ctx.Done():
		return
	}
	run.share.SetFresh(true)
	<-ctx.Done()
}

// stillOwner reports whether the run goes on and its lease holds at this instant.
func (run *workerRun) stillOwner() bool {
	select {
	case <-run.over:
		return false
	default:
		return run.share.Valid()
	}
}

func (run *workerRun) idle() bool { return run.inbox.empty() && run.queue.idle() }

// catchPanic calls a worker's code. It returns a panic as an error, and logs its stack.
func catchPanic(ctx context.Context, call func()) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("panic: %v", value)
			zerolog.Ctx(ctx).Error().Err(err).Bytes("stack", debug.Stack()).Msg("a worker panicked")
		}
	}()
	call()
	return nil
}
