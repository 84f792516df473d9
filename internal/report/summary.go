package report

import (
	"slices"

	"github.com/rollcall/rollcall/events"
)

// SummaryQuestion asks the triage worker of a cluster, or of the fleet, for its
// [Summary]. A release that changes what a summary means must change the question.
const SummaryQuestion = "summary"

// Summary is all that a [Status] takes from one cluster, or from [events.Fleet]. It
// is small, so a process that has the cluster in memory can send it to one that has not.
type Summary struct {
	// Cluster is nil for the fleet, and for a name that only a pause or a silence has.
	Cluster *Cluster `json:"cluster,omitempty"`
	// Findings are the open ones, less those that a common cause stands for.
	Findings []events.OpenFinding `json:"findings,omitempty"`
	// Pauses and Silences are those in force.
	Pauses   []Pause   `json:"pauses,omitempty"`
	Silences []Silence `json:"silences,omitempty"`
	// Clusters, in the fleet's summary, are the names that have a summary of their own.
	Clusters []string `json:"clusters,omitempty"`
}

// Summary sums up a cluster, or the fleet.
func (s *State) Summary(name string) Summary {
	if given, ok := s.Summaries[name]; ok {
		return given
	}
	c := s.scope(name)
	sum := Summary{
		Pauses:   c.pauses(),
		Silences: slices.DeleteFunc(c.silences(), func(s Silence) bool { return !s.inForce() }),
	}
	var found []Finding
	switch {
	case name == events.Fleet:
		sum.Clusters, found = s.View.Clusters(), open(c.findings(""))
	case c.exists():
		sum.Cluster = new(c.summary())
		found = sum.Cluster.findings
	}
	for _, f := range found {
		sum.Findings = append(sum.Findings, f.OpenFinding)
	}
	return sum
}
