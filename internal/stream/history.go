package stream

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/retry"
)

// Query selects from the stream's history. Empty fields select all.
type Query struct {
	Cluster string
	Kind    events.Kind
	Name    string
	// After is the sequence to start after.
	After uint64
	// Through, if set, is the last sequence to read. It does not go with Follow.
	Through uint64
	// Follow goes on with new records until the context ends, across outages.
	// After a wipe it starts again at the new stream's first record.
	Follow bool
	// Slow says that the reader may stall, so that few records are fetched ahead of it.
	Slow bool
}

func (q Query) filter() string { return Filter(q.Cluster, q.Kind, q.Name) }

// ErrStop is what a handler returns to end [Stream.History] without an error.
var ErrStop = errors.New("no more records are wanted")

// History hands over, oldest first, every record that q selects and that is
// stored now. It stops at handle's first error and returns it.
func (s *Stream) History(ctx context.Context, q Query, handle func(*events.Record) error) error {
	r := reading{s: s, query: q, handle: handle}
	if q.Follow {
		return r.follow(ctx)
	}
	for {
		after := r.query.After
		err := r.once(ctx)
		if errors.Is(err, ErrStop) {
			return nil
		}
		// A consumer expires under a reader as slow as a pager: go on from there.
		if err == nil || r.failed != nil || ctx.Err() != nil || r.query.After == after {
			return err
		}
	}
}

// follow reads until ctx ends or handle fails, and resumes after every outage.
func (r *reading) follow(ctx context.Context) error {
	delays := retry.Forever(100*time.Millisecond, 2*time.Second)
	for {
		after := r.query.After
		err := r.once(ctx)
		switch {
		case r.failed != nil:
			return r.failed
		case ctx.Err() != nil:
			return nil
		case r.created.IsZero():
			return err // it never worked
		case r.query.After != after:
			delays.Reset()
		}
		zerolog.Ctx(ctx).Debug().Err(err).Msg("lost track of the stream; resuming")
		retry.Sleep(ctx, delays.NextBackOff())
	}
}

// reading is a walk through history that can resume.
type reading struct {
	s       *Stream
	query   Query
	handle  func(*events.Record) error
	created time.Time
	failed  error // handle's
}

var errEnd = errors.New("end of history")

func (r *reading) once(ctx context.Context) error {
	info, err := r.s.Info(ctx, Events)
	if err != nil {
		return err
	}
	if r.query.After > info.State.LastSeq || !r.created.IsZero() && !r.created.Equal(info.Created) {
		if !r.query.Follow && !r.created.IsZero() {
			return errors.New("the stream was wiped while it was being read")
		}
		r.query.After = 0
	}
	c, err := r.s.open(ctx, Events, r.query.filter(), r.query.After+1)
	if err != nil {
		return err
	}
	r.created, c.slow = info.Created, r.query.Slow
	if r.query.Through > r.query.After {
		c.wanted = r.query.Through - r.query.After
	}

	ctx, stop := context.WithCancelCause(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer stop(nil)
	if !r.query.Follow {
		whole := r.query == Query{}
		running.Go(func() {
			if err := c.drain(ctx, info.State.LastSeq); err != nil {
				stop(err)
			} else if whole && c.skipped(c.stream.State.LastSeq) {
				r.s.suspect.Store(true)
			}
			stop(errEnd)
		})
	}
	err = c.run(ctx, func(msg Message) error {
		if r.query.Through != 0 && msg.Sequence > r.query.Through {
			return errEnd
		}
		r.query.After = msg.Sequence
		if record := msg.Record(); r.query.Name == "" || r.query.Name == record.Name {
			r.failed = r.handle(record)
		}
		return r.failed
	})
	if r.failed != nil || errors.Is(err, errEnd) {
		return r.failed
	}
	return err
}
