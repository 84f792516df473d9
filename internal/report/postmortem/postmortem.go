// Package postmortem writes the first draft of an incident's post-mortem, in Markdown.
// It needs only what the archive keeps, so it works long after history has gone.
package postmortem

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/report/findings"
	"github.com/rollcall/rollcall/internal/report/reasons"
	"github.com/rollcall/rollcall/internal/text"
)

// draft is a post-mortem that is being written.
type draft struct {
	document
	incident report.Incident
	// end is when the incident ended, or the present while it goes on.
	end time.Time
}

// Draft returns the draft for an explanation, whose item must be a [report.Incident].
func Draft(e *report.Explanation) string {
	i := e.Item.(report.Incident)
	d := &draft{incident: i, end: cmp.Or(i.Closed, i.Recovered, e.Time)}
	d.block(markdownf("# Post-mortem: %s in %s, %s", prose(i.Reason), code(i.Cluster), markdown(i.Opened.UTC().Format(time.DateOnly))))
	d.summary()
	d.impact()
	d.timeline()
	d.shared()
	d.firstSteps()
	d.unknown(e.Notes)
	d.block("## Root cause")
	d.block("_To be written. rollcall saw the symptoms above._")
	d.block("## Actions")
	d.block("_To be written._")
	return strings.TrimSuffix(d.String(), "\n")
}

func (d *draft) summary() {
	i := d.incident
	ended := moment(d.end)
	switch {
	case i.MergedInto != "":
		ended = markdownf("%s, when it became part of incident %s", ended, code(i.MergedInto))
	case i.Open() && i.Recovered.IsZero():
		ended = "not yet, at " + ended
	}
	facts := []markdown{
		"Incident: " + code(i.Name),
		"Severity: " + prose(string(i.Severity)),
		"Began: " + moment(i.Opened),
		"Ended: " + ended,
		"Lasted: " + between(i.Opened, d.end),
	}
	if len(i.Told) > 0 {
		facts = append(facts, "Time to the first notice: "+between(i.Opened, i.Told[0].Time))
	}
	if i.Planned {
		facts = append(facts, "Planned work explains it.")
	}
	d.block("## Summary")
	d.block("**What happened:** " + prose(i.Summary))
	d.list(facts)
}

func (d *draft) impact() {
	i := d.incident
	d.block("## Impact")
	if i.Object != "" && i.Kind != events.KindNode {
		d.block(markdownf("It concerned the %s %s.", prose(string(i.Kind)), code(i.Object)))
	}
	if hit := findings.WhoWasHit(i.Impact); hit != "" {
		d.block("**Workloads:** " + prose(hit))
	}
	if len(i.Impact.Workloads) > 0 {
		d.table([]markdown{"Workload", "Kind", "Pods on the failing nodes", "Ready elsewhere"}, workloadRows(i.Impact.Workloads))
	}
	switch {
	case len(i.Spells) > 0:
		d.block("**Nodes:** " + prose(strconv.Itoa(len(i.Nodes)+i.MoreNodes)) + " in all.")
		var rows [][]markdown
		for _, spell := range i.Spells {
			until := markdown("goes on")
			if !spell.Until.IsZero() {
				until = d.clock(spell.Until)
			}
			rows = append(rows, []markdown{code(spell.Node), d.clock(spell.From), until, between(spell.From, cmp.Or(spell.Until, d.end))})
		}
		d.table([]markdown{"Node", "From (UTC)", "Until", "For"}, rows)
	case len(i.Nodes) > 0:
		d.block("**Nodes:** " + names(i.Nodes) + ".")
	default:
		d.block("No node was part of it.")
	}
}

func workloadRows(workloads []events.Workload) (rows [][]markdown) {
	for _, w := range workloads {
		ready := markdown("does not apply")
		switch {
		case w.Down:
			ready = "**none**"
		case w.Ready != nil:
			ready = prose(strconv.Itoa(*w.Ready))
		}
		rows = append(rows, []markdown{code(w.Namespace + "/" + w.Name), prose(w.Kind), prose(strconv.Itoa(w.Pods)), ready})
	}
	return rows
}

