package events

// Cluster is a cluster's identity, the state of its control plane, and the
// evidence for its capabilities. Its name is [Self].
type Cluster struct {
	Result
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
	// ControlPlane is what was found of the control plane. Each part that fails
	// has a finding.
	ControlPlane ControlPlane `json:"controlPlane,omitzero"`
	// PendingMachines are the NodeClaims and Machines that have no Node.
	PendingMachines []Machine `json:"pendingMachines,omitempty"`
	// BlockingBudgets are the disruption budgets that allow no disruption, as
	// namespace/name.
	BlockingBudgets []string `json:"blockingBudgets,omitempty"`
	// MachineConfigs holds the rendered config that each of OpenShift's
	// MachineConfigPools wants, by the pool's name.
	MachineConfigs map[string]string `json:"machineConfigs,omitempty"`
	// Beacons is absent where the network is not checked.
	Beacons *Beacons `json:"beacons,omitempty"`
	// Signals are what the cluster's other objects say of its capabilities.
	Signals Signals `json:"signals,omitzero"`
	// Rancher is what Rancher says of the cluster, if it was learned from there.
	Rancher *RancherCluster `json:"rancher,omitempty"`
}

// EventKind implements [Payload].
func (Cluster) EventKind() Kind { return KindCluster }

// ControlPlane holds the checks of a cluster's control plane. An absent one was
// not made. While the source's sync is broken, they are as they last were.
type ControlPlane struct {
	// Readyz is what the API server's /readyz answered.
	Readyz ProbePart `json:"readyz,omitzero"`
	// Scheduler says whether the scheduler renews its leader Lease.
	Scheduler ProbePart `json:"scheduler,omitzero"`
	// ControllerManager says whether the controller manager renews its own.
	ControllerManager ProbePart `json:"controllerManager,omitzero"`
	// Certificate says whether the API server's certificate is about to expire.
	Certificate ProbePart `json:"certificate,omitzero"`
	// Credential says whether rollcall's own credential is.
	Credential ProbePart `json:"credential,omitzero"`
}
