package api

import (
	"cmp"
	"slices"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/timeline"
)

const (
	defaultChanges = 100
	maxChanges     = 1000
)

// selection chooses events.
type selection struct {
	clusters     []string
	kinds        []events.Kind
	name         string
	since, until time.Time
}

func selectionOf(q *request) selection {
	sel := selection{clusters: q.clusters, name: q.values.Get("name"), since: q.moment("since"), until: q.moment("until")}
	for _, name := range q.values["kind"] {
		kind, err := report.FindKind(name)
		if err != nil || kind.Event == "" {
			q.mistake("kind: %.70q is not a kind of event", name)
		}
		sel.kinds = append(sel.kinds, kind.Event)
	}
	return sel
}

// query narrows the read as far as one subject filter can.
func (sel selection) query() stream.Query {
	query := stream.Query{Name: sel.name}
	if len(sel.clusters) == 1 {
		query.Cluster = sel.clusters[0]
	}
	if len(sel.kinds) == 1 {
		query.Kind = sel.kinds[0]
	}
	return query
}

func (sel selection) concerns(ref events.Ref) bool {
	return (len(sel.clusters) == 0 || slices.Contains(sel.clusters, ref.Cluster)) && (len(sel.kinds) == 0 || slices.Contains(sel.kinds, ref.Kind))
}

// within decodes the record only if there is a bound to compare with.
func (sel selection) within(record *events.Record) bool {
	return (sel.since.IsZero() || !record.Time().Before(sel.since)) && (sel.until.IsZero() || !record.Time().After(sel.until))
}

// Changes is the reply of /api/v1/changes.
type Changes struct {
	// Items are the latest changes, oldest first.
	Items []timeline.Change `json:"items"`
	// Total counts all that match, returned or not.
	Total int `json:"total"`
	// Start is the time of the first stored event of the objects chosen.
	Start time.Time `json:"start,omitzero"`
}

func (s *server) changes(q *request) (any, error) {
	sel, limit := selectionOf(q), min(cmp.Or(q.count("limit"), defaultChanges), maxChanges)
	if q.err != nil {
		return nil, q.err
	}
	type step struct{ before, record *events.Record }
	var (
		reply Changes
		steps []step
		last  = map[events.Ref]*events.Record{}
	)
	err := s.Mirror.Stream().History(q.Context(), sel.query(), func(record *events.Record) error {
		if !sel.concerns(record.Ref) {
			return nil
		}
		if reply.Start.IsZero() {
			reply.Start = record.Time().UTC()
		}
		if sel.within(record) {
			reply.Total++
			steps = append(steps[max(0, len(steps)+1-limit):], step{last[record.Ref], record})
		}
		last[record.Ref] = record
		return nil
	})
	if err != nil {
		return nil, err
	}
	reply.Items = make([]timeline.Change, len(steps))
	for i, step := range steps {
		reply.Items[i] = timeline.Compare(step.before, step.record)
	}
	return reply, nil
}
