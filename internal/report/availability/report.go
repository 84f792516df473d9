package availability

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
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

// Add takes one cluster's rows, and keeps the worst if there is a limit. The caller
// must call [Report.Sort] in the end.
func (r *Report) Add(rows []Row, limit int) {
	r.Total += len(rows)
	if limit > 0 && r.Total-len(rows) > limit {
		// The items are sorted, and most of a year's nodes did better than the last.
		rows = slices.DeleteFunc(rows, func(row Row) bool { return worse(row, r.Items[limit-1]) > 0 })
	}
	r.Items = append(r.Items, rows...)
	if limit > 0 && len(r.Items) > limit {
		r.Sort()
		r.Items = slices.Delete(r.Items, limit, len(r.Items))
	}
}

// Sort puts the worst rows first.
func (r *Report) Sort() { slices.SortFunc(r.Items, worse) }

func worse(a, b Row) int {
	if order := cmp.Or(cmp.Compare(a.share(), b.share()), cmp.Compare(b.Planned, a.Planned)); order != 0 {
		return order
	}
	return cmp.Or(strings.Compare(a.Cluster, b.Cluster), strings.Compare(a.Name, b.Name))
}

// share is the row's availability, and 1 if it has none.
func (r Row) share() float64 {
	if r.Availability == nil {
		return 1
	}
	return *r.Availability
}
