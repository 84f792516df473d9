package capability

import (
	"sync"

	"github.com/rollcall/rollcall/workers"
)

// factIndex counts the objects of one kind by their facts. A thousand nodes of one
// pool are one entry, and answers depend only on which entries there are. The
// zero value is ready. Only markDirty may be called concurrently.
type factIndex[F comparable] struct {
	// facts is by object, and entries has the one copy of each that they share.
	facts   map[string]*entry[F]
	entries map[F]*entry[F]

	mu    sync.Mutex
	dirty map[string]struct{}
}

// entry is some facts, and how many objects have them.
type entry[F comparable] struct {
	facts F
	count int
}

// markDirty notes that the named object may have changed.
func (x *factIndex[F]) markDirty(name string) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.dirty == nil {
		x.dirty = map[string]struct{}{}
	}
	x.dirty[name] = struct{}{}
}

// refresh rereads the dirty objects, and reports whether an entry came or
// went.
func (x *factIndex[F]) refresh(view workers.View, read func(workers.View, string) (F, bool)) (changed bool) {
	x.mu.Lock()
	dirty := x.dirty
	x.dirty = nil
	x.mu.Unlock()

	if x.facts == nil {
		x.facts, x.entries = make(map[string]*entry[F], len(dirty)), map[F]*entry[F]{}
	}
	for name := range dirty {
		old, existed := x.facts[name]
		if now, exists := read(view, name); exists {
			e := x.entries[now]
			if e == nil {
				e, changed = &entry[F]{facts: now}, true
				x.entries[now] = e
			}
			e.count++
			x.facts[name] = e
		} else {
			delete(x.facts, name)
		}
		if existed {
			old.count--
			if old.count == 0 {
				delete(x.entries, old.facts)
				changed = true
			}
		}
	}
	return changed
}
