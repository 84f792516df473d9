// Package view holds state made from events: the last record of each object.
// It knows nothing of NATS; package stream fills it, live or for a past moment.
package view

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/codec/dictmap"
)

// View is the state of a fleet. The zero value is empty and ready. It is safe
// for concurrent use.
type View struct {
	// Compressed, if set before the first record, is a kind whose bodies are held
	// compressed. Each read of one then makes a new record, to be decoded anew, so
	// it suits a process that only publishes the kind. It halves what a watcher holds
	// for each node: see internal/dev/bench/watching.
	Compressed events.Kind

	mu       sync.RWMutex
	clusters map[string]map[events.Kind]*table
	outlines map[string]*outline // by cluster
}

// Apply makes record its object's last, whatever its sequence. It returns the
// object's record before and after, each nil if the object did not exist. For
// an object that the view omits, before is nil.
func (v *View) Apply(record *events.Record) (before, after *events.Record) {
	deleted := record.Deleted()

	v.mu.Lock()
	defer v.mu.Unlock()
	t := v.ensure(record.Ref)
	if o := v.outlines[record.Cluster]; o.omits(record.Kind) {
		if deleted {
			t.omitted.remove(record.Name)
		} else {
			t.omitted.add(record.Name)
			after = record
		}
		if !o.filling {
			return nil, after
		}
	}
	before = t.get(record.Name)
	if deleted {
		t.delete(record)
		return before, nil
	}
	t.put(record)
	return before, record
}

func (v *View) ensure(ref events.Ref) *table {
	if t := v.clusters[ref.Cluster][ref.Kind]; t != nil {
		return t
	}
	if v.clusters == nil {
		v.clusters = map[string]map[events.Kind]*table{}
	}
	if v.clusters[ref.Cluster] == nil {
		v.clusters[ref.Cluster] = map[events.Kind]*table{}
	}
	t := &table{live: map[string]*events.Record{}, deleted: map[string]*events.Record{}}
	if ref.Kind == v.Compressed {
		t.bodies = new(dictmap.Map)
	}
	v.clusters[ref.Cluster][ref.Kind] = t
	return t
}

// Replace takes over the contents of other, which must not be used again.
func (v *View) Replace(other *View) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.clusters, v.outlines = other.clusters, other.outlines
}

// Get returns an object's record, or nil if it is absent or deleted.
func (v *View) Get(ref events.Ref) *events.Record {
	v.mu.RLock()
	defer v.mu.RUnlock()
	if t := v.clusters[ref.Cluster][ref.Kind]; t != nil {
		return t.get(ref.Name)
	}
	return nil
}

// Last is like Get, but returns a deleted object's delete event.
func (v *View) Last(ref events.Ref) *events.Record {
	v.mu.RLock()
	defer v.mu.RUnlock()
	if t := v.clusters[ref.Cluster][ref.Kind]; t != nil {
		return cmp.Or(t.get(ref.Name), t.deleted[ref.Name])
	}
	return nil
}

// All returns every object's last record, delete events included, oldest first.
func (v *View) All() []*events.Record {
	v.mu.RLock()
	defer v.mu.RUnlock()
	var records []*events.Record
	for _, kinds := range v.clusters {
		for _, t := range kinds {
			records = slices.AppendSeq(t.appendLive(records), maps.Values(t.deleted))
		}
	}
	slices.SortFunc(records, func(a, b *events.Record) int { return cmp.Compare(a.Sequence, b.Sequence) })
	return records
}

// Size counts the objects that a view has records of, and those that its outlines omit.
type Size struct{ Held, Omitted int }

// Size counts the objects that exist.
func (v *View) Size() (size Size) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	for _, kinds := range v.clusters {
		for _, t := range kinds {
			size.Held += len(t.live)
			size.Omitted += len(t.omitted.hashes)
		}
	}
	return size
}

// DeleteMemory is how long a view remembers that an object was deleted, at least.
const DeleteMemory = 10 * time.Minute

// ForgetDeletes drops the delete events that are older than [DeleteMemory] and
// that nothing rests on, so that a fleet whose names churn does not grow the view.
func (v *View) ForgetDeletes(now time.Time) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.forgetDeletes(func(gone *events.Record) bool { return now.Sub(gone.Stored) > DeleteMemory })
}

// stillNeeded reports whether a conclusion rests on a delete event. tables are its cluster's.
func stillNeeded(gone *events.Record, tables map[events.Kind]*table) bool {
	switch gone.Kind {
	case events.KindCheckSpec:
		return true // it is the only evidence for deleting the spec's health check
	case events.KindNode:
		// An agent that went down with its machine leaves its last report behind.
		// The node's delete is what keeps that report's findings closed.
		reports := tables[events.KindRuntime]
		return reports != nil && reports.live[gone.Name] != nil
	default:
		return false
	}
}

// Clusters returns the clusters that have an object of one of the kinds, or of
// any kind if none is given. They are sorted, and exclude [events.Fleet].
func (v *View) Clusters(kinds ...events.Kind) []string {
	v.mu.RLock()
	defer v.mu.RUnlock()
	var names []string
	for name, tables := range v.clusters {
		if name != events.Fleet && hasAny(tables, kinds) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func hasAny(tables map[events.Kind]*table, kinds []events.Kind) bool {
	if len(kinds) > 0 {
		return slices.ContainsFunc(kinds, func(kind events.Kind) bool { return tables[kind].inhabited() })
	}
	for _, t := range tables {
		if t.inhabited() {
			return true
		}
	}
	return false
}

// Cluster returns the part of the view that is one cluster's.
func (v *View) Cluster(name string) Cluster {
	return Cluster{view: v, Name: name}
}
