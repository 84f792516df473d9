package api

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/stream"
)

const (
	defaultMatches = 20
	maxMatches     = 100
	// maxSearchBytes leaves room for the longest name with its kind and cluster.
	maxSearchBytes = 4 * events.MaxNameBytes
	// namesKept is how long the names in history are kept: a person's typing asks for them at each key.
	namesKept = 10 * time.Second
)

func (s *server) search(q *request) (any, error) {
	typed, limit := q.values.Get("q"), min(cmp.Or(q.count("limit"), defaultMatches), maxMatches)
	if len(typed) > maxSearchBytes {
		q.mistake("q has %d bytes; the limit is %d", len(typed), maxSearchBytes)
	}
	state, err := s.state(q)
	if err != nil {
		return nil, err
	}
	known, err := s.names.get(q.Context(), s.Mirror.Stream(), state)
	reply := state.Search(typed, q.clusters, known, limit)
	reply.Notes = state.Caveats
	if err != nil {
		reply.Notes = append(reply.Notes, "What is gone could not be searched: "+err.Error())
	}
	for i, m := range reply.Items {
		if m.Gone {
			reply.Items[i].Deleted = s.deletedAt(q.Context(), m)
		}
	}
	return reply, nil
}

// deletedAt returns the zero time where it cannot tell, which still leaves a match.
func (s *server) deletedAt(ctx context.Context, m report.Match) time.Time {
	last, err := s.Mirror.Stream().Last(ctx, m.Ref())
	if err != nil || last == nil || !last.Deleted() {
		return time.Time{}
	}
	return last.Time().UTC()
}

// nameCache holds the objects that history and the archive know. The view forgets deleted ones.
type nameCache struct {
	mu    sync.Mutex // held during the read, so that there is one at a time
	known *report.Known
}

func (c *nameCache) get(ctx context.Context, s *stream.Stream, state *report.State) (report.Known, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.known != nil {
		return *c.known, nil
	}
	// The next key cancels this request, and would then have to begin again.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), namesKept)
	defer cancel()
	var known report.Known
	for _, kind := range report.Searched() {
		refs, err := s.Objects(ctx, kind.Event)
		if err != nil {
			return known, err
		}
		known.Objects = slices.Concat(known.Objects, refs)
	}
	if state.Archive != nil {
		var err error
		if known.Incidents, err = state.Archive.Incidents(ctx, report.Query{Since: time.Unix(0, 0)}); err != nil {
			return known, err
		}
	}
	c.known = &known
	time.AfterFunc(namesKept, c.drop)
	return known, nil
}

func (c *nameCache) drop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.known = nil
}
