package events

import (
	"errors"
	"time"
)

// Severity says how soon a person should look at a finding.
type Severity string

// Severities, worst first.
const (
	SeverityCritical Severity = "critical"
	SeverityWarning  Severity = "warning"
	SeverityInfo     Severity = "info"
)

// UnmarshalText reads a severity that it does not know as a warning: neither
// lost nor worth a page.
func (s *Severity) UnmarshalText(text []byte) error {
	*s = enum(text, SeverityWarning, SeverityCritical, SeverityInfo)
	return nil
}

// Rank orders severities: critical is 3, info 1, and anything else 0.
func (s Severity) Rank() int {
	switch s {
	case SeverityCritical:
		return 3
	case SeverityWarning:
		return 2
	case SeverityInfo:
		return 1
	}
	return 0
}

// Finding is something that a person should know.
type Finding struct {
	// Kind is the kind of the object concerned. Empty means the carrying event's.
	Kind Kind `json:"kind,omitempty"`
	// Name is the name of the object concerned. Empty means the carrying event's.
	Name string `json:"name,omitempty"`
	// Reason is a stable CamelCase word.
	Reason string `json:"reason" jsonschema:"required"`
	// Severity is critical, warning or info.
	Severity Severity `json:"severity" jsonschema:"required"`
	// Message is a sentence that someone can act on.
	Message string `json:"message"`
	// Since is when it began. Absent means when it was first reported.
	Since time.Time `json:"since,omitzero"`
}

// Validate reports missing fields.
func (f Finding) Validate() error {
	return errors.Join(require("reason", f.Reason), require("severity", f.Severity))
}

// Result is embedded in a payload that can carry findings. A finding ends when
// its result is written without it, so it cannot outlive its cause.
type Result struct {
	// Findings are what is wrong now.
	Findings []Finding `json:"findings,omitempty"`
}

func (r Result) findings() []Finding { return r.Findings }
