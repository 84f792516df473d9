package events

import (
	"bytes"
	"encoding/json"
)

// Opaque is the payload of a kind that this package has no type for. It is
// kept whole, and its findings are read like any other result's.
type Opaque struct {
	Result
	Kind Kind
	// JSON is the event's data, an object.
	JSON json.RawMessage
}

// EventKind implements [Payload].
func (o Opaque) EventKind() Kind { return o.Kind }

// MarshalJSON returns o.JSON.
func (o Opaque) MarshalJSON() ([]byte, error) { return o.JSON.MarshalJSON() }

// UnmarshalJSON keeps data and reads its findings.
func (o *Opaque) UnmarshalJSON(data []byte) error {
	o.JSON = bytes.Clone(data)
	return json.Unmarshal(data, &o.Result)
}
