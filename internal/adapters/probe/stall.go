package probe

import (
	"errors"
	"runtime"
	"sync"
	"time"

	"github.com/rollcall/rollcall/internal/ports/nodes"
)

const (
	// stallTick is how often the process checks that it gets a processor.
	stallTick = 100 * time.Millisecond
	// patience is how many timeouts the second attempt of a stalled request may take.
	patience = 4
)

// stallMeter adds up the time for which the process wanted a processor and had
// none, whether the kernel withheld it or other goroutines had it. An answer that
// arrives in such a time lies unread until its deadline has passed.
//
// It ticks only while requests are under way. The zero value is ready.
type stallMeter struct {
	mu       sync.Mutex
	requests int
	timer    *time.Timer
	// due is when the next tick should come, and stalled is how late the past ones were.
	due     time.Time
	stalled time.Duration
}

// patiently makes a request, and believes its silence only if the process could have
// listened for half of the time. Otherwise it tries once more with a longer limit, so
// that a passing stall changes no verdict, and then gives [nodes.ErrStarved].
func (m *stallMeter) patiently(timeout time.Duration, attempt func(limit time.Duration) (nodes.Reply, error)) (nodes.Reply, error) {
	for _, limit := range []time.Duration{timeout, patience * timeout} {
		before := m.begin()
		reply, err := attempt(limit)
		stalled := m.end() - before
		// A server also hangs up on a client that keeps it waiting.
		unanswered := errors.Is(err, nodes.ErrSilent) || errors.Is(err, errHungUp)
		if !unanswered || stalled <= limit/2 {
			return reply, err
		}
	}
	return nodes.Reply{}, nodes.ErrStarved
}

// begin notes a request, and returns the total so far.
func (m *stallMeter) begin() time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.requests++
	if m.requests == 1 {
		m.schedule()
	}
	return m.read()
}

// end notes that a request is over, and returns the total so far.
func (m *stallMeter) end() time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.requests--
	if m.requests == 0 {
		m.timer.Stop()
	}
	return m.read()
}

// read counts a tick that is overdue too: a request may be woken before it.
func (m *stallMeter) read() time.Duration {
	return m.stalled + max(0, time.Since(m.due))
}

func (m *stallMeter) schedule() {
	if m.timer != nil {
		m.timer.Stop()
	}
	m.due, m.timer = time.Now().Add(stallTick), time.AfterFunc(stallTick, m.tick)
}

func (m *stallMeter) tick() {
	runtime.Gosched() // a timer jumps the queue, where a goroutine that has been sent an answer waits its turn
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.requests > 0 {
		m.stalled = m.read()
		m.schedule()
	}
}
