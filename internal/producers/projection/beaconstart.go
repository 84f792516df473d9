package projection

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/ports/beacons"
)

// retriesFor is how long a sandbox may keep failing, as it does while a CNI's agent
// restarts. A kubelet tries again after 10 to 15 s, so this allows two failures.
const retriesFor = 20 * time.Second

// lastingErrors are the CNI errors, in lower case, that a retry does not mend. Those of
// a CNI that fetches addresses on demand, as on AWS, do not belong here.
var lastingErrors = []string{
	"no ip addresses available",                // host-local, as under flannel and kubenet
	"no ips available in pools",                // Calico
	"range is full",                            // Cilium
	"already has an ip address different from", // a bridge that is left from another pod range
}

// The steps of a pod's start that Events tell of, in order.
const (
	stepSandboxFailed = iota + 1
	stepPulling
	stepPulled
)

// stepByReason has the reasons of the kubelet's Events that are kept. Pulled is also
// given for an image that the node already has.
var stepByReason = map[string]int{beacons.WaitingNoSandbox: stepSandboxFailed, beacons.WaitingPulling: stepPulling, "Pulled": stepPulled}

// beaconStarts reads the kubelets' Events in the beacons' namespace. A pod's status
// is the same on a slow node, during a pull and under a broken CNI, and they are not.
func beaconStarts(namespace string) *Resource {
	api := API{Kind: "Event", Resource: "events", Namespace: namespace, FieldSelector: "involvedObject.kind=Pod,source=kubelet"}
	r := partOf(api, trimStartEvent, func(node *events.Node, l listing[startEvent]) {
		if b := node.Beacon; b != nil && b.Waiting == beacons.WaitingCreating && b.IP == "" {
			b.Waiting = waitingFor(b, l.Items)
		}
	})
	r.inCluster = func(cluster *events.Cluster, _ []string, unlisted error) {
		cluster.Beacons.EventsListed = unlisted == nil
	}
	return r
}

type kubeletEvent struct {
	Object
	About struct {
		Name string `json:"name"`
	} `json:"involvedObject"`
	Source struct {
		Host string `json:"host"`
	} `json:"source"`
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
	First   time.Time `json:"firstTimestamp"`
	Last    time.Time `json:"lastTimestamp"`
}

// startEvent is what is kept of an Event. Its text is not, since that differs with each try.
type startEvent struct {
	Pod  string
	Step int
	// Created is by the API server's clock, as a pod's is. First and Last are by the node's.
	Created, First, Last time.Time
	// Lasting says that the error is among [lastingErrors].
	Lasting bool
}

func trimStartEvent(e *kubeletEvent) (node string, kept startEvent) {
	step := stepByReason[e.Reason]
	if step == 0 || e.First.IsZero() {
		return "", kept
	}
	message := strings.ToLower(e.Message)
	return e.Source.Host, startEvent{
		Pod: e.About.Name, Step: step, Created: e.Created, First: e.First, Last: e.Last,
		Lasting: slices.ContainsFunc(lastingErrors, func(s string) bool { return strings.Contains(message, s) }),
	}
}

// waitingFor returns what a beacon that is being created waits for, by its node's Events.
func waitingFor(b *events.Beacon, all []startEvent) string {
	own := slices.DeleteFunc(all, func(e startEvent) bool { return e.Pod != b.Pod || e.Created.Before(b.Created) })
	if len(own) == 0 {
		return beacons.WaitingCreating
	}
	// Times are in whole seconds, so two steps may share one.
	slices.SortFunc(own, func(a, b startEvent) int { return cmp.Or(a.Last.Compare(b.Last), a.Step-b.Step) })
	latest := own[len(own)-1]
	if latest.Step == stepPulling {
		return beacons.WaitingPulling
	}

	// Only the failures since the pod last had a sandbox count.
	var worked time.Time
	var failures []startEvent
	for _, e := range own {
		failures = append(failures, e)
		if e.Step != stepSandboxFailed {
			worked, failures = e.Last, nil
		}
	}
	for _, e := range failures {
		began := e.First
		if began.Before(worked) { // the kubelet has added to the Event of an earlier start
			began = e.Last
		}
		if e.Lasting || latest.Last.Sub(began) >= retriesFor {
			return beacons.WaitingNoSandbox
		}
	}
	return beacons.WaitingCreating
}
