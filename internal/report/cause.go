package report

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/ports/beacons"
	"github.com/rollcall/rollcall/internal/report/findings"
	"github.com/rollcall/rollcall/internal/report/reasons"
	"github.com/rollcall/rollcall/internal/report/timeline"
	"github.com/rollcall/rollcall/internal/text"
)

// conclude gives an explanation its cause and next commands, where its
// explainer has not.
func (c *scope) conclude(e *Explanation) {
	stale := e.Item.Metadata().Stale
	var next []string
	cause := e.withoutFindings()
	switch {
	case stale != nil && (len(e.Findings) == 0 || e.Findings[0].Covers == 0):
		cause = "Its present state is not known. " + c.describe(stale)
		next = []string{nextFor(c.Name, events.Finding{Reason: stale.Reason})}
	case len(e.Findings) > 0:
		f := e.Findings[0]
		cause = f.Reason + ": " + text.Sentence(f.Message) + c.precursor(e, f)
		next = []string{f.Next()}
		e.FirstStep = cmp.Or(e.FirstStep, reasons.FirstStepFor(f.Finding))
	}
	// An explainer that found nothing wrong has not seen the findings, nor all sections.
	e.Cause = strings.Replace(cmp.Or(e.Cause, nothingWrong), nothingWrong, cause, 1) + e.outlook

	// The timeline is always worth a look, and this very explanation is not.
	self, selfByID := command(c.Name, "explain", e.Kind, e.Name), command(c.Name, "explain", e.Kind, e.about[0].Name)
	recent := command(c.Name, "events", "--name", e.about[0].Name, "--since", "1h")
	if _, whole := e.Item.(Cluster); whole {
		self, recent = command("", "explain", "cluster", c.Name), command(c.Name, "events", "--since", "1h")
	}
	if incident, ok := e.Item.(Incident); ok {
		recent = command(c.Name, "events", "--since", incident.Opened.Add(-timeline.PrecursorWindow).Format(time.RFC3339))
	}
	all := slices.Concat(e.Next, next, []string{recent})
	e.Next = nil
	for _, line := range all {
		if line != self && line != selfByID && !slices.Contains(e.Next, line) {
			e.Next = append(e.Next, line)
		}
	}
}

// Says reports whether the cause holds a sentence, which then need not be shown again.
func (e *Explanation) Says(sentence string) bool {
	return strings.HasSuffix(sentence, ".") && strings.Contains(sentence, " ") && strings.Contains(e.Cause, strings.TrimSuffix(sentence, "."))
}

// dropEchoes takes out of the sections what the cause says word for word.
func (e *Explanation) dropEchoes() {
	for _, s := range e.Sections {
		s.Fields = slices.DeleteFunc(s.Fields, func(f Field) bool { return e.Says(f.Text) })
		if s.Table == nil {
			continue
		}
		for _, row := range s.Table.Rows {
			for i, cell := range row {
				if e.Says(cell.Text) {
					row[i].Text = "See the likely cause."
				}
			}
		}
	}
}

// nothingWrong is the cause of an explanation that shows nothing amiss.
const nothingWrong = "Nothing is known to be wrong."

// withoutFindings returns the cause of an explanation that has no findings. It is
// read off the sections, so that it cannot contradict them.
func (e *Explanation) withoutFindings() string {
	if amiss := e.amiss(); len(amiss) > 0 {
		return "No finding is open, but see above: " + text.Some(amiss, 5) + "."
	}
	if len(e.unchecked) > 0 {
		return nothingWrong + " Not checked: " + strings.Join(e.unchecked, ", ") + "."
	}
	return nothingWrong
}

// amiss names each value in the sections that says that something is amiss.
func (e *Explanation) amiss() []string {
	var all []string
	add := func(label string, cell Cell) {
		if !cell.isAmiss() {
			return
		}
		value := cell.Text
		if label != cell.Text {
			value = label + " (" + cell.Text + ")"
		}
		if !slices.Contains(all, value) {
			all = append(all, value)
		}
	}
	for _, s := range e.Sections {
		for _, f := range s.Fields {
			add(f.Name, f.Cell)
		}
		if s.Table == nil {
			continue
		}
		for _, row := range s.Table.Rows {
			for _, cell := range row {
				add(row[0].Text, cell)
			}
		}
	}
	return all
}

// Next returns the command that tells most about a finding.
func (f Finding) Next() string { return nextFor(f.Cluster, f.Finding) }

func nextFor(cluster string, f events.Finding) string {
	if cluster == events.Fleet {
		cluster = ""
	}
	switch f.Reason {
	case findings.ReasonNoWorker:
		return command(cluster, "get", "workers")
	case findings.ReasonWatchBroken, findings.ReasonStreamFull, findings.ReasonStorageFailing, findings.ReasonDataLost,
		findings.ReasonClusterUnreachable:
		return command("", "doctor")
	case findings.ReasonNotWatched:
		return command(cluster, "events", "--kind", "gap")
	case findings.ReasonHistoryLost:
		return command("", "get", "horizon")
	case findings.ReasonKeyFailing:
		return command(cluster, "get", "failures")
	case findings.ReasonInvalidEvent:
		return command(cluster, "get", "findings", "--all", "--reason", f.Reason)
	case findings.ReasonZoneDown:
		return command(cluster, "get", "nodes", "--zone", f.Name)
	case findings.ReasonPoolDown:
		return command(cluster, "get", "nodes", "--pool", f.Name)
	case findings.ReasonClusterOutage, findings.ReasonNodesFailing, findings.ReasonNodesCutOff:
		return command(cluster, "get", "nodes", "-o", "wide")
	}
	if beacons.FollowsFromFailures(f.Reason) {
		return command(cluster, "get", "reach", "-o", "wide")
	}
	switch f.Kind {
	case "pool":
		return command(cluster, "get", "nodes", "--pool", f.Name)
	case events.KindNode, events.KindProbe, events.KindRuntime:
		return command(cluster, "explain", "node", f.Name)
	case events.KindCluster, events.KindCapabilities, events.KindProber, events.KindSync:
		return command("", "explain", "cluster", cluster)
	}
	return command(cluster, "explain", string(f.Kind), f.Name)
}

// command returns a rollcall command line for a cluster, or for none.
func command(cluster string, args ...string) string {
	if cluster != "" {
		args = append(args, "--cluster", cluster)
	}
	return text.Shell(append([]string{"rollcall"}, args...)...)
}
