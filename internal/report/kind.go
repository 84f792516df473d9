package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/text"
)

// Kind is a sort of item that can be listed.
type Kind struct {
	// Plural is the name in URLs, and Singular the one in messages.
	Plural, Singular string
	// Aliases are other names that people may type.
	Aliases []string
	// Event is the kind of the events behind the items, if there is one.
	Event events.Kind
	// Reads are the kinds of event that a listing needs. Nil means all.
	Reads []events.Kind
	// ByName says that one item needs only the events of its own name, and syncs.
	ByName bool

	// Outside says that no built-in kind goes by the name, which may be a typo.
	Outside bool

	lister
}

// Kinds returns the built-in kinds.
func Kinds() []Kind {
	return []Kind{
		clusterKind(), nodeKind(), reachKind(), serviceKind(), groupKind(), instanceKind(), capabilitiesKind(),
		healthCheckKind(), balancerKind(), findingKind(), incidentKind(), failureKind(), workerKind(), silenceKind(),
	}
}

// FindKind returns the kind that goes by a name, in any letter case. Any other
// possible name is taken for a kind of event, such as an outside worker's:
// [State.Select] fails with [ErrNoKind] if there is none.
func FindKind(name string) (Kind, error) {
	name = strings.ToLower(name)
	for _, k := range Kinds() {
		if name == k.Plural || name == k.Singular || slices.Contains(k.Aliases, name) {
			return k, nil
		}
	}
	if (events.Ref{Cluster: events.Fleet, Kind: events.Kind(name), Name: events.Self}).Validate() != nil {
		return Kind{}, NoKind(name, nil)
	}
	return objectKind(name), nil
}

// NoKind returns the error for a name that is neither a built-in kind nor one
// of the others.
func NoKind(name string, others []string) error {
	var plurals []string
	names := slices.Clone(others)
	for _, k := range Kinds() {
		plurals = append(plurals, k.Plural)
		names = append(names, k.Plural, k.Singular)
	}
	return fmt.Errorf("%w %.70q%s; the kinds are %s", ErrNoKind, name, text.DidYouMean(name, names), strings.Join(append(plurals, others...), ", "))
}

// Events returns the kinds of event that may be behind the items: several for an
// outside kind, whose name may be a plural, and none for workers.
func (k Kind) Events() []events.Kind {
	switch {
	case k.Outside:
		return k.Reads
	case k.Event == "":
		return nil
	}
	return []events.Kind{k.Event}
}

// Goal returns the filter on the field that sums up an item's state, such as a
// node's verdict, if the kind has one.
func (k Kind) Goal() (Filter, bool) {
	for _, f := range k.Filters() {
		if slices.ContainsFunc(f.Values, isUnknown) {
			return f, true
		}
	}
	return Filter{}, false
}

// Filter is a field by which items can be chosen.
type Filter struct {
	// Name is the name of the flag and of the query parameter.
	Name string
	// Values are all that the field can hold. Nil means any text.
	Values []string
}

// lister is a [spec] of any item type.
type lister interface {
	// Filters returns the fields that [Query.Where] may name.
	Filters() []Filter
	// Closes reports whether items open and close, so that [Query.Since] and
	// [Query.Open] apply.
	Closes() bool
	// Zero returns an empty item, whose type gives the kind's JSON form.
	Zero() Item
	list(s *State, k Kind, q Query) (Listing, error)
	table(s *State, l Listing, wide bool) *Table
}

// spec is all that differs from kind to kind.
type spec[T Item] struct {
	// items returns a cluster's items. Given a name, it may leave out others.
	items func(c *scope, name string) []T
	// names returns what an item is called besides its name. It may be nil.
	names func(T) []string
	// spelled, if set, reports whether a name is another spelling of the item's.
	spelled func(T, string) bool
	// labels serves selectors. Nil means that the kind has no labels.
	labels func(T) map[string]string
	// hidden says which items only [Query.All] shows. It may be nil.
	hidden func(T) bool
	// closed returns when an item ended, or zero while it is open. Nil means
	// that the kind's items do not open and close.
	closed func(T) time.Time
	// worse orders a table's rows, where the worst should come first.
	worse   func(a, b T) int
	filters []filter[T]
	// columns follow CLUSTER.
	columns []column[T]
	place   place
}

// place says where a kind's items are.
type place int

const (
	inClusters place = iota
	// inBoth adds the items of _fleet, which concern every cluster.
	inBoth
	// inFleet has only those, unless the query names clusters.
	inFleet
)

