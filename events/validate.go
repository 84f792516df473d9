package events

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
)

func checkSize(body []byte) error {
	if len(body) > MaxEventBytes {
		return fmt.Errorf("the event has %d bytes; the limit is %d KiB", len(body), MaxEventBytes>>10)
	}
	return nil
}

// hasData tells "data": {} from no data at all. Only an empty payload needs
// the second look at the body.
func hasData(body []byte, data Payload) bool {
	if data == nil {
		return false
	}
	if _, opaque := data.(*Opaque); !opaque && !reflect.ValueOf(data).Elem().IsZero() {
		return true
	}
	var env struct{ Data *struct{} }
	return json.Unmarshal(body, &env) == nil && env.Data != nil
}

// require is for fields tagged jsonschema:"required".
func require[T ~string](field string, value T) error {
	if value == "" {
		return fmt.Errorf("%s is missing", field)
	}
	return nil
}

// enum is the body of an enum's UnmarshalText. A value from a later release
// becomes unknown; an empty one stays empty.
func enum[T ~string](text []byte, unknown T, known ...T) T {
	if value := T(text); value == "" || slices.Contains(known, value) {
		return value
	}
	return unknown
}
