package events

// Cluster is a cluster's identity, and the evidence for its capabilities. Its
// name is [Self].
type Cluster struct {
	// UID is the UID of the kube-system Namespace. Absent means that it could
	// not be read.
	UID string `json:"uid,omitempty"`
	// DisplayName is another name to show for the cluster.
	DisplayName string `json:"displayName,omitempty"`
	// Version is the API server's gitVersion.
	Version string `json:"version,omitempty"`
	// Deleting says that the cluster is being deleted.
	Deleting bool `json:"deleting,omitempty"`
	// GCEClusterID is the id in the ConfigMap kube-system/ingress-uid, which
	// names the cloud controller's shared health check.
	GCEClusterID string `json:"gceClusterID,omitempty"`
	// PendingMachines are the NodeClaims and Machines that have no Node.
	PendingMachines []Machine `json:"pendingMachines,omitempty"`
	// BlockingBudgets are the disruption budgets that allow no disruption, as
	// namespace/name.
	BlockingBudgets []string `json:"blockingBudgets,omitempty"`
	// Signals are what the cluster's other objects say of its capabilities.
	Signals Signals `json:"signals,omitzero"`
	// Rancher is what Rancher says of the cluster, if it was learned from there.
	Rancher *RancherCluster `json:"rancher,omitempty"`
}

// EventKind implements [Payload].
func (Cluster) EventKind() Kind { return KindCluster }
