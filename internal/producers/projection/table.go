package projection

import (
	"errors"
	"slices"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/codec/dictmap"
)

// Table holds the items of one resource. It is safe for concurrent use.
type Table struct {
	*Resource
	state    *State
	items    dictmap.Map // values by key
	unlisted error

	// These are nil where each key is its own target.
	targets map[string]string   // by key
	keys    map[string][]string // by target, sorted
}

func newTable(state *State, r *Resource) *Table {
	t := &Table{Resource: r, state: state, unlisted: ErrUnread}
	if !r.keyIsTarget {
		t.targets, t.keys = map[string]string{}, map[string][]string{}
	}
	return t
}

// values returns the values of a target's items, sorted by key.
func (t *Table) values(target string) []string {
	keys := t.keys[target]
	if t.keyIsTarget && t.items.Has(target) {
		keys = []string{target}
	}
	values := make([]string, len(keys))
	for i, key := range keys {
		values[i] = t.items.Get(key)
	}
	return values
}

// item returns the item under a key, which has no target if there is none.
func (t *Table) item(key string) Item {
	item := Item{Key: key, Target: t.targets[key], Value: t.items.Get(key)}
	if t.keyIsTarget && t.items.Has(key) {
		item.Target = key
	}
	return item
}

// Holds reports whether putting an item would change nothing.
func (t *Table) Holds(item Item) bool {
	t.state.mu.RLock()
	defer t.state.mu.RUnlock()
	return t.item(item.Key) == item
}

// Put adds or replaces an item. One with no target is a removal.
func (t *Table) Put(item Item) {
	t.state.mu.Lock()
	defer t.state.mu.Unlock()
	t.put(item)
}

func (t *Table) put(item Item) {
	old := t.item(item.Key)
	if old == item {
		return
	}
	if old.Target != item.Target && !t.keyIsTarget {
		t.move(item.Key, old.Target, item.Target)
	}
	if old.Target != item.Target && old.Target != "" {
		t.changed(old.Target)
	}
	if item.Target == "" {
		t.items.Delete(item.Key)
		return
	}
	t.items.Set(item.Key, item.Value)
	t.changed(item.Target)
}

func (t *Table) changed(target string) {
	if target == toCluster {
		t.state.changed(events.KindCluster, events.Self)
	} else {
		t.state.changed(t.Into, target)
	}
}

// move files a key under another target. Either target may be empty.
func (t *Table) move(key, from, to string) {
	delete(t.targets, key)
	t.keys[from] = slices.DeleteFunc(t.keys[from], func(k string) bool { return k == key })
	if len(t.keys[from]) == 0 {
		delete(t.keys, from)
	}
	if to != "" {
		i, _ := slices.BinarySearch(t.keys[to], key)
		t.keys[to] = slices.Insert(t.keys[to], i, key)
		t.targets[key] = to
	}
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
	for key := range t.items.Keys() {
		if !kept[key] {
			t.put(Item{Key: key})
		}
	}
	t.setUnlisted(unlisted)
}

// MarkListed says that the items put so far are all there are.
func (t *Table) MarkListed() {
	t.state.mu.Lock()
	defer t.state.mu.Unlock()
	t.setUnlisted(nil)
}

func (t *Table) setUnlisted(unlisted error) {
	if errors.Is(t.unlisted, unlisted) {
		return
	}
	t.unlisted = unlisted
	if t.inCluster != nil {
		t.state.changed(events.KindCluster, events.Self)
	}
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
