package stream

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/retry"
	"github.com/rollcall/rollcall/internal/stream/view"
	"github.com/rollcall/rollcall/internal/text"
)

// guardEvery is how often a guard looks while all is well.
const guardEvery = 10 * time.Second

// Guard has a mirror that does not run yet look for lost events before it adopts a
// view. The returned function goes on looking, and keeps [Stream.Fault] current, until
// its context ends. Both take the permissions of a hub; what is refused is left out.
func (m *Mirror) Guard() (run func(context.Context) error) {
	m.guarded = true
	return func(ctx context.Context) error {
		m.s.guard(ctx)
		return nil
	}
}

func (s *Stream) guard(ctx context.Context) {
	log := zerolog.Ctx(ctx)
	checks := []func(context.Context) error{s.Audit}
	if s.opts.Store == nil {
		checks = append(checks, s.CheckStorage)
	}
	var fault error
	for wait := guardEvery; retry.Sleep(ctx, wait); {
		wait = guardEvery
		var allowed []func(context.Context) error
		for _, check := range checks {
			err := check(ctx)
			if errors.Is(err, ErrRefused) {
				log.Warn().Err(err).Msg("leaving out a check of the stream's storage")
				continue
			}
			allowed = append(allowed, check)
			if err != nil {
				log.Debug().Err(err).Msg("could not check the stream's storage")
				wait = checkInterval
			}
		}
		checks = allowed

		before := fault
		fault = s.Fault()
		if fault != nil && before == nil {
			log.Error().Err(fault).Msg("storage is failing")
		} else if fault == nil && before != nil {
			log.Info().Msg("storage works again")
		}
	}
	// The last mark covers all that this process has seen.
	last, cancel := retry.Linger(ctx, time.Second)
	defer cancel()
	_ = s.Audit(last)
}

// auditView looks for a loss, with what the mirror's view has and the next one lacks.
func (m *Mirror) auditView(ctx context.Context, next *view.View) {
	reverted, absent := regressions(&m.view, next)
	if len(reverted) > 0 {
		// The next view may have come from a replica that lags.
		last, err := m.s.askLeader(ctx, leaderQuery{LastOf: reverted[0].Subject()})
		if err != nil || last.Sequence >= reverted[0].Sequence {
			reverted = nil
		}
	}
	err := m.s.audit(ctx, func(lost bool) {
		// An absent object is no sign by itself: it may have been deleted and swept meanwhile.
		if gone := slices.Concat(reverted, absent); len(gone) > 0 && (lost || len(reverted) > 0) {
			m.s.losses.add([]string{describeGone(gone)}, slices.DeleteFunc(gone, func(r *events.Record) bool { return !saidByPeople(r) })...)
		}
	})
	if err != nil {
		zerolog.Ctx(ctx).Debug().Err(err).Msg("could not audit the stream")
	}
}

// regressions returns the records of old whose objects have an earlier one in next,
// and those of objects that next lacks.
func regressions(old, next *view.View) (reverted, absent []*events.Record) {
	for _, was := range old.All() {
		switch now := next.Last(was.Ref); {
		case was.Sequence == unstored, next.Omits(was.Ref):
		case now == nil && !was.Deleted() && was.Kind != events.KindWrite:
			absent = append(absent, was)
		case now != nil && now.Sequence < was.Sequence && !now.Stored.After(was.Stored):
			reverted = append(reverted, was)
		}
	}
	return reverted, absent
}

func saidByPeople(record *events.Record) bool {
	return !record.Deleted() && (record.Kind == events.KindPause || record.Kind == events.KindSilence)
}

// describeGone names a few of the objects whose last events are lost.
func describeGone(records []*events.Record) string {
	names := make([]string, len(records))
	for i, record := range records {
		names[i] = text.Excerpt(record.String(), 100)
	}
	return fmt.Sprintf("the last event is gone for %s (%s)", text.Count(len(records), "object"), text.Some(names, namedObjects))
}
