package cli

import (
	"context"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"sync"
	"syscall"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/internal/adapters/cri"
	"github.com/rollcall/rollcall/internal/app"
)

func (c *cli) agent() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "agent",
		Short:   "On a node: report its container runtime",
		GroupID: groupRun,
		Long: `Report whether this node's container runtime answers, and its ghost pods,
leaked sandboxes and restart storms. The agent is optional, and only reads the
runtime. Give it the cluster's name as rollcall run knows it.`,
		Example: `  sudo rollcall agent --nats-url nats://nats:4222 --cluster-name prod
  rollcall agent --node-name "$NODE" --cri-endpoint /run/crio/crio.sock`,
		Annotations: map[string]string{daemon: ""},
		Args:        noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			beFrugal()
			defer warnOfHangups(cmd.Context())()
			return app.RunAgent(cmd.Context(), c.cfg, cri.DefaultSockets())
		},
	}
	c.settings(cmd, &c.cfg.Agent, &c.cfg.CRI, &c.cfg.Scope, &c.cfg.Kube, &c.cfg.NATS)
	return cmd
}

// warnOfHangups answers each SIGHUP with a warning, until stop is called. The signal
// that reloads rollcall run would otherwise end an agent or a beacon.
func warnOfHangups(ctx context.Context) (stop func()) {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	var warning sync.WaitGroup
	warning.Go(func() {
		for range hangups {
			zerolog.Ctx(ctx).Warn().Msg("ignoring SIGHUP: this command needs a restart to take new settings")
		}
	})
	return func() {
		signal.Stop(hangups)
		close(hangups)
		warning.Wait()
	}
}

// beFrugal keeps the process small on a machine with many cores, each of which
// would get caches and a collector of its own. Go's own variables still win.
func beFrugal() {
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(1)
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50)
	}
}
