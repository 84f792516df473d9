package view

import (
	"errors"
	"maps"
	"time"

	"github.com/rollcall/rollcall/events"
)

// End returns when an object's last record stops being state and becomes history.
// That is so for a delete event, a finished write, a gap and a silence.
func End(record *events.Record) (end time.Time, ends bool) {
	if record.Deleted() {
		return record.Time(), true
	}
	if !endsByItself(record.Kind) {
		return time.Time{}, false
	}
	event, _ := record.Event()
	switch data := event.Data.(type) {
	case *events.Write:
		return event.Time, data.State != events.WritePending
	case *events.Gap:
		return event.Time, true
	case *events.Silence:
		if _, until := data.Span(); until.After(event.Time) {
			return until, true
		}
		return event.Time, true
	}
	return time.Time{}, false
}

func endsByItself(kind events.Kind) bool {
	return kind == events.KindWrite || kind == events.KindGap || kind == events.KindSilence
}

// EndedBy reports whether the janitor has removed an object's last record, given
// that it has removed history up to horizon.
func EndedBy(record *events.Record, horizon time.Time) bool {
	end, ends := End(record)
	return ends && !end.After(horizon)
}

// ForgetRemoved drops the records that the janitor has removed from the stream, of
// which no consumer hears.
func (v *View) ForgetRemoved(horizon time.Time) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, tables := range v.clusters {
		for kind, t := range tables {
			if endsByItself(kind) {
				t.live = without(t.live, func(record *events.Record) bool { return EndedBy(record, horizon) })
			}
		}
	}
	v.forgetDeletes(func(gone *events.Record) bool { return EndedBy(gone, horizon) })
}

// forgetDeletes drops the old delete events that nothing rests on, and with them the
// last trace of a retired cluster.
func (v *View) forgetDeletes(old func(*events.Record) bool) {
	for cluster, tables := range v.clusters {
		for _, t := range tables {
			t.deleted = without(t.deleted, func(gone *events.Record) bool { return old(gone) && !stillNeeded(gone, tables) })
		}
		maps.DeleteFunc(tables, func(_ events.Kind, t *table) bool { return !t.inhabited() && len(t.deleted) == 0 })
		if len(tables) == 0 && v.outlines[cluster] == nil {
			delete(v.clusters, cluster)
		}
	}
}

// without returns a new map, since one that is deleted from keeps its size.
func without(records map[string]*events.Record, drop func(*events.Record) bool) map[string]*events.Record {
	kept := map[string]*events.Record{}
	for name, record := range records {
		if !drop(record) {
			kept[name] = record
		}
	}
	return kept
}

// ErrLost is in the error of a record that stands for a version which history no longer has.
var ErrLost = errors.New("history no longer has this version")

// Lost returns such a record. It is invalid, so its object reads as unknown.
func Lost(ref events.Ref, at time.Time) *events.Record {
	return &events.Record{Ref: ref, Stored: at, Unmarshal: func([]byte, any) error { return ErrLost }}
}
