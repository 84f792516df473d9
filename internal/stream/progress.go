package stream

import (
	"context"
	"fmt"
	"slices"
	"sync"
)

// position is how far a feed has come.
type position struct {
	// delivered counts the messages handled; sequence is the last one's.
	delivered, sequence uint64
}

// progress lets callers wait for a feed to reach a position.
type progress struct {
	mu      sync.Mutex
	at      position
	waiters []*waiter
	ended   chan struct{}
	err     error
}

type waiter struct {
	reached func(position) bool
	done    chan struct{}
}

func (p *progress) position() position {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.at
}

func (p *progress) advance(to position) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.at = to
	p.waiters = slices.DeleteFunc(p.waiters, func(w *waiter) bool {
		if !w.reached(to) {
			return false
		}
		close(w.done)
		return true
	})
}

// end fails all waits, present and future, that have not been met.
func (p *progress) end(err error) {
	p.err = fmt.Errorf("reading the stream: %w", err)
	close(p.ended)
}

func (p *progress) live() bool {
	select {
	case <-p.ended:
		return false
	default:
		return true
	}
}

func (p *progress) wait(ctx context.Context, reached func(position) bool) error {
	p.mu.Lock()
	if reached(p.at) {
		p.mu.Unlock()
		return nil
	}
	w := &waiter{reached: reached, done: make(chan struct{})}
	p.waiters = append(p.waiters, w)
	p.mu.Unlock()

	select {
	case <-w.done:
		return nil
	case <-p.ended:
		return p.err
	case <-ctx.Done():
		p.mu.Lock()
		defer p.mu.Unlock()
		p.waiters = slices.DeleteFunc(p.waiters, func(other *waiter) bool { return other == w })
		return ctx.Err()
	}
}
