package events

import "encoding/json"

// WriteState says how far an outside write has come.
type WriteState string

// Write states.
const (
	// WritePending is recorded before the write is made. If it stays, its
	// writer died, and the write may or may not have been made.
	WritePending WriteState = "pending"
	WriteDone    WriteState = "done"
	WriteFailed  WriteState = "failed"
	// WriteWithdrawn says that the last check before the write stopped it.
	WriteWithdrawn WriteState = "withdrawn"
	WriteUnknown   WriteState = "unknown"
)

// UnmarshalText reads a state that it does not know as unknown.
func (s *WriteState) UnmarshalText(text []byte) error {
	*s = enum(text, WriteUnknown, WritePending, WriteDone, WriteFailed, WriteWithdrawn)
	return nil
}

// Write records a write to a cloud or a cluster. Its name is role/target.
type Write struct {
	// Action is create, update or delete, among others.
	Action string `json:"action"`
	// Reason says why it is made.
	Reason string `json:"reason,omitempty"`
	// State is pending, done, failed or withdrawn.
	State WriteState `json:"state" jsonschema:"required"`
	// Error says why it failed or was withdrawn.
	Error string `json:"error,omitempty"`
	// Before is the target as it was.
	Before json.RawMessage `json:"before,omitempty"`
	// After is the target as it should become.
	After json.RawMessage `json:"after,omitempty"`
}

// EventKind implements [Payload].
func (Write) EventKind() Kind { return KindWrite }

// Validate reports missing fields.
func (w Write) Validate() error { return require("state", w.State) }
