package events

import "time"

// OpenFinding is a finding as triage publishes it, under kind/name/reason, with
// Kind, Name and Since always set. Its delete event resolves it.
type OpenFinding struct {
	Finding
	// Covers counts the findings that this one stands for, because it is their
	// common cause.
	Covers int `json:"covers,omitempty"`
	// MergedInto names the finding that now stands for this one. It is set in
	// the last version before the delete event, which is then no recovery.
	MergedInto string `json:"mergedInto,omitempty"`
	// SilencedBy is the id of the silence that mutes the finding. A muted
	// finding stays open, and is written again when the silence ends.
	SilencedBy string `json:"silencedBy,omitempty"`
	// SilencedUntil is when that silence ends.
	SilencedUntil time.Time `json:"silencedUntil,omitzero"`
}

// EventKind implements [Payload].
func (OpenFinding) EventKind() Kind { return KindFinding }

// Silenced reports whether a silence mutes the finding.
func (f OpenFinding) Silenced() bool { return f.SilencedBy != "" }
