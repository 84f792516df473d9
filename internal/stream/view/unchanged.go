package view

import (
	"reflect"
	"unicode/utf8"

	"github.com/rollcall/rollcall/events"
)

// Unchanged reports whether publishing event would change nothing. last is the
// last record of its object, which may be a delete event, or nil. A delete changes
// nothing if the object is absent. Any other event changes nothing if last has the
// same source and data; its id and time do not count.
//
// Every writer that keeps quiet while nothing changes asks this function.
func Unchanged(last *events.Record, event events.Event) bool {
	if event.Data == nil {
		return last == nil || last.Deleted()
	}
	if last == nil || last.Source() != event.Source {
		return false
	}
	stored, _ := last.Event() // an invalid one has no data
	return !plainlyDiffer(reflect.ValueOf(stored.Data), reflect.ValueOf(event.Data)) && last.Holds(event.Data)
}

// plainlyDiffer reports whether decoded data and the next version differ in a way that
// their JSON must show. It spares most changes the two encodings that [events.Record.Holds]
// takes. False means only that it cannot tell, as of times, maps and raw JSON.
func plainlyDiffer(stored, next reflect.Value) bool {
	stored, next = reflect.Indirect(stored), reflect.Indirect(next)
	if !stored.IsValid() || !next.IsValid() || stored.Type() != next.Type() || !next.CanInterface() {
		return false
	}
	switch next.Kind() {
	case reflect.Bool, reflect.Int, reflect.Int32, reflect.Int64:
		return !stored.Equal(next)
	case reflect.String:
		// Decoding replaces an enumeration's unknown values, and encoding mends bad text.
		return next.Type() == reflect.TypeFor[string]() && !stored.Equal(next) && utf8.ValidString(next.String())
	case reflect.Struct:
		for i := range next.NumField() {
			if plainlyDiffer(stored.Field(i), next.Field(i)) {
				return true
			}
		}
	case reflect.Slice:
		if next.Type().Elem().Kind() == reflect.Uint8 {
			return false
		}
		for i := range min(stored.Len(), next.Len()) {
			if plainlyDiffer(stored.Index(i), next.Index(i)) {
				return true
			}
		}
		return stored.Len() != next.Len()
	}
	return false
}
