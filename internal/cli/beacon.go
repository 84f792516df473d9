package cli

import (
	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/internal/app"
)

func (c *cli) beacon() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "beacon",
		Short:   "In a pod on each node: try the network",
		GroupID: groupRun,
		Long: `Answer other beacons, and try the peers that the network role names: their pods
and hosts, and a full-size packet each way. A beacon also tries the beacons'
Service, the API server's Service and DNS.

It needs no privilege, no right in Kubernetes and no link to NATS, and sends
nothing until a holder of ROLLCALL_BEACON_TOKEN asks. The chart runs one on every
node when network.enabled is set.`,
		Example:     `  NODE_NAME=web-1 ROLLCALL_BEACON_TOKEN="$TOKEN" rollcall beacon`,
		Annotations: map[string]string{daemon: ""},
		Args:        noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			beFrugal()
			defer warnOfHangups(cmd.Context())()
			return app.RunBeacon(cmd.Context(), c.cfg)
		},
	}
	c.settings(cmd, &c.cfg.Beacon)
	for _, name := range []string{"node-name", "beacon-token", "probe-allow-cidr", "probe-allow-port"} {
		cmd.Flags().AddFlag(c.cfg.Flags().Lookup(name))
	}
	return cmd
}
