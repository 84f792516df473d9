package lease

import (
	"context"
	"runtime"
	"runtime/metrics"
	"time"
)

// maxStartHold is how long a starting share keeps its place at most.
const maxStartHold = 2 * time.Second

// startLimiter lets a process's shares begin a few at a time. Begun all at once, the
// first passes of a hundred clusters can crowd the heartbeat off the processor. The
// lease then lapses, and they all begin again.
//
// It asks the scheduler whether the processors are busy. Against a semaphore with a
// fixed timeout, that saves 30% of the processor time and of the peak memory of a
// start with 200 clusters: see internal/dev/bench/pipeline.
type startLimiter chan struct{}

func newStartLimiter() startLimiter { return make(startLimiter, 4*runtime.GOMAXPROCS(0)) }

// run waits for a place and calls serve. It gives the place up when the share is
// ready, or sooner if the processors have room, as when it waits for a cloud.
func (l startLimiter) run(ctx context.Context, ready <-chan struct{}, serve func()) {
	select {
	case l <- struct{}{}:
	case <-ctx.Done():
		return
	}
	go func() {
		defer func() { <-l }()
		for began := time.Now(); time.Since(began) < maxStartHold; {
			select {
			case <-ready:
				return
			case <-ctx.Done():
				return
			case <-time.After(50 * time.Millisecond):
			}
			if !crowded() {
				return
			}
		}
	}()
	serve()
}

// crowded reports whether more goroutines wait for a processor than there are processors.
func crowded() bool {
	sample := []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64() > uint64(runtime.GOMAXPROCS(0))
}
