package events

import "time"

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

// InstanceState says what a machine is doing, in words common to all clouds.
type InstanceState string

// Instance states. An empty one means that no cloud was read.
const (
	// StateCreating means that the group wants a machine that does not exist yet.
	StateCreating    InstanceState = "Creating"
	StateStarting    InstanceState = "Starting"
	StateRunning     InstanceState = "Running"
	StateRecreating  InstanceState = "Recreating"
	StateStopped     InstanceState = "Stopped"
	StateStandby     InstanceState = "Standby"
	StateWarmPool    InstanceState = "WarmPool"
	StateDetached    InstanceState = "Detached"
	StateTerminating InstanceState = "Terminating"
	StateFailed      InstanceState = "Failed"
	// StateGone means that only the machine's Node is left.
	StateGone    InstanceState = "Gone"
	StateUnknown InstanceState = "Unknown"
)

// UnmarshalText reads a state that it does not know as Unknown.
func (s *InstanceState) UnmarshalText(text []byte) error {
	*s = enum(text, StateUnknown, StateCreating, StateStarting, StateRunning, StateRecreating, StateStopped,
		StateStandby, StateWarmPool, StateDetached, StateTerminating, StateFailed, StateGone)
	return nil
}

// Instance is the state of one machine. Its name is the key parsed from its
// provider ID. Without one it is node/NODE, or pending/GROUP/ID if there is no
// Node either.
type Instance struct {
	Result
	// ID is what the machine's platform calls it. It need not be unique.
	ID string `json:"id,omitempty"`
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
	// Signal names the source of the status: a cloud, karpenter, cluster-api,
	// openshift, kops or skew.
	Signal string `json:"signal,omitempty"`
	// Current is what the machine has, such as its template.
	Current string `json:"current,omitempty"`
	// Wanted is what it should have.
	Wanted string `json:"wanted,omitempty"`
	// LastStatus is the status before the machine became unreadable.
	LastStatus InstanceStatus `json:"lastStatus,omitempty"`

	// Roles are control-plane, node or bastion, among others.
	Roles []string `json:"roles,omitempty"`
	// MachineType is the machine's type or size.
	MachineType string `json:"machineType,omitempty"`
	// InternalIP is its private address.
	InternalIP string `json:"internalIP,omitempty"`
	// ExternalIP is its public address.
	ExternalIP string `json:"externalIP,omitempty"`
	// Zone is its zone.
	Zone string `json:"zone,omitempty"`
	// State is what it is doing. Absent means that no cloud was read.
	State InstanceState `json:"state,omitempty"`
	// CloudState is the same in the cloud's own words.
	CloudState string `json:"cloudState,omitempty"`
	// Problem is the cloud's account of why it could not be created or started.
	Problem string `json:"problem,omitempty"`
	// UID tells the machine from an earlier one of the same name.
	UID string `json:"uid,omitempty"`

	// NodeUID is the UID of its Node.
	NodeUID string `json:"nodeUID,omitempty"`
	// Cordoned says that its Node is unschedulable.
	Cordoned bool `json:"cordoned,omitempty"`
	// Verdict is its Node's probe verdict.
	Verdict Verdict `json:"verdict,omitempty"`
	// WaitingSince is since when it should have had a Node, and has not.
	WaitingSince time.Time `json:"waitingSince,omitzero"`
}

// EventKind implements [Payload].
func (Instance) EventKind() Kind { return KindInstance }

// Validate reports missing fields.
func (i Instance) Validate() error { return require("status", i.Status) }
