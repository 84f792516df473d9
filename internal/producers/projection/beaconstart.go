package projection

import (
	"cmp"
	"slices"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/ports/beacons"
)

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
	Reason string    `json:"reason"`
	Last   time.Time `json:"lastTimestamp"`
}

// startEvent is what is kept of an Event. Its text is not, since that differs with each try.
type startEvent struct {
	Pod  string
	Step int
	// Created is by the API server's clock, as a pod's is. Last is by the node's.
	Created, Last time.Time
}

func trimStartEvent(e *kubeletEvent) (node string, kept startEvent) {
	step := stepByReason[e.Reason]
	if step == 0 || e.Last.IsZero() {
		return "", kept
	}
	return e.Source.Host, startEvent{Pod: e.About.Name, Step: step, Created: e.Created, Last: e.Last}
}

// waitingFor returns what a beacon that is being created waits for, by its node's Events.
func waitingFor(b *events.Beacon, all []startEvent) string {
	own := slices.DeleteFunc(all, func(e startEvent) bool { return e.Pod != b.Pod || e.Created.Before(b.Created) })
	if len(own) == 0 {
		return beacons.WaitingCreating
	}
	// Times are in whole seconds, so two steps may share one.
	latest := slices.MaxFunc(own, func(a, b startEvent) int { return cmp.Or(a.Last.Compare(b.Last), a.Step-b.Step) })
	switch latest.Step {
	case stepSandboxFailed:
		return beacons.WaitingNoSandbox
	case stepPulling:
		return beacons.WaitingPulling
	}
	return beacons.WaitingCreating
}
