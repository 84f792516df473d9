// Package agent reports one node's container runtime: whether it answers, and
// what runs in it that the API server does not know of.
//
// An agent holds no consumer and no lease, so that thousands share one NATS
// server. It publishes a summary when that changes, and shows that it is alive
// by answering its node's prober.
package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/adapters/cri"
	"github.com/rollcall/rollcall/internal/retry"
	"github.com/rollcall/rollcall/internal/stream"
)

// Source is the source of an agent's events.
const Source = "rollcall/agent"

// Defaults. A runtime that ends is reported after half of DefaultTimeout, and one
// that freezes up to DefaultInterval later.
const (
	DefaultInterval = 2 * time.Second
	DefaultTimeout  = 5 * time.Second
	defaultAudit    = 15 * time.Second
)

// Runtime is a container runtime. Its errors are those of [cri.Client].
type Runtime interface {
	Version(context.Context) (string, error)
	List(context.Context) (cri.Listing, error)
	// AwaitClose returns when the runtime closes its connection, or the context ends.
	AwaitClose(context.Context)
}

// Pods is what the API server says of the node's pods. No call blocks.
type Pods interface {
	// Run keeps the answers current until ctx ends.
	Run(ctx context.Context)
	// Err says why the answers cannot be believed now, or is nil.
	Err() error
	// Has reports whether the watch shows a pod with this UID in the runtime.
	Has(uid string) bool
	// Gone returns the UIDs of those suspects that a fresh read has not found.
	// It has the others read, for a later call.
	Gone(suspects []events.RuntimePod) map[string]bool
}

// Options configure an [Agent].
type Options struct {
	Cluster, Node string
	Runtime       Runtime
	// Pods may be nil. Nothing is then called an orphan.
	Pods Pods
	// Interval is the pause between listings. Zero means 2 s.
	Interval time.Duration
	// Timeout is how long a listing may take. A runtime that does not even give its
	// version has half as long, retries included. Zero means 5 s.
	Timeout time.Duration
	// Audit is about how often the agent checks that the stream still holds its
	// summary. Zero means 15 s.
	Audit time.Duration
}

// Agent reports one runtime.
type Agent struct {
	opts    Options
	latest  atomic.Pointer[events.Runtime]
	changed chan struct{}

	// The rest belongs to the goroutine that polls the runtime.
	version string
	reached bool // the runtime has answered at least once
	orphans orphans
	storms  storms
}

// New returns an agent. It does nothing until it runs.
func New(opts Options) *Agent {
	opts.Interval = cmp.Or(opts.Interval, DefaultInterval)
	opts.Timeout = cmp.Or(opts.Timeout, DefaultTimeout)
	opts.Audit = cmp.Or(opts.Audit, defaultAudit)
	return &Agent{opts: opts, changed: make(chan struct{}, 1)}
}

// Run reports to s until ctx ends, and then says that it has stopped. It waits
// out the failures of the runtime, the API server and NATS, and fails only if
// its names are invalid or its NATS user lacks a permission.
func (a *Agent) Run(ctx context.Context, s *stream.Stream) error {
	ref := events.Ref{Cluster: a.opts.Cluster, Kind: events.KindRuntime, Name: a.opts.Node}
	if err := ref.Validate(); err != nil {
		return err
	}
	questions, err := s.Conn().Subscribe(Subject(ref.Cluster, ref.Name), a.answer)
	if err != nil {
		return fmt.Errorf("listening for the prober: %w", err)
	}
	defer questions.Unsubscribe() //nolint:errcheck // fails only on a closed connection

	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	if a.opts.Pods != nil {
		running.Go(func() { a.opts.Pods.Run(ctx) })
	}
	running.Go(func() { a.poll(ctx) })
	p := publisher{stream: s, ref: ref, audit: a.opts.Audit}
	return p.run(ctx, a.changed, a.latest.Load)
}

func (a *Agent) poll(ctx context.Context) {
	for ctx.Err() == nil {
		listing, err := a.list(ctx)
		if ctx.Err() != nil {
			return
		}
		if !errors.Is(err, errSuspended) {
			a.set(ctx, a.summarize(time.Now(), listing, err))
		}
		a.pause(ctx)
	}
}

// pause waits for the next listing, which is due at once if the runtime hangs up.
func (a *Agent) pause(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, a.opts.Interval)
	defer cancel()
	a.opts.Runtime.AwaitClose(ctx)
	retry.Sleep(ctx, a.opts.Interval/20) // in case it hangs up after every answer
}

// errSuspended says that this process did not run while it waited, so that the
// runtime's silence proves nothing.
var errSuspended = errors.New("the agent was suspended")

// list tries until the runtime gives a listing or its time is up.
func (a *Agent) list(ctx context.Context) (cri.Listing, error) {
	patience := a.opts.Timeout / 2
	deadline := time.Now().Add(patience)
	patient, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	delays := retry.Forever(patience/20, patience/5)
	for {
		// A busy runtime is slow to list, but only a frozen one is slow to give its version.
		version, err := a.opts.Runtime.Version(patient)
		due := deadline
		if err == nil {
			due = time.Now().Add(a.opts.Timeout)
			var listing cri.Listing
			listing, err = a.listBy(ctx, due)
			if err == nil {
				a.version, a.reached = version, true
				return listing, nil
			}
		}
		// A last try with next to no time left would call a dead runtime hung.
		delay := delays.NextBackOff()
		if time.Until(deadline) < delay+patience/5 {
			<-patient.Done()
		}
		if !retry.Sleep(patient, delay) {
			if time.Since(due) > DefaultInterval {
				err = errSuspended
			}
			return cri.Listing{}, err
		}
	}
}

func (a *Agent) listBy(ctx context.Context, deadline time.Time) (cri.Listing, error) {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	return a.opts.Runtime.List(ctx)
}

// set makes a summary the latest, and logs what is new in it.
func (a *Agent) set(ctx context.Context, summary *events.Runtime) {
	log := zerolog.Ctx(ctx)
	before := cmp.Or(a.latest.Load(), new(events.Runtime))
	if summary.State == before.State {
		summary.Since = before.Since
	}
	if reflect.DeepEqual(summary, before) {
		return
	}
	switch {
	case summary.State == before.State && summary.Message == before.Message:
	case summary.State == events.RuntimeUp:
		log.Info().Str("version", summary.Version).Msg("the container runtime is up")
	default:
		log.Warn().Str("state", string(summary.State)).Str("error", summary.Message).Msg("cannot list the container runtime")
	}
	if summary.Uncompared != "" && summary.Uncompared != before.Uncompared {
		log.Info().Str("why", summary.Uncompared).Msg("ghost pods and leaked sandboxes are unknown")
	}
	for _, f := range summary.Findings {
		if !slices.Contains(before.Findings, f) && f.Reason != reasonUnreadable {
			log.Warn().Str("reason", f.Reason).Str("finding", f.Message).Msg("found a problem")
		}
	}
	a.latest.Store(summary)
	retry.Wake(a.changed)
}
