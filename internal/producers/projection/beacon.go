package projection

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/rollcall/rollcall/events"
)

// BeaconLabel marks the beacons' pods and their Service.
const BeaconLabel = "rollcall.dev/beacon=true"

// Beacons returns what is read, besides [Resources], of a cluster that has
// beacons in a namespace. For no namespace it is nothing.
func Beacons(namespace string) []*Resource {
	if namespace == "" {
		return nil
	}
	pods := API{Kind: "Pod", Resource: "pods", Namespace: namespace, LabelSelector: BeaconLabel}
	service := API{Kind: "Service", Resource: "services", Namespace: namespace, LabelSelector: BeaconLabel}
	onNodes := partOf(pods, trimBeacon, func(node *events.Node, l listing[events.Beacon]) {
		if len(l.Items) > 0 {
			current := slices.MaxFunc(l.Items, compareBeacons)
			node.Beacon = &current
		}
	})
	onNodes.inCluster = func(cluster *events.Cluster, _ []string, unlisted error) {
		cluster.Beacons = &events.Beacons{Namespace: namespace}
		if unlisted != nil {
			cluster.Beacons.Unlisted = unlisted.Error()
		}
	}
	return []*Resource{
		onNodes,
		partOf(service, trimBeaconService, func(cluster *events.Cluster, l listing[string]) {
			if len(l.Items) > 0 {
				cluster.Beacons.Service = l.Items[0]
			}
		}),
		beaconStarts(namespace),
	}
}

// compareBeacons orders a node's pods, so that the one which counts is last.
func compareBeacons(a, b events.Beacon) int {
	switch {
	case a.Deleting == b.Deleting:
		return a.Created.Compare(b.Created)
	case a.Deleting:
		return -1
	default:
		return 1
	}
}

type beaconPod struct {
	Object
	Spec struct {
		NodeName   string `json:"nodeName"`
		Containers []struct {
			Image string `json:"image"`
		} `json:"containers"`
		Affinity struct {
			NodeAffinity struct {
				Required struct {
					Terms []struct {
						MatchFields []struct {
							Values []string `json:"values"`
						} `json:"matchFields"`
					} `json:"nodeSelectorTerms"`
				} `json:"requiredDuringSchedulingIgnoredDuringExecution"`
			} `json:"nodeAffinity"`
		} `json:"affinity"`
	} `json:"spec"`
	Status struct {
		Phase      string `json:"phase"`
		Reason     string `json:"reason"`
		PodIP      string `json:"podIP"`
		Conditions []struct {
			Type   string `json:"type"`
			Status string `json:"status"`
			Reason string `json:"reason"`
		} `json:"conditions"`
		Containers []struct {
			State struct {
				Waiting struct {
					Reason string `json:"reason"`
				} `json:"waiting"`
			} `json:"state"`
		} `json:"containerStatuses"`
	} `json:"status"`
}

// node returns where the pod runs. Until it is scheduled, that is the one node
// to which its DaemonSet has tied it.
func (p *beaconPod) node() string {
	for _, term := range p.Spec.Affinity.NodeAffinity.Required.Terms {
		for _, field := range term.MatchFields {
			if len(field.Values) == 1 {
				return cmp.Or(p.Spec.NodeName, field.Values[0])
			}
		}
	}
	return p.Spec.NodeName
}

func trimBeacon(p *beaconPod) (string, events.Beacon) {
	beacon := events.Beacon{Pod: p.Name, Created: p.Created, IP: p.Status.PodIP, Deleting: !p.Deleted.IsZero()}
	if len(p.Spec.Containers) > 0 {
		beacon.Image = p.Spec.Containers[0].Image
	}
	if p.Status.Phase == "Failed" || p.Status.Phase == "Succeeded" {
		// The status still shows the address, which the node is free to give to another pod.
		beacon.IP, beacon.Waiting = "", cmp.Or(p.Status.Reason, p.Status.Phase)
		return p.node(), beacon
	}
	for _, c := range p.Status.Conditions {
		switch {
		case c.Type == "Ready":
			beacon.Ready = c.Status == "True"
		case c.Type == "PodScheduled" && c.Status == "False":
			beacon.Waiting = c.Reason
		}
	}
	for _, c := range p.Status.Containers {
		beacon.Waiting = cmp.Or(beacon.Waiting, c.State.Waiting.Reason)
	}
	return p.node(), beacon
}

type beaconService struct {
	Object
	Spec struct {
		ClusterIP string `json:"clusterIP"`
		Ports     []struct {
			Protocol string `json:"protocol"`
			Port     uint16 `json:"port"`
		} `json:"ports"`
	} `json:"spec"`
}

// trimBeaconService keeps the address and the first TCP port. A headless Service has no address.
func trimBeaconService(s *beaconService) (string, string) {
	address, err := netip.ParseAddr(s.Spec.ClusterIP)
	for _, port := range s.Spec.Ports {
		if err == nil && cmp.Or(port.Protocol, "TCP") == "TCP" {
			return events.Self, netip.AddrPortFrom(address, port.Port).String()
		}
	}
	return "", ""
}
