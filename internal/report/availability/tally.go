package availability

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sort"
	"strings"
	"time"
)

// What a report can have a row for.
const (
	ByCluster = "cluster"
	ByPool    = "pool"
	ByZone    = "zone"
	ByNode    = "node"
)

// Groupings returns the values of [Query.By].
func Groupings() []string { return []string{ByCluster, ByPool, ByZone, ByNode} }

// Query asks how some clusters did between two moments.
type Query struct {
	// Clusters are the clusters to look at. Empty means all, gone ones included.
	Clusters     []string
	Since, Until time.Time
	By           string
	// Steps is into how many equal parts each row's time is also divided.
	Steps int
	// Limit is the most rows to return. Zero means all.
	Limit int
}

// ErrBadQuery is wrapped by the error for a query that has no answer.
var ErrBadQuery = errors.New("bad query")

const (
	defaultWindow = 30 * 24 * time.Hour
	maxWindow     = 100 * 365 * 24 * time.Hour
	maxSteps      = 400
	// maxCells limits the steps of all rows together, and so the size of an answer.
	maxCells = 400_000
)

// Complete fills in the defaults, and checks the query. The window ends now at the latest.
func (q Query) Complete(now time.Time) (Query, error) {
	if q.Until.IsZero() || q.Until.After(now) {
		q.Until = now
	}
	q.Since, q.By = cmp.Or(q.Since, q.Until.Add(-defaultWindow)), cmp.Or(q.By, ByCluster)
	var mistake string
	switch {
	case !slices.Contains(Groupings(), q.By):
		mistake = "by must be one of " + strings.Join(Groupings(), ", ")
	case !q.Since.Before(q.Until):
		mistake = "since must be in the past, and before until"
	case q.Until.Sub(q.Since) > maxWindow:
		mistake = "the window may be 100 years at most"
	case q.Limit < 0:
		mistake = "limit must not be negative"
	case q.Steps > maxSteps:
		mistake = fmt.Sprintf("steps may be %d at most", maxSteps)
	case q.Steps > 0 && q.Limit > maxCells/q.Steps:
		mistake = fmt.Sprintf("steps times limit may be %d at most", maxCells)
	default:
		return q, nil
	}
	return q, fmt.Errorf("%w: %s", ErrBadQuery, mistake)
}

// Report answers a [Query].
type Report struct {
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
	// By is cluster, pool, zone or node.
	By string `json:"by"`
	// Items are worst first.
	Items []Row `json:"items"`
	// Total counts the rows, returned or not.
	Total int `json:"total"`
	// Notes say what the figures lack.
	Notes []string `json:"notes,omitempty"`
}

// Row is how one cluster, pool, zone or node did.
type Row struct {
	Cluster string `json:"cluster"`
	// Name is empty for the nodes that have no pool or zone.
	Name string `json:"name"`
	// Availability is the time up, as a share of the time up or in unplanned
	// failure. It is null if there was neither.
	Availability *float64 `json:"availability"`
	Seconds
	// Incidents counts those in which its nodes failed, unplanned.
	Incidents int `json:"incidents"`
	// Steps are oldest first.
	Steps []Step `json:"steps,omitempty"`
}

// Seconds is the time for which some nodes existed, added up over the nodes.
type Seconds struct {
	Up        float64 `json:"upSeconds"`
	Unplanned float64 `json:"unplannedSeconds"`
	Planned   float64 `json:"plannedSeconds"`
	Unknown   float64 `json:"unknownSeconds"`
}

// Step is one part of a row's time.
type Step struct {
	From time.Time `json:"from"`
	Seconds
}

// Add takes one cluster's rows, and keeps the worst if there is a limit.
func (r *Report) Add(rows []Row, limit int) {
	r.Total += len(rows)
	r.Items = append(r.Items, rows...)
	if limit > 0 && len(r.Items) > limit {
		r.Sort()
		r.Items = slices.Delete(r.Items, limit, len(r.Items))
	}
}

// Sort puts the worst rows first.
func (r *Report) Sort() {
	share := func(row Row) float64 {
		if row.Availability == nil {
			return 1
		}
		return *row.Availability
	}
	slices.SortFunc(r.Items, func(a, b Row) int {
		if order := cmp.Compare(share(a), share(b)); order != 0 {
			return order
		}
		return cmp.Or(cmp.Compare(b.Planned, a.Planned), cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.Name, b.Name))
	})
}

// Tally adds up one cluster's spans.
type Tally struct {
	query   Query
	cluster string
	// from and until are the part of the query's window that counts.
	from, until int64
	// gaps are sorted, and do not overlap.
	gaps []Gap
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
	t := &Tally{query: q, cluster: cluster, from: max(since, horizon), until: until, gaps: Merge(gaps), sums: map[string]*sum{}}
	steps := int64(max(q.Steps, 1))
	for i := range steps + 1 {
		t.edges = append(t.edges, since+(until-since)*i/steps)
	}
	return t
}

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
	first := sort.Search(len(t.gaps), func(i int) bool { return t.gaps[i].Until > from })
	for _, gap := range t.gaps[first:] {
		if gap.From >= until {
			break
		}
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
