package events

// CheckSpec is a health check wanted for a backend that has no Service.
type CheckSpec struct {
	// Name is the check's name in the cloud.
	Name string `json:"name,omitempty"`
}

// EventKind implements [Payload].
func (CheckSpec) EventKind() Kind { return KindCheckSpec }
