// Package cli is rollcall's command line: one file per command. Data goes to
// standard output, and all else to standard error.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/internal/app/config"
	"github.com/rollcall/rollcall/internal/app/version"
	"github.com/rollcall/rollcall/internal/cli/printer"
)

// errNo ends a command whose answer is "no", with exit code 1. Wrap it to say
// why, as no does; alone it prints nothing.
var errNo = errors.New("")

// no returns an error that prints a sentence and exits with 1.
func no(format string, args ...any) error {
	return fmt.Errorf("%s%w", printer.Clean(fmt.Sprintf(format, args...)), errNo)
}

// Groups of commands in the help.
const (
	groupRun     = "run"
	groupLook    = "look"
	groupOperate = "operate"
)

// cli is what commands share. cfg is loaded before a command's RunE.
type cli struct {
	cfg            *config.Config
	stdin          io.Reader
	stdout, stderr io.Writer
	// args is the command line, less the program's name.
	args []string
	// plugin says that the program was started as kubectl rollcall.
	plugin bool
	// typedDataDir is --data-dir, if it was on the command line.
	typedDataDir string
	// look is [sourceFlags.look] of the source that was opened.
	look *printer.Look
}

// Main runs a command line, whose first word is the program's name. It returns
// the exit code: 0 for success, 1 for a "no", and 2 for an error.
func Main(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	c := &cli{cfg: config.New(), stdin: stdin, stdout: stdout, stderr: stderr}
	root := c.root()
	c.args = c.asPlugin(root, args)
	root.SetArgs(c.args)
	switch err := root.ExecuteContext(ctx); {
	case err == nil:
		return 0
	case errors.Is(err, errNo):
		if err.Error() != "" {
			fmt.Fprintln(stderr, printer.CleanLines(err.Error()))
		}
		return 1
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		fmt.Fprintln(stderr, "rollcall: interrupted")
		return 2
	default:
		fmt.Fprintln(stderr, "rollcall:", printer.CleanLines(err.Error()))
		return 2
	}
}

func (c *cli) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "rollcall",
		Short: "What is really going on under your Kubernetes clusters",
		Long: `rollcall tells you which nodes answer, which machines are outdated or never
joined, whether each load balancer's health check is right, what each cluster
can do, and what changed before things broke.

Settings come from flags, then ROLLCALL_* variables, then the --config file.
Exit codes: 0 is success, 1 is a "no", and 2 is an error.`,
		Example: `  rollcall demo            # a simulated fleet; needs no cluster
  rollcall status --once   # one look at your current context
  rollcall run             # keep watching it`,
		Version:       version.Get().String(),
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			c.typedDataDir = c.cfg.NATS.DataDir // Load adds what the next command will find by itself
			if err := c.cfg.Load(os.Getenv); err != nil {
				return err
			}
			cmd.SetContext(c.withLogger(cmd))
			for _, warning := range c.cfg.Warnings() {
				zerolog.Ctx(cmd.Context()).Warn().Str("why", warning).Msg("a setting cannot work")
			}
			return nil
		},
	}
	root.SetIn(c.stdin)
	root.SetOut(c.stdout)
	root.SetErr(c.stderr)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w%s; see %s --help", err, nearFlag(cmd, err), cmd.CommandPath())
	})
	root.PersistentFlags().AddFlagSet(c.cfg.Flags(&c.cfg.Global))
	root.AddGroup(
		&cobra.Group{ID: groupRun, Title: "Run and feed:"},
		&cobra.Group{ID: groupLook, Title: "Look:"},
		&cobra.Group{ID: groupOperate, Title: "Operate:"},
	)
	root.AddCommand(
		c.demo(), c.run(), c.agent(), c.beacon(), c.publish(), c.delete(),
		c.status(), c.get(), c.explain(), c.events(), c.availability(), c.wait(), c.plan(), c.require(), c.diff(), c.containers(),
		c.reconcile(), c.replay(), c.pause(), c.resume(), c.silence(), c.notify(), c.backup(), c.restore(), c.doctor(), c.cleanup(),
		c.options(), c.version(),
	)
	c.addCompletion(root)
	c.shortenHelp(root)
	return root
}

// untilStopped makes Ctrl-C the normal end of a watch.
func untilStopped(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil
	}
	return err
}
