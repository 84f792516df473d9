package events

import "time"

// Horizon says how far back history is whole. The janitor writes it under
// [Fleet], named [Self], whenever it removes history.
type Horizon struct {
	// Time is the earliest moment whose state can still be told.
	Time time.Time `json:"time"`
}

// EventKind implements [Payload].
func (Horizon) EventKind() Kind { return KindHorizon }
