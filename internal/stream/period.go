package stream

import (
	"context"
	"slices"
	"time"

	"github.com/rollcall/rollcall/events"
)

// Period is a stretch of history. A zero time sets no bound.
type Period struct{ Since, Until time.Time }

// Start returns a sequence up to which all events are earlier than a moment, so that
// a reader of what has happened since can begin after it.
func (s *Stream) Start(ctx context.Context, since time.Time) (after uint64, err error) {
	info, err := s.Info(ctx, Events)
	if err != nil {
		return 0, err
	}
	return s.index(ctx, info).before(since).Through, nil
}

// During is [Stream.History] for a period, and returns the sequence that it has read
// up to. It skips most records of other times, but not all. With versions, those that
// it hands over first include each object's version at the period's start.
func (s *Stream) During(ctx context.Context, q Query, p Period, versions bool, handle func(*events.Record) error) (through uint64, err error) {
	info, err := s.Info(ctx, Events)
	if err != nil {
		return 0, err
	}
	x := s.index(ctx, info)
	base := x.before(p.Since)
	after := base.Through
	if versions {
		after, err = s.load(ctx, x, base, []string{q.filter()}, func(msg Message) error { return handle(msg.Record()) })
		if err != nil {
			return 0, err
		}
	}
	return info.State.LastSeq, s.readSpans(ctx, q, x.segments(span{after, info.State.LastSeq}, time.Time{}, p.Until), handle)
}

// readSpans hands over what q selects in spans, which are in order.
func (s *Stream) readSpans(ctx context.Context, q Query, spans []span, handle func(*events.Record) error) error {
	for _, next := range joined(spans) {
		q.After, q.Through = next.after, next.through
		if err := s.History(ctx, q, handle); err != nil {
			return err
		}
	}
	return nil
}

// PageQuery selects neighbouring records from history.
type PageQuery struct {
	// Query's After and Through bound the sequences. It must not follow.
	Query
	// Period says which segments need not be read, and Match which records count.
	Period
	Match func(*events.Record) bool
	// Limit is the most records. They are the last that match, or with Forward the first.
	Limit   int
	Forward bool
}

// Page is the answer to a [PageQuery].
type Page struct {
	// Records are oldest first.
	Records []*events.Record
	// Seen counts the records that were found to match. It is above the limit if
	// there are more pages, and otherwise exact.
	Seen int
}

// Page reads from one end of the query's bounds, and no further than it must.
func (s *Stream) Page(ctx context.Context, q PageQuery) (page Page, err error) {
	info, err := s.Info(ctx, Events)
	if err != nil {
		return Page{}, err
	}
	within := span{q.After, info.State.LastSeq}
	if q.Through != 0 {
		within.through = min(within.through, q.Through)
	}
	unread := s.index(ctx, info).segments(within, q.Since, q.Until)

	// Each round reads twice as many segments, so a rare match takes few consumers.
	for n := 1; len(unread) > 0 && page.Seen <= q.Limit; n *= 2 {
		n = min(n, len(unread))
		var spans []span
		if q.Forward {
			spans, unread = unread[:n], unread[n:]
		} else {
			unread, spans = unread[:len(unread)-n], unread[len(unread)-n:]
		}
		room := q.Limit - len(page.Records)
		var found []*events.Record
		err := s.readSpans(ctx, q.Query, spans, func(record *events.Record) error {
			if !q.Match(record) {
				return nil
			}
			page.Seen++
			if len(found) < room {
				found = append(found, record)
			} else if !q.Forward && room > 0 {
				found = append(found[1:], record)
			}
			return nil
		})
		if err != nil {
			return Page{}, err
		}
		if q.Forward {
			page.Records = append(page.Records, found...)
		} else {
			page.Records = slices.Concat(found, page.Records)
		}
	}
	return page, nil
}

// Previous returns, for each of some records that q selects, the version of its
// object that it replaced, or nil. The records are oldest first.
func (s *Stream) Previous(ctx context.Context, q Query, records []*events.Record) ([]*events.Record, error) {
	if len(records) == 0 {
		return nil, nil
	}
	info, err := s.Info(ctx, Events)
	if err != nil {
		return nil, err
	}
	last, place, filters := map[events.Ref]*events.Record{}, map[uint64]int{}, []string{}
	for i, record := range records {
		last[record.Ref], place[record.Sequence] = nil, i
		filters = append(filters, Filter(record.Cluster, record.Kind, ""))
	}
	slices.Sort(filters)

	previous := make([]*events.Record, len(records))
	note := func(record *events.Record) error {
		before, wanted := last[record.Ref]
		if !wanted {
			return nil
		}
		if i, ok := place[record.Sequence]; ok {
			previous[i] = before
		}
		last[record.Ref] = record
		return nil
	}
	x := s.index(ctx, info)
	q.After, err = s.load(ctx, x, x.upTo(records[0].Sequence-1), slices.Compact(filters), func(msg Message) error { return note(msg.Record()) })
	if err != nil {
		return nil, err
	}
	q.Through = records[len(records)-1].Sequence
	return previous, s.History(ctx, q, note)
}
