package cli

import "github.com/spf13/cobra"

func (c *cli) commands() []*cobra.Command {
	return []*cobra.Command{
		c.run(),

		c.agent(), c.containers(),

		c.publish(), c.delete(),

		c.status(), c.get(), c.explain(), c.events(), c.wait(), c.silence(),

		c.plan(),

		c.require(), c.diff(), c.doctor(),

		c.cleanup(),

		c.version(),

		c.demo(), c.reconcile(), c.replay(), c.pause(), c.resume(), c.backup(), c.restore(),
	}
}
