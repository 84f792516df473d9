package report

import (
	"maps"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// Status is the fleet at a glance.
type Status struct {
	// Time is the moment shown, and Past says that it is not the present.
	Time time.Time `json:"time"`
	Past bool      `json:"past,omitempty"`
	// Heartbeat is when a worker was last heard from. It is absent if none ever
	// was, for a past moment and for a one-off run.
	Heartbeat time.Time `json:"heartbeat,omitzero"`
	// Clusters and Findings are ordered worst first.
	Clusters []Cluster `json:"clusters"`
	Findings []Finding `json:"findings"`
	// Nodes are counted by verdict, and Other, the objects of outside workers,
	// by kind.
	Nodes Counts `json:"nodes"`
	Other Counts `json:"other,omitempty"`
	// Workers counts live members by role. It is absent where there is no roster.
	Workers Counts `json:"workers,omitzero"`
	// Pauses and Silences are those in force.
	Pauses   []Pause   `json:"pauses,omitempty"`
	Silences []Silence `json:"silences,omitempty"`
	// Reserved has, for each role, the clusters that only workers which name
	// them may serve.
	Reserved map[string][]string `json:"reserved,omitempty"`
	// StreamFill is how much of its byte limit the stream uses, from 0 to 1.
	StreamFill float64 `json:"streamFill"`
}

// Status sums up some clusters, or all if none is named.
func (s *State) Status(clusters ...string) Status {
	status := Status{
		Time: s.Now.UTC(), Past: s.Past, StreamFill: s.StreamFill,
		Clusters: []Cluster{}, Findings: []Finding{}, Nodes: Counts{}, Other: Counts{},
	}
	names := slices.AppendSeq(s.clusters(clusters, inBoth), maps.Keys(s.Summaries))
	slices.Sort(names)
	names = slices.Compact(names)
	summaries := make([]Summary, len(names))
	var group errgroup.Group // decoding is most of the work, and clusters share none
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, name := range names {
		group.Go(func() error { summaries[i] = s.Summary(name); return nil })
	}
	_ = group.Wait() // nothing above fails

	for i, name := range names {
		status.add(s.scope(name), summaries[i])
	}
	slices.SortStableFunc(status.Clusters, worseCluster)
	slices.SortStableFunc(status.Findings, worseFinding)
	if s.Roster != nil {
		s.addRoster(&status, clusters)
	}
	return status
}

func (status *Status) add(c *scope, sum Summary) {
	if sum.Cluster != nil {
		status.Clusters = append(status.Clusters, *sum.Cluster)
		status.Nodes.add(sum.Cluster.Nodes)
		status.Other.add(sum.Cluster.Other)
	}
	for _, f := range sum.Findings {
		status.Findings = append(status.Findings, c.finding(f))
	}
	status.Pauses = append(status.Pauses, sum.Pauses...)
	status.Silences = append(status.Silences, sum.Silences...)
}

func (s *State) addRoster(status *Status, clusters []string) {
	status.Workers = Counts{}
	for _, m := range s.Roster.Live() {
		status.Workers[m.Role]++
	}
	for _, m := range s.Roster.Members {
		if m.Seen.After(status.Heartbeat) {
			status.Heartbeat = m.Seen.UTC()
		}
	}
	status.Reserved = map[string][]string{}
	for role, reserved := range s.Roster.Reserved {
		for _, cluster := range reserved {
			if len(clusters) == 0 || slices.Contains(clusters, cluster) {
				status.Reserved[role] = append(status.Reserved[role], cluster)
			}
		}
	}
}

func (c Counts) add(other Counts) {
	for state, n := range other {
		c[state] += n
	}
}

// Tabulate returns the table of some items of a built-in kind, in their order.
func Tabulate[T Item](s *State, items []T, wide bool) *Table {
	l := Listing{sorted: true}
	for _, item := range items {
		l.Items = append(l.Items, item)
	}
	kinds := Kinds()
	l.kind = kinds[slices.IndexFunc(kinds, func(k Kind) bool { _, ok := k.Zero().(T); return ok })]
	return s.Table(l, wide)
}
