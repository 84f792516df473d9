package view

import (
	"slices"
	"strings"

	"github.com/rollcall/rollcall/events"
)

// Cluster is one cluster's part of a [View], and follows it. It implements
// workers.View.
type Cluster struct {
	view *View
	Name string
}

// Get returns an object's record, or nil if it is absent or deleted.
func (c Cluster) Get(kind events.Kind, name string) *events.Record {
	return c.view.Get(events.Ref{Cluster: c.Name, Kind: kind, Name: name})
}

// RetireSource is the source of the events that retire a cluster. They say that
// rollcall forgets its objects, not that anyone has stopped wanting them.
const RetireSource = "rollcall/retire"

// Deleted reports whether an object's last event is a delete, other than its
// cluster's retirement.
func (c Cluster) Deleted(kind events.Kind, name string) bool {
	last := c.view.Last(events.Ref{Cluster: c.Name, Kind: kind, Name: name})
	return last != nil && last.Deleted() && last.Source() != RetireSource
}

// List returns the records of a kind, sorted by name.
func (c Cluster) List(kind events.Kind) []*events.Record {
	var records []*events.Record
	c.view.mu.RLock()
	if t := c.view.clusters[c.Name][kind]; t != nil {
		records = t.appendLive(nil)
	}
	c.view.mu.RUnlock()
	slices.SortFunc(records, func(a, b *events.Record) int { return strings.Compare(a.Name, b.Name) })
	return records
}

// Unsorted returns the records of all kinds, in no order.
func (c Cluster) Unsorted() (records []*events.Record) {
	c.view.mu.RLock()
	defer c.view.mu.RUnlock()
	for _, t := range c.view.clusters[c.Name] {
		records = t.appendLive(records)
	}
	return records
}

// Kinds returns the kinds that have records, sorted.
func (c Cluster) Kinds() []events.Kind {
	c.view.mu.RLock()
	defer c.view.mu.RUnlock()
	var kinds []events.Kind
	for kind, t := range c.view.clusters[c.Name] {
		if t.inhabited() {
			kinds = append(kinds, kind)
		}
	}
	slices.Sort(kinds)
	return kinds
}
