package events

import "time"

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

// Runtime sums up the container runtime of the node of the same name. It holds
// names, counts and times: never a label, an annotation or a command.
type Runtime struct {
	Result
	// State is up, down, hung or unknown.
	State RuntimeState `json:"state" jsonschema:"required"`
	// Message says what is wrong with a runtime that is not up.
	Message string `json:"message,omitempty"`
	// Since is when the state last changed.
	Since time.Time `json:"since,omitzero"`
	// Version is the runtime and its version, as containerd://1.7.2.
	Version string `json:"version,omitempty"`
	// Counts say what the runtime holds. They are absent unless it is up.
	Counts *RuntimeCounts `json:"counts,omitempty"`

	// Uncompared says why the runtime could not be compared with the API
	// server. Ghosts and leaks are then unknown, not absent.
	Uncompared string `json:"uncompared,omitempty"`
	// Pods are the running pods. They are listed only while uncompared is set:
	// at other times the API server knows them.
	Pods []RuntimePod `json:"pods,omitempty"`
	// Ghosts are pods that run although the API server no longer has them.
	Ghosts []RuntimePod `json:"ghosts,omitempty"`
	// Leaks are sandboxes that outlive their pod, with nothing running in them.
	Leaks []RuntimePod `json:"leaks,omitempty"`
	// Storms are containers that keep restarting.
	Storms []RestartStorm `json:"storms,omitempty"`
	// Omitted is how many entries were left out of these lists to fit an event.
	Omitted int `json:"omitted,omitempty"`
}

// EventKind implements [Payload].
func (Runtime) EventKind() Kind { return KindRuntime }

// Validate reports missing fields.
func (r Runtime) Validate() error { return require("state", r.State) }

// RuntimeCounts say what a container runtime holds.
type RuntimeCounts struct {
	// Pods is the number of pods with a running container.
	Pods int `json:"pods"`
	// Containers is the number of running containers in them.
	Containers int `json:"containers"`
	// Foreign is the number of running containers that Kubernetes did not start.
	Foreign int `json:"foreign,omitempty"`
}

// RuntimePod is a pod as its container runtime knows it.
type RuntimePod struct {
	// Namespace is the pod's namespace.
	Namespace string `json:"namespace"`
	// Name is the pod's name.
	Name string `json:"name"`
	// UID is the pod's UID. For a static pod it is the hash of its manifest.
	UID string `json:"uid"`
	// Containers are the names of its running containers.
	Containers []string `json:"containers,omitempty"`
	// Sandbox is the ID of its newest sandbox. Only ghosts and leaks have it.
	Sandbox string `json:"sandbox,omitempty"`
	// Created is when that sandbox was made.
	Created time.Time `json:"created,omitzero"`
	// Missing is when the agent first missed the pod in the API server.
	Missing time.Time `json:"missing,omitzero"`
}

// RestartStorm is a container that keeps restarting.
type RestartStorm struct {
	// Namespace is its pod's namespace.
	Namespace string `json:"namespace"`
	// Pod is its pod's name.
	Pod string `json:"pod"`
	// Container is its name.
	Container string `json:"container"`
	// Restarts is its restart count over its whole life.
	Restarts int `json:"restarts"`
	// Since is the time of the first restart of the storm.
	Since time.Time `json:"since,omitzero"`
}
