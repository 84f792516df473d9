package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/app"
	"github.com/rollcall/rollcall/internal/printer"
	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/workers"
)

// timeline is one run of events.
type timeline struct {
	*cli
	kindNames    []string
	kinds        []events.Kind
	name         string
	since, until moment
	output       *choice
	layout       printer.Layout

	p       *printer.Printer
	changes report.Timeline
	// rows wait to be printed together, so that their columns line up.
	rows    []report.Change
	printed int
}

// batchRows is the most rows that wait.
const batchRows = 1000

func (c *cli) events() *cobra.Command {
	t := &timeline{cli: c}
	cmd := &cobra.Command{
		Use:     "events",
		Short:   "Show what changed, field by field",
		GroupID: groupLook,
		Long: `Show the stored events, oldest first, with what each changed. -o wide gives every
field a line. -o json gives one envelope a line, which -f and publish -f read back.`,
		Example: `  rollcall events --since 15m
  rollcall events --cluster prod --kind node,probe --name web-3
  rollcall events --since 03:00 --until 03:20 -o wide
  rollcall events --since 0s -w              # only what happens from now on`,
		Args: cobra.NoArgs,
	}
	flags := cmd.Flags()
	t.output = outputFlag(cmd)
	flags.BoolVar(&t.layout.NoHeaders, "no-headers", false, "print no header line")
	flags.Var(&t.since, "since", "only events from this time on, written as for --at")
	flags.Var(&t.until, "until", "only events up to this time")
	flags.StringSliceVar(&t.kindNames, "kind", nil, "only events of this `kind` (repeatable)")
	flags.StringVar(&t.name, "name", "", "only events of objects of this `name`")
	watch := flags.BoolP("watch", "w", false, "go on with new events, across outages")
	from := c.sourceFlags(cmd)
	cmd.MarkFlagsMutuallyExclusive("until", "at")
	cmd.MarkFlagsMutuallyExclusive("until", "watch")
	_ = cmd.RegisterFlagCompletionFunc("kind", cobra.FixedCompletions(eventKinds(), cobra.ShellCompDirectiveNoFileComp)) // the flag is new

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if !from.at.IsZero() {
			t.until = from.at
		}
		if err := t.check(); err != nil {
			return err
		}
		from.follow = *watch
		source, err := c.open(cmd.Context(), from)
		if err != nil {
			return err
		}
		defer source.Close()
		if *watch {
			return untilStopped(cmd.Context(), t.run(cmd.Context(), source, true))
		}
		return t.run(cmd.Context(), source, false)
	}
	return cmd
}

func eventKinds() []string {
	var names []string
	for _, kind := range events.Kinds() {
		names = append(names, string(kind))
	}
	return names
}

func (t *timeline) check() error {
	if !t.until.IsZero() && t.since.After(t.until.Time) {
		return errors.New("--since is after --until")
	}
	if len(t.name) > events.MaxNameBytes {
		return fmt.Errorf("--name has %d bytes; the limit is %d", len(t.name), events.MaxNameBytes)
	}
	for _, name := range t.kindNames {
		switch kind, err := report.FindKind(name); {
		case err != nil:
			return err
		case kind.Outside:
			t.kinds = append(t.kinds, kind.Reads...)
		case kind.Event == "":
			return fmt.Errorf("%s have no events", kind.Plural)
		default:
			t.kinds = append(t.kinds, kind.Event)
		}
	}
	return nil
}

// query is the narrowest that holds all that is wanted.
func (t *timeline) query() stream.Query {
	var q stream.Query
	if clusters := t.cfg.Scope.Clusters; len(clusters) == 1 {
		q.Cluster = clusters[0]
	}
	if len(t.kinds) == 1 {
		if q.Kind = t.kinds[0]; !hasShortNames(q.Kind) && q.Kind != events.KindFinding {
			q.Name = t.name
		}
	}
	return q
}

// hasShortNames reports whether people know a kind's objects by the last part
// of their names.
func hasShortNames(kind events.Kind) bool {
	return kind == events.KindGroup || kind == events.KindHealthCheck || kind == events.KindInstance
}

