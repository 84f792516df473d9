package cli

import (
	"context"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"sync"
	"syscall"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/internal/app"
	"github.com/rollcall/rollcall/internal/app/config"
)

// gcPercent is how far the heap may outgrow what is in use. Most of it is a view that
// lasts, so Go's default of 100 would keep as much again idle.
const gcPercent = 20

func (c *cli) run() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "run [ROLE...]",
		Short:   "Watch clusters and run the workers",
		GroupID: groupRun,
		Long: `Run some roles, or all, until stopped. Processes that run the same role share
its work. Nothing outside is written without --allow-write. SIGHUP rereads the
config file.

Roles: ` + strings.Join(app.Roles(), ", ") + ".",
		Example: `  rollcall run                                  # the current context, on embedded NATS
  rollcall run --all-contexts --cloud gce
  rollcall run nodeprobe --nats-url nats://nats:4222 --cluster prod`,
		Annotations: map[string]string{daemon: ""},
		ValidArgs:   app.Roles(),
		RunE: func(cmd *cobra.Command, roles []string) error {
			if os.Getenv("GOGC") == "" {
				debug.SetGCPercent(gcPercent)
			}
			hangups := make(chan os.Signal, 1)
			signal.Notify(hangups, syscall.SIGHUP)
			defer signal.Stop(hangups)
			server, err := app.NewServer(cmd.Context(), c.cfg, roles)
			if err != nil {
				return err
			}
			defer server.Close()
			ctx, stop := context.WithCancel(cmd.Context())
			var reloading sync.WaitGroup
			defer reloading.Wait()
			defer stop()
			reloading.Go(func() { c.reloadOn(ctx, hangups, server) })
			return server.Run(ctx)
		},
	}
	c.settings(cmd)
	return cmd
}

// reloadOn reloads the server's settings at each signal, until ctx ends.
func (c *cli) reloadOn(ctx context.Context, signals <-chan os.Signal, server *app.Server) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-signals:
		}
		if err := c.reload(ctx, server); err != nil && ctx.Err() == nil {
			zerolog.Ctx(ctx).Error().Err(err).Msg("refusing the new config; the old one goes on")
		}
	}
}

// reload reads the settings from nothing, so that one which was taken out of the
// file goes back to its default.
func (c *cli) reload(ctx context.Context, server *app.Server) error {
	cfg := config.New()
	if err := cfg.Flags().Parse(c.args); err != nil {
		return err
	}
	if err := cfg.Load(os.Getenv); err != nil {
		return err
	}
	return server.Reload(ctx, cfg)
}
