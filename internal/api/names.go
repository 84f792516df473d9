package api

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/stream"
)

const (
	// objectsKept is how long the names in history are kept: a person's typing asks for them at each key.
	objectsKept = 10 * time.Second
	// incidentsKept is how long the archive's incidents are kept. Those that close
	// meanwhile are found in the view, which holds them for an hour unless retention is shorter.
	incidentsKept = 10 * time.Minute
	// failureKept is how long a read that has failed is not tried again.
	failureKept = 10 * time.Second
	// readPatience is for how long, from its start, searches wait for a read. It goes on until readTimeout.
	readPatience = 10 * time.Second
	readTimeout  = 2 * time.Minute
)

var errStillReading = errors.New("it is still being read; try again shortly")

// nameCache holds what history and the archive know. The view forgets deleted objects.
type nameCache struct {
	objects   sharedRead[[]events.Ref]
	incidents sharedRead[report.ClosedIncidents]
}

// get returns as much as could be read, even with an error. archive may be nil.
func (c *nameCache) get(ctx context.Context, s *stream.Stream, archive report.Archive) (known report.Known, err error) {
	known.Objects, err = c.objects.get(ctx, objectsKept, func(ctx context.Context) ([]events.Ref, error) {
		return searchedObjects(ctx, s)
	})
	if err != nil || archive == nil {
		return known, err
	}
	known.Incidents, err = c.incidents.get(ctx, incidentsKept, func(ctx context.Context) (report.ClosedIncidents, error) {
		return searchedIncidents(ctx, archive)
	})
	return known, err
}

func searchedObjects(ctx context.Context, s *stream.Stream) (all []events.Ref, err error) {
	for _, kind := range report.Searched() {
		refs, err := s.Objects(ctx, kind.Event)
		if err != nil {
			return all, err
		}
		all = append(all, refs...)
	}
	return all, nil
}

// searchedIncidents returns every archived incident, cut down to what a search looks at.
func searchedIncidents(ctx context.Context, archive report.Archive) (report.ClosedIncidents, error) {
	all, err := archive.Incidents(ctx, report.Query{Since: time.Unix(0, 0)})
	for _, incidents := range all {
		for id, i := range incidents {
			incidents[id] = &events.Incident{Reason: i.Reason, Severity: i.Severity, Object: i.Object, Nodes: i.Nodes, Opened: i.Opened, Closed: i.Closed}
		}
	}
	return all, err
}

// sharedRead lets requests share one costly read, and then its result for a while.
// The read belongs to none of them: each key that a person types cancels a request,
// which must neither end the read nor go on holding one of its lane's workers.
type sharedRead[T any] struct {
	mu      sync.Mutex
	current *reading[T]
}

type reading[T any] struct {
	// overdue is closed after readPatience, and done once value and err are set.
	overdue, done chan struct{}
	value         T
	err           error
}

func (s *sharedRead[T]) get(ctx context.Context, kept time.Duration, read func(context.Context) (T, error)) (none T, err error) {
	s.mu.Lock()
	if s.current == nil {
		s.current = &reading[T]{overdue: make(chan struct{}), done: make(chan struct{})}
		go s.run(context.WithoutCancel(ctx), s.current, kept, read)
	}
	r := s.current
	s.mu.Unlock()

	select {
	case <-r.done:
		return r.value, r.err
	case <-ctx.Done():
		return none, ctx.Err()
	case <-r.overdue:
	}
	select {
	case <-r.done: // it was slow, but has ended
		return r.value, r.err
	default:
		return none, errStillReading
	}
}

func (s *sharedRead[T]) run(ctx context.Context, r *reading[T], kept time.Duration, read func(context.Context) (T, error)) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	patience := time.AfterFunc(readPatience, func() { close(r.overdue) })
	defer patience.Stop()
	r.value, r.err = read(ctx)
	close(r.done)
	if r.err != nil {
		kept = failureKept
	}
	time.AfterFunc(kept, s.drop)
}

func (s *sharedRead[T]) drop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.current = nil
}
