package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/internal/demo"
)

func (c *cli) demo() *cobra.Command {
	var opts demo.Options
	cmd := &cobra.Command{
		Use:     "demo",
		Short:   "Run a simulated fleet through the real pipeline",
		GroupID: groupRun,
		Long: `Simulate three clusters and their cloud on loopback, run rollcall on them, and
break things: a node dies, health checks drift, and machines become outdated.
Your own clusters, clouds and settings are not used.`,
		Example: `  rollcall demo
  rollcall demo --duration 30s`,
		Args: noArgs,
	}
	flags := cmd.Flags()
	duration := flags.Duration("duration", 0, "stop after this long (default: at Ctrl-C)")
	flags.StringVar(&opts.Listen, "listen", "127.0.0.1:0", "`address` of the page; port 0 picks one")
	flags.StringVar(&opts.DataDir, "data-dir", "", "keep the stream in this new `folder` (default: a temporary one)")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx := cmd.Context()
		if *duration < 0 {
			return errors.New("--duration cannot be negative")
		} else if *duration > 0 {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, *duration)
			defer cancel()
		}
		// By default a closed pipe kills the process, which would leave the demo's folder behind.
		pipe := make(chan os.Signal, 1)
		signal.Notify(pipe, syscall.SIGPIPE)
		defer signal.Stop(pipe)
		if err := demo.Run(ctx, c.printer(), opts); !errors.Is(err, syscall.EPIPE) {
			return untilStopped(ctx, err)
		}
		return nil
	}
	return cmd
}
