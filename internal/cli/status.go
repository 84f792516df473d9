package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/internal/cli/printer"
	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/report/source"
)

func (c *cli) status() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show the fleet on one screen, worst first",
		GroupID: groupLook,
		Long: `Show every cluster and the worst findings, and how fresh that is. NODES, GROUPS
and CHECKS count those that are well, out of all. Clusters that get no row are
named below the table; -o wide gives every row and finding in full.`,
		Example: `  rollcall status --once                     # one look at your current context; nothing to install
  rollcall status                            # what the running rollcall knows
  rollcall status --at 03:10                 # what it knew then
  rollcall status --once --fail-on warning   # a gate for a pipeline`,
		Args: noArgs,
	}
	output, failOn := outputFlag(cmd), failOnFlag(cmd)
	watch := cmd.Flags().BoolP("watch", "w", false, "keep the screen up to date")
	cmd.MarkFlagsMutuallyExclusive("watch", "fail-on")
	from := c.sourceFlags(cmd)
	from.files.judges = true

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx := cmd.Context()
		from.watch = *watch
		src, err := c.open(ctx, from)
		if err != nil {
			return err
		}
		defer src.Close()
		clusters := c.cfg.Scope.Clusters
		if *watch {
			return untilStopped(ctx, c.watchStatus(ctx, src, output.value))
		}

		state, err := c.readStatus(ctx, src, clusters)
		if err != nil {
			return err
		}
		status, p := state.Status(clusters...), c.printer()
		printStatus(p, state, status, output.value)
		absent := absentCluster(ctx, src, slices.DeleteFunc(slices.Clone(clusters), state.HasCluster))
		switch {
		case p.Err() != nil:
			return p.Err()
		case absent != nil:
			return absent
		case len(status.Clusters) == 0 && failOn.value != "":
			return no("no cluster is known, so none is known to be well")
		}
		return checkFailOn(src, state, failOn.value, status.Findings)
	}
	return cmd
}

// readStatus reads what a status of some clusters needs, or of all.
func (c *cli) readStatus(ctx context.Context, src *source.Source, clusters []string) (*report.State, error) {
	if len(clusters) == 0 {
		state, err := src.Overview(ctx)
		if err == nil {
			return state, nil
		}
		zerolog.Ctx(ctx).Debug().Err(err).Msg("triage gave no summaries; reading every object")
	}
	return c.read(ctx, src, source.Need{Clusters: clusters})
}

func printStatus(p *printer.Printer, state *report.State, status report.Status, format string) {
	switch {
	case printEncoded(p, format, status):
	case format == formatName:
		for _, cluster := range status.Clusters {
			p.Linef("%s", cluster.Name)
		}
	default:
		p.Status(state, status, format == formatWide)
	}
}

// watchStatus redraws a terminal each second. Elsewhere it prints a status
// whenever it differs from the last.
func (c *cli) watchStatus(ctx context.Context, src *source.Source, format string) error {
	clusters := c.cfg.Scope.Clusters
	var last []byte
	return src.Watch(ctx, source.Need{Clusters: clusters}, func(state *report.State) (bool, error) {
		status, p := state.Status(clusters...), c.printer() // the terminal may have been resized
		timeless := status
		timeless.Time, timeless.Heartbeat, timeless.StreamFill = time.Time{}, time.Time{}, 0
		now, err := json.Marshal(timeless)
		switch {
		case isTerminal(c.stdout) && format == formatTable:
			fmt.Fprint(c.stdout, "\x1b[H\x1b[2J")
		case slices.Equal(now, last):
			return false, nil
		}
		last = now
		if !printStreamed(p, format, status) {
			printStatus(p, state, status, format)
		}
		return false, errors.Join(err, p.Err())
	})
}
