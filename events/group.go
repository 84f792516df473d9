package events

// GroupStatus says whether a group's machines are current.
type GroupStatus string

// Group statuses.
const (
	GroupReady       GroupStatus = "Ready"
	GroupNeedsUpdate GroupStatus = "NeedsUpdate"
	GroupEmpty       GroupStatus = "Empty"
	GroupUnknown     GroupStatus = "Unknown"
)

// UnmarshalText reads a status that it does not know as Unknown.
func (s *GroupStatus) UnmarshalText(text []byte) error {
	*s = enum(text, GroupUnknown, GroupReady, GroupNeedsUpdate, GroupEmpty)
	return nil
}

// Group is the state of an instance group or node pool. Its name is
// location/name.
type Group struct {
	Result
	// Status is Ready, NeedsUpdate, Empty or Unknown.
	Status GroupStatus `json:"status" jsonschema:"required"`
	// Reason says why in a CamelCase word.
	Reason string `json:"reason,omitempty"`
	// Message says why in a sentence.
	Message string `json:"message,omitempty"`
	// Min is the smallest size allowed.
	Min int `json:"min"`
	// Target is the size wanted now.
	Target int `json:"target"`
	// Max is the largest size allowed.
	Max int `json:"max"`
	// UpToDate counts the members that are current.
	UpToDate int `json:"upToDate"`
	// NeedUpdate counts the members that are outdated.
	NeedUpdate int `json:"needUpdate"`
	// Nodes counts the members that have a Node.
	Nodes int `json:"nodes"`
}

// EventKind implements [Payload].
func (Group) EventKind() Kind { return KindGroup }

// Validate reports missing fields.
func (g Group) Validate() error { return require("status", g.Status) }
