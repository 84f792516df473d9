package printer

import (
	"cmp"
	"strings"

	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/text"
)

const indent = "  "

// shownFindings is the most findings that an explanation prints.
const shownFindings = 15

// Explanation writes the facts first and the conclusion last, where the eye
// lands when the output stops.
func (p *Printer) Explanation(e *report.Explanation) {
	title := strings.ToUpper(e.Kind[:1]) + e.Kind[1:] + " " + e.Name
	if e.Name != e.Cluster {
		title += " in cluster " + e.Cluster
	}
	p.Cells(report.Cell{Text: title, Tone: toneHeading})
	for _, section := range e.Sections {
		p.Section(section)
	}

	if len(e.Findings) > 0 {
		findings := &report.Table{}
		for _, f := range e.Findings[:min(len(e.Findings), shownFindings)] {
			if e.Says(f.Message) {
				f.Message = "See the likely cause."
			}
			findings.Rows = append(findings.Rows, []report.Cell{
				f.SeverityCell(), {Text: f.Reason}, {Text: f.Object()}, {Text: text.Age(e.Time.Sub(f.Since))}, {Text: f.Message},
			})
		}
		p.heading("Findings")
		p.Table(findings, &Layout{NoHeaders: true, Indent: indent})
		if more := len(e.Findings) - shownFindings; more > 0 {
			p.Linef("%sand %d more", indent, more)
		}
	}
	changes := &report.Table{}
	for _, c := range e.Changes {
		if c.Sentence != "" {
			changes.Rows = append(changes.Rows, []report.Cell{
				{Text: text.Age(e.Time.Sub(c.Time)) + " ago"}, {Text: string(c.Kind) + "/" + c.Name}, {Text: c.Sentence},
			})
		}
	}
	if len(changes.Rows) > 0 {
		p.heading("Recent changes")
		p.Table(changes, &Layout{NoHeaders: true, Indent: indent, Fit: p.Width})
	}
	if len(e.Notes) > 0 {
		p.Section(&report.Section{Title: "Not known", Notes: e.Notes})
	}
	p.Section(&report.Section{Title: "Likely cause", Notes: []string{e.Cause}})
	if e.FirstStep != "" {
		p.Section(&report.Section{Title: "First step", Notes: []string{e.FirstStep}})
	}
	p.heading("Next")
	for _, line := range e.Next {
		if typed := p.Command(line); typed != "" {
			p.Linef("%s%s", indent, typed)
		}
	}
}

// Section writes a blank line, a title, and what belongs under it.
func (p *Printer) Section(s *report.Section) {
	p.heading(s.Title)
	fields := &report.Table{}
	for _, f := range s.Fields {
		fields.Rows = append(fields.Rows, []report.Cell{{Text: f.Name + ":"}, f.Cell})
	}
	p.Table(fields, &Layout{NoHeaders: true, Indent: indent})
	if s.Table != nil && len(s.Table.Rows) > 0 {
		p.Table(s.Table, &Layout{Indent: indent})
	}
	for _, note := range s.Notes {
		p.Linef("%s%s", indent, cmp.Or(note, none))
	}
}

func (p *Printer) heading(title string) {
	p.write("\n")
	p.Cells(report.Cell{Text: title, Tone: toneHeading})
}
