package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/report/findings"
	"github.com/rollcall/rollcall/workers"
)

// Finding is an open finding. Its name is that of the object concerned.
type Finding struct {
	Meta
	events.OpenFinding
	// Since stands here so that it always shows.
	Since time.Time `json:"since"`
	// ID is the name of its event: kind/name/reason.
	ID string `json:"id"`

	cluster workers.View
}

func findingKind() Kind {
	return Kind{
		Plural: "findings", Singular: "finding", Aliases: []string{"fi"}, Event: events.KindFinding,
		lister: spec[Finding]{
			items:  (*scope).findings,
			hidden: func(f Finding) bool { return f.MergedInto != "" },
			worse:  worseFinding,
			// A finding goes by the names that would silence it.
			spelled: func(f Finding, name string) bool {
				return slices.Contains(findings.Names(f.cluster, f.Kind, f.Name), name)
			},
			place: inBoth,
			filters: []filter[Finding]{
				by("severity", func(f Finding) events.Severity { return f.Severity },
					events.SeverityCritical, events.SeverityWarning, events.SeverityInfo),
				by("kind", func(f Finding) events.Kind { return f.Kind }),
				by("reason", func(f Finding) string { return f.Reason }),
			},
			columns: []column[Finding]{
				col("SEVERITY", Finding.SeverityCell),
				col("REASON", func(f Finding) Cell { return textCell(f.Reason) }),
				col("OBJECT", func(f Finding) Cell { return textCell(f.Object()) }),
				col("SINCE", func(f Finding) Cell { return age(f.Since) }),
				wideCol("INCIDENT", func(f Finding) Cell { return textCell(f.Incident) }),
				wideCol("COVERS", func(f Finding) Cell { return number(f.Covers) }),
				wideCol("MERGED-INTO", func(f Finding) Cell { return textCell(f.MergedInto) }),
				wideCol("SILENCED-BY", func(f Finding) Cell { return textCell(f.SilencedBy) }),
				col("MESSAGE", func(f Finding) Cell { return textCell(f.Message) }),
			},
		},
	}
}

// findings returns all of the cluster's findings, merged ones included. They are
// gathered anew, so they do not depend on a triage worker.
func (c *scope) findings(string) []Finding {
	gathered := c.assess().Findings
	found := make([]Finding, len(gathered))
	for i, f := range gathered {
		found[i] = c.finding(f)
	}
	return found
}

func (c *scope) finding(f events.OpenFinding) Finding {
	id := findings.Name(f.Finding)
	return Finding{Meta: Meta{Cluster: c.Name, Name: f.Name, id: id}, OpenFinding: f, Since: f.Since, ID: id, cluster: c}
}

func (c *scope) assess() findings.Assessment {
	return findings.NewIndex(c.Unsorted()...).Assess(findings.Input{
		Cluster: c.Name, View: c, Fleet: c.View.Cluster(events.Fleet), Pipeline: c.Pipeline(c.Name), Now: c.Now,
	})
}

// Findings returns the findings of some clusters, or all, and of the fleet. Those
// that a common cause stands for are among them.
func (s *State) Findings(clusters ...string) []Finding {
	var all []Finding
	for _, cluster := range s.clusters(clusters, inBoth) {
		all = append(all, s.scope(cluster).findings("")...)
	}
	return all
}

// open drops the findings that a common cause stands for.
func open(findings []Finding) []Finding {
	return slices.DeleteFunc(findings, func(f Finding) bool { return f.MergedInto != "" })
}

// MutedBy reports whether a silence of its cluster would mute the finding.
func (f Finding) MutedBy(m findings.Matcher) bool { return m.Mutes(f.cluster, f.Finding) }

// Object returns kind/name, or just the kind where a cluster has only one.
func (f Finding) Object() string {
	if f.Name == events.Self {
		return string(f.Kind)
	}
	return string(f.Kind) + "/" + f.Name
}

// SeverityCell shows the severity, and whether the finding is silenced.
func (f Finding) SeverityCell() Cell {
	if f.Silenced() {
		return Cell{Text: string(f.Severity) + ",silenced", Tone: ToneMuted}
	}
	return toned(f.Severity)
}

// Urgency is the rank of the severity, or 0 while the finding is silenced.
func (f Finding) Urgency() int {
	if f.Silenced() {
		return 0
	}
	return f.Severity.Rank()
}

// worseFinding puts the urgent first, then causes, then the newest.
func worseFinding(a, b Finding) int {
	return cmp.Or(b.Urgency()-a.Urgency(), b.Covers-a.Covers, b.Since.Compare(a.Since))
}
