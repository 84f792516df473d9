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
	"github.com/rollcall/rollcall/internal/human"
	"github.com/rollcall/rollcall/internal/printer"
	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/timeline"
	"github.com/rollcall/rollcall/workers"
)

// eventLister is one run of events.
type eventLister struct {
	*cli
	kindNames    []string
	kinds        []events.Kind
	name         string
	since, until moment
	output       *choice
	layout       printer.Layout

	p       *printer.Printer
	changes timeline.Differ
	// rows wait to be printed together, so that their columns line up.
	rows    []timeline.Change
	printed int
}

// batchRows is the most rows that wait.
const batchRows = 1000

func (c *cli) events() *cobra.Command {
	l := &eventLister{cli: c}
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
	l.output = outputFlag(cmd)
	flags.BoolVar(&l.layout.NoHeaders, "no-headers", false, "print no header line")
	flags.Var(&l.since, "since", "only events from this time on, written as for --at")
	flags.Var(&l.until, "until", "only events up to this time")
	flags.StringSliceVar(&l.kindNames, "kind", nil, "only events of this `kind` (repeatable)")
	flags.StringVar(&l.name, "name", "", "only events of objects of this `name`")
	watch := flags.BoolP("watch", "w", false, "go on with new events, across outages")
	from := c.sourceFlags(cmd)
	cmd.MarkFlagsMutuallyExclusive("until", "at")
	cmd.MarkFlagsMutuallyExclusive("until", "watch")
	_ = cmd.RegisterFlagCompletionFunc("kind", cobra.FixedCompletions(eventKinds(), cobra.ShellCompDirectiveNoFileComp)) // the flag is new

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if !from.at.IsZero() {
			l.until = from.at
		}
		if err := l.check(); err != nil {
			return err
		}
		from.follow = *watch
		source, err := c.open(cmd.Context(), from)
		if err != nil {
			return err
		}
		defer source.Close()
		if *watch {
			return untilStopped(cmd.Context(), l.run(cmd.Context(), source, true))
		}
		return l.run(cmd.Context(), source, false)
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

func (l *eventLister) check() error {
	if !l.until.IsZero() && l.since.After(l.until.Time) {
		return errors.New("--since is after --until")
	}
	if len(l.name) > events.MaxNameBytes {
		return fmt.Errorf("--name has %d bytes; the limit is %d", len(l.name), events.MaxNameBytes)
	}
	for _, name := range l.kindNames {
		switch kind, err := report.FindKind(name); {
		case err != nil:
			return err
		case kind.Outside:
			l.kinds = append(l.kinds, kind.Reads...)
		case kind.Event == "":
			return fmt.Errorf("%s have no events", kind.Plural)
		default:
			l.kinds = append(l.kinds, kind.Event)
		}
	}
	return nil
}

// query is the narrowest that holds all that is wanted.
func (l *eventLister) query() stream.Query {
	var q stream.Query
	if clusters := l.cfg.Scope.Clusters; len(clusters) == 1 {
		q.Cluster = clusters[0]
	}
	if len(l.kinds) == 1 {
		if q.Kind = l.kinds[0]; !hasShortNames(q.Kind) && q.Kind != events.KindFinding {
			q.Name = l.name
		}
	}
	return q
}

// hasShortNames reports whether people know a kind's objects by the last part
// of their names.
func hasShortNames(kind events.Kind) bool {
	return kind == events.KindGroup || kind == events.KindHealthCheck || kind == events.KindInstance
}

func (l *eventLister) wants(ref events.Ref) bool {
	clusters := l.cfg.Scope.Clusters
	return (len(clusters) == 0 || slices.Contains(clusters, ref.Cluster)) &&
		(len(l.kinds) == 0 || slices.Contains(l.kinds, ref.Kind)) &&
		(l.name == "" || l.named(ref.Kind, ref.Name))
}

// named reports whether an object goes by --name. A finding that --kind asks for
// also goes by the names of what it concerns.
func (l *eventLister) named(kind events.Kind, name string) bool {
	if kind == events.KindFinding && len(l.kinds) > 0 && l.name != name {
		about, rest, _ := strings.Cut(name, "/")
		kind, name = events.Kind(about), rest[:max(0, strings.LastIndex(rest, "/"))]
	}
	return l.name == name || hasShortNames(kind) && l.name == path.Base(name)
}

func (l *eventLister) run(ctx context.Context, source *app.Source, follow bool) error {
	if follow && !source.Moves() {
		return errStill
	}
	l.p = printer.New(l.stdout)
	q := l.query()
	err := source.Stream.History(ctx, q, func(record *events.Record) error {
		q.After = record.Sequence
		return l.add(record, batchRows)
	})
	if l.flush(); err != nil || l.p.Err() != nil {
		return errors.Join(err, l.p.Err())
	}
	l.noteGaps(ctx, source, follow)
	if !follow {
		return nil
	}
	l.since = moment{} // what arrives now is news, whatever its writer's clock says
	return source.Stream.Follow(ctx, q, func(record *events.Record) error { return l.add(record, 1) })
}

// add prints a record, once batch rows are waiting.
func (l *eventLister) add(record *events.Record, batch int) error {
	if !l.wants(record.Ref) {
		return nil
	}
	tabular := l.output.value == formatTable || l.output.value == formatWide
	if at := record.Time(); at.Before(l.since.Time) || !l.until.IsZero() && at.After(l.until.Time) {
		if tabular {
			l.changes.Note(record)
		}
		return nil
	}
	l.printed++
	switch _, invalid := record.Event(); {
	case tabular:
		if l.rows = append(l.rows, l.changes.Add(record)); len(l.rows) >= batch {
			l.flush()
		}
	case l.output.value == formatName:
		l.p.Linef("%s", record.Ref)
	case invalid != nil:
		l.notef("Left out event %d of %s, which is invalid: %v", record.Sequence, record.Ref, invalid)
	default:
		streamed(l.p, l.output.value, json.RawMessage(record.Body))
	}
	return l.p.Err()
}

func (l *eventLister) flush() {
	if len(l.rows) > 0 {
		l.p.Changes(l.rows, &l.layout, l.output.value == formatWide)
		l.rows, l.layout.NoHeaders = l.rows[:0], true
	}
}

// noteGaps says why the timeline may be shorter than was asked for. These are
// only hints, so a failure to read them is none of the command's.
func (l *eventLister) noteGaps(ctx context.Context, source *app.Source, follow bool) {
	record, _ := source.Stream.Last(ctx, events.Ref{Cluster: events.Fleet, Kind: events.KindHorizon, Name: events.Self})
	if horizon := workers.Decode[events.Horizon](record).Value; horizon != nil && horizon.Time.After(l.since.Time) {
		l.notef("History is whole only from %s.", horizon.Time.Local().Format(time.RFC3339))
	}
	if l.printed > 0 {
		return
	}
	for _, name := range l.kindNames {
		if kind, _ := report.FindKind(name); kind.Outside {
			l.notef("No event is of kind %q%s.", name, human.DidYouMean(name, eventKinds()))
		}
	}
	if err := absentCluster(ctx, source, l.cfg.Scope.Clusters); errors.Is(err, errNo) {
		l.notef("No events: %v.", err)
	} else if !follow && l.output.value != formatJSON {
		l.notef("No events found.")
	}
}
