package nodeprobe

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"unique"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/ports/nodes"
)

// target is what a verdict is about. When any of it changes, the node is probed
// anew, over new connections.
type target struct {
	uid, bootID string
	// kubelet is not valid if the node cannot be probed.
	kubelet netip.AddrPort
	// address is kubelet's address as a verdict has it, or empty.
	address string
}

func (t target) owns(probe *events.Probe) bool {
	return probe != nil && probe.UID == t.uid && probe.BootID == t.bootID && probe.Address == t.address
}

// targetOf picks the address to dial. If there is none, the part says why. A nil
// node is an invalid one.
func targetOf(node *events.Node, network nodes.Network) (target, events.ProbePart) {
	if node == nil {
		return target{}, unknown(reasonInvalidNode, "The node's last event is invalid, so it is not probed.")
	}
	t := target{uid: node.UID, bootID: node.BootID}
	if node.NoProbe {
		return t, unknown(reasonNotProbed, "The node comes from a file, whose addresses are probed only with --probe.")
	}
	kubelet, refusal := nodes.KubeletAddress(node, network.Allow)
	switch {
	case refusal != nil:
		return t, unknown(reasonAddressRefused, fmt.Sprintf("The address is refused: %v.", refusal))
	case !kubelet.IsValid():
		return t, unknown(reasonNoAddress, "The node has no InternalIP or ExternalIP that is an IP address, and names are never resolved.")
	}
	t.kubelet, t.address = kubelet, kubelet.Addr().String()
	return t, events.ProbePart{}
}

// virtual reports whether virtual-kubelet stands behind the node. It has no
// /healthz, and may ask for a client certificate.
func virtual(node *events.Node) bool {
	return node.Labels["type"] == "virtual-kubelet" || hasTaint(node, "virtual-kubelet.io/provider")
}

// runsProxy is false for the nodes that run no kube-proxy in any cluster.
func runsProxy(node *events.Node) bool {
	return !virtual(node) && node.Labels["eks.amazonaws.com/compute-type"] != "fargate"
}

// peers names the nodes that are set up alike, so that if one of them serves
// kube-proxy's port, all should. Kubernetes asks for that port on workers only.
type peers = unique.Handle[setup]

type setup struct {
	pool, os     string
	controlPlane bool
}

func peersOf(node *events.Node) peers {
	return unique.Make(setup{node.Pool, cmp.Or(node.Labels["kubernetes.io/os"], "linux"), controlPlane(node)})
}

// controlPlaneRoles are the keys of the labels and taints of control-plane nodes.
var controlPlaneRoles = []string{
	"node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master",
	"node-role.kubernetes.io/controlplane", "node-role.kubernetes.io/etcd",
}

func controlPlane(node *events.Node) bool {
	return slices.ContainsFunc(controlPlaneRoles, func(role string) bool {
		_, labelled := node.Labels[role]
		return labelled || hasTaint(node, role)
	})
}

// oldKubeProxy reports whether a health port without /livez may be kube-proxy's,
// which has had that path since Kubernetes 1.28.
func oldKubeProxy(node *events.Node) bool {
	if _, ovn := node.Annotations["k8s.ovn.org/zone-name"]; ovn {
		return false
	}
	var minor int
	_, err := fmt.Sscanf(node.KubeletVersion, "v1.%d", &minor)
	return err != nil || minor < 28
}

func hasTaint(node *events.Node, key string) bool {
	return slices.ContainsFunc(node.Taints, func(t events.Taint) bool { return t.Key == key })
}

// conditionOf returns the zero value if the node lacks the condition.
func conditionOf(node *events.Node, conditionType string) events.Condition {
	for _, c := range node.Conditions {
		if c.Type == conditionType {
			return c
		}
	}
	return events.Condition{}
}

// notReady reports whether Kubernetes holds the node to be not Ready. Of a
// machine that was published without a Ready condition, it holds nothing.
func notReady(node *events.Node) bool {
	return node.Ready == events.StatusFalse || conditionOf(node, "Ready").Status == events.StatusUnknown
}
