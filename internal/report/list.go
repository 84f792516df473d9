package report

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/text"
)

// Errors that are the asker's, not the pipeline's. Others wrap them.
var (
	ErrNoKind   = errors.New("unknown kind")
	ErrBadQuery = errors.New("bad query")
	ErrNotFound = errors.New("not found")
)

// Query chooses items. The zero value chooses all, by cluster and name.
type Query struct {
	// Clusters are the clusters to look in. Empty means all.
	Clusters []string
	// Name chooses the items that go by it.
	Name string
	// Selector is a Kubernetes label selector.
	Selector string
	// Where has, for some of the kind's filters, the values of which an item
	// must have one.
	Where map[string][]string
	// All adds what is left out by default: the findings that a common cause
	// stands for, and silences that have ended.
	All bool
	// Since leaves out the incidents that had closed by then, and Open all that
	// have closed.
	Since time.Time
	Open  bool
	// SortBy is a column's header, or the path of a JSON field such as .since.
	SortBy string
	// Limit is the most items to return. Zero means all.
	Limit int
	// Continue is [Listing.Continue] of the page before.
	Continue string
}

// Listing is the answer to a query.
type Listing struct {
	// Items is never nil.
	Items []Item `json:"items"`
	// Continue, if set, fetches the next page.
	Continue string `json:"continue,omitempty"`
	// Notes say how the listing may mislead: what is stale, and how many items
	// were left out only because their state is unknown.
	Notes []string `json:"notes,omitempty"`
	// LeftOut are the items that failed a filter, if the query names one.
	LeftOut []Item `json:"-"`

	kind   Kind
	sorted bool
}

// Select answers a query. No item, even for a name, is not an error.
func (s *State) Select(kind Kind, q Query) (Listing, error) {
	if kind.Outside {
		var err error
		if kind, err = s.outsideKind(kind.Plural); err != nil {
			return Listing{}, err
		}
	}
	return kind.list(s, kind, q)
}

// Check returns the error that listing would give for a malformed query.
func (k Kind) Check(q Query) error {
	_, err := k.list(emptyState(), k, q)
	return err
}

func (sp spec[T]) list(s *State, k Kind, q Query) (Listing, error) {
	match, err := sp.matcher(k, q)
	if err != nil {
		return Listing{}, err
	}
	l := Listing{Items: []Item{}, kind: k, sorted: q.SortBy != ""}
	var items []T
	unknown := 0
	for _, cluster := range s.clusters(q.Clusters, sp.place) {
		for _, item := range sp.items(s.scope(cluster), q.Name) {
			if !sp.named(item, q.Name) || !q.All && q.Name == "" && sp.hidden != nil && sp.hidden(item) {
				continue
			}
			switch match(item) {
			case matched:
				items = append(items, item)
				continue
			case undecided:
				unknown++
			}
			if q.Name != "" {
				l.LeftOut = append(l.LeftOut, item)
			}
		}
	}
	l.Notes = s.staleNotes(k, staleOf(items))
	if s.Recalled.failure != "" {
		l.Notes = append(l.Notes, s.Recalled.failure)
	}
	if unknown > 0 {
		l.Notes = append(l.Notes, fmt.Sprintf("Left out %s whose %s is unknown.", text.Count(unknown, k.Singular), sp.unknowable(q)))
	}
	if items, l.Continue, err = sp.page(items, q); err != nil {
		return Listing{}, err
	}
	for _, item := range items {
		l.Items = append(l.Items, item)
	}
	return l, nil
}

