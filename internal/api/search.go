package api

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/report"
)

const (
	defaultMatches = 20
	maxMatches     = 100
	// maxSearchBytes leaves room for the longest name with its kind and cluster.
	maxSearchBytes = 4 * events.MaxNameBytes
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
	known, err := s.known(q.Context(), state)
	if q.Context().Err() != nil {
		return nil, q.Context().Err() // the person has typed on
	}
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

// known does not make a search wait for a stream that is out of reach.
func (s *server) known(ctx context.Context, state *report.State) (report.Known, error) {
	if !s.Mirror.Live() {
		return report.Known{}, errors.New("the stream is out of reach")
	}
	return s.names.get(ctx, s.Mirror.Stream(), state.Archive)
}

// deletedAt returns the zero time where it cannot tell, which still leaves a match.
func (s *server) deletedAt(ctx context.Context, m report.Match) time.Time {
	last, err := s.Mirror.Stream().Last(ctx, m.Ref())
	if err != nil || last == nil || !last.Deleted() {
		return time.Time{}
	}
	return last.Time().UTC()
}
