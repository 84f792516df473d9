package stream

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/stream/view"
	"github.com/rollcall/rollcall/workers"
)

// Past is the state at an earlier moment, and how far it can be trusted.
type Past struct {
	// View has a record that fails with [view.ErrLost] for each object of Lost.
	View *view.View
	// Lost are the objects whose version of that moment may have been removed.
	Lost []events.Ref
	// Horizon is set if history up to this later time has been removed, so that
	// objects may be missing whose names are gone too.
	Horizon time.Time
	// Start is set if the first event in scope is of this later time.
	Start time.Time
}

// SnapshotAt returns each object's last event whose time is not after at.
func (s *Stream) SnapshotAt(ctx context.Context, scope Scope, at time.Time) (Past, error) {
	past, err := s.readPast(ctx, scope, at)
	if errors.Is(err, errOvertaken) {
		return s.readPast(ctx, scope, at)
	}
	return past, err
}

// Horizon returns the earliest moment whose state can be told in full. It is zero
// if no history has been removed.
func (s *Stream) Horizon(ctx context.Context) (time.Time, error) {
	record, err := s.Last(ctx, events.Ref{Cluster: events.Fleet, Kind: events.KindHorizon, Name: events.Self})
	if horizon := workers.Decode[events.Horizon](record).Value; horizon != nil {
		return horizon.Time, nil
	}
	return time.Time{}, err
}

// First returns the first stored record that q selects and match accepts, or nil.
func (s *Stream) First(ctx context.Context, q Query, match func(events.Ref) bool) (first *events.Record, err error) {
	q.Slow = true
	err = s.History(ctx, q, func(record *events.Record) error {
		if !match(record.Ref) {
			return nil
		}
		first = record
		return ErrStop
	})
	return first, err
}

func (s *Stream) readPast(ctx context.Context, scope Scope, at time.Time) (Past, error) {
	info, err := s.Info(ctx, Events)
	if err != nil {
		return Past{}, err
	}
	horizon, err := s.Horizon(ctx)
	if err != nil {
		return Past{}, err
	}
	r := pastReader{Past: Past{View: new(view.View)}, scope: scope, at: at, limit: limitOf(info.Config), later: map[events.Ref]laterVersions{}}

	// Where history has holes, an object is known by its later versions, so those are read too.
	until := slices.MaxFunc([]time.Time{at, horizon, r.limit.until}, time.Time.Compare)
	var base checkpoint
	var outliers []string
	x := s.index(ctx, info)
	if !horizon.After(at) {
		base, outliers = x.before(at)
	}
	for _, subject := range outliers {
		if ref, err := events.ParseSubject(subject); err == nil && scope.has(ref) {
			r.outliers = append(r.outliers, ref)
		}
	}
	after, err := s.load(ctx, x, base, scope.narrowFilters(), func(msg Message) error {
		if record := msg.Record(); !r.readsApart(record.Ref) {
			r.apply(record)
		}
		return nil
	})
	if err != nil {
		return Past{}, err
	}
	spans := x.segments(span{after, info.State.LastSeq}, time.Time{}, until)
	for _, cluster := range slices.DeleteFunc(scope.clusters(), func(name string) bool { return name == events.Fleet }) {
		if err := s.readSpans(ctx, Query{Cluster: cluster}, spans, r.readOfCluster); err != nil {
			return Past{}, err
		}
	}
	// The fleet has few events, and a checkpoint may hold some that are too late.
	if err := s.History(ctx, Query{Cluster: events.Fleet}, r.read); err != nil {
		return Past{}, err
	}
	for _, ref := range r.outliers {
		if err := s.History(ctx, Query{Cluster: ref.Cluster, Kind: ref.Kind, Name: ref.Name}, r.read); err != nil {
			return Past{}, err
		}
	}
	if err := s.confirm(ctx, x, after); err != nil {
		return Past{}, err
	}

	// A sweep moves the horizon before it removes anything, and may have run meanwhile.
	horizon, err = s.Horizon(ctx)
	if err != nil {
		return Past{}, err
	}
	if horizon.After(at) && after > 0 {
		return Past{}, errOvertaken
	}
	if horizon.After(at) {
		r.Horizon = horizon
	}
	r.markLost()
	if !r.begun {
		r.Start, err = s.startAfter(ctx, scope, at)
	}
	return r.Past, err
}

// startAfter returns the time of the first event in scope, if that is after a moment.
func (s *Stream) startAfter(ctx context.Context, scope Scope, at time.Time) (start time.Time, err error) {
	for _, cluster := range scope.clusters() {
		first, err := s.First(ctx, Query{Cluster: cluster}, scope.has)
		switch {
		case err != nil:
			return time.Time{}, err
		case first == nil:
		case !first.Time().After(at):
			return time.Time{}, nil
		case start.IsZero() || first.Time().Before(start):
			start = first.Time()
		}
	}
	return start, nil
}

// pastReader sorts records into those of a moment's state and later ones.
type pastReader struct {
	Past
	scope Scope
	at    time.Time
	limit depthLimit
	// begun says that some record is not later.
	begun bool
	later map[events.Ref]laterVersions
	// outliers are objects of which the checkpoint may hold too late a version.
	outliers []events.Ref
}

// laterVersions describes an object's versions after the moment.
type laterVersions struct {
	first time.Time
	// limited counts those that were stored under a limit for each object.
	limited int64
}

func (r *pastReader) apply(record *events.Record) {
	if r.scope.has(record.Ref) {
		r.begun = true
		r.View.Apply(record)
	}
}

// readsApart reports whether an object's history is read whole, by a query of its own.
func (r *pastReader) readsApart(ref events.Ref) bool {
	return ref.Cluster == events.Fleet || slices.Contains(r.outliers, ref)
}

func (r *pastReader) readOfCluster(record *events.Record) error {
	if r.readsApart(record.Ref) {
		return nil
	}
	return r.read(record)
}

func (r *pastReader) read(record *events.Record) error {
	if !r.scope.has(record.Ref) {
		return nil
	}
	if !record.Time().After(r.at) {
		r.apply(record)
		return nil
	}
	versions, seen := r.later[record.Ref]
	if !seen {
		versions.first = record.Time()
	}
	if !record.Time().After(r.limit.until) {
		versions.limited++
	}
	r.later[record.Ref] = versions
	return nil
}

// markLost finds the objects that have no version of the moment, and may have had one.
// The janitor removes a version only if the next is not after the horizon.
func (r *pastReader) markLost() {
	for ref, versions := range r.later {
		swept := !versions.first.After(r.Horizon)
		pushedOut := r.limit.versions > 0 && versions.limited >= r.limit.versions
		if (swept || pushedOut) && describesFleet(ref.Kind) && r.View.Last(ref) == nil {
			r.Lost = append(r.Lost, ref)
			r.View.Apply(view.Lost(ref, r.at))
		}
	}
	slices.SortFunc(r.Lost, func(a, b events.Ref) int { return strings.Compare(a.String(), b.String()) })
}

// describesFleet is false for rollcall's records of its own work. To make one up for
// a moment that it may not have existed at would show a pause or a failure that never was.
func describesFleet(kind events.Kind) bool {
	switch kind {
	case events.KindFinding, events.KindIncident, events.KindWrite, events.KindFailure,
		events.KindPause, events.KindSilence, events.KindHorizon, events.KindGap:
		return false
	default:
		return true
	}
}
