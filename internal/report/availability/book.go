// Package availability works out for how long nodes were up, down and unobserved.
//
// A [Book] turns a cluster's events into spans, a [Page] stores spans in a few
// bytes each, and a [Tally] adds them up over a window of time.
package availability

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/report/findings"
)

// State is how a node's time counts. The values are stored, so they must not change.
type State int

// The states.
const (
	Unknown State = iota
	Up
	Planned
	Unplanned

	stateCount
)

// Span is a stretch of time that one node spent in one state, pool and zone.
type Span struct {
	Node, Pool, Zone string
	State            State
	// From and Until are in Unix milliseconds. Until is zero while the span goes on.
	From, Until int64
	// Incident is the id of the last incident that an unplanned span was part of.
	Incident string
}

// briefUnknown is how long a node may be without a verdict and not count as
// unobserved. Every new node is, until its first probe.
const briefUnknown = 5 * time.Second

// Book holds the spans of one cluster's nodes.
type Book struct {
	// Closed are the spans that have ended, in the order in which they did.
	Closed []Span
	// Gaps are as [Merge] returns them.
	Gaps []Gap
	// Floor is the earliest that a node which is not in the book may begin. It keeps
	// a node that comes back from counting twice, once its spans have been taken out.
	Floor int64

	open map[string]*Span
	// early has the verdicts whose Node is not there. Events come in either order.
	early map[string]*Span
	// gone has the end of each node's last closed span.
	gone map[string]int64
}

// NewBook returns a book that goes on from what [Book.Spans] returned.
func NewBook(floor int64, spans, early []Span) *Book {
	b := &Book{Floor: floor, open: map[string]*Span{}, early: map[string]*Span{}, gone: map[string]int64{}}
	for _, span := range spans {
		if span.Until == 0 {
			b.open[span.Node] = &span
		} else {
			b.Closed = append(b.Closed, span)
			b.gone[span.Node] = span.Until
		}
	}
	for _, span := range early {
		b.early[span.Node] = &span
	}
	return b
}

// Spans returns the closed spans and then the open ones, and apart from those the
// verdicts that wait for their Node.
func (b *Book) Spans() (spans, early []Span) {
	return append(slices.Clone(b.Closed), byName(b.open)...), byName(b.early)
}

func byName(spans map[string]*Span) []Span {
	sorted := make([]Span, 0, len(spans))
	for _, name := range slices.Sorted(maps.Keys(spans)) {
		sorted = append(sorted, *spans[name])
	}
	return sorted
}

// Take removes the first n closed spans, and returns them with the latest of their ends.
func (b *Book) Take(n int) (taken []Span, end int64) {
	taken, b.Closed = b.Closed[:n], b.Closed[n:]
	for _, span := range taken {
		end = max(end, span.Until)
	}
	b.Floor = max(b.Floor, end)
	return taken, end
}

// Restart ends every node at a moment, so that the book can go on with the events
// of another stream. Those of earlier times then only tell the state at that moment,
// so nothing counts twice when a backup is restored.
func (b *Book) Restart(at time.Time) {
	for _, span := range byName(b.open) {
		b.cut(b.open[span.Node], at.UnixMilli())
	}
	clear(b.open)
	clear(b.early)
	b.Floor = max(b.Floor, at.UnixMilli())
}

// Reads reports whether events of a kind matter to a book.
func Reads(kind events.Kind) bool {
	return kind == events.KindNode || kind == events.KindProbe || kind == events.KindIncident || kind == events.KindGap
}

// Apply takes the cluster's next record.
func (b *Book) Apply(record *events.Record) {
	event, _ := record.Event()
	at := min(record.Time().UnixMilli(), record.Stored.UnixMilli()) // a writer's clock may be ahead
	switch data := event.Data.(type) {
	case *events.Node:
		b.nodeChanged(record.Name, data, at)
	case *events.Probe:
		b.verdictChanged(record.Name, data, at)
	case *events.Incident:
		b.incidentChanged(record.Name, data)
	case *events.Gap:
		b.Gaps = Merge(append(b.Gaps, Unobserved(*data)...))
	default:
		switch {
		case record.Kind == events.KindNode && record.Deleted():
			b.nodeDeleted(record.Name, at)
		case record.Kind == events.KindProbe: // deleted or invalid
			delete(b.early, record.Name)
			if span := b.open[record.Name]; span != nil {
				b.enter(span, Unknown, at)
			}
		}
	}
}

func (b *Book) nodeChanged(name string, node *events.Node, at int64) {
	span := b.open[name]
	if span == nil {
		if !node.Created.IsZero() {
			at = min(at, node.Created.UnixMilli())
		}
		span = &Span{Node: name, Pool: node.Pool, Zone: node.Zone, From: max(at, b.Floor, b.gone[name])}
		b.open[name] = span
		if verdict := b.early[name]; verdict != nil {
			b.enter(span, verdict.State, verdict.From)
			delete(b.early, name)
		}
		return
	}
	// A label that comes a moment after the Node is no move.
	if cmp.Or(span.Pool, node.Pool) != node.Pool || cmp.Or(span.Zone, node.Zone) != node.Zone {
		b.cut(span, at)
	}
	span.Pool, span.Zone = node.Pool, node.Zone
}

func (b *Book) nodeDeleted(name string, at int64) {
	span := b.open[name]
	if span == nil {
		return
	}
	b.cut(span, at)
	delete(b.open, name)
	if span.State != Unknown {
		// If the Node returns before its verdict is deleted, no event will repeat that.
		b.early[name] = &Span{Node: name, State: span.State, From: span.From}
	}
}

func (b *Book) verdictChanged(name string, probe *events.Probe, at int64) {
	span := b.open[name]
	// An excuse can come or go while the verdict stands, and the event's time is then the best.
	began := cmp.Or(probe.Onset, probe.Since).UnixMilli()
	if began > 0 && (span == nil || began > span.From) {
		at = min(at, began)
	}
	if span == nil {
		b.early[name] = &Span{Node: name, State: stateOf(probe), From: at}
		return
	}
	b.enter(span, stateOf(probe), at)
}

func stateOf(probe *events.Probe) State {
	excused := func(f events.Finding) bool { return f.Reason == probe.Reason && f.Severity == events.SeverityInfo }
	switch {
	case probe.Verdict == events.VerdictUnknown:
		return Unknown
	case !probe.Verdict.Failing():
		return Up
	case probe.Planned.By != "", slices.ContainsFunc(probe.Findings, excused):
		return Planned
	}
	return Unplanned
}

func (b *Book) incidentChanged(id string, incident *events.Incident) {
	if !incident.Open() || !findings.IsAboutFailures(incident.Key) {
		return
	}
	over := map[string]bool{}
	for _, spell := range incident.Spells {
		over[spell.Node] = !spell.Until.IsZero()
	}
	for _, name := range incident.Nodes {
		if span := b.open[name]; span != nil && span.State == Unplanned && !over[name] {
			span.Incident = id
		}
	}
}

// enter puts a node into a state, from a moment on.
func (b *Book) enter(span *Span, state State, at int64) {
	if span.State == state {
		return
	}
	brief := span.State == Unknown && at-span.From < briefUnknown.Milliseconds()
	if !brief || state == Unplanned {
		b.cut(span, at)
	}
	span.State, span.Incident = state, ""
}

// cut closes what a span has covered up to a moment, and leaves it to go on from there.
func (b *Book) cut(span *Span, at int64) {
	if at <= span.From {
		return
	}
	closed := *span
	closed.Until = at
	b.Closed = append(b.Closed, closed)
	b.gone[span.Node], span.From = at, at
}
