package cli

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rollcall/rollcall/internal/app"
	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/report/source"
	"github.com/rollcall/rollcall/internal/text"
)

// sourceFlags choose what a read command looks at.
type sourceFlags struct {
	// selector chooses clusters by their labels.
	selector string

	at      time.Time
	once    bool
	files   fileFlags
	timeout time.Duration
	// watch is set for --watch, and wait by a command that will wait for a change.
	watch, wait bool
	flags       *pflag.FlagSet
}

// sourceFlags gives a read command its choice of source. Call it after the
// command's own flags are declared: one of those may be --timeout.
func (c *cli) sourceFlags(cmd *cobra.Command) *sourceFlags {
	f := &sourceFlags{timeout: 30 * time.Second}
	flags := cmd.Flags()
	f.flags = flags
	c.settings(cmd, &c.cfg.Scope)
	clusterSelectorFlag(cmd, &f.selector)
	flags.Var((*moment)(&f.at), "at", "look at the past: 15m (ago), 14:05, \"2026-01-31 14:05\" or RFC 3339")
	flags.BoolVar(&f.once, "once", false, "look at the kubeconfig's clusters directly, with no running rollcall; takes the flags of run")
	f.files.register(flags, "look at this `file`, folder or archive, or - for standard input, with no running rollcall (repeatable)")
	share(flags, "probe", "keep-going")
	if flags.Lookup("timeout") == nil {
		flags.DurationVar(&f.timeout, "timeout", f.timeout, "how long --once or -f may take")
		share(flags, "timeout")
	}
	c.settings(cmd, &c.cfg.NATS)

	c.hiddenSettings(cmd)
	return f
}

// open opens the chosen source. The caller must close it.
func (c *cli) open(ctx context.Context, f *sourceFlags) (*source.Source, error) {
	opts := app.SourceOptions{At: f.at, Once: f.once, Timeout: f.timeout, Follow: f.watch || f.wait}
	if f.watch && (f.once || !f.at.IsZero() || len(f.files.paths) > 0) {
		return nil, errors.New("--watch follows a running deployment, so it goes with none of --at, --once and -f")
	}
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
		if opts.Seed, err = c.fileSeed(ctx, f.files); err != nil {
			return nil, err
		}
	}
	// A habit from kubectl must not pass one cluster off as another.
	if f.flags.Changed("context") && !opts.Once {
		c.notef("--context counts only with --once; choose among the watched clusters with --cluster.")
	}
	if f.flags.Changed("cluster-label") && !opts.Once && opts.Seed == nil {
		return nil, errors.New("--cluster-label gives labels to the clusters of --once or -f; to choose clusters by label, use --cluster-selector")
	}
	c.look = f.look(c.cfg.Scope.Clusters)
	src, err := c.connect(ctx, opts)
	if err != nil || !f.selects() {
		return src, err
	}
	if err := c.selectClusters(ctx, src, f.selector); err != nil {
		src.Close()
		return nil, err
	}
	return src, nil
}

// selects reports whether a cluster selector was given. An empty one counts, so
// that an unset shell variable is an error and does not choose every cluster.
func (f *sourceFlags) selects() bool { return f.flags.Changed("cluster-selector") }

// clusterSelectorFlag declares --cluster-selector. It is -l too, unless the
// command has a selector of its own.
func clusterSelectorFlag(cmd *cobra.Command, selector *string) {
	short := "l"
	if cmd.Flags().ShorthandLookup(short) != nil {
		short = ""
	}
	cmd.Flags().StringVarP(selector, "cluster-selector", short, "", "only clusters whose labels match this `selector`, such as env=prod")
}

// selectClusters narrows --cluster to the clusters whose present labels match.
func (c *cli) selectClusters(ctx context.Context, src *source.Source, selector string) error {
	present := *src
	present.At = time.Time{}
	state, err := present.State(ctx, source.Need{Clusters: c.cfg.Scope.Clusters, Kinds: report.LabelKinds()})
	if err != nil {
		return err
	}
	c.cfg.Scope.Clusters, err = state.SelectClusters(selector, c.cfg.Scope.Clusters)
	if errors.Is(err, report.ErrNotFound) {
		return no("%v", err)
	}
	return err
}

// connect opens a source, and turns the display names in --cluster into names.
// Read that setting only afterwards.
func (c *cli) connect(ctx context.Context, opts app.SourceOptions) (*source.Source, error) {
	cfg := *c.cfg // a run in memory goes on reading its settings
	if opts.Seed != nil || opts.Once && cfg.Rancher.Watch {
		cfg.Scope.Clusters = nil // only the run can tell which cluster a display name means
	}
	src, err := app.OpenSource(ctx, &cfg, opts)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, typed := range c.cfg.Scope.Clusters {
		name, err := clusterName(ctx, src, typed)
		if err != nil {
			src.Close()
			return nil, err
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	c.cfg.Scope.Clusters = names
	return src, nil
}

// openFor opens the source of a command about a kind. Only the stream knows
// whether an outside kind exists; with none at hand, a near miss is a typo.
func (c *cli) openFor(ctx context.Context, f *sourceFlags, kind report.Kind) (*source.Source, error) {
	f.files.judges = kind.Plural == "findings"
	src, err := c.open(ctx, f)
	if err != nil && !errors.Is(err, errNo) && kind.Outside && text.DidYouMean(kind.Plural, plurals()) != "" {
		return nil, report.NoKind(kind.Plural, nil)
	}
	return src, err
}

// read reads a state, and passes on what it may lack.
func (c *cli) read(ctx context.Context, src *source.Source, need source.Need) (*report.State, error) {
	state, err := src.State(ctx, need)
	if err != nil {
		return nil, err
	}
	for _, caveat := range state.Caveats {
		c.notef("%s", caveat)
	}
	return state, nil
}
