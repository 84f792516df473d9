package member

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/util/workqueue"

	"github.com/rollcall/rollcall/internal/pool/lease"
	"github.com/rollcall/rollcall/workers"
)

// queue is a run's workqueue. It also knows who waits for a key, and when the first
// pass is over. That pass is the keys of the replay, and all that the worker adds
// while it works on them.
type queue struct {
	workqueue.TypedDelayingInterface[workers.Key]
	share  *lease.Share
	oneOff bool
	// passed is closed after the first pass; tally does not change from then on.
	passed chan struct{}
	tally  tally

	mu       sync.Mutex
	waiting  map[workers.Key]*task
	active   map[*task]struct{}
	passLeft int // keys of the first pass, plus one until it is sealed
}

// task is one reconcile of a key.
type task struct {
	key       workers.Key
	firstPass bool
	requests  []*request
}

// outcome is what came of a reconcile.
type outcome struct {
	changed bool
	err     error
}

// tally counts outcomes.
type tally struct {
	keys, changed, failed int
}

func (t *tally) add(o outcome) {
	t.keys++
	if o.changed {
		t.changed++
	}
	if o.err != nil {
		t.failed++
	}
}

// newQueue returns a queue that counts the keys which are due in queued.
func newQueue(share *lease.Share, oneOff bool, queued *atomic.Int64) *queue {
	return &queue{
		TypedDelayingInterface: newWorkqueue(queued),

		share: share, oneOff: oneOff,
		passed: make(chan struct{}), waiting: map[workers.Key]*task{}, active: map[*task]struct{}{}, passLeft: 1,
	}
}

// Owns implements workers.Queue.
func (q *queue) Owns(key workers.Key) bool { return q.share.Owns(key.Name) }

// Add implements workers.Queue.
func (q *queue) Add(key workers.Key) { q.add(key, true) }

// AddAfter implements workers.Queue.
func (q *queue) AddAfter(key workers.Key, wait time.Duration) {
	if q.Owns(key) && !q.oneOff {
		q.TypedDelayingInterface.AddAfter(key, wait)
	}
}

// addOutsidePass queues a key without making the first pass wait for it, which in
// a busy cluster would then never end.
func (q *queue) addOutsidePass(key workers.Key, requests ...*request) { q.add(key, false, requests...) }

// add queues a key that the share owns. With extendsPass, a first pass that is
// still under way waits for it.
func (q *queue) add(key workers.Key, extendsPass bool, requests ...*request) {
	if !q.Owns(key) {
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	t := q.waiting[key]
	if t == nil {
		t = &task{key: key}
		q.waiting[key] = t
	}
	t.requests = append(t.requests, requests...)
	if extendsPass && q.passLeft > 0 && !t.firstPass {
		t.firstPass = true
		q.passLeft++
	}
	q.TypedDelayingInterface.Add(key)
}

// seal says that the replay's keys are all queued.
func (q *queue) seal() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.countDown()
}

func (q *queue) countDown() {
	q.passLeft--
	if q.passLeft == 0 {
		close(q.passed)
		// A map keeps its largest size, and these have held every key at once.
		q.waiting, q.active = maps.Collect(maps.All(q.waiting)), maps.Collect(maps.All(q.active))
	}
}

// next blocks until a key is due, and reports false after close.
func (q *queue) next() (*task, bool) {
	key, shutDown := q.Get()
	if shutDown {
		return nil, false
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	t := q.waiting[key]
	if t == nil {
		t = &task{key: key} // a delay has ended
	}
	delete(q.waiting, key)
	q.active[t] = struct{}{}
	return t, true
}

func (q *queue) done(t *task, o outcome) {
	for _, r := range t.requests {
		r.done <- o
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	delete(q.active, t)
	if t.firstPass {
		q.tally.add(o)
		q.countDown()
	}
	q.Done(t.key)
	if q.ShuttingDown() {
		q.drop() // Done queues a key again that was added while it was reconciled
	}
}

// close shuts the queue down, and drops the keys that still wait.
func (q *queue) close() {
	q.ShutDown()
	q.drop()
}

// drop empties a queue that is shut down, so that the member no longer counts its keys.
func (q *queue) drop() {
	for empty := false; !empty; {
		_, empty = q.Get()
	}
}

func (q *queue) idle() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.passLeft == 0 && len(q.active) == 0 && len(q.waiting) == 0
}

// activeKeys returns the keys that are being reconciled, sorted.
func (q *queue) activeKeys() []string {
	q.mu.Lock()
	defer q.mu.Unlock()
	keys := make([]string, 0, len(q.active))
	for t := range q.active {
		keys = append(keys, t.key.String())
	}
	slices.Sort(keys)
	return keys
}
