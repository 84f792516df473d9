package events

import "time"

// The kinds of object that a [Machine] is made from.
const (
	MachineKarpenter  = "NodeClaim"
	MachineClusterAPI = "Machine"
)

// Machine is what workers use of a Karpenter NodeClaim or a Cluster API
// Machine. It is part of a [Node] or, until it has one, of the [Cluster].
type Machine struct {
	// Kind is NodeClaim or Machine.
	Kind string `json:"kind"`
	// Name is the object's name.
	Name string `json:"name"`
	// Cluster is namespace/name of a Machine's cluster, which in a management
	// cluster is mostly another one.
	Cluster string `json:"cluster,omitempty"`
	// Pool is its NodePool, MachineDeployment, machine pool or control plane.
	Pool string `json:"pool,omitempty"`
	// ProviderID is unparsed, and absent until the machine is launched.
	ProviderID string `json:"providerID,omitempty"`
	// Created is the object's creation time.
	Created time.Time `json:"created,omitzero"`
	// Deleting says that the object has a deletion timestamp.
	Deleting bool `json:"deleting,omitempty"`
	// Outdated is True or False where its controller has said so.
	Outdated Status `json:"outdated,omitempty"`
	// Reason is the controller's word for why it is outdated.
	Reason string `json:"reason,omitempty"`
	// Message is the controller's sentence for it.
	Message string `json:"message,omitempty"`
	// Problem is the controller's account of why it has no Node.
	Problem string `json:"problem,omitempty"`
}
