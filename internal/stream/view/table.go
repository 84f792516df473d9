package view

import (
	"slices"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/codec/dictmap"
)

// table holds the objects of one kind in one cluster. Delete events are kept
// apart: only a publisher, which needs their sequence, ever sees them.
type table struct {
	live, deleted map[string]*events.Record
	// bodies, if not nil, has the bodies of the live records, which have none.
	bodies *dictmap.Map
	// omitted names the objects that exist, while the cluster is outlined.
	omitted nameSet
}

// inhabited reports whether any object exists. A nil table has none.
func (t *table) inhabited() bool {
	return t != nil && len(t.live)+len(t.omitted.hashes) > 0
}

// get returns an object's record, or nil if it is absent or deleted.
func (t *table) get(name string) *events.Record {
	record := t.live[name]
	if record == nil || t.bodies == nil {
		return record
	}
	return withBody(record, []byte(t.bodies.Get(name)))
}

func (t *table) put(record *events.Record) {
	if t.bodies != nil {
		t.bodies.Set(record.Name, string(record.Body))
		record = withBody(record, nil)
	}
	t.live[record.Name] = record
	delete(t.deleted, record.Name)
}

func (t *table) delete(record *events.Record) {
	if t.bodies != nil {
		t.bodies.Delete(record.Name)
	}
	delete(t.live, record.Name)
	t.deleted[record.Name] = record
}

// addMissing copies from other the objects of which t has no record at all.
func (t *table) addMissing(other *table) {
	missing := func(name string) bool { return t.live[name] == nil && t.deleted[name] == nil }
	for name := range other.live {
		if missing(name) {
			t.put(other.get(name))
		}
	}
	for name, record := range other.deleted {
		if missing(name) {
			t.delete(record)
		}
	}
}

// appendLive appends the records of the objects that exist, in no order.
func (t *table) appendLive(records []*events.Record) []*events.Record {
	records = slices.Grow(records, len(t.live))
	for name, record := range t.live {
		if t.bodies != nil {
			record = t.get(name)
		}
		records = append(records, record)
	}
	return records
}

func withBody(r *events.Record, body []byte) *events.Record {
	return &events.Record{Ref: r.Ref, Sequence: r.Sequence, Stored: r.Stored, Body: body, Unmarshal: r.Unmarshal}
}
