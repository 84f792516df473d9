package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/internal/app"
)

func (c *cli) run() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "run [ROLE...]",
		Short:   "Watch clusters and run the workers",
		GroupID: groupRun,
		Long: `Run some roles, or all, until stopped. Processes that run the same role share
its work. Nothing outside is written without --allow-write.

Roles: ` + strings.Join(app.Roles(), ", ") + ".",
		Example: `  rollcall run                                  # the current context, on embedded NATS
  rollcall run --all-contexts --cloud gce
  rollcall run nodeprobe --nats-url nats://nats:4222 --cluster prod`,
		Annotations: map[string]string{daemon: ""},
		ValidArgs:   app.Roles(),
		RunE: func(cmd *cobra.Command, roles []string) error {
			server, err := app.NewServer(cmd.Context(), c.cfg, roles)
			if err != nil {
				return err
			}
			defer server.Close()
			return server.Run(cmd.Context())
		},
	}
	c.settings(cmd)
	return cmd
}
