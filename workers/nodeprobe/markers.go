package nodeprobe

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/ports/nodes"
)

// marker is a sign that a node is going down now, on purpose. A sign that it is
// only a candidate, perhaps for days, is no marker: a failure is then still real.
type marker struct {
	// by names the system that leaves it.
	by   string
	sign sign
	// removal says that the node is not expected back.
	removal bool
}

// sign is something to look for on a Node.
type sign struct {
	// name is its key in [events.Probe.Markers].
	name string
	// find reports whether the node has it, and since when if it says so.
	find func(*events.Node) (since time.Time, found bool)
}

const (
	autoscalerTaint = nodes.AutoscalerTaint
	machineConfig   = "machineconfiguration.openshift.io/"

	// byCordon is the planned work of a node that has a cordon and no better marker.
	byCordon = "cordon"

	goes, returns = true, false
)

// builtinMarkers is in the order of preference: the first that holds names the work.
var builtinMarkers = []marker{
	{"cluster-autoscaler", taint(autoscalerTaint, ""), goes},
	{"Karpenter", taint("karpenter.sh/disrupted", ""), goes},
	{"Karpenter", taint("karpenter.sh/disruption", "disrupting"), goes},
	{"aws-node-termination-handler", taint("aws-node-termination-handler/spot-itn", ""), goes},
	{"aws-node-termination-handler", taint("aws-node-termination-handler/asg-lifecycle-termination", ""), goes},
	{"aws-node-termination-handler", taint("aws-node-termination-handler/scheduled-maintenance", ""), returns},
	{"GKE", label("operation.gke.io/type", "drain"), goes},
	{"GKE", taint("cloud.google.com/impending-node-termination", ""), goes},
	{"GKE", label("cloud.google.com/active-node-maintenance", "ONGOING"), returns},
	{"AKS", condition("VMEventScheduled", ""), returns},
	{"kured", annotation("weave.works/kured-reboot-in-progress"), returns},
	{"machine-config-operator", sign{"machine-config", findMachineConfigUpdate}, returns},
	{"maintenance", annotation("rollcall.dev/maintenance"), returns},
	{"maintenance", condition("MaintenanceInProgress", ""), returns},
	{byDrain, condition("DrainInProgress", ""), returns},
	{byDrain, condition("Drained", ""), returns},
	{"deletion", sign{"deletion", findDeletion}, goes},
	{"spot preemption", sign{signPreemption, findPreemption}, goes},
	{"shutdown", condition("GracefulNodeShutdownInProgress", ""), returns},
	{"shutdown", sign{signShutdown, findShutdown}, returns},
	{byCordon, sign{signCordon, findCordon}, returns},
}

// The signs that have rules of their own.
const (
	signCordon     = "cordon"
	signShutdown   = "shutdown"
	signPreemption = "preemption"
	signAzureEvent = nodes.InCondition + ":VMEventScheduled"
)

const byDrain = "drain"

// startupTaints keep pods off a new node until something has set it up.
var startupTaints = []sign{
	taint("node.cloudprovider.kubernetes.io/uninitialized", ""),
	taint("node.cluster.x-k8s.io/uninitialized", ""),
	taint("karpenter.sh/unregistered", ""),
	taint("node.cilium.io/agent-not-ready", ""),
	taint("ebs.csi.aws.com/agent-not-ready", ""),
	taint("efs.csi.aws.com/agent-not-ready", ""),
}

// spotLabels mark the machines that their cloud may take back.
var spotLabels = map[string]string{
	"cloud.google.com/gke-spot":             "true",
	"cloud.google.com/gke-preemptible":      "true",
	"kubernetes.azure.com/scalesetpriority": "spot",
	"karpenter.sh/capacity-type":            "spot",
	"eks.amazonaws.com/capacityType":        "SPOT",
}

// ownMarkers turns a user's markers into rows of the table.
func ownMarkers(own []nodes.Marker) []marker {
	places := map[string]func(key, value string) sign{nodes.InTaint: taint, nodes.InLabel: label, nodes.InCondition: condition}
	rows := make([]marker, len(own))
	for i, m := range own {
		rows[i] = marker{m.Key, places[m.Place](m.Key, m.Value), m.Removal}
	}
	return rows
}

func signName(place, key, value string) string {
	return strings.TrimSuffix(place+":"+key+"="+value, "=")
}

// taint matches any value if value is empty, and so does label.
func taint(key, value string) sign {
	return sign{signName(nodes.InTaint, key, value), func(node *events.Node) (time.Time, bool) {
		for _, t := range node.Taints {
			if t.Key == key && (value == "" || t.Value == value) {
				return cmp.Or(timeIn(t.Value), t.TimeAdded), true
			}
		}
		return time.Time{}, false
	}}
}

func label(key, value string) sign {
	return sign{signName(nodes.InLabel, key, value), func(node *events.Node) (time.Time, bool) {
		has, found := node.Labels[key]
		return time.Time{}, found && (value == "" || has == value)
	}}
}

func annotation(key string) sign {
	return sign{signName("annotation", key, ""), func(node *events.Node) (time.Time, bool) {
		value, found := node.Annotations[key]
		return timeIn(value), found
	}}
}

// condition matches True if status is empty.
func condition(conditionType, status string) sign {
	wanted := cmp.Or(events.Status(status), events.StatusTrue)
	return sign{signName(nodes.InCondition, conditionType, status), func(node *events.Node) (time.Time, bool) {
		c := conditionOf(node, conditionType)
		return c.Since, c.Status == wanted
	}}
}

// timeIn reads a value as cluster-autoscaler's Unix seconds or kured's RFC 3339.
// Any other value gives zero.
func timeIn(value string) time.Time {
	if seconds, err := strconv.ParseInt(value, 10, 64); err == nil && len(value) == len("1700000000") {
		return time.Unix(seconds, 0)
	}
	t, _ := time.Parse(time.RFC3339, value)
	return t
}

func findDeletion(node *events.Node) (time.Time, bool) { return node.DeletingSince, node.Deleting }

// findCordon takes the time from the taint that the node controller adds to a cordoned node.
func findCordon(node *events.Node) (time.Time, bool) {
	for _, t := range node.Taints {
		if t.Key == "node.kubernetes.io/unschedulable" {
			return t.TimeAdded, node.Unschedulable
		}
	}
	return time.Time{}, node.Unschedulable
}

// findShutdown looks for a kubelet's graceful shutdown. Kubernetes' manual has
// these words as the reason, and kubelets put them in the message.
func findShutdown(node *events.Node) (time.Time, bool) {
	ready := conditionOf(node, "Ready")
	return ready.Since, ready.Status == events.StatusFalse && strings.Contains(ready.Reason+ready.Message, "node is shutting down")
}

func findPreemption(node *events.Node) (time.Time, bool) {
	for key, value := range spotLabels {
		if node.Labels[key] == value {
			return findShutdown(node)
		}
	}
	return time.Time{}, false
}

// findMachineConfigUpdate looks for OpenShift's update of a node. The operator
// changes desiredConfig only when the node's turn has come.
func findMachineConfigUpdate(node *events.Node) (time.Time, bool) {
	current, desired := node.Annotations[machineConfig+"currentConfig"], node.Annotations[machineConfig+"desiredConfig"]
	state := node.Annotations[machineConfig+"state"]
	updating := state == "Working" || state == "Rebooting" || current != "" && desired != "" && current != desired
	return time.Time{}, updating && !machineConfigDegraded(node)
}

func machineConfigDegraded(node *events.Node) bool {
	state := node.Annotations[machineConfig+"state"]
	return state == "Degraded" || state == "Unreconcilable"
}
