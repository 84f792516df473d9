package nodeprobe

import (
	"cmp"
	"fmt"
	"math"
	"net/netip"
	"slices"

	"github.com/rollcall/rollcall/events"
)

const defaultKubeletPort = 10250

// target is a machine as far as a verdict is concerned: when any of it changes,
// all that was learnt is void.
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

// aim picks the first address that may be dialled, internal before external.
// If there is none, the part says why. A nil node is an invalid one.
func aim(node *events.Node, network Network) (target, events.ProbePart) {
	if node == nil {
		return target{}, unknown(reasonInvalidNode, "The node's last event is invalid, so it is not probed.")
	}
	t := target{uid: node.UID, bootID: node.BootID}
	port := cmp.Or(node.KubeletPort, defaultKubeletPort)
	switch {
	case node.NoProbe:
		return t, unknown(reasonNotProbed, "The node comes from a file, whose addresses are probed only with --probe.")
	case port < 0 || port > math.MaxUint16:
		return t, unknown(reasonAddressRefused, fmt.Sprintf("The kubelet's port %d is not a port.", port))
	}
	var refusal error
	for _, addressType := range []string{"InternalIP", "ExternalIP"} {
		for _, a := range node.Addresses {
			addr, err := netip.ParseAddr(a.Address)
			if a.Type != addressType || err != nil {
				continue
			}
			candidate := netip.AddrPortFrom(addr.Unmap(), uint16(port))
			if err = network.Allow(candidate); err == nil {
				t.kubelet, t.address = candidate, candidate.Addr().String()
				return t, events.ProbePart{}
			}
			refusal = cmp.Or(refusal, err)
		}
	}
	if refusal != nil {
		return t, unknown(reasonAddressRefused, fmt.Sprintf("The address is refused: %v.", refusal))
	}
	return t, unknown(reasonNoAddress, "The node has no InternalIP or ExternalIP that is an IP address, and names are never resolved.")
}

// proxyless holds the labels of nodes that run no kube-proxy even where the
// rest of their cluster does.
var proxyless = map[string]string{
	"type":                           "virtual-kubelet",
	"eks.amazonaws.com/compute-type": "fargate",
}

func runsProxy(node *events.Node) bool {
	for label, value := range proxyless {
		if node.Labels[label] == value {
			return false
		}
	}
	return true
}

// leaving reports whether the node is being removed, by the rule that kube-proxy
// follows. A cordon is not enough.
func leaving(node *events.Node) bool {
	return node.Deleting || slices.ContainsFunc(node.Taints, func(t events.Taint) bool {
		return t.Key == "ToBeDeletedByClusterAutoscaler"
	})
}
