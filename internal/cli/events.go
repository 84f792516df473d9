package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/cli/printer"
	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/report/source"
	"github.com/rollcall/rollcall/internal/report/timeline"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/text"
)

// eventLister is one run of events.
type eventLister struct {
	*cli
	kindNames []string
	filter    timeline.Filter
	output    *choice
	layout    printer.Layout

	p      *printer.Printer
	differ timeline.Differ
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
		Args: noArgs,
	}
	flags := cmd.Flags()
	l.output = outputFlag(cmd)
	noHeadersFlag(cmd, &l.layout)
	flags.Var((*moment)(&l.filter.Since), "since", "only events from this time on, written as for --at")
	flags.Var((*moment)(&l.filter.Until), "until", "only events up to this time")
	flags.StringSliceVar(&l.kindNames, "kind", nil, "only events of this `kind` (repeatable)")
	flags.StringVar(&l.filter.Name, "name", "", "only events of objects of this `name`")
	watch := flags.BoolP("watch", "w", false, "go on with new events, across outages")
	from := c.sourceFlags(cmd)
	cmd.MarkFlagsMutuallyExclusive("until", "at")
	cmd.MarkFlagsMutuallyExclusive("until", "watch")
	completeFlag(cmd, "kind", eventKinds())

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if !from.at.IsZero() {
			l.filter.Until = from.at
		}
		if err := l.check(); err != nil {
			return err
		}
		from.watch = *watch
		src, err := c.open(cmd.Context(), from)
		if err != nil {
			return err
		}
		defer src.Close()
		if *watch {
			return untilStopped(cmd.Context(), l.run(cmd.Context(), src, true))
		}
		return l.run(cmd.Context(), src, false)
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
	if !l.filter.Until.IsZero() && l.filter.Since.After(l.filter.Until) {
		return fmt.Errorf("--since is after --until: they were read as %s and %s; a time of day that is still to come means yesterday",
			(*moment)(&l.filter.Since), (*moment)(&l.filter.Until))
	}
	if len(l.filter.Name) > events.MaxNameBytes {
		return fmt.Errorf("--name has %d bytes; the limit is %d", len(l.filter.Name), events.MaxNameBytes)
	}
	for _, name := range l.kindNames {
		kind, err := report.FindKind(name)
		if err != nil {
			return err
		}
		if kind.Events() == nil {
			return fmt.Errorf("%s have no events", kind.Plural)
		}
		l.filter.Kinds = append(l.filter.Kinds, kind.Events()...)
	}
	return nil
}

func (l *eventLister) run(ctx context.Context, src *source.Source, follow bool) error {
	l.p = l.printer()
	l.filter.Clusters = l.cfg.Scope.Clusters
	ref := l.filter.Narrowest()
	q := stream.Query{Cluster: ref.Cluster, Kind: ref.Kind, Name: ref.Name}
	var versions stream.Versions
	if l.tabular() {
		versions = &l.differ
	}
	through, err := src.Stream.During(ctx, q, l.period(), versions, func(record *events.Record) error { return l.add(record, batchRows) })
	l.flush()
	if err != nil || l.p.Err() != nil {
		return errors.Join(err, l.p.Err())
	}
	l.noteGaps(ctx, src, follow)
	if !follow {
		return nil
	}
	l.filter.Since = time.Time{} // what arrives now is news, whatever its writer's clock says
	q.After, q.Follow = through, true
	return src.Stream.History(ctx, q, func(record *events.Record) error { return l.add(record, 1) })
}

func (l *eventLister) period() stream.Period {
	return stream.Period{Since: l.filter.Since, Until: l.filter.Until}
}

// tabular reports whether the output shows what changed, and so needs earlier versions.
func (l *eventLister) tabular() bool {
	return l.output.value == formatTable || l.output.value == formatWide
}

// add prints a record, once batch rows are waiting.
func (l *eventLister) add(record *events.Record, batch int) error {
	if !l.filter.Concerns(record.Ref) {
		return nil
	}
	tabular := l.tabular()
	if !l.filter.Within(record) {
		if tabular {
			l.differ.Note(record)
		}
		return nil
	}
	l.printed++
	switch _, invalid := record.Event(); {
	case tabular:
		l.rows = append(l.rows, l.differ.Add(record))
		if len(l.rows) >= batch {
			l.flush()
		}
	case l.output.value == formatName:
		l.p.Linef("%s", record.Ref)
	case invalid != nil:
		l.notef("Left out event %d of %s, which is invalid: %v", record.Sequence, record.Ref, invalid)
	default:
		printStreamed(l.p, l.output.value, json.RawMessage(record.Body))
	}
	return l.p.Err()
}

func (l *eventLister) flush() {
	if len(l.rows) > 0 {
		l.p.Changes(l.rows, &l.layout, l.output.value == formatWide)
		l.rows = l.rows[:0]
		l.layout.NoHeaders = true
	}
}

// noteGaps says why the timeline may be shorter than was asked for. These are
// only hints, so a failure to read them is none of the command's.
func (l *eventLister) noteGaps(ctx context.Context, src *source.Source, follow bool) {
	notes, _ := src.Omissions(ctx, l.filter.Clusters, l.period())
	for _, note := range notes {
		l.notef("%s", note)
	}
	if l.printed > 0 {
		return
	}
	for _, name := range l.kindNames {
		if kind, _ := report.FindKind(name); kind.Outside {
			l.notef("No event is of kind %q%s.", name, text.DidYouMean(name, eventKinds()))
		}
	}
	if err := absentCluster(ctx, src, l.cfg.Scope.Clusters); errors.Is(err, errNo) {
		l.notef("No events: %v.", err)
	} else if !follow && l.output.value != formatJSON {
		l.notef("No events found.")
	}
}
