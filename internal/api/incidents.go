package api

import (
	"cmp"
	"errors"
	"net/http"

	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/report/availability"
	"github.com/rollcall/rollcall/internal/report/postmortem"
	"github.com/rollcall/rollcall/internal/report/source"
)

// defaultRows is how many rows of availability are returned, unless a request says.
const defaultRows = 1000

func (s *server) incidentEndpoints(cluster param) []endpoint {
	return []endpoint{
		{
			pattern: "availability", summary: "For how long nodes were up, down and unobserved, worst first.",
			reply: availability.Report{}, get: s.availability, history: true,
			params: []param{
				cluster,
				{name: "since", description: "The start of the window, 30d unless given: " + momentForms + "."},
				{name: "until", description: "Its end, now unless given: " + momentForms + "."},
				{name: "by", description: "What to give a row for: cluster unless given.", values: availability.Groupings()},
				{name: "steps", typ: "integer", description: "Also divide each row's time into this many equal parts, 400 at most."},
				{name: "limit", typ: "integer", description: "The most rows to return: 1000 unless given."},
			},
		},
		{
			pattern: "postmortem", summary: "The first draft of an incident's post-mortem.",
			reply: PostMortem{}, get: s.postMortem, history: true,
			params: []param{cluster, {name: "name", description: "The incident's id. It is required."}},
		},
	}
}

func (s *server) availability(q *request) (any, error) {
	query := availability.Query{
		Clusters: q.clusters, Since: q.moment("since"), Until: q.moment("until"), By: q.values.Get("by"),
		Steps: q.count("steps"), Limit: cmp.Or(q.count("limit"), defaultRows),
	}
	if q.err != nil {
		return nil, q.err
	}
	reply, err := (&source.Source{Stream: s.Mirror.Stream()}).Availability(q.Context(), query)
	if errors.Is(err, availability.ErrBadQuery) {
		return nil, errorf(http.StatusBadRequest, "%v", err)
	}
	return reply, err
}

// PostMortem is the reply of /api/v1/postmortem.
type PostMortem struct {
	// Markdown is what rollcall explain incident ID -o markdown prints.
	Markdown string `json:"markdown"`
}

func (s *server) postMortem(q *request) (any, error) {
	id := q.values.Get("name")
	if id == "" {
		q.mistake("name: give the incident's id")
	}
	state, err := s.state(q)
	if err != nil {
		return nil, err
	}
	kind, err := report.FindKind("incident")
	if err != nil {
		return nil, err
	}
	e, err := state.Explain(q.Context(), kind, id, q.clusters...)
	if err != nil {
		return nil, err
	}
	return PostMortem{Markdown: postmortem.Draft(e)}, nil
}
