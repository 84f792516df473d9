package events

import "time"

// Failure records a key that keeps failing, or a notice that cannot be
// delivered. Its name is role/key, and a worker's key is kind/name.
type Failure struct {
	// Role is the role that fails.
	Role string `json:"role"`
	// Key is what it fails at.
	Key string `json:"key"`
	// Attempts is a lower bound: the record is rewritten as the count doubles.
	Attempts int `json:"attempts"`
	// Error is the error of the last recorded attempt.
	Error string `json:"error"`
	// Since is when the first attempt failed.
	Since time.Time `json:"since,omitzero"`
}

// EventKind implements [Payload].
func (Failure) EventKind() Kind { return KindFailure }

// Pause stops outside writes until it is deleted. Its name is a role, or
// [Self] for all roles; under [Fleet] it holds for all clusters. An invalid
// pause pauses too.
type Pause struct {
	// Reason says why, for the next person on call.
	Reason string `json:"reason,omitempty"`
	// By names who paused.
	By string `json:"by,omitempty"`
	// Lost says what the stream has lost to damage. While it is set, the pause is also a finding.
	Lost string `json:"lost,omitempty"`
}

// EventKind implements [Payload].
func (Pause) EventKind() Kind { return KindPause }
