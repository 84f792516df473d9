package view

import (
	"hash/maphash"
	"slices"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/codec/dictmap"
)

// outline marks a cluster that a view does not hold whole. The view has the records
// of a few kinds. Of the others it knows only whether any object exists, which is
// enough for [View.Clusters] and [Cluster.Kinds].
type outline struct {
	kept []events.Kind
	// filling says that all records are kept from now on, since the earlier ones
	// are being read.
	filling bool
}

// omits reports whether the view lacks records of this kind. A nil outline, which
// is that of a whole cluster, omits none.
func (o *outline) omits(kind events.Kind) bool {
	return o != nil && !slices.Contains(o.kept, kind)
}

// nameSet holds hashes of names, at a fifth of the size of the names.
type nameSet struct {
	seed   maphash.Seed
	hashes map[uint64]struct{}
}

func (s *nameSet) add(name string) {
	if s.hashes == nil {
		s.seed, s.hashes = maphash.MakeSeed(), map[uint64]struct{}{}
	}
	s.hashes[maphash.String(s.seed, name)] = struct{}{}
}

func (s *nameSet) remove(name string) {
	if s.hashes != nil {
		delete(s.hashes, maphash.String(s.seed, name))
	}
}

// Outline drops a cluster's records, present and future, but for those of the kept kinds.
// It returns how many objects it has dropped.
func (v *View) Outline(cluster string, kept []events.Kind) (dropped int) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.outlines == nil {
		v.outlines = map[string]*outline{}
	}
	v.outlines[cluster] = &outline{kept: kept}
	for kind, t := range v.clusters[cluster] {
		if slices.Contains(kept, kind) {
			continue
		}
		for name := range t.live {
			t.omitted.add(name)
		}
		dropped += len(t.live)
		t.live, t.deleted = map[string]*events.Record{}, map[string]*events.Record{}
		if t.bodies != nil {
			t.bodies = new(dictmap.Map)
		}
	}
	return dropped
}

// BeginFill is the first step in making an outlined cluster whole. From now on the
// view keeps each of its records that is applied.
func (v *View) BeginFill(cluster string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if o := v.outlines[cluster]; o != nil {
		o.filling = true
	}
}

// Fill makes a cluster whole, with the objects that have not changed since
// [View.BeginFill]. snapshot must have been read after that, and the view must have
// been given all that was stored by the snapshot's end. So where both have a
// record, the view's is at least as new.
//
// Fill does nothing if the view was replaced, or the cluster outlined again, meanwhile.
func (v *View) Fill(cluster string, snapshot *View) {
	v.mu.Lock()
	defer v.mu.Unlock()
	o := v.outlines[cluster]
	if o == nil || !o.filling {
		return
	}
	for kind, from := range snapshot.clusters[cluster] {
		if o.omits(kind) {
			v.ensure(events.Ref{Cluster: cluster, Kind: kind}).addMissing(from)
		}
	}
	for _, t := range v.clusters[cluster] {
		t.omitted = nameSet{}
	}
	delete(v.outlines, cluster)
}

// Whole reports whether the view has all of a cluster's records, which it has
// unless the cluster is outlined.
func (v *View) Whole(cluster string) bool {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.outlines[cluster] == nil
}

// Omits reports whether the view leaves out an object, and so cannot say whether it exists.
func (v *View) Omits(ref events.Ref) bool {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.outlines[ref.Cluster].omits(ref.Kind)
}

// Held returns the clusters that take more room than an outline, in no order. It
// leaves out [events.Fleet].
func (v *View) Held() []string {
	v.mu.RLock()
	defer v.mu.RUnlock()
	var names []string
	for name := range v.clusters {
		if o := v.outlines[name]; name != events.Fleet && (o == nil || o.filling) {
			names = append(names, name)
		}
	}
	return names
}
