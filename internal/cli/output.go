package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/app"
	"github.com/rollcall/rollcall/internal/human"
	"github.com/rollcall/rollcall/internal/printer"
	"github.com/rollcall/rollcall/internal/report"
)

// Output formats.
const (
	formatTable = "table"
	formatWide  = "wide"
	formatJSON  = "json"
	formatYAML  = "yaml"
	formatName  = "name"
)

// choice is a flag that takes one of a few words, in any letter case.
type choice struct {
	report.Filter
	value string
}

func (c *choice) Type() string   { return c.Name }
func (c *choice) String() string { return c.value }

func (c *choice) Set(text string) (err error) {
	c.value, err = c.Parse(text)
	return err
}

func (c *choice) declare(cmd *cobra.Command, name, short, usage string) *choice {
	cmd.Flags().VarP(c, name, short, usage+": "+strings.Join(c.Values, ", "))
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(c.Values, cobra.ShellCompDirectiveNoFileComp)) // the flag is new
	return c
}

// outputFlag gives a command -o.
func outputFlag(cmd *cobra.Command) *choice {
	formats := []string{formatTable, formatWide, formatJSON, formatYAML, formatName}
	return (&choice{report.Filter{Name: "format", Values: formats}, formatTable}).declare(cmd, "output", "o", "how to print")
}

// encoded prints a value if the format is JSON or YAML, and reports whether it is.
func encoded(p *printer.Printer, format string, value any) bool {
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

// streamed is like encoded, for one value of many: a line of JSON, or a document.
func streamed(p *printer.Printer, format string, value any) bool {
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

// failOnFlag gives a command --fail-on.
func failOnFlag(cmd *cobra.Command) *choice {
	severities := []string{string(events.SeverityCritical), string(events.SeverityWarning), string(events.SeverityInfo)}
	return (&choice{Filter: report.Filter{Name: "severity", Values: severities}}).
		declare(cmd, "fail-on", "", "exit with 1 if a finding that is not silenced is at least this severe")
}

// gate is the answer to --fail-on.
func gate(source *app.Source, failOn string, findings []report.Finding) error {
	if failOn == "" {
		return nil
	}
	least := events.Severity(failOn).Rank()
	findings = slices.DeleteFunc(slices.Clone(findings), func(f report.Finding) bool { return f.Urgency() < least })
	if len(findings) > 0 {
		return no("%s at or above %s", human.Count(len(findings), "finding"), failOn)
	}
	if source.Partial {
		return no("not everything was checked within --timeout")
	}
	return nil
}

// notef tells the user something that is not data.
func (c *cli) notef(format string, args ...any) { printer.New(c.stderr).Linef(format, args...) }

// read reads a state, and passes on what it may lack.
func (c *cli) read(ctx context.Context, source *app.Source, need app.Need) (*report.State, error) {
	state, err := source.State(ctx, need)
	if err != nil {
		return nil, err
	}
	for _, caveat := range state.Caveats {
		c.notef("%s", caveat)
	}
	return state, nil
}

// absentCluster returns a "no" if one of the names is no cluster's.
func absentCluster(ctx context.Context, source *app.Source, names []string) error {
	for _, name := range names {
		state, err := source.State(ctx, app.Need{Clusters: []string{name}})
		if err != nil {
			return err
		}
		if state.HasCluster(name) {
			continue
		}
		// A user who is confined to some clusters gets no suggestion.
		known, _ := clusterNames(ctx, source)
		return no("cluster %q not found%s", name, human.DidYouMean(name, known))
	}
	return nil
}

func clusterNames(ctx context.Context, source *app.Source) ([]string, error) {
	state, err := source.State(ctx, app.Need{Kinds: []events.Kind{events.KindCluster, events.KindSync, events.KindCapabilities}})
	if err != nil {
		return nil, err
	}
	return state.View.Clusters(), nil
}

// kindAndName reads the arguments KIND [NAME], or KIND/NAME.
func kindAndName(args []string) (report.Kind, string, error) {
	if len(args) == 0 {
		return report.Kind{}, "", fmt.Errorf("name a kind: %s", strings.Join(plurals(), ", "))
	}
	word, name, _ := strings.Cut(args[0], "/")
	if len(args) > 2 || len(args) == 2 && name != "" {
		return report.Kind{}, "", errors.New("give one kind and at most one name")
	}
	if len(args) == 2 {
		// An unset shell variable must not turn a question about one into one about all.
		if name = args[1]; name == "" {
			return report.Kind{}, "", errors.New("the name is empty")
		}
	}
	kind, err := report.FindKind(word)
	return kind, name, err
}

func plurals() []string {
	var names []string
	for _, kind := range report.Kinds() {
		names = append(names, kind.Plural)
	}
	return names
}

// openFor opens the source of a command about a kind. Only the stream knows
// whether an outside kind exists; with none at hand, a near miss is a typo.
func (c *cli) openFor(ctx context.Context, f *sourceFlags, kind report.Kind) (*app.Source, error) {
	source, err := c.open(ctx, f)
	if err != nil && kind.Outside && human.DidYouMean(kind.Plural, plurals()) != "" {
		return nil, report.NoKind(kind.Plural, nil)
	}
	return source, err
}

// notFound returns the "no" for an absent item, with the best hint to be had.
func notFound(ctx context.Context, source *app.Source, kind report.Kind, name string, clusters []string) error {
	if err := absentCluster(ctx, source, clusters); err != nil {
		return err
	}
	state, err := source.State(ctx, app.NeedFor(kind, "", clusters))
	if err != nil {
		return err
	}
	if _, err := state.Select(kind, report.Query{Limit: 1}); err != nil {
		return err
	}
	return no("%s", printer.Clean(state.NotFound(kind, name, clusters...).Error()))
}

// untilStopped makes Ctrl-C the normal end of a watch.
func untilStopped(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil
	}
	return err
}

var errStill = errors.New("--watch follows a running deployment, so it goes with none of --at, --once and -f")
