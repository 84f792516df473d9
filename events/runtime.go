package events

// RuntimeState says whether a container runtime answers a list call.
type RuntimeState string

// Runtime states.
const (
	RuntimeUp      RuntimeState = "up"
	RuntimeDown    RuntimeState = "down"
	RuntimeHung    RuntimeState = "hung"
	RuntimeUnknown RuntimeState = "unknown"
)

// UnmarshalText reads a state that it does not know as unknown.
func (s *RuntimeState) UnmarshalText(text []byte) error {
	*s = enum(text, RuntimeUnknown, RuntimeUp, RuntimeDown, RuntimeHung)
	return nil
}

// Runtime sums up the container runtime of the node of the same name.
type Runtime struct {
	Result
	// State is up, down, hung or unknown.
	State RuntimeState `json:"state" jsonschema:"required"`
	// Message says what is wrong with a runtime that is not up.
	Message string `json:"message,omitempty"`
}

// EventKind implements [Payload].
func (Runtime) EventKind() Kind { return KindRuntime }

// Validate reports missing fields.
func (r Runtime) Validate() error { return require("state", r.State) }
