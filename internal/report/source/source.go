// Package source reads a [report.State] from the stream: as it is now, as it
// was, or again and again as it changes. It is the one part of report that
// talks to NATS.
package source

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/pool/control"
	"github.com/rollcall/rollcall/internal/pool/lease"
	"github.com/rollcall/rollcall/internal/pool/roster"
	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/stream/view"
	"github.com/rollcall/rollcall/workers"
)

// Source is what a read command looks at: a stream, stored or in memory.
type Source struct {
	Stream *stream.Stream
	// At is the moment to look at, or zero for now.
	At time.Time
	// OneOff says that the stream is that of a run in memory, which has come to rest.
	OneOff bool
	// Partial says that such a run ran out of time first.
	Partial bool
	// Close releases the stream. It is nil if the stream is someone else's.
	Close func()
}

// askTimeout is how long a worker may take to answer a question.
const askTimeout = 10 * time.Second

// State reads what a report needs.
func (s *Source) State(ctx context.Context, need Need) (*report.State, error) {
	if !s.At.IsZero() {
		return s.past(ctx, need)
	}

	state := s.Present(new(view.View))
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		state.View, err = s.Stream.Snapshot(ctx, need)
		return err
	})
	if !s.OneOff {
		group.Go(func() error {
			members, err := lease.ReadRoster(ctx, s.Stream, need.Clusters)
			if err != nil {
				return err
			}
			usage, err := s.Stream.Usage(ctx)
			state.Roster, state.StreamFill = &members, usage.Fill()
			state.StorageFault = s.storageFault(ctx, members)
			return err
		})
	}
	err := group.Wait()
	state.Now = time.Now()
	return state, err
}

// storageFault asks the server only if no heartbeat is getting through, which is how
// a failing disk first shows. A user who may not ask sees only the silent workers.
func (s *Source) storageFault(ctx context.Context, members roster.Roster) error {
	beating := func(m roster.Entry) bool { return members.Now.Sub(m.Seen) < m.TTL/2 }
	if len(members.Members) == 0 || slices.ContainsFunc(members.Members, beating) {
		return nil
	}
	if err := s.Stream.CheckStorage(ctx); errors.Is(err, stream.ErrStorage) {
		return err
	}
	return nil
}

// Present returns the state of a view that follows the source's stream.
func (s *Source) Present(v *view.View) *report.State {
	return &report.State{View: v, Now: time.Now(), History: s.history, Ask: s.ask, Archive: s.archive()}
}

// Moves reports whether the source can change: it is neither the past nor a run
// that has come to rest.
func (s *Source) Moves() bool { return s.At.IsZero() && !s.OneOff }

func (s *Source) history(ctx context.Context, refs ...events.Ref) ([]*events.Record, error) {
	versions := make([][]*events.Record, len(refs))
	group, ctx := errgroup.WithContext(ctx)
	for i, ref := range refs {
		group.Go(func() (err error) {
			versions[i], err = s.latestVersions(ctx, ref)
			return err
		})
	}
	err := group.Wait()
	return slices.Concat(versions...), err
}

// fewVersions is how many versions of an object are read from its first on. Of one
// that has more, only as many are read, backwards from the source's moment.
const fewVersions = 200

func (s *Source) latestVersions(ctx context.Context, ref events.Ref) ([]*events.Record, error) {
	query := stream.Query{Cluster: ref.Cluster, Kind: ref.Kind, Name: ref.Name}
	var versions []*events.Record
	err := s.Stream.History(ctx, query, func(record *events.Record) error {
		versions = append(versions, record)
		if len(versions) > fewVersions {
			return stream.ErrStop
		}
		return nil
	})
	if err != nil || len(versions) <= fewVersions {
		return versions, err
	}
	page, err := s.Stream.Page(ctx, stream.PageQuery{
		Query: query, Period: stream.Period{Until: s.At}, Limit: fewVersions,
		Match: func(record *events.Record) bool { return s.At.IsZero() || !record.Time().After(s.At) },
	})
	return page.Records, err
}

func (s *Source) ask(ctx context.Context, cluster, role string, key workers.Key, question json.RawMessage) (json.RawMessage, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	return control.Ask[json.RawMessage](ctx, s.Stream, cluster, role, key, question)
}