// clusters returns the clusters to look in, sorted.
func (s *State) clusters(chosen []string, p place) []string {
	names := slices.Clone(chosen)
	if len(chosen) == 0 && p != inFleet {
		names = slices.AppendSeq(slices.Clone(s.View.Clusters()), maps.Keys(s.Recalled.incidents))
	}
	if p == inBoth || len(chosen) == 0 && p == inFleet {
		names = append(names, events.Fleet)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (sp spec[T]) named(item T, name string) bool {
	meta := item.Metadata()
	return name == "" || name == meta.Name || name == meta.id || sp.names != nil && slices.Contains(sp.names(item), name) ||
		sp.spelled != nil && sp.spelled(item, name)
}

type outcome int

const (
	matched outcome = iota
	// undecided is an item that fails only filters on fields that are unknown.
	undecided
	rejected
)

func (sp spec[T]) matcher(k Kind, q Query) (func(T) outcome, error) {
	selector, err := labels.Parse(q.Selector)
	if err != nil {
		return nil, fmt.Errorf("%w: selector %.100q: %w", ErrBadQuery, q.Selector, err)
	}
	if !selector.Empty() && sp.labels == nil {
		return nil, fmt.Errorf("%w: %s have no labels to select by; for their clusters' labels, use cluster-selector", ErrBadQuery, k.Plural)
	}
	if (q.Open || !q.Since.IsZero()) && !sp.Closes() {
		return nil, fmt.Errorf("%w: only incidents can be chosen by since and open, not %s", ErrBadQuery, k.Plural)
	}
	var filters []filter[T] // each holding the values wanted
	for _, name := range slices.Sorted(maps.Keys(q.Where)) {
		f, err := sp.narrowed(k, name, q.Where[name])
		if err != nil {
			return nil, err
		}
		filters = append(filters, f)
	}
	return func(item T) outcome {
		if !selector.Empty() && !selector.Matches(labels.Set(sp.labels(item))) {
			return rejected
		}
		if sp.Closes() && q.leavesOut(sp.closed(item)) {
			return rejected
		}
		result := matched
		for _, f := range filters {
			switch {
			case len(f.Values) == 0 || f.admits(item):
			case isUnknown(f.value(item)):
				result = undecided
			default:
				return rejected
			}
		}
		return result
	}, nil
}

// leavesOut reports whether an item that closed at this moment is unwanted.
func (q Query) leavesOut(closed time.Time) bool {
	return !closed.IsZero() && (q.Open || closed.Before(q.Since))
}

func isUnknown(value string) bool { return strings.EqualFold(value, "unknown") }

// narrowed returns the filter of this name, with only the wanted values.
func (sp spec[T]) narrowed(k Kind, name string, wanted []string) (filter[T], error) {
	i := slices.IndexFunc(sp.filters, func(f filter[T]) bool { return f.Name == name })
	if i < 0 {
		var names []string
		for _, f := range sp.filters {
			names = append(names, f.Name)
		}
		return filter[T]{}, fmt.Errorf("%w: %s cannot be filtered by %.70q; their filters are: %s",
			ErrBadQuery, k.Plural, name, cmp.Or(strings.Join(names, ", "), "none"))
	}
	f := sp.filters[i]
	values := make([]string, len(wanted))
	for i, value := range wanted {
		var err error
		if values[i], err = f.Parse(value); err != nil {
			return f, fmt.Errorf("%w: %w", ErrBadQuery, err)
		}
	}
	f.Values = values
	return f, nil
}

// Parse returns a value as items spell it.
func (f Filter) Parse(value string) (string, error) {
	if f.Values == nil {
		return value, nil
	}
	if i := slices.IndexFunc(f.Values, func(v string) bool { return strings.EqualFold(v, value) }); i >= 0 {
		return f.Values[i], nil
	}
	return "", fmt.Errorf("%.70q is not a %s%s; use one of %s", value, f.Name, text.DidYouMean(value, f.Values), strings.Join(f.Values, ", "))
}

// unknowable names the query's filters whose field can be unknown.
func (sp spec[T]) unknowable(q Query) string {
	var names []string
	for _, f := range sp.filters {
		if len(q.Where[f.Name]) > 0 && slices.ContainsFunc(f.Values, isUnknown) {
			names = append(names, f.subject())
		}
	}
	return cmp.Or(strings.Join(names, " or "), "state")
}

func staleOf[T Item](items []T) []Meta {
	var stale []Meta
	for _, item := range items {
		if meta := item.Metadata(); meta.Stale != nil {
			stale = append(stale, meta)
		}
	}
	return stale
}

// staleNotes gives one note for each reason.
func (s *State) staleNotes(k Kind, stale []Meta) []string {
	byReason := map[string][]Meta{}
	for _, meta := range stale {
		byReason[meta.Stale.Reason] = append(byReason[meta.Stale.Reason], meta)
	}
	var notes []string
	for _, reason := range slices.Sorted(maps.Keys(byReason)) {
		first, who := byReason[reason][0], ""
		if more := len(byReason[reason]) - 1; more > 0 {
			who = fmt.Sprintf(" and %d more", more)
		}
		notes = append(notes, fmt.Sprintf("Stale: %s %s in %s%s. %s", k.Singular, first.Name, first.Cluster, who, s.describe(first.Stale)))
	}
	return notes
}

// describe gives the reason for a stale value with its age.
func (s *State) describe(stale *Stale) string {
	if stale.Since.IsZero() {
		return stale.Message
	}
	return fmt.Sprintf("%s (for %s).", strings.TrimSuffix(stale.Message, "."), text.Age(s.Now.Sub(stale.Since)))
}
