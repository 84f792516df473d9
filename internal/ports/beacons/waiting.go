package beacons

import "time"

// RetryGrace is how long a beacon may fail to start before that pages. A CNI fails pods
// while it restarts, and a kubelet tries again only every 10 to 15 s. So this is enough
// for a CNI that is back within 30 s.
const RetryGrace = 50 * time.Second

// The values of [events.Beacon.Waiting] for a pod that the kubelet is starting. The
// last two are reasons of the kubelet's Events, and take the first one's place.
const (
	// WaitingCreating is all that a pod's status says until its container runs.
	WaitingCreating = "ContainerCreating"
	// WaitingPulling says that the pod has its network, and waits for its image.
	WaitingPulling = "Pulling"
	// WaitingNoSandbox says that the kubelet's last try to give the pod a network has failed.
	WaitingNoSandbox = "FailedCreatePodSandBox"
)
