package report

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/report/availability"
	"github.com/rollcall/rollcall/internal/report/findings"
	"github.com/rollcall/rollcall/internal/report/reasons"
	"github.com/rollcall/rollcall/internal/text"
	"github.com/rollcall/rollcall/workers"
)

// explainedRows is how many of an incident's nodes, or workloads, its explanation lists.
const explainedRows = 20

func (c *scope) explainIncident(ctx context.Context, e *Explanation) {
	i := e.Item.(Incident)
	s := e.section("Incident")
	s.field("Severity", toned(i.Severity))
	s.field("State", i.stateCell())
	s.field("Reason", textCell(i.Reason))
	s.field("Opened", age(i.Opened))
	s.field("Recovered", age(i.Recovered))
	s.field("Lasted", i.lastedCell())
	s.field("Merged into", textCell(i.MergedInto))
	s.field("Pool", textCell(i.Pool))
	s.field("Zone", textCell(i.Zone))
	if !i.Open() && !i.Confirmed && i.MergedInto == "" {
		s.notef("It ended before --notify-after had passed.")
	}

	explainImpact(e, i.Impact)
	if len(i.Shared) > 0 {
		shared := e.section("What its nodes share, and the healthy ones lack")
		for _, trait := range i.Shared {
			shared.field(text.Capitalize(trait.Name), textCell(trait.Value))
		}
	}
	if len(i.Nodes) > 0 {
		c.explainIncidentNodes(e, i)
	}
	if c.Archive != nil {
		i.Told = c.told(ctx, e, i)
		e.Item = i
		c.noteGaps(ctx, e, i)
	}
	explainCourse(e, i)

	e.also = func(f Finding) bool { return f.Incident == i.Name && f.MergedInto == "" }
	if !i.Open() || !i.Recovered.IsZero() {
		e.Cause, e.FirstStep = "It is over. "+i.Reason+": "+i.Summary, reasons.FirstStep(i.Reason)
		e.Next = []string{command(c.Name, "explain", "incident", i.Name, "-o", "markdown")}
	}
	if i.MergedInto != "" {
		e.Cause, e.FirstStep = "It became part of incident "+i.MergedInto+".", ""
		e.Next = []string{command(c.Name, "explain", "incident", i.MergedInto)}
	}
}

// explainIncidentNodes lists an incident's nodes as they are now, the failing ones first.
func (c *scope) explainIncidentNodes(e *Explanation, i Incident) {
	var failing, others []string
	for _, name := range i.Nodes {
		if probe := workers.Get[events.Probe](c, name).Value; probe != nil && probe.Verdict.Failing() {
			failing = append(failing, name)
		} else {
			others = append(others, name)
		}
	}
	shown := append(failing, others...)[:min(len(i.Nodes), explainedRows)]

	s := e.section("Its nodes now")
	s.Table = newTable("NODE", "VERDICT", "REASON")
	for _, name := range shown {
		found := c.nodes(name)
		if len(found) == 0 {
			s.Table.add(textCell(name), Cell{Text: "gone", Tone: ToneMuted}, Cell{})
			continue
		}
		s.Table.add(textCell(name), toned(found[0].Verdict), textCell(found[0].Reason))
	}
	if more := len(i.Nodes) + i.MoreNodes - len(shown); more > 0 {
		s.notef("And %d more.", more)
	}
}

func (c *scope) told(ctx context.Context, e *Explanation, i Incident) []Delivery {
	told, err := c.Archive.Told(ctx, c.Name, i.Name)
	if err != nil {
		e.Notes = append(e.Notes, fmt.Sprintf("Who was told could not be read: %v.", err))
	}
	return slices.DeleteFunc(told, func(d Delivery) bool { return c.Past && d.Time.After(c.Now) })
}

// noteGaps says when nobody observed the cluster during an incident.
func (c *scope) noteGaps(ctx context.Context, e *Explanation, i Incident) {
	if c.Name == events.Fleet {
		return
	}
	gaps, err := c.Archive.Gaps(ctx, c.Name)
	if err != nil {
		e.Notes = append(e.Notes, fmt.Sprintf("Whether rollcall was watching all the time could not be read: %v.", err))
	}
	elsewhere := func(gap availability.Gap) bool {
		return len(i.Nodes) > 0 && !slices.ContainsFunc(i.Nodes, gap.Part.Has)
	}
	for _, gap := range availability.Flatten(slices.DeleteFunc(gaps, elsewhere)) {
		from, until := time.UnixMilli(gap.From).UTC(), time.UnixMilli(gap.Until).UTC()
		// Trouble that began in a gap is noticed just after it.
		if from.Before(cmp.Or(i.Closed, c.Now)) && until.Add(time.Minute).After(i.Opened) {
			e.Notes = append(e.Notes, fmt.Sprintf("From %s to %s the nodes were not observed, so what happened then is dated later.",
				from.Format(time.RFC3339), until.Format(time.RFC3339)))
		}
	}
}

// explainCourse shows what the incident itself has recorded, which outlasts history.
func explainCourse(e *Explanation, i Incident) {
	course := newTable("AGE", "WHAT")
	for _, p := range i.Precursors {
		course.add(age(p.Time), textf("Before it, %s %s changed: %s", p.Kind, p.Name, p.Change))
	}
	for _, r := range i.Reasons {
		course.add(age(r.Time), textf("%s (%s)", r.Reason, r.Severity))
	}
	for _, d := range i.Told[:min(len(i.Told), explainedRows)] {
		course.add(age(d.Time), textf("Told %s: %s", d.Destination, d.Transition))
	}
	if len(course.Rows) > 1 {
		slices.SortStableFunc(course.Rows, func(a, b []Cell) int { return a[0].Time.Compare(b[0].Time) })
		e.section("Course").Table = course
	}
}

// explainNodeImpact shows who was hit by a node's present failure.
func (c *scope) explainNodeImpact(e *Explanation, n Node) {
	for _, incident := range workers.List[events.Incident](c) {
		if i := incident.Value; i != nil && i.Open() && slices.Contains(i.Impact.Nodes, n.Name) && n.Verdict != events.VerdictHealthy {
			explainImpact(e, findings.ImpactOn(i.Impact, n.Name))
			return
		}
	}
}

func explainImpact(e *Explanation, impact events.Impact) {
	if impact.Unknown != "" {
		e.Notes = append(e.Notes, "Who was hit is not fully known: "+impact.Unknown+".")
	}
	sentence := findings.WhoWasHit(impact)
	if sentence == "" {
		return
	}
	s := e.section("Who was hit")
	s.Table = newTable("WORKLOAD", "KIND", "PODS-THERE", "READY-ELSEWHERE")
	for _, w := range impact.Workloads[:min(len(impact.Workloads), explainedRows)] {
		var ready Cell
		switch {
		case w.Down:
			ready = Cell{Text: "none", Tone: ToneBad}
		case w.Ready != nil:
			ready.Text = strconv.Itoa(*w.Ready)
		}
		pods := number(w.Pods)
		if len(w.Nodes) > 1 {
			pods = textf("%d on %d nodes", w.Pods, len(w.Nodes))
		}
		s.Table.add(textCell(w.Namespace+"/"+w.Name), textCell(w.Kind), pods, ready)
	}
	s.notef("%s", sentence)
}
