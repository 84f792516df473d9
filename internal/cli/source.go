package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rollcall/rollcall/internal/app"
	"github.com/rollcall/rollcall/internal/human"
)

// sourceFlags choose what a read command looks at.
type sourceFlags struct {
	at      moment
	once    bool
	files   fileFlags
	timeout time.Duration
	// follow is set by a command that will wait or follow.
	follow bool
	// displayNames is set by a command whose --cluster may be a display name.
	// Open may then clear that setting, so the command reads it beforehand.
	displayNames bool
	flags        *pflag.FlagSet
}

// sourceFlags gives a read command its choice of source. Call it after the
// command's own flags are declared: one of those may be --timeout.
func (c *cli) sourceFlags(cmd *cobra.Command) *sourceFlags {
	f := &sourceFlags{timeout: 30 * time.Second}
	flags := cmd.Flags()
	f.flags = flags
	c.settings(cmd, &c.cfg.Scope)
	flags.Var(&f.at, "at", "look at the past: 15m (ago), 14:05, \"2026-01-31 14:05\" or RFC 3339")
	flags.BoolVar(&f.once, "once", false, "look at the kubeconfig's clusters directly, with no running rollcall; takes the flags of run")
	f.files.register(flags, "look at this `file` or folder, or - for standard input, with no running rollcall (repeatable)")
	if flags.Lookup("timeout") == nil {
		flags.DurationVar(&f.timeout, "timeout", f.timeout, "how long --once or -f may take")
	}
	c.settings(cmd, &c.cfg.NATS)

	c.hiddenSettings(cmd)
	return f
}

// hiddenSettings gives a command the settings that it lacks so far. They matter
// only to a run in memory, and would bury the command's own in the help.
func (c *cli) hiddenSettings(cmd *cobra.Command) {
	flags := cmd.Flags()
	c.cfg.Flags().VisitAll(func(flag *pflag.Flag) {
		if flags.Lookup(flag.Name) == nil && c.cfg.Flags(&c.cfg.Global).Lookup(flag.Name) == nil {
			flags.AddFlag(hidden(flag))
		}
	})
}

// hidden returns a flag that sets flag, and is left out of the help.
func hidden(flag *pflag.Flag) *pflag.Flag {
	alias := *flag
	alias.Hidden, alias.Value = true, aliasValue{flag.Value, flag}
	return &alias
}

type aliasValue struct {
	pflag.Value
	of *pflag.Flag
}

func (v aliasValue) Set(text string) error {
	v.of.Changed = true
	return v.Value.Set(text)
}

// open opens the chosen source. The caller must close it.
func (c *cli) open(ctx context.Context, f *sourceFlags) (*app.Source, error) {
	opts := app.SourceOptions{At: f.at.Time, Once: f.once, Timeout: f.timeout, Follow: f.follow}
	if opts.Once && !opts.At.IsZero() {
		return nil, errors.New("--once has no past: give --at or --once")
	}
	if time.Until(opts.At) > time.Minute { // clocks differ a little
		return nil, errors.New("--at is in the future")
	}
	if len(f.files.paths) > 0 {
		if opts.Once {
			return nil, errors.New("give -f or --once, not both")
		}
		var err error
		if opts.Feed, err = c.fileFeed(ctx, f.files); err != nil {
			return nil, err
		}
	}
	// Only the run can tell which cluster a display name means, so it serves all.
	if f.displayNames && (opts.Feed != nil || opts.Once && c.cfg.Rancher.Watch) {
		c.cfg.Scope.Clusters = nil
	}
	// A habit from kubectl must not pass one cluster off as another.
	if f.flags != nil && f.flags.Changed("context") && !opts.Once {
		c.notef("--context counts only with --once; choose among the watched clusters with --cluster.")
	}
	return app.OpenSource(ctx, c.cfg, opts)
}

// moment is a flag that takes a time.
type moment struct{ time.Time }

// Type implements pflag.Value.
func (*moment) Type() string { return "time" }

func (m *moment) String() string {
	if m.IsZero() {
		return ""
	}
	return m.Format(time.RFC3339)
}

// Set implements pflag.Value.
func (m *moment) Set(text string) (err error) {
	m.Time, err = human.ParseMoment(text, time.Now())
	return err
}
