package findings

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/workers"
)

// Index holds what a gathering would otherwise search a whole cluster for. A
// worker keeps one current, so that its passes read only what is wrong.
type Index struct {
	// sources are the records that give findings.
	sources map[events.Ref]*events.Record
	// readAllNodes says that the last assessment rested on the healthy nodes too.
	readAllNodes bool
}

// NewIndex returns an index of some records, which may be in any order.
func NewIndex(records ...*events.Record) *Index {
	x := &Index{sources: map[events.Ref]*events.Record{}}
	for _, record := range records {
		x.add(record)
	}
	return x
}

// Update reads an object anew, and reports whether that may change the findings.
func (x *Index) Update(view workers.View, ref events.Ref) bool {
	gave := x.sources[ref] != nil
	delete(x.sources, ref)
	if record := view.Get(ref.Kind, ref.Name); record != nil {
		x.add(record)
	}
	matters := gave || x.sources[ref] != nil
	switch ref.Kind {
	case events.KindNode, events.KindProbe:
		// A node's findings depend on its zone, its pool and its verdict, wherever they come from.
		for _, kind := range []events.Kind{events.KindProbe, events.KindRuntime} {
			ref.Kind = kind
			matters = matters || x.sources[ref] != nil
		}
		return matters || x.readAllNodes
	case events.KindInstance:
		return matters || x.readAllNodes
	}
	return matters
}

func (x *Index) add(record *events.Record) {
	if len(findingsIn(record)) > 0 {
		x.sources[record.Ref] = record
	}
}

// probes returns the probes that give findings, by node.
func (x *Index) probes() map[string]*events.Record {
	probes := map[string]*events.Record{}
	for ref, record := range x.sources {
		if ref.Kind == events.KindProbe {
			probes[ref.Name] = record
		}
	}
	return probes
}

// sorted returns the sources by kind and name, which decides between two that
// give the same finding.
func (x *Index) sorted() []*events.Record {
	return slices.SortedFunc(maps.Values(x.sources), func(a, b *events.Record) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
}
