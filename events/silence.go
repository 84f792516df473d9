package events

import (
	"errors"
	"time"
)

// Silence mutes findings for a time. Its name is an id; under [Fleet] it holds
// for all clusters. An invalid silence mutes nothing.
type Silence struct {
	// Reason is the reason of the findings to mute. Absent means any.
	Reason string `json:"reason,omitempty"`
	// Name is the name of the object whose findings to mute. Absent means any.
	Name string `json:"name,omitempty"`
	// Until is when the silence ends.
	Until time.Time `json:"until" jsonschema:"required"`
	// Comment says why, for the next person on call.
	Comment string `json:"comment,omitempty"`
	// By names who asked for it.
	By string `json:"by,omitempty"`
}

// EventKind implements [Payload].
func (Silence) EventKind() Kind { return KindSilence }

// Validate reports missing fields.
func (s Silence) Validate() error {
	if s.Until.IsZero() {
		return errors.New("until is missing")
	}
	return nil
}
