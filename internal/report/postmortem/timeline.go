package postmortem

import (
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/report/findings"
)

// together is how close in time nodes must fail, or recover, to share a line.
const together = 5 * time.Second

// entry is a line of the timeline.
type entry struct {
	time time.Time
	what markdown
}

func (d *draft) timeline() {
	i := d.incident
	var entries []entry
	for _, p := range i.Precursors {
		entries = append(entries, entry{p.Time, markdownf("The %s %s changed: %s", prose(string(p.Kind)), code(p.Name), code(p.Change))})
	}
	entries = append(entries, d.nodeEntries()...)
	for _, r := range i.Reasons {
		entries = append(entries, entry{r.Time, markdownf("%s (%s): %s", prose(r.Reason), prose(string(r.Severity)), prose(r.Summary))})
	}
	if len(i.Reasons) == 0 {
		entries = append(entries, entry{i.Opened, "It began: " + prose(i.Reason)})
	}
	for _, told := range i.Told {
		entries = append(entries, entry{told.Time, markdownf("Told %s: %s", code(told.Destination), prose(told.Transition))})
	}
	switch {
	case i.MergedInto != "":
		entries = append(entries, entry{d.end, "It became part of incident " + code(i.MergedInto)})
	case !i.Open() || !i.Recovered.IsZero():
		entries = append(entries, entry{d.end, "It was over, after " + between(i.Opened, d.end)})
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return a.time.Compare(b.time) })

	rows := make([][]markdown, len(entries))
	for n, e := range entries {
		offset := "+" + between(i.Opened, e.time)
		if e.time.Before(i.Opened.Truncate(time.Second)) {
			offset = "-" + between(e.time, i.Opened)
		}
		rows[n] = []markdown{d.clock(e.time), offset, e.what}
	}
	d.block("## Timeline")
	d.table([]markdown{"Time (UTC)", "From the start", "What happened"}, rows)
}

// nodeMoment is when one node's trouble began or ended.
type nodeMoment struct {
	time time.Time
	node string
}

func (d *draft) nodeEntries() []entry {
	i := d.incident
	var began, ended []nodeMoment
	for _, spell := range i.Spells {
		began = append(began, nodeMoment{spell.From, spell.Node})
		// The nodes of a merged incident go on failing in the wider one.
		handedOver := i.MergedInto != "" && i.Closed.Sub(spell.Until) < time.Second
		if !spell.Until.IsZero() && !handedOver {
			ended = append(ended, nodeMoment{spell.Until, spell.Node})
		}
	}
	if findings.IsAboutFailures(i.Key) {
		return slices.Concat(grouped("Failed: ", began), grouped("Recovered or removed: ", ended))
	}
	return slices.Concat(grouped("Affected: ", began), grouped("No longer affected: ", ended))
}

// grouped returns one entry for each run of moments that lie close together.
func grouped(label markdown, moments []nodeMoment) (entries []entry) {
	slices.SortStableFunc(moments, func(a, b nodeMoment) int { return a.time.Compare(b.time) })
	for len(moments) > 0 {
		first := moments[0].time
		var nodes []string
		for len(moments) > 0 && moments[0].time.Sub(first) < together {
			nodes, moments = append(nodes, moments[0].node), moments[1:]
		}
		entries = append(entries, entry{first, label + names(nodes)})
	}
	return entries
}
