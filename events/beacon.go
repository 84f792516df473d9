package events

import "time"

// Beacons says where a cluster's beacons are: the pods that try its network.
type Beacons struct {
	// Namespace is where they are looked for.
	Namespace string `json:"namespace"`
	// Unlisted says why the pods could not be listed. That a node has no beacon
	// then means nothing.
	Unlisted string `json:"unlisted,omitempty"`
	// EventsListed says that the kubelets' Events about the pods are read.
	EventsListed bool `json:"eventsListed,omitempty"`
	// Service is the address and port of their Service, if they have one.
	Service string `json:"service,omitempty"`
}

// Beacon is the beacon's pod on one node. Where a node has several, it is the
// newest that is not being deleted.
type Beacon struct {
	// Pod is the pod's name.
	Pod string `json:"pod"`
	// Created is when the pod was made.
	Created time.Time `json:"created,omitzero"`
	// Image is the pod's image. A new one may take long to pull.
	Image string `json:"image,omitempty"`
	// IP is the pod's address. It is absent until the node has given it one.
	IP string `json:"ip,omitempty"`
	// Ready is the pod's condition Ready.
	Ready bool `json:"ready,omitempty"`
	// Deleting says that the pod has a deletion timestamp.
	Deleting bool `json:"deleting,omitempty"`
	// Waiting says why the beacon does not run, in Kubernetes' own word, such as
	// ContainerCreating, ImagePullBackOff, CrashLoopBackOff, Unschedulable or Evicted.
	// Where Events are read, Pulling or FailedCreatePodSandBox may replace
	// ContainerCreating.
	Waiting string `json:"waiting,omitempty"`
}
