package cli

import (
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/rollcall/rollcall/internal/cli/printer"
	"github.com/rollcall/rollcall/internal/report"
)

// Output formats.
const (
	formatTable    = "table"
	formatWide     = "wide"
	formatJSON     = "json"
	formatYAML     = "yaml"
	formatName     = "name"
	formatCSV      = "csv"
	formatMarkdown = "markdown"
)

// outputFlag gives a command -o, with the usual formats and perhaps more.
func outputFlag(cmd *cobra.Command, more ...string) *choice {
	formats := append([]string{formatTable, formatWide, formatJSON, formatYAML, formatName}, more...)
	return (&choice{report.Filter{Name: "format", Values: formats}, formatTable}).declare(cmd, "output", "o", "how to print")
}

// printEncoded prints a value if the format is JSON or YAML, and reports whether it is.
func printEncoded(p *printer.Printer, format string, value any) bool {
	switch format {
	case formatJSON:
		p.JSON(value)
	case formatYAML:
		p.YAML(value)
	default:
		return false
	}
	return true
}

// printStreamed is like printEncoded, for one value of many: a line of JSON, or a document.
func printStreamed(p *printer.Printer, format string, value any) bool {
	switch format {
	case formatJSON:
		p.JSONLine(value)
	case formatYAML:
		p.Linef("---")
		p.YAML(value)
	default:
		return false
	}
	return true
}

// notef tells the user something that is not data.
func (c *cli) notef(format string, args ...any) { printer.New(c.stderr).Linef(format, args...) }

// printer returns a printer for standard output.
func (c *cli) printer() *printer.Printer {
	p := printer.New(c.stdout)
	p.Program, p.DataDir, p.Look = c.program(), c.typedDataDir, c.look
	return p
}

// isTerminal reports whether a standard stream is a terminal.
func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// noHeadersFlag gives a command --no-headers.
func noHeadersFlag(cmd *cobra.Command, layout *printer.Layout) {
	cmd.Flags().BoolVar(&layout.NoHeaders, "no-headers", false, "print no header line")
}

// listOf returns the JSON form of a list, whose items are never null.
func listOf[T any](items []T) any {
	return struct {
		Items []T `json:"items"`
	}{append([]T{}, items...)}
}

// printListing prints items as get does.
func printListing(p *printer.Printer, format string, state *report.State, listing report.Listing, layout *printer.Layout) {
	switch {
	case printEncoded(p, format, listOf(listing.Items)), len(listing.Items) == 0:
	case format == formatName:
		for _, item := range listing.Items {
			p.Linef("%s", item.Metadata().Name)
		}
	default:
		p.Table(state.Table(listing, format == formatWide), layout)
	}
}
