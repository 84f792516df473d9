package events

import "time"

// Silence mutes findings for a time. Its name is an id; under [Fleet] it holds
// for all clusters.
type Silence struct {
	// Reason is the reason of the findings to mute. Absent means any.
	Reason string `json:"reason,omitempty"`
	// Name is the name of the object whose findings to mute. Absent means any.
	Name string `json:"name,omitempty"`
	// Until is when the silence ends.
	Until time.Time `json:"until"`
}

// EventKind implements [Payload].
func (Silence) EventKind() Kind { return KindSilence }
