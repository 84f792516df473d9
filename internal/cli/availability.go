package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/internal/app"
	"github.com/rollcall/rollcall/internal/cli/printer"
	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/report/availability"
	"github.com/rollcall/rollcall/internal/report/source"
	"github.com/rollcall/rollcall/internal/text"
)

func (c *cli) availability() *cobra.Command {
	cmd := &cobra.Command{
		Use:        "availability",
		Short:      "Say for how long nodes were up, down and unobserved",
		GroupID:    groupLook,
		SuggestFor: []string{"uptime", "sla", "slo"},
		Long: `Add up the time of each cluster, pool, zone or node, worst first. A node counts
only while it existed. Availability is the time up, as a share of the time up or
in unplanned failure: planned and unobserved time count neither way.`,
		Example: `  rollcall availability --since 30d --by pool
  rollcall availability --by node --limit 10       # which nodes keep failing
  rollcall availability --since 2026-01-01 --until 2026-02-01 -o csv`,
		Args: noArgs,
	}
	var (
		query    availability.Query
		layout   printer.Layout
		selector string
	)
	flags := cmd.Flags()
	flags.Var((*moment)(&query.Since), "since", "the start of the window: 7d (ago), 2026-01-31 or RFC 3339 (default: 30d)")
	flags.Var((*moment)(&query.Until), "until", "its end (default: now)")
	by := (&choice{report.Filter{Name: "grouping", Values: availability.Groupings()}, availability.ByCluster}).declare(cmd, "by", "", "what to give a row for")
	flags.IntVar(&query.Limit, "limit", 0, "print only this many of the worst rows (default: all)")
	output := outputFlag(cmd, formatCSV)
	noHeadersFlag(cmd, &layout)
	c.settings(cmd, &c.cfg.Scope)
	clusterSelectorFlag(cmd, &selector)
	c.settings(cmd, &c.cfg.NATS)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx := cmd.Context()
		query.By = by.value
		if _, err := query.Complete(time.Now()); err != nil {
			return err
		}
		src, err := c.connect(ctx, app.SourceOptions{})
		if err != nil {
			return err
		}
		defer src.Close()
		if flags.Changed("cluster-selector") {
			if err := c.selectClusters(ctx, src, selector); err != nil {
				return err
			}
		}
		query.Clusters = c.cfg.Scope.Clusters
		answer, err := src.Availability(ctx, query)
		if err != nil {
			return err
		}
		if err := c.printAvailability(answer, output.value, &layout); err != nil {
			return err
		}
		return c.noteWhatIsMissing(ctx, src, answer)
	}
	return cmd
}

func (c *cli) printAvailability(answer availability.Report, format string, layout *printer.Layout) error {
	p := c.printer()
	switch {
	case format == formatCSV:
		return answer.WriteCSV(c.stdout, !layout.NoHeaders)
	case printEncoded(p, format, answer), len(answer.Items) == 0:
	case format == formatName:
		for _, row := range answer.Items {
			p.Linef("%s", row.Name)
		}
	default:
		p.Table(availabilityTable(answer), layout)
	}
	return p.Err()
}

func (c *cli) noteWhatIsMissing(ctx context.Context, src *source.Source, answer availability.Report) error {
	for _, note := range answer.Notes {
		c.notef("%s", note)
	}
	if len(answer.Items) > 0 {
		return nil
	}
	err := absentCluster(ctx, src, c.cfg.Scope.Clusters)
	if err == nil || errors.Is(err, errNo) {
		c.notef("No node is known between %s and %s.", answer.Since.Local().Format(time.RFC3339), answer.Until.Local().Format(time.RFC3339))
	}
	return err
}

func availabilityTable(answer availability.Report) *report.Table {
	named := answer.By != availability.ByCluster
	table := &report.Table{Headers: []string{"CLUSTER"}}
	if named {
		table.Headers = append(table.Headers, strings.ToUpper(answer.By))
	}
	table.Headers = append(table.Headers, "AVAILABILITY", "UNPLANNED", "PLANNED", "UNOBSERVED", "INCIDENTS")
	for _, row := range answer.Items {
		cells := []report.Cell{{Text: row.Cluster}}
		if named {
			cells = append(cells, report.Cell{Text: row.Name})
		}
		table.Rows = append(table.Rows, append(cells,
			percentCell(row.Availability), secondsCell(row.Unplanned), secondsCell(row.Planned), secondsCell(row.Unknown),
			report.Cell{Text: strconv.Itoa(row.Incidents)},
		))
	}
	return table
}

// percentCell rounds down, so that 100% means no failure at all.
func percentCell(share *float64) report.Cell {
	if share == nil {
		return report.Cell{Text: "unknown", Tone: report.ToneWarning}
	}
	return report.Cell{Text: fmt.Sprintf("%.3f%%", math.Floor(*share*1e5)/1e3)}
}

// secondsCell writes a sum over nodes, which can be more than a Duration holds.
func secondsCell(seconds float64) report.Cell {
	const day = 24 * 60 * 60
	if seconds >= 10*day {
		return report.Cell{Text: fmt.Sprintf("%.0fd", seconds/day)}
	}
	return report.Cell{Text: text.Duration(time.Duration(math.Round(seconds)) * time.Second)}
}