func (d *draft) shared() {
	i := d.incident
	if len(i.Nodes) == 0 {
		return
	}
	d.block("## What the nodes shared")
	var traits []markdown
	for _, trait := range i.Shared {
		traits = append(traits, markdownf("The %s %s", prose(trait.Name), code(trait.Value)))
	}
	switch {
	case len(traits) > 0:
		d.block("They had this in common, and the healthy nodes did not:")
		d.list(traits)
	case len(i.Nodes) == 1:
		d.block("Only one node was part of it.")
	case len(i.Nodes) == 2:
		d.block("Two nodes are too few to tell.")
	default:
		d.block("Nothing set them apart from the healthy nodes.")
	}
	var place []markdown
	if i.Pool != "" {
		place = append(place, "Pool: "+code(i.Pool))
	}
	if i.Zone != "" {
		place = append(place, "Zone: "+code(i.Zone))
	}
	if len(traits) == 0 && len(place) > 0 {
		d.list(place)
	}
}

func (d *draft) firstSteps() {
	var steps []markdown
	for _, change := range append(slices.Clone(d.incident.Reasons), events.ReasonChange{Reason: d.incident.Reason}) {
		// Only a known reason has advice, and that is Markdown from the manual.
		advice := reasons.FirstStep(change.Reason)
		if step := markdown("**" + change.Reason + ":** " + advice); advice != "" && !slices.Contains(steps, step) {
			steps = append(steps, step)
		}
	}
	if len(steps) > 0 {
		d.block("## First steps")
		d.list(steps)
	}
}

func (d *draft) unknown(notes []string) {
	i := d.incident
	var items []markdown
	for _, note := range notes {
		items = append(items, prose(note)) // each begins with our own words
	}
	nodes, read := len(i.Nodes)+i.MoreNodes, len(i.Impact.Nodes)
	switch {
	case read == 0:
		items = append(items, "Who was hit. Pods are read only when a node fails outside planned work.")
	case read < nodes:
		items = append(items, prose("Who was hit on "+text.Count(nodes-read, "node")+", whose pods were not read."))
	}
	if i.Impact.More > 0 {
		items = append(items, prose("The names of "+text.Count(i.Impact.More, "more workload")+", which did not fit."))
	}
	timed := map[string]bool{}
	for _, spell := range i.Spells {
		timed[spell.Node] = true
	}
	if len(timed) < nodes {
		items = append(items, prose("The times of "+text.Count(nodes-len(timed), "node")+", which were not recorded."))
	}
	if len(i.Precursors) == 0 {
		items = append(items, "What set it off. rollcall saw no likely change just before it, but does not see deployments or the cloud's own events.")
	}
	if len(i.Told) == 0 {
		items = append(items, "Whether anyone was told. No delivery of a notice is on record.")
	}
	items = append(items, "What users noticed. rollcall sees nodes and pods, not requests.")
	d.block("## What was not known")
	d.list(items)
}

func moment(t time.Time) markdown { return markdown(t.UTC().Format(time.DateTime) + " UTC") }

// clock leaves out the date on the day that the incident began.
func (d *draft) clock(t time.Time) markdown {
	day := d.incident.Opened.UTC().Format(time.DateOnly) + " "
	return markdown(strings.TrimPrefix(t.UTC().Format(time.DateTime), day))
}

// between counts whole seconds, so that it agrees with the times that are shown.
func between(from, until time.Time) markdown {
	return markdown(text.Duration(max(until.Truncate(time.Second).Sub(from.Truncate(time.Second)), 0)))
}

// names lists a few names, and counts the rest.
func names(all []string) markdown {
	spans := make([]string, len(all))
	for i, name := range all {
		spans[i] = string(code(name))
	}
	return markdown(text.Some(spans, 5))
}
