package nodes

import (
	"slices"

	"github.com/rollcall/rollcall/events"
)

// AutoscalerTaint marks a node that the cluster autoscaler is removing.
const AutoscalerTaint = "ToBeDeletedByClusterAutoscaler"

// Leaving reports whether a node is being removed, by the rule that kube-proxy
// follows. A cordon is not enough.
func Leaving(node *events.Node) bool {
	return node.Deleting || slices.ContainsFunc(node.Taints, func(t events.Taint) bool { return t.Key == AutoscalerTaint })
}
