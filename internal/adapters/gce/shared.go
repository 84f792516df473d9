package gce

import (
	"context"
	"maps"
	"sync"
	"time"
)

// forgetAfter is how long the list of a project that nobody asks about is kept.
const forgetAfter = 10 * time.Minute

// shared holds one list of each project, for all the clusters in it. The zero value
// is ready, and safe for concurrent use.
type shared[T any] struct {
	mu       sync.Mutex
	projects map[string]*lastList[T]
}

// lastList is the latest outcome of one project's list.
type lastList[T any] struct {
	wanted time.Time // when it was last asked for; shared.mu guards it
	// lock has room for one token, which guards the rest. Unlike the wait for a
	// mutex, the wait for it can be cancelled.
	lock  chan struct{}
	began time.Time
	value T
	err   error
}

// recency says how old a list may be, and notes whether an old one was used.
type recency struct {
	asked  time.Time
	maxAge time.Duration
	reused bool
}

// get returns a project's last list if that is recent enough, and otherwise calls
// list, which is given the last value. Nobody may change a value.
func (s *shared[T]) get(ctx context.Context, project string, r *recency, list func(last T) (T, error)) (T, error) {
	last := s.of(project)
	select {
	case last.lock <- struct{}{}:
		defer func() { <-last.lock }()
	case <-ctx.Done():
		var none T
		return none, ctx.Err()
	}
	if last.began.After(r.asked.Add(-r.maxAge)) {
		r.reused = r.reused || !last.began.After(r.asked)
		return last.value, last.err
	}
	began := time.Now()
	value, err := list(last.value)
	if ctx.Err() == nil { // the end of one caller says nothing of the project
		last.began, last.value, last.err = began, value, err
	}
	return value, err
}

func (s *shared[T]) of(project string) *lastList[T] {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.projects == nil {
		s.projects = map[string]*lastList[T]{}
	}
	if s.projects[project] == nil {
		s.projects[project] = &lastList[T]{lock: make(chan struct{}, 1)}
	}
	last := s.projects[project]
	last.wanted = time.Now()
	maps.DeleteFunc(s.projects, func(_ string, l *lastList[T]) bool { return time.Since(l.wanted) > forgetAfter })
	return last
}
