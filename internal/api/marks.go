package api

import (
	"cmp"
	"slices"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/report/availability"
	"github.com/rollcall/rollcall/internal/report/source"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/text"
)

// maxMarks is the most incidents in one reply, which then has about a megabyte.
const maxMarks = 5000

// Marks is the reply of /api/v1/marks: what a time axis shows.
type Marks struct {
	// Incidents are the open ones, worst first, and then the newest. One that was
	// merged into another is left out.
	Incidents []MarkedIncident `json:"incidents"`
	// Gaps are the times in which some of the clusters went unwatched, oldest first.
	Gaps  []MarkedGap `json:"gaps"`
	Notes []string    `json:"notes,omitempty"`
}

// MarkedIncident is what a bar shows of an incident. The fields are those of its item.
type MarkedIncident struct {
	Cluster   string          `json:"cluster"`
	Name      string          `json:"name"`
	Severity  events.Severity `json:"severity"`
	Reason    string          `json:"reason"`
	Kind      events.Kind     `json:"kind,omitempty"`
	Object    string          `json:"object,omitempty"`
	Pool      string          `json:"pool,omitempty"`
	Zone      string          `json:"zone,omitempty"`
	Nodes     []string        `json:"nodes,omitempty"`
	MoreNodes int             `json:"moreNodes,omitempty"`
	Opened    time.Time       `json:"opened"`
	Recovered time.Time       `json:"recovered,omitzero"`
	Closed    time.Time       `json:"closed,omitzero"`
	Planned   bool            `json:"planned,omitempty"`
	Silenced  bool            `json:"silenced,omitempty"`
}

// MarkedGap is a time in which some work was not done. One that goes on ends at the present.
type MarkedGap struct {
	From  time.Time `json:"from"`
	Until time.Time `json:"until"`
}

func (s *server) marks(q *request) (any, error) {
	period := stream.Period{Since: cmp.Or(q.moment("since"), q.now.Add(-report.RecentIncidents)), Until: q.moment("until")}
	state, err := s.state(q)
	if err != nil {
		return nil, err
	}
	kind, err := report.FindKind("incidents")
	if err != nil {
		return nil, err
	}
	query := report.Query{Clusters: q.clusters, Since: period.Since}
	listing, err := state.Recall(q.Context(), kind, query).Select(kind, query)
	if err != nil {
		return nil, err
	}
	gaps, err := (&source.Source{Stream: s.Mirror.Stream()}).Gaps(q.Context(), q.clusters, period)
	if err != nil {
		return nil, err
	}

	reply := Marks{Incidents: markIncidents(listing.Items, period.Until), Gaps: markGaps(gaps), Notes: slices.Concat(state.Caveats, listing.Notes)}
	if extra := len(reply.Incidents) - maxMarks; extra > 0 {
		reply.Incidents = reply.Incidents[:maxMarks]
		reply.Notes = append(reply.Notes, "The oldest "+text.Count(extra, "incident")+" did not fit. Choose a shorter period, or one cluster.")
	}
	return reply, nil
}

// markIncidents leaves out those that opened after until, unless that is zero.
func markIncidents(items []report.Item, until time.Time) []MarkedIncident {
	marked := []MarkedIncident{}
	for _, item := range items {
		i := item.(report.Incident)
		if i.MergedInto != "" || !until.IsZero() && i.Opened.After(until) {
			continue
		}
		marked = append(marked, MarkedIncident{
			Cluster: i.Cluster, Name: i.Name, Severity: i.Severity, Reason: i.Reason, Kind: i.Kind, Object: i.Object,
			Pool: i.Pool, Zone: i.Zone, Nodes: i.Nodes, MoreNodes: i.MoreNodes,
			Opened: i.Opened, Recovered: i.Recovered, Closed: i.Closed, Planned: i.Planned, Silenced: i.Silenced(),
		})
	}
	slices.SortStableFunc(marked, func(a, b MarkedIncident) int { return cmp.Or(b.urgency()-a.urgency(), b.Opened.Compare(a.Opened)) })
	return marked
}

// urgency is the rank of the severity, 0 while it is silenced, and -1 once it is over.
func (i MarkedIncident) urgency() int {
	if !i.Closed.IsZero() || !i.Recovered.IsZero() {
		return -1
	}
	if i.Silenced {
		return 0
	}
	return i.Severity.Rank()
}

// markGaps merges the gaps of all clusters and roles, as one outage leaves hundreds.
func markGaps(byCluster map[string][]events.Gap) []MarkedGap {
	var all []availability.Gap
	for _, gaps := range byCluster {
		for _, gap := range gaps {
			all = append(all, availability.Gap{From: gap.From.UnixMilli(), Until: gap.To.UnixMilli()})
		}
	}
	marked := []MarkedGap{}
	for _, gap := range availability.Merge(all) {
		marked = append(marked, MarkedGap{From: time.UnixMilli(gap.From).UTC(), Until: time.UnixMilli(gap.Until).UTC()})
	}
	return marked
}
