package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/internal/cli/printer"
	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/report/source"
)

// getter is one run of get.
type getter struct {
	*cli
	kind           report.Kind
	query          report.Query
	output, failOn *choice
	layout         printer.Layout
	from           *sourceFlags
}

const getHelp = `With a NAME, exit with 1 if that item is absent or fails a filter.
A value that no worker keeps current reads as unknown, with the last one beside it.`

func (c *cli) get() *cobra.Command {
	g := &getter{cli: c}
	cmd := &cobra.Command{
		Use:     "get KIND [NAME]",
		Short:   "List nodes, groups, health checks, findings and more",
		GroupID: groupLook,
		Long: "List the items of a kind. " + getHelp + `

Kinds:
` + kindsHelp() + `
Any other kind of event can be listed too, such as an outside worker's.
rollcall get KIND --help shows only the flags of that kind.`,
		Example: `  rollcall get findings
  rollcall get incidents --since 30d
  rollcall get nodes --verdict healthy --pool gpu -o name    # the healthy nodes of a pool
  rollcall get node web-3 --verdict healthy                  # exit code 0 or 1
  rollcall get hc --state Drifted,Missing -o wide
  rollcall get nodes --cluster prod --at 15m --sort-by since
  rollcall get groups -w`,
		ValidArgsFunction: c.completeKindAndName(plurals),
	}
	flags := cmd.Flags()
	g.output = outputFlag(cmd)
	noHeadersFlag(cmd, &g.layout)
	flags.StringVar(&g.query.SortBy, "sort-by", "", "sort by a `column` or a JSON field, such as .since")
	watch := flags.BoolP("watch", "w", false, "go on, and print each item that changes")
	flags.StringVarP(&g.query.Selector, "selector", "l", "", "only nodes, instances or clusters whose labels match this `selector`")
	where := filterFlags(cmd)
	flags.BoolVar(&g.query.All, "all", false, "add findings that a common cause stands for, and silences that have ended")
	flags.Var((*moment)(&g.query.Since), "since", "only incidents that were open at or after this `time`, such as 90d (default: 7d)")
	flags.BoolVar(&g.query.Open, "open", false, "only incidents that are open")
	g.failOn = failOnFlag(cmd)
	g.from = c.sourceFlags(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if g.kind, g.query.Name, err = kindAndName(args); err != nil {
			return err
		}
		g.query.Where, g.from.watch = where(), *watch
		if g.failOn.value != "" && (*watch || g.kind.Plural != "findings") {
			return errors.New("--fail-on goes with get findings and with status, without --watch")
		}
		return g.run(cmd.Context())
	}
	return cmd
}

func kindsHelp() string {
	var help strings.Builder
	for _, kind := range report.Kinds() {
		line := fmt.Sprintf("  %-14s%s", kind.Plural, strings.Join(kind.Aliases, ", "))
		help.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	return help.String()
}

// filterFlags gives a command a flag for each filter of any kind. The function
// that it returns gives those that were set.
func filterFlags(cmd *cobra.Command) func() map[string][]string {
	var names []string
	kinds, values := map[string][]string{}, map[string][]string{}
	for _, kind := range report.Kinds() {
		for _, f := range kind.Filters() {
			if kinds[f.Name] == nil {
				names = append(names, f.Name)
			}
			kinds[f.Name], values[f.Name] = append(kinds[f.Name], kind.Plural), append(values[f.Name], f.Values...)
		}
	}
	chosen := map[string]*[]string{}
	for _, name := range names {
		choices := slices.Compact(slices.Sorted(slices.Values(values[name])))
		chosen[name] = cmd.Flags().StringSlice(name, nil, filterUsage(kinds[name], choices))
		completeFlag(cmd, name, choices)
	}
	return func() map[string][]string {
		where := map[string][]string{}
		for name, values := range chosen {
			if cmd.Flags().Changed(name) {
				// An empty value asks for items without one, and is no way to ask for all.
				where[name] = *values
				if len(*values) == 0 {
					where[name] = []string{""}
				}
			}
		}
		return where
	}
}

func filterUsage(kinds, choices []string) string {
	usage := fmt.Sprintf("filters %s by this `value`", strings.Join(kinds, ", "))
	if len(choices) > 0 {
		usage += ": " + strings.Join(choices, ", ")
	}
	return usage
}

func (g *getter) run(ctx context.Context) error {
	if !g.kind.Outside {
		if err := g.kind.Check(g.query); err != nil {
			return err
		}
	}
	src, err := g.openFor(ctx, g.from, g.kind)
	if err != nil {
		return err
	}
	defer src.Close()
	g.query.Clusters = g.cfg.Scope.Clusters
	if g.from.watch {
		return untilStopped(ctx, g.watch(ctx, src))
	}

	state, err := g.read(ctx, src, source.NeedFor(g.kind, g.query.Name, g.query.Clusters))
	if err != nil {
		return err
	}
	state = state.Recall(ctx, g.kind, g.query)
	listing, err := state.Select(g.kind, g.query)
	if errors.Is(err, report.ErrNoKind) && g.query.Name != "" {
		return notFound(ctx, src, g.kind, g.query.Name, g.query.Clusters)
	} else if err != nil {
		return err
	}
	p := g.printer()
	printListing(p, g.output.value, state, listing, &g.layout)
	if err := p.Err(); err != nil {
		return err
	}
	return g.answer(ctx, src, state, listing)
}

// answer says what the listing leaves out, and decides the exit code.
func (g *getter) answer(ctx context.Context, src *source.Source, state *report.State, listing report.Listing) error {
	if len(listing.Items) == 0 && g.query.Name != "" {
		if len(listing.LeftOut) > 0 {
			return no("no match: %s", state.Brief(g.kind, listing.LeftOut[0]))
		}
		return notFound(ctx, src, g.kind, g.query.Name, g.query.Clusters)
	}
	for _, note := range listing.Notes {
		g.notef("%s", note)
	}
	if len(listing.Items) == 0 {
		// As with an unknown namespace in kubectl, the list is just empty; but a
		// gate must not open for a mistyped name.
		switch err := absentCluster(ctx, src, g.query.Clusters); {
		case errors.Is(err, errNo) && g.failOn.value == "":
			g.notef("No %s: %v.", g.kind.Plural, err)
		case err != nil:
			return err
		case g.kind.Event == "" && state.Roster == nil:
			g.notef("Only a running deployment has %s, and only in the present.", g.kind.Plural)
		case g.output.value == formatTable || g.output.value == formatWide:
			g.notef("No %s found.", g.kind.Plural)
		}
	}
	var findings []report.Finding
	for _, item := range listing.Items {
		if f, ok := item.(report.Finding); ok {
			findings = append(findings, f)
		}
	}
	return checkFailOn(src, state, g.failOn.value, findings)
}
