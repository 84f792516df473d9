package api

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/report/timeline"
)

const momentForms = "RFC 3339, or an age such as 15m"

func (s *server) endpoints() []endpoint {
	var (
		cluster = param{name: "cluster", description: "Only these clusters, by name or display name.", repeats: true}
		at      = param{name: "at", description: "A past moment: " + momentForms + "."}
		kind    = param{name: "kind", description: "Only events of these kinds.", repeats: true}
		name    = param{name: "name", description: "Only what goes by this name."}
		since   = param{name: "since", description: "Only events from this moment on: " + momentForms + "."}
		listing = []param{
			cluster, at, name,
			{name: "selector", description: "A Kubernetes label selector."},
			{name: "all", typ: "boolean", description: "Add findings that a common cause stands for, and silences that have ended."},
			{name: "sort-by", description: "A column of the CLI's table, or a JSON path such as .since."},
			{name: "limit", typ: "integer", description: "The most items to return. Absent means all."},
			{name: "continue", description: "The continue value of the page before."},
		}
	)
	all := []endpoint{
		{pattern: "status", summary: "The fleet at a glance, worst first.", params: []param{cluster, at}, reply: Status{}, get: s.status},
		{pattern: "nodemap", summary: "Every node in a few bytes, by cluster and name.", params: []param{cluster, at}, reply: NodeMap{}, get: s.nodeMap},
		{
			pattern: "search", summary: "Clusters, nodes, Services, groups, health checks and incidents by name, gone ones too.", reply: report.Matches{}, get: s.search,
			params: []param{
				cluster, {name: "q", description: "A name or a part of one, KIND/NAME, or an IP address."},
				{name: "limit", typ: "integer", description: "How many to return: 20 unless given, and at most 100."},
			},
		},
		{
			pattern: "reachmatrix", summary: "The paths between one cluster's nodes, summed up by zone and by pool.",
			params: []param{cluster, at}, reply: report.ReachMatrix{}, get: s.reachMatrix,
		},
		{
			pattern: "marks", summary: "Incidents in a few bytes each, and the times when nobody was watching.", reply: Marks{}, get: s.marks, history: true,
			params: []param{
				cluster, {name: "since", description: "The start of the period, 7d unless given: " + momentForms + "."},
				{name: "until", description: "Its end, now unless given: " + momentForms + "."},
			},
		},
		{pattern: "explain/{kind}/{name...}", summary: "All that is known of one item, joined.", params: []param{cluster, at}, reply: report.Explanation{}, get: s.explain},
		{
			pattern: "changes", summary: "A page of events, the latest unless told otherwise, each as the fields that it changed.", reply: Changes{}, get: s.changes, history: true,
			params: []param{
				cluster, kind, name, since,
				{name: "q", description: "Only objects whose name holds this text, in any letter case. A finding's name ends with its reason."},
				{name: "until", description: "Only events up to this moment: " + momentForms + "."},
				{name: "limit", typ: "integer", description: "How many to return: 100 unless given, and at most 1000."},
				{name: "before", typ: "integer", description: "Only events below this sequence. For the next older page, give the first item's."},
				{name: "after", typ: "integer", description: "The first events above this sequence, and not the latest. " +
					"For the next newer page, give the last item's. With since, 0 begins at that moment."},
			},
		},
		{
			pattern: "events", summary: "Stored events and then new ones, as server-sent CloudEvents. Resume with the header Last-Event-ID.",
			reply: json.RawMessage{}, follow: s.events,
			params: []param{cluster, kind, name, since, {name: "after", description: "Stands in for the header Last-Event-ID."}},
		},
		{pattern: "live", summary: "New changes as server-sent events, with a pulse. It drops what a slow client misses.", params: []param{cluster}, reply: timeline.Change{}, follow: s.live},
		{pattern: "openapi.json", summary: "This document.", reply: map[string]any{}, get: func(*request) (any, error) { return document(s.endpoints()), nil }},
	}

	all = append(all, s.incidentEndpoints(cluster)...)

	anyFilter := slices.Clone(listing)
	for _, k := range report.Kinds() {
		common := slices.Clone(listing)
		if k.Closes() {
			common = append(common,
				param{name: "since", description: "Only those that were open at or after this moment, 7d unless given: " + momentForms + "."},
				param{name: "open", typ: "boolean", description: "Only those that are open."})
		}
		params := slices.Clone(common)
		for _, f := range k.Filters() {
			p := param{name: f.Name, description: "Only items with one of these values.", repeats: true}
			if !slices.ContainsFunc(anyFilter, func(other param) bool { return other.name == p.name }) {
				anyFilter = append(anyFilter, p)
			}
			p.values = f.Values
			params = append(params, p)
		}
		all = append(all, endpoint{
			pattern: k.Plural, summary: "List " + k.Plural + ".", params: params, reply: listOf{k.Zero()}, history: k.Closes(),
			get: func(q *request) (any, error) { return s.list(q, k, common) },
		})
	}
	all = append(all,
		endpoint{
			pattern: "{kind}", summary: "List any other kind of event, such as an outside worker's, or a kind by its short name.",
			params: anyFilter, reply: listOf{}, get: byKind(func(q *request, k report.Kind) (any, error) { return s.list(q, k, listing) }),
		},
		endpoint{pattern: "{kind}/{name...}", summary: "One item of a listing.", params: []param{cluster, at}, reply: report.Meta{}, get: byKind(s.item)},
	)
	// Whatever takes clusters by name takes them by label too.
	for i, e := range all {
		if slices.ContainsFunc(e.params, func(p param) bool { return p.name == cluster.name }) {
			all[i].params = append(slices.Clone(e.params), param{
				name: clusterSelector, description: "Only clusters whose present labels match this Kubernetes label selector.",
			})
		}
	}
	return all
}

