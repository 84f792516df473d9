package projection

import (
	"errors"
	"maps"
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

// Table holds the items of one resource.
type Table struct {
	*Resource
	state    *State
	items    map[string]Item
	keys     map[string][]string // by target, sorted; nil for a primary resource, where they are the same
	unlisted error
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
		t := &Table{Resource: r, state: s, items: map[string]Item{}, unlisted: ErrUnread}
		if !r.Primary {
			t.keys = map[string][]string{}
		}
		s.tables = append(s.tables, t)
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

func (s *State) names(kind events.Kind) []string {
	if kind == events.KindCluster {
		return []string{events.Self}
	}
	if t := s.primary(kind); t != nil {
		return slices.Sorted(maps.Keys(t.items))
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
		if _, ok := t.items[name]; !ok {
			return nil, t.unlisted == nil
		}
	}
	payload = kind.New()
	for _, t := range s.tables {
		if t.Into == kind {
			t.fold(payload, t.values(name), t.unlisted)
		}
	}
	return payload, true
}

func (t *Table) values(target string) []string {
	if t.Primary {
		return []string{t.items[target].Value}
	}
	values := make([]string, len(t.keys[target]))
	for i, key := range t.keys[target] {
		values[i] = t.items[key].Value
	}
	return values
}

// Put adds or replaces an item. One with no target is a removal.
func (t *Table) Put(item Item) {
	t.state.mu.Lock()
	defer t.state.mu.Unlock()
	t.put(item)
}

func (t *Table) put(item Item) {
	old, had := t.items[item.Key]
	if old == item {
		return
	}
	if had {
		delete(t.items, old.Key)
		if !t.Primary {
			t.keys[old.Target] = slices.DeleteFunc(t.keys[old.Target], func(key string) bool { return key == old.Key })
			if len(t.keys[old.Target]) == 0 {
				delete(t.keys, old.Target)
			}
		}
		if old.Target != item.Target {
			t.state.changed(t.Into, old.Target)
		}
	}
	if item.Target == "" {
		return
	}
	t.items[item.Key] = item
	if !t.Primary {
		i, _ := slices.BinarySearch(t.keys[item.Target], item.Key)
		t.keys[item.Target] = slices.Insert(t.keys[item.Target], i, item.Key)
	}
	t.state.changed(t.Into, item.Target)
}

// Replace makes items the table's whole content, and the table listed.
func (t *Table) Replace(items []Item) { t.reset(items, nil) }

// Fail empties the table and records why: [ErrAbsent], [ErrDenied] or [ErrUnread].
func (t *Table) Fail(why error) { t.reset(nil, why) }

func (t *Table) reset(items []Item, unlisted error) {
	t.state.mu.Lock()
	defer t.state.mu.Unlock()
	kept := make(map[string]bool, len(items))
	for _, item := range items {
		kept[item.Key] = true
		t.put(item)
	}
	for key := range t.items {
		if !kept[key] {
			t.put(Item{Key: key})
		}
	}
	t.mark(unlisted)
}

// MarkListed says that the items put so far are all there are.
func (t *Table) MarkListed() {
	t.state.mu.Lock()
	defer t.state.mu.Unlock()
	t.mark(nil)
}

func (t *Table) mark(unlisted error) {
	if errors.Is(t.unlisted, unlisted) {
		return
	}
	t.unlisted = unlisted
	if !t.Primary {
		for _, name := range t.state.names(t.Into) {
			t.state.changed(t.Into, name)
		}
	}
}

// Err returns nil if the table is listed, and otherwise why it is not.
func (t *Table) Err() error {
	t.state.mu.RLock()
	defer t.state.mu.RUnlock()
	return t.unlisted
}
