package availability

import (
	"cmp"
	"slices"
	"time"
)

// Tally adds up one cluster's spans.
type Tally struct {
	query   Query
	cluster string
	// from and until are the part of the query's window that counts.
	from, until int64
	gaps        gapIndex
	// edges are the moments at which the steps begin, and the end of the last.
	edges []int64
	sums  map[string]*sum
}

type milliseconds [stateCount]int64

type sum struct {
	steps     []milliseconds
	incidents map[string]bool
}

// NewTally returns an empty tally. Time before horizon does not count, and time
// in a gap is unknown, whatever the verdicts said.
func NewTally(q Query, cluster string, horizon int64, gaps []Gap) *Tally {
	since, until := q.Since.UnixMilli(), q.Until.UnixMilli()
	t := &Tally{query: q, cluster: cluster, from: max(since, horizon), until: until, gaps: newGapIndex(gaps, since, until), sums: map[string]*sum{}}
	steps := int64(max(q.Steps, 1))
	for i := range steps + 1 {
		t.edges = append(t.edges, since+(until-since)*i/steps)
	}
	return t
}

// NeedsNames reports whether the spans that it is given must name their nodes.
func (t *Tally) NeedsNames() bool { return t.query.By == ByNode || len(t.gaps.splits) > 0 }

// Add counts the part of a span that lies in the window.
func (t *Tally) Add(span Span) {
	from, until := max(span.From, t.from), min(cmp.Or(span.Until, t.until), t.until)
	if from >= until {
		return
	}
	s := t.sumOf(span)
	if span.Incident != "" {
		if s.incidents == nil {
			s.incidents = map[string]bool{}
		}
		s.incidents[span.Incident] = true
	}
	for _, gap := range t.gaps.during(span.Node, from, until) {
		t.spread(s, span.State, from, gap.From)
		t.spread(s, Unknown, max(from, gap.From), min(until, gap.Until))
		from = gap.Until
	}
	t.spread(s, span.State, from, until)
}

func (t *Tally) sumOf(span Span) *sum {
	name := t.cluster
	switch t.query.By {
	case ByPool:
		name = span.Pool
	case ByZone:
		name = span.Zone
	case ByNode:
		name = span.Node
	}
	s := t.sums[name]
	if s == nil {
		s = &sum{steps: make([]milliseconds, len(t.edges)-1)}
		t.sums[name] = s
	}
	return s
}

// spread adds a stretch of time to the steps that it touches.
func (t *Tally) spread(s *sum, state State, from, until int64) {
	step, _ := slices.BinarySearch(t.edges[1:], from+1)
	for ; from < until; step++ {
		end := min(until, t.edges[step+1])
		s.steps[step][state] += end - from
		from = end
	}
}

// Rows returns a row for all that existed in the window, in no order.
func (t *Tally) Rows() []Row {
	rows := make([]Row, 0, len(t.sums))
	for name, s := range t.sums {
		row := Row{Cluster: t.cluster, Name: name, Incidents: len(s.incidents)}
		var total milliseconds
		for i, step := range s.steps {
			for state, length := range step {
				total[state] += length
			}
			if t.query.Steps > 0 {
				row.Steps = append(row.Steps, Step{From: time.UnixMilli(t.edges[i]).UTC(), Seconds: step.seconds()})
			}
		}
		row.Seconds = total.seconds()
		if counted := total[Up] + total[Unplanned]; counted > 0 {
			row.Availability = new(float64(total[Up]) / float64(counted))
		}
		rows = append(rows, row)
	}
	return rows
}

func (m milliseconds) seconds() Seconds {
	in := func(state State) float64 { return float64(m[state]) / 1000 }
	return Seconds{Up: in(Up), Unplanned: in(Unplanned), Planned: in(Planned), Unknown: in(Unknown)}
}
