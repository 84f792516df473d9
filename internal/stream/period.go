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
	if spans := s.index(ctx, info).segments(span{0, info.State.LastSeq}, since, time.Time{}); len(spans) > 0 {
		return spans[0].after, nil
	}
	return info.State.LastSeq, nil
}

// Versions remembers each object's last record.
type Versions interface {
	Reset()
	Note(*events.Record)
}

// During is [Stream.History] for a period, and returns the sequence that it has read
// up to. It skips most records of other times, but not all. After each skip it gives
// versions, unless that is nil, the objects as they were by then.
func (s *Stream) During(ctx context.Context, q Query, p Period, versions Versions, handle func(*events.Record) error) (through uint64, err error) {
	info, err := s.Info(ctx, Events)
	if err != nil {
		return 0, err
	}
	x, end := s.index(ctx, info), info.State.LastSeq
	spans := x.segments(span{0, end}, p.Since, p.Until)
	if end == x.head().Through {
		spans = append(spans, span{end, end}) // a reader that goes on to follow needs the last versions
	}
	for _, next := range joined(spans) {
		if versions != nil && next.after > 0 {
			versions.Reset()
			if err := s.replay(ctx, x, q, []string{q.filter()}, next.after, next.after, versions.Note); err != nil {
				return 0, err
			}
		}
		if err := s.readSpans(ctx, q, []span{next}, handle); err != nil {
			return 0, err
		}
	}
	return end, nil
}

// replay hands over, of what q selects, at least each object's last record as of the
// sequence from, and then every record up to through. It may leave out the objects
// that the filters do not match.
func (s *Stream) replay(ctx context.Context, x index, q Query, filters []string, from, through uint64, note func(*events.Record)) error {
	after, err := s.load(ctx, x, x.upTo(from), filters, func(msg Message) error { note(msg.Record()); return nil })
	if err != nil {
		return err
	}
	return s.readSpans(ctx, q, []span{{after, through}}, func(record *events.Record) error { note(record); return nil })
}

// readSpans hands over what q selects in spans, which are in order.
func (s *Stream) readSpans(ctx context.Context, q Query, spans []span, handle func(*events.Record) error) error {
	for _, next := range joined(spans) {
		if next.after == next.through {
			continue
		}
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
	last, place := map[events.Ref]*events.Record{}, map[uint64]int{}
	for i, record := range records {
		last[record.Ref], place[record.Sequence] = nil, i
	}
	previous := make([]*events.Record, len(records))
	from, through := records[0].Sequence-1, records[len(records)-1].Sequence
	err = s.replay(ctx, s.index(ctx, info), q, narrowTo(records), from, through, func(record *events.Record) {
		before, wanted := last[record.Ref]
		if !wanted {
			return
		}
		if i, ok := place[record.Sequence]; ok {
			previous[i] = before
		}
		last[record.Ref] = record
	})
	return previous, err
}

// narrowTo returns a filter for each cluster and kind that some records are of.
func narrowTo(records []*events.Record) []string {
	filters := make([]string, len(records))
	for i, record := range records {
		filters[i] = Filter(record.Cluster, record.Kind, "")
	}
	slices.Sort(filters)
	return slices.Compact(filters)
}