func byKind(get func(*request, report.Kind) (any, error)) func(*request) (any, error) {
	return func(q *request) (any, error) {
		kind, err := report.FindKind(q.PathValue("kind"))
		if err != nil {
			return nil, err
		}
		return get(q, kind)
	}
}

// list takes every parameter but the common ones for a filter.
func (s *server) list(q *request, kind report.Kind, common []param) (any, error) {
	query := report.Query{
		Clusters: q.clusters, Name: q.values.Get("name"), Selector: q.values.Get("selector"),
		All: q.flag("all"), SortBy: q.values.Get("sort-by"), Limit: q.count("limit"), Continue: q.values.Get("continue"),
		Since: q.moment("since"), Open: q.flag("open"), Where: map[string][]string{},
	}
	if kind.Event == "" {
		query.Clusters = q.values["cluster"] // naming none lists each worker once
	}
	for name, values := range q.values {
		if !slices.ContainsFunc(common, func(p param) bool { return p.name == name }) {
			// As in the CLI, an empty value asks for items without one, and not for all.
			query.Where[name] = values
			if len(values) == 0 {
				query.Where[name] = []string{""}
			}
		}
	}
	state, err := s.state(q)
	if err != nil {
		return nil, err
	}
	listing, err := state.Recall(q.Context(), kind, query).Select(kind, query)
	listing.Notes = slices.Concat(state.Caveats, listing.Notes)
	return listing, err
}

func (s *server) item(q *request, kind report.Kind) (any, error) {
	if q.PathValue("name") == "" {
		return s.list(q, kind, []param{{name: "cluster"}, {name: "at"}})
	}
	state, err := s.state(q)
	if err != nil {
		return nil, err
	}
	state = state.Recall(q.Context(), kind, report.Query{Clusters: q.clusters, Name: q.PathValue("name")})
	return state.One(kind, q.PathValue("name"), q.clusters...)
}

func (s *server) explain(q *request) (any, error) {
	kind, err := report.FindKind(q.PathValue("kind"))
	if err != nil {
		return nil, err
	}
	state, err := s.state(q)
	if err != nil {
		return nil, err
	}
	e, err := state.Explain(q.Context(), kind, q.PathValue("name"), q.clusters...)
	if err != nil {
		return nil, err
	}
	e.Notes = slices.Concat(state.Caveats, e.Notes)
	return e, nil
}

// Status is the reply of /api/v1/status.
type Status struct {
	report.Status
	// Notes say how far it can be trusted.
	Notes []string `json:"notes,omitempty"`
}

func (s *server) status(q *request) (any, error) {
	state, err := s.state(q)
	if err != nil {
		return nil, err
	}
	return Status{Status: state.Status(q.clusters...), Notes: state.Caveats}, nil
}

// NodeMap is the reply of /api/v1/nodemap.
type NodeMap struct {
	Items []MappedNode `json:"items"`
	Notes []string     `json:"notes,omitempty"`
}

// MappedNode is what a map shows of a node: about a tenth of its item.
type MappedNode struct {
	Cluster string         `json:"cluster"`
	Name    string         `json:"name"`
	Pool    string         `json:"pool,omitempty"`
	Zone    string         `json:"zone,omitempty"`
	Verdict events.Verdict `json:"verdict"`
	// Reason and Since are left out for a healthy node.
	Reason string    `json:"reason,omitempty"`
	Since  time.Time `json:"since,omitzero"`
	// Planned is set while planned work covers the node.
	Planned events.Planned `json:"planned,omitzero"`
}

func (s *server) nodeMap(q *request) (any, error) {
	kind, err := report.FindKind("nodes")
	if err != nil {
		return nil, err
	}
	state, err := s.state(q)
	if err != nil {
		return nil, err
	}
	listing, err := state.Select(kind, report.Query{Clusters: q.clusters})
	if err != nil {
		return nil, err
	}
	reply := NodeMap{Items: make([]MappedNode, len(listing.Items)), Notes: slices.Concat(state.Caveats, listing.Notes)}
	for i, item := range listing.Items {
		n := item.(report.Node)
		reply.Items[i] = MappedNode{Cluster: n.Cluster, Name: n.Name, Pool: n.Pool, Zone: n.Zone, Verdict: n.Verdict, Planned: n.Planned}
		if n.Verdict != events.VerdictHealthy {
			reply.Items[i].Reason, reply.Items[i].Since = n.Reason, n.Since
		}
	}
	return reply, nil
}
