package roster

import (
	"iter"
	"sync"
)

// index has, for each cluster, the members that have or had it fresh. It is filled
// when it is first needed.
type index struct {
	once    sync.Once
	members map[string][]*Entry
}

// Indexed returns the roster, made quick to ask about each of many clusters. Its
// Members must not be changed afterwards.
func (r Roster) Indexed() Roster {
	r.index = new(index)
	return r
}

// about yields, in order, at least the members that say something of a cluster.
func (r Roster) about(cluster string) iter.Seq[*Entry] {
	return func(yield func(*Entry) bool) {
		if r.index == nil {
			for i := range r.Members {
				if !yield(&r.Members[i]) {
					return
				}
			}
			return
		}
		r.index.once.Do(func() { r.index.fill(r.Members) })
		for _, m := range r.index.members[cluster] {
			if !yield(m) {
				return
			}
		}
	}
}

func (x *index) fill(members []Entry) {
	x.members = map[string][]*Entry{}
	add := func(cluster string, m *Entry) {
		if list := x.members[cluster]; len(list) == 0 || list[len(list)-1] != m {
			x.members[cluster] = append(list, m)
		}
	}
	for i := range members {
		m := &members[i]
		for cluster := range m.Fresh {
			add(cluster, m)
		}
		for _, was := range m.WasFresh {
			add(was.Cluster, m)
		}
	}
}
