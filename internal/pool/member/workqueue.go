package member

import (
	"sync/atomic"
	"time"

	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"

	"github.com/rollcall/rollcall/workers"
)

// newWorkqueue returns a workqueue that costs nothing while it is idle, since a process
// has one for each role in each cluster. Its length is part of total, so that a
// heartbeat need not ask each queue.
func newWorkqueue(total *atomic.Int64) workqueue.TypedDelayingInterface[workers.Key] {
	order := countedKeys{Queue: workqueue.DefaultQueue[workers.Key](), total: total}
	return workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[workers.Key]{
		Queue: workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[workers.Key]{Queue: order}),
		Clock: slowTicks{},
	})
}

// countedKeys holds the keys that are due, in order.
type countedKeys struct {
	workqueue.Queue[workers.Key]
	total *atomic.Int64
}

func (c countedKeys) Push(key workers.Key) {
	c.total.Add(1)
	c.Queue.Push(key)
}

func (c countedKeys) Pop() workers.Key {
	c.total.Add(-1)
	return c.Queue.Pop()
}

// slowTicks is the real clock, but for its tickers. A workqueue has a timer for its
// next delay, and as a safeguard also a ticker, which would wake it every 10 s.
type slowTicks struct{ clock.RealClock }

func (c slowTicks) NewTicker(time.Duration) clock.Ticker { return c.RealClock.NewTicker(time.Hour) }
