package events

import "time"

// Status is the status of a Kubernetes condition.
type Status string

// Statuses.
const (
	StatusTrue    Status = "True"
	StatusFalse   Status = "False"
	StatusUnknown Status = "Unknown"
)

// UnmarshalText reads a status that it does not know as Unknown.
func (s *Status) UnmarshalText(text []byte) error {
	*s = enum(text, StatusUnknown, StatusTrue, StatusFalse)
	return nil
}

// LeaseState says whether a kubelet is renewing its Lease.
type LeaseState string

// Lease states. An empty one means that the Lease was not read.
const (
	LeaseFresh LeaseState = "fresh"
	LeaseStale LeaseState = "stale"
)

// UnmarshalText reads a state that it does not know as not read.
func (s *LeaseState) UnmarshalText(text []byte) error {
	*s = enum(text, "", LeaseFresh, LeaseStale)
	return nil
}

// Node is what workers use of a Kubernetes Node. It holds nothing that a
// kubelet's heartbeat changes.
type Node struct {
	// UID tells a node from an earlier one of the same name.
	UID string `json:"uid,omitempty"`
	// Created is the Node's creation time.
	Created time.Time `json:"created,omitzero"`
	// Deleting says that the Node has a deletion timestamp.
	Deleting bool `json:"deleting,omitempty"`
	// DeletingSince is that timestamp.
	DeletingSince time.Time `json:"deletingSince,omitzero"`
	// Labels are all of the Node's labels.
	Labels map[string]string `json:"labels,omitempty"`
	// Annotations are only those that a worker reads.
	Annotations map[string]string `json:"annotations,omitempty"`
	// Pool is the node pool, from its platform's label.
	Pool string `json:"pool,omitempty"`
	// Zone is the node's topology zone.
	Zone string `json:"zone,omitempty"`
	// ProviderID is spec.providerID, unparsed.
	ProviderID string `json:"providerID,omitempty"`
	// Machine is the NodeClaim or Cluster API Machine behind the node.
	Machine *Machine `json:"machine,omitempty"`
	// Unschedulable says that the node is cordoned.
	Unschedulable bool `json:"unschedulable,omitempty"`
	// Taints are the node's taints.
	Taints []Taint `json:"taints,omitempty"`

	// Addresses are the node's own claims, and so untrusted.
	Addresses []Address `json:"addresses,omitempty"`
	// KubeletPort is the kubelet's TLS port. Absent means 10250.
	KubeletPort int `json:"kubeletPort,omitempty"`
	// NoProbe forbids dialling the addresses. It is set on nodes read from files.
	NoProbe bool `json:"noProbe,omitempty"`
	// Beacon is the beacon's pod on the node. Its absence counts only while the
	// cluster's beacons are listed.
	Beacon *Beacon `json:"beacon,omitempty"`

	// Ready is the status of the Ready condition. Absent means Unknown.
	Ready Status `json:"ready,omitempty"`
	// Conditions are the Node's conditions. Left out are rollcall's own, and
	// those that are False and known to be harmless then, such as DiskPressure.
	Conditions []Condition `json:"conditions,omitempty"`
	// Lease is fresh or stale. Absent means that it was not read.
	Lease LeaseState `json:"lease,omitempty"`

	// BootID changes when the machine restarts.
	BootID string `json:"bootID,omitempty"`
	// KubeletVersion is as in status.nodeInfo.
	KubeletVersion string `json:"kubeletVersion,omitempty"`
	// KubeProxyVersion is as in status.nodeInfo: empty since Kubernetes 1.33.
	KubeProxyVersion string `json:"kubeProxyVersion,omitempty"`
	// ContainerRuntime is the runtime and its version, as containerd://1.7.2.
	ContainerRuntime string `json:"containerRuntime,omitempty"`
	// OSImage is as in status.nodeInfo.
	OSImage string `json:"osImage,omitempty"`
	// KernelVersion is as in status.nodeInfo.
	KernelVersion string `json:"kernelVersion,omitempty"`
	// Architecture is as in status.nodeInfo.
	Architecture string `json:"architecture,omitempty"`
	// GPUs is the node's capacity of each GPU resource.
	GPUs map[string]int64 `json:"gpus,omitempty"`
	// Server is what a k3s or RKE2 server node was started with.
	Server ServerArgs `json:"server,omitzero"`
}

// EventKind implements [Payload].
func (Node) EventKind() Kind { return KindNode }

// Address is one of a node's addresses.
type Address struct {
	// Type is InternalIP, ExternalIP or Hostname, among others.
	Type string `json:"type"`
	// Address is an IP address or a name.
	Address string `json:"address"`
}

// Taint is a node's taint.
type Taint struct {
	// Key is the taint's key.
	Key string `json:"key"`
	// Value is its value.
	Value string `json:"value,omitempty"`
	// Effect is NoSchedule, PreferNoSchedule or NoExecute.
	Effect string `json:"effect,omitempty"`
	// TimeAdded is when the taint was added, if whoever added it says so.
	TimeAdded time.Time `json:"timeAdded,omitzero"`
}

// Condition is a Kubernetes condition without its heartbeat.
type Condition struct {
	// Type names the condition, as Ready.
	Type string `json:"type"`
	// Status is True, False or Unknown.
	Status Status `json:"status"`
	// Reason says why in a CamelCase word.
	Reason string `json:"reason,omitempty"`
	// Message says why in a sentence.
	Message string `json:"message,omitempty"`
	// Since is when the status last changed.
	Since time.Time `json:"since,omitzero"`
}
