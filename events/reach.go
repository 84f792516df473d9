package events

import "time"

// Layer is the part of the network that a check tries, or that is at fault.
type Layer string

// Layers.
const (
	// LayerPod is a small exchange between two pods.
	LayerPod Layer = "pod"
	// LayerHost is a connection from a pod to another node's own address.
	LayerHost Layer = "host"
	// LayerMTU is a full-size packet between two pods, each way.
	LayerMTU Layer = "mtu"
	// LayerService is a connection to a Service's address.
	LayerService Layer = "service"
	// LayerDNS is a query to a pod's resolver.
	LayerDNS Layer = "dns"
	// LayerBeacon is the start of the beacon's own pod.
	LayerBeacon Layer = "beacon"
)

// Reach says whether the node of the same name carries traffic. It holds no
// finding: a node that fails here gets its verdict and its finding from its [Probe].
type Reach struct {
	// Outcome is pass, fail or unknown. It is fail only if the fault is this node's own.
	Outcome Outcome `json:"outcome" jsonschema:"required"`
	// Layer is what fails: pod, host, mtu, service, dns or beacon.
	Layer Layer `json:"layer,omitempty"`
	// Reason says why in a CamelCase word.
	Reason string `json:"reason,omitempty"`
	// Message says why in a sentence.
	Message string `json:"message,omitempty"`
	// Since is when the node last began or ceased to pass.
	Since time.Time `json:"since,omitzero"`
	// UID is the UID of the Node that the result belongs to.
	UID string `json:"uid,omitempty"`
	// BootID is the boot that it belongs to.
	BootID string `json:"bootID,omitempty"`
	// Paths lead to the peers that the node's beacon tries, sorted by name.
	Paths []Path `json:"paths,omitempty"`
}

// EventKind implements [Payload].
func (Reach) EventKind() Kind { return KindReach }

// Validate reports missing fields.
func (r Reach) Validate() error { return require("outcome", r.Outcome) }

// Describes reports whether the result belongs to the node as it is now: the same
// UID and boot.
func (r Reach) Describes(node *Node) bool { return r.UID == node.UID && r.BootID == node.BootID }

// Path is the way from one node's beacon to a peer.
type Path struct {
	// To is the peer's name.
	To string `json:"to"`
	// Outcome is pass, fail or unknown.
	Outcome Outcome `json:"outcome"`
	// Layer is the deepest that fails: host, pod or mtu.
	Layer Layer `json:"layer,omitempty"`
}

// Mesh holds what the beacons show of a cluster's network as a whole: the faults
// that are no single node's. Its name is [Self].
type Mesh struct {
	Result
	// Worked names the checks that have passed on most nodes at some time: pod, mtu,
	// service, apiserver and dns. One that never has may be shut on purpose.
	Worked []string `json:"worked,omitempty"`
}

// EventKind implements [Payload].
func (Mesh) EventKind() Kind { return KindMesh }
