package events

// InstanceStatus says whether a machine is current.
type InstanceStatus string

// Instance statuses.
const (
	InstanceUpToDate    InstanceStatus = "UpToDate"
	InstanceNeedsUpdate InstanceStatus = "NeedsUpdate"
	InstanceUnknown     InstanceStatus = "Unknown"
)

// UnmarshalText reads a status that it does not know as Unknown.
func (s *InstanceStatus) UnmarshalText(text []byte) error {
	*s = enum(text, InstanceUnknown, InstanceUpToDate, InstanceNeedsUpdate)
	return nil
}

// Instance is the state of one machine. Its name is the key parsed from its
// provider ID.
type Instance struct {
	Result
	// Group is the name of its group event.
	Group string `json:"group"`
	// Node is the name of its Node, if it has one.
	Node string `json:"node"`
	// Status is UpToDate, NeedsUpdate or Unknown.
	Status InstanceStatus `json:"status" jsonschema:"required"`
	// Reason says why in a CamelCase word.
	Reason string `json:"reason"`
	// Message says why in a sentence.
	Message string `json:"message,omitempty"`
}

// EventKind implements [Payload].
func (Instance) EventKind() Kind { return KindInstance }

// Validate reports missing fields.
func (i Instance) Validate() error { return require("status", i.Status) }