type column[T Item] struct {
	header string
	cell   func(T) Cell
	// wide shows the column only with -o wide.
	wide bool
	// optional leaves the column out of a narrow table in which it would be empty.
	optional bool
}

func col[T Item](header string, cell func(T) Cell) column[T] {
	return column[T]{header: header, cell: cell}
}

func optionalCol[T Item](header string, cell func(T) Cell) column[T] {
	return column[T]{header: header, cell: cell, optional: true}
}

// shown reports whether a narrow table of these items has the column.
func (c column[T]) shown(items []T) bool {
	if c.optional {
		return slices.ContainsFunc(items, func(item T) bool { return c.cell(item) != Cell{} })
	}
	return !c.wide
}

func wideCol[T Item](header string, cell func(T) Cell) column[T] {
	return column[T]{header: header, cell: cell, wide: true}
}

func nameCol[T Item]() column[T] {
	return col("NAME", func(item T) Cell { return textCell(item.Metadata().Name) })
}

type filter[T Item] struct {
	Filter
	value func(T) string
	// aliases, if set, returns what else the value may be called.
	aliases func(T) []string
}

func (f filter[T]) or(aliases func(T) []string) filter[T] {
	f.aliases = aliases
	return f
}

// admits reports whether the item's value, or an alias of it, is among f.Values.
func (f filter[T]) admits(item T) bool {
	return slices.Contains(f.Values, f.value(item)) || f.aliases != nil &&
		slices.ContainsFunc(f.aliases(item), func(alias string) bool { return alias != "" && slices.Contains(f.Values, alias) })
}

// by is a filter on a field. With values, they are all that the field can hold,
// and match in any letter case.
func by[T Item, V ~string](name string, value func(T) V, values ...V) filter[T] {
	f := filter[T]{Filter: Filter{Name: name}, value: func(item T) string { return string(value(item)) }}
	for _, v := range values {
		f.Values = append(f.Values, string(v))
	}
	return f
}

func (sp spec[T]) Filters() []Filter {
	filters := make([]Filter, len(sp.filters))
	for i, f := range sp.filters {
		filters[i] = f.Filter
	}
	return filters
}

func (sp spec[T]) Closes() bool { return sp.closed != nil }

func (sp spec[T]) Zero() Item {
	var zero T
	return zero
}

func (sp spec[T]) table(s *State, l Listing, wide bool) *Table {
	items := make([]T, len(l.Items))
	for i, item := range l.Items {
		items[i] = item.(T)
	}
	if sp.worse != nil && !l.sorted {
		slices.SortStableFunc(items, sp.worse)
	}
	columns := slices.DeleteFunc(sp.allColumns(), func(c column[T]) bool { return !wide && !c.shown(items) })
	t := newTable()
	for _, c := range columns {
		t.Headers = append(t.Headers, c.header)
	}
	for _, item := range items {
		row := make([]Cell, len(columns))
		for i, c := range columns {
			row[i] = c.cell(item).at(s.Now)
		}
		t.add(row...)
	}
	return t
}

func (sp spec[T]) allColumns() []column[T] {
	cluster := col("CLUSTER", func(item T) Cell {
		if c, ok := any(item).(Capabilities); ok {
			return textCell(c.Title())
		}
		return textCell(item.Metadata().Cluster)
	})
	cluster.wide = sp.place == inFleet
	return append([]column[T]{cluster}, sp.columns...)
}

// Table returns a listing's table.
func (s *State) Table(l Listing, wide bool) *Table { return l.kind.table(s, l, wide) }

// Row returns the cells that an item has in a table.
func (s *State) Row(kind Kind, item Item, wide bool) []Cell {
	return s.Table(Listing{kind: kind, Items: []Item{item}}, wide).Rows[0]
}

// Brief says in a clause what state an item is in, and why.
func (s *State) Brief(kind Kind, item Item) string {
	meta := item.Metadata()
	brief := fmt.Sprintf("%s %s in %s", kind.Singular, meta.Name, meta.Cluster)
	goal, ok := kind.Goal()
	if !ok {
		return brief + " exists"
	}
	state := fieldText(item, goal.Name)
	if isUnknown(state) {
		brief = fmt.Sprintf("the %s of %s is unknown", goal.subject(), brief)
	} else {
		brief += " is " + state
	}
	if why := strings.Trim(fieldText(item, "reason")+": "+fieldText(item, "message"), ": ."); why != "" {
		brief += " (" + why + ")"
	}
	return brief
}

// subject returns what a filter's field tells, as a noun.
func (f Filter) subject() string {
	return strings.NewReplacer("verdict", "health", "ready", "readiness").Replace(f.Name)
}
