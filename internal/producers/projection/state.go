package projection

import (
	"slices"
	"sync"

	"github.com/rollcall/rollcall/events"
)

// State holds the trimmed objects of one cluster. It is safe for concurrent use.
type State struct {
	changed func(kind events.Kind, name string)

	mu     sync.RWMutex
	tables []*Table
}

// NewState returns a state in which no resource has been read. changed, which
// may be nil, is told of each payload that may have changed, and must not call
// back into the state.
func NewState(resources []*Resource, changed func(kind events.Kind, name string)) *State {
	if changed == nil {
		changed = func(events.Kind, string) {}
	}
	s := &State{changed: changed}
	for _, r := range resources {
		s.tables = append(s.tables, newTable(s, r))
	}
	return s
}

// Tables returns a table for each resource.
func (s *State) Tables() []*Table { return s.tables }

// Names returns the names of a kind's payloads, sorted.
func (s *State) Names(kind events.Kind) []string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.names(kind)
}

// NamesWhere is [State.Names] for the nodes or Services that pass a test, which must
// not use the state.
func (s *State) NamesWhere(kind events.Kind, test func(name string) bool) (names []string) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if t := s.primary(kind); t != nil {
		for name := range t.items.Keys() {
			if test(name) {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return names
}

func (s *State) names(kind events.Kind) []string {
	if kind == events.KindCluster {
		return []string{events.Self}
	}
	if t := s.primary(kind); t != nil {
		return slices.Sorted(t.items.Keys())
	}
	return nil
}

func (s *State) primary(kind events.Kind) *Table {
	for _, t := range s.tables {
		if t.Primary && t.Into == kind {
			return t
		}
	}
	return nil
}

// Payload returns an object's whole projection, or nil if the state holds no
// such object. known says whether that absence rests on a complete listing.
func (s *State) Payload(kind events.Kind, name string) (payload events.Payload, known bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if kind != events.KindCluster || name != events.Self {
		t := s.primary(kind)
		if t == nil {
			return nil, false
		}
		if !t.items.Has(name) {
			return nil, t.unlisted == nil
		}
	}
	payload = kind.New()
	for _, t := range s.tables {
		if t.Into == kind {
			t.fold(payload, t.values(name), t.unlisted)
		}
		if cluster, ok := payload.(*events.Cluster); ok && t.inCluster != nil {
			t.inCluster(cluster, t.values(toCluster), t.unlisted)
		}
	}
	return payload, true
}
