package api

import (
	"cmp"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/report/source"
	"github.com/rollcall/rollcall/internal/report/timeline"
	"github.com/rollcall/rollcall/internal/stream"
)

const (
	defaultChanges = 100
	maxChanges     = 1000
)

func (q *request) filter() timeline.Filter {
	filter := timeline.Filter{Clusters: q.clusters, Name: q.values.Get("name"), Text: q.values.Get("q"), Since: q.moment("since"), Until: q.moment("until")}
	for _, name := range q.values["kind"] {
		kind, err := report.FindKind(name)
		if err != nil || kind.Events() == nil {
			q.mistake("kind: %.70q is not a kind of event", name)
		}
		filter.Kinds = append(filter.Kinds, kind.Events()...)
	}
	return filter
}

func queryFor(filter timeline.Filter) stream.Query {
	ref := filter.Narrowest()
	return stream.Query{Cluster: ref.Cluster, Kind: ref.Kind, Name: ref.Name}
}

// Changes is the reply of /api/v1/changes.
type Changes struct {
	// Items are one page of changes, oldest first.
	Items []timeline.Change `json:"items"`
	// More says that another page follows: a newer one if after was given, and
	// otherwise an older one.
	More bool `json:"more"`
	// Total counts those that match, returned or not. With More there may be others.
	Total int `json:"total"`
	// Start is the time of the first stored event of the objects chosen.
	Start time.Time `json:"start,omitzero"`
	// Notes say what history lacks.
	Notes []string `json:"notes,omitempty"`
}

func (s *server) changes(q *request) (any, error) {
	filter := q.filter()
	chosen := queryFor(filter)
	query := stream.PageQuery{
		Query: chosen, Period: stream.Period{Since: filter.Since, Until: filter.Until},
		Match: func(record *events.Record) bool { return filter.Concerns(record.Ref) && filter.Within(record) },
		Limit: min(cmp.Or(q.count("limit"), defaultChanges), maxChanges), Forward: q.values.Get("after") != "",
	}
	query.After = uint64(q.count("after"))
	before := uint64(q.count("before"))
	if before == 0 && q.values.Get("before") != "" {
		q.mistake("before: sequences begin at 1")
	}
	if q.err != nil {
		return nil, q.err
	}

	ctx, history := q.Context(), s.Mirror.Stream()
	var page stream.Page
	if before != 1 {
		var err error
		query.Through = max(before, 1) - 1
		if page, err = history.Page(ctx, query); err != nil {
			return nil, err
		}
	}
	previous, err := history.Previous(ctx, chosen, page.Records)
	if err != nil {
		return nil, err
	}
	reply := Changes{Items: make([]timeline.Change, len(page.Records)), More: page.Seen > query.Limit, Total: page.Seen}
	for i, record := range page.Records {
		reply.Items[i] = timeline.Compare(previous[i], record)
	}

	first, err := history.First(ctx, chosen, filter.Concerns)
	if err != nil {
		return nil, err
	}
	if first != nil {
		reply.Start = first.Time().UTC()
	}
	// The notes concern the time that this page covers.
	covered := query.Period
	if len(page.Records) > 0 {
		oldest, newest := page.Records[0].Time(), page.Records[len(page.Records)-1].Time()
		if reply.More && !query.Forward || query.After > 0 {
			covered.Since = oldest
		}
		if reply.More && query.Forward || before > 0 {
			covered.Until = newest
		}
	}
	reply.Notes, err = (&source.Source{Stream: history}).Omissions(ctx, filter.Clusters, covered)
	return reply, err
}