func (t *timeline) wants(ref events.Ref) bool {
	clusters := t.cfg.Scope.Clusters
	return (len(clusters) == 0 || slices.Contains(clusters, ref.Cluster)) &&
		(len(t.kinds) == 0 || slices.Contains(t.kinds, ref.Kind)) &&
		(t.name == "" || t.named(ref.Kind, ref.Name))
}

// named reports whether an object goes by --name. A finding that --kind asks for
// also goes by the names of what it concerns.
func (t *timeline) named(kind events.Kind, name string) bool {
	if kind == events.KindFinding && len(t.kinds) > 0 && t.name != name {
		about, rest, _ := strings.Cut(name, "/")
		kind, name = events.Kind(about), rest[:max(0, strings.LastIndex(rest, "/"))]
	}
	return t.name == name || hasShortNames(kind) && t.name == path.Base(name)
}

func (t *timeline) run(ctx context.Context, source *app.Source, follow bool) error {
	if follow && !source.Moves() {
		return errStill
	}
	t.p = printer.New(t.stdout)
	q := t.query()
	err := source.Stream.History(ctx, q, func(record *events.Record) error {
		q.After = record.Sequence
		return t.add(record, batchRows)
	})
	if t.flush(); err != nil || t.p.Err() != nil {
		return errors.Join(err, t.p.Err())
	}
	t.noteGaps(ctx, source, follow)
	if !follow {
		return nil
	}
	t.since = moment{} // what arrives now is news, whatever its writer's clock says
	return source.Stream.Follow(ctx, q, func(record *events.Record) error { return t.add(record, 1) })
}

// add prints a record, once batch rows are waiting.
func (t *timeline) add(record *events.Record, batch int) error {
	if !t.wants(record.Ref) {
		return nil
	}
	tabular := t.output.value == formatTable || t.output.value == formatWide
	if at := record.Time(); at.Before(t.since.Time) || !t.until.IsZero() && at.After(t.until.Time) {
		if tabular {
			t.changes.Note(record)
		}
		return nil
	}
	t.printed++
	switch _, invalid := record.Event(); {
	case tabular:
		if t.rows = append(t.rows, t.changes.Add(record)); len(t.rows) >= batch {
			t.flush()
		}
	case t.output.value == formatName:
		t.p.Linef("%s", record.Ref)
	case invalid != nil:
		t.notef("Left out event %d of %s, which is invalid: %v", record.Sequence, record.Ref, invalid)
	default:
		streamed(t.p, t.output.value, json.RawMessage(record.Body))
	}
	return t.p.Err()
}

func (t *timeline) flush() {
	if len(t.rows) > 0 {
		t.p.Changes(t.rows, &t.layout, t.output.value == formatWide)
		t.rows, t.layout.NoHeaders = t.rows[:0], true
	}
}

// noteGaps says why the timeline may be shorter than was asked for. These are
// only hints, so a failure to read them is none of the command's.
func (t *timeline) noteGaps(ctx context.Context, source *app.Source, follow bool) {
	record, _ := source.Stream.Last(ctx, events.Ref{Cluster: events.Fleet, Kind: events.KindHorizon, Name: events.Self})
	if horizon := workers.Decode[events.Horizon](record).Value; horizon != nil && horizon.Time.After(t.since.Time) {
		t.notef("History is whole only from %s.", horizon.Time.Local().Format(time.RFC3339))
	}
	if t.printed > 0 {
		return
	}
	for _, name := range t.kindNames {
		if kind, _ := report.FindKind(name); kind.Outside {
			t.notef("No event is of kind %q%s.", name, report.DidYouMean(name, eventKinds()))
		}
	}
	if err := absentCluster(ctx, source, t.cfg.Scope.Clusters); errors.Is(err, errNo) {
		t.notef("No events: %v.", err)
	} else if !follow && t.output.value != formatJSON {
		t.notef("No events found.")
	}
}
