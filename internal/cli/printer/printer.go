// Package printer writes reports for people and for scripts. Whatever it prints
// as text is cleaned first, so no name or message can drive a terminal.
package printer

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
	"golang.org/x/text/width"
	"sigs.k8s.io/yaml"

	"github.com/rollcall/rollcall/internal/report"
)

// Printer writes to one output. After a write has failed it writes no more, and
// [Printer.Err] says why.
type Printer struct {
	// Colour turns tones into ANSI colours.
	Colour bool
	// Width and Height are the terminal's, or zero where the output is none.
	Width, Height int
	// Program is what the user types to run rollcall.
	Program string
	// DataDir is the folder that suggested commands must name, if any.
	DataDir string
	// Look is nil unless the command looks with no running rollcall.
	Look *Look

	out io.Writer
	err error
}

// New returns a printer that uses colour only on a terminal, and never if
// NO_COLOR is set or TERM is dumb.
func New(out io.Writer) *Printer {
	p := &Printer{out: out, Program: program}
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		p.Colour = os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
		p.Width, p.Height, _ = term.GetSize(int(file.Fd())) // zero if it has no size
	}
	return p
}

// Err returns the first error of a write.
func (p *Printer) Err() error { return p.err }

func (p *Printer) write(text string) {
	if p.err == nil {
		_, p.err = io.WriteString(p.out, text)
	}
}

// Linef writes one line of cleaned text.
func (p *Printer) Linef(format string, args ...any) {
	p.write(Clean(fmt.Sprintf(format, args...)) + "\n")
}

// Cells writes one line of cells with nothing between them.
func (p *Printer) Cells(cells ...report.Cell) {
	var line strings.Builder
	for _, cell := range cells {
		line.WriteString(p.paint(Clean(cell.Text), cell.Tone))
	}
	p.write(line.String() + "\n")
}

// JSON writes a value, indented.
func (p *Printer) JSON(value any) { p.encode(value, "  ") }

// JSONLine writes a value on one line.
func (p *Printer) JSONLine(value any) { p.encode(value, "") }

func (p *Printer) encode(value any, indent string) {
	var body strings.Builder
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(value); err != nil && p.err == nil {
		p.err = err
	}
	p.write(escapeJSON(body.String()))
}

// escapeJSON escapes the unsafe characters that JSON allows raw in a string.
func escapeJSON(body string) string {
	raw := func(r rune) bool { return r != '\n' && r != '\t' && r != '\r' && unsafe(r) }
	if !strings.ContainsFunc(body, raw) {
		return body
	}
	var out strings.Builder
	for _, r := range body {
		if raw(r) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// YAML writes a value as its JSON would read in YAML.
func (p *Printer) YAML(value any) {
	body, err := json.Marshal(value)
	if err == nil {
		body, err = yaml.JSONToYAML([]byte(escapeJSON(string(body))))
	}
	if err != nil && p.err == nil {
		p.err = err
	}
	p.write(string(body))
}

// toneHeading is the tone of titles.
const toneHeading report.Tone = "heading"

var colours = map[report.Tone]string{
	report.ToneGood: "32", report.ToneWarning: "33", report.ToneBad: "31", report.ToneMuted: "2", toneHeading: "1",
}

func (p *Printer) paint(text string, tone report.Tone) string {
	if code := colours[tone]; p.Colour && code != "" {
		return "\x1b[" + code + "m" + text + "\x1b[0m"
	}
	return text
}

// unsafe reports whether a character can move the cursor, begin an escape
// sequence or reorder the text around it.
func unsafe(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Clean returns text as one line that a terminal shows as it is. Unsafe
// characters are written as Go would quote them.
func Clean(text string) string { return escape(text, unsafe) }

// CleanLines is like [Clean], but keeps line ends and tabs.
func CleanLines(text string) string {
	return escape(text, func(r rune) bool { return r != '\n' && r != '\t' && unsafe(r) })
}

func escape(text string, unsafe func(rune) bool) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, unsafe) {
		return text
	}
	var out strings.Builder
	for _, r := range text {
		if unsafe(r) {
			out.WriteString(strings.Trim(fmt.Sprintf("%+q", r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// columns returns how many columns of a terminal clean text takes.
func columns(text string) (n int) {
	for _, r := range text {
		n += runeColumns(r)
	}
	return n
}

func runeColumns(r rune) int {
	if r < utf8.RuneSelf {
		return 1
	}
	if unicode.In(r, unicode.Mn, unicode.Me, unicode.Cf) {
		return 0
	}
	if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
		return 2
	}
	return 1
}

// shorten cuts clean text to at most limit columns.
func shorten(text string, limit int) string {
	const dots = "..."
	if columns(text) <= limit {
		return text
	}
	used := len(dots)
	for i, r := range text {
		used += runeColumns(r)
		if used > limit {
			return text[:i] + dots
		}
	}
	return text
}
