package postmortem

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

// markdown is text that may hold markup. Outside text becomes that only through
// [code] and [prose].
type markdown string

// code returns a name as a code span, in which nothing is markup, a link or a mention.
func code(name string) markdown {
	// In a table, parsers disagree on a backslash before a pipe.
	name = strings.ReplaceAll(visible(name), `\|`, `\x5c|`)
	fence := "`"
	for strings.Contains(name, fence) {
		fence += "`"
	}
	if name == "" || strings.HasPrefix(name, "`") || strings.HasSuffix(name, "`") {
		name = " " + name + " "
	}
	return markdown(fence + name + fence)
}

var (
	// plainWord matches a word that means nothing to Markdown in the middle of a line.
	plainWord = regexp.MustCompile(`^[("']*[\pL\pN][\pL\pN./,;=+'%-]*(:\d+Z?)*[)"']*[.,:;?]?$`)
	// bareLink matches what GitHub turns into a link though it has no scheme.
	bareLink = regexp.MustCompile(`(?i)www\.`)
)

// prose returns sentences that may hold names. A backslash would not stop GitHub from
// linking an address or mentioning a team, so each doubtful word becomes a code span.
// The result must not begin a line, where even "1." is markup.
func prose(sentences string) markdown {
	words := strings.Fields(visible(sentences))
	for i, word := range words {
		if !plainWord.MatchString(word) || bareLink.MatchString(word) {
			words[i] = string(code(word))
		}
	}
	return markdown(strings.Join(words, " "))
}

// visible spells out the characters that end a line, or that a reader would not see.
func visible(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(fmt.Sprintf("%+q", r), "'"))
		}
	}
	return out.String()
}

// document is a Markdown file that is being written.
type document struct{ strings.Builder }

// markdownf is [fmt.Sprintf] for arguments that are safe already.
func markdownf(format string, args ...markdown) markdown {
	values := make([]any, len(args))
	for i, arg := range args {
		values[i] = arg
	}
	return markdown(fmt.Sprintf(format, values...))
}

// block adds a heading or a paragraph.
func (d *document) block(text markdown) { d.WriteString(string(text) + "\n\n") }

func (d *document) list(items []markdown) {
	for _, item := range items {
		d.WriteString("- " + string(item) + "\n")
	}
	d.WriteString("\n")
}

func (d *document) table(header []markdown, rows [][]markdown) {
	d.row(header)
	d.WriteString(strings.Repeat("|---", len(header)) + "|\n")
	for _, row := range rows {
		d.row(row)
	}
	d.WriteString("\n")
}

func (d *document) row(cells []markdown) {
	for _, cell := range cells {
		d.WriteString("| " + strings.ReplaceAll(string(cell), "|", `\|`) + " ")
	}
	d.WriteString("|\n")
}
