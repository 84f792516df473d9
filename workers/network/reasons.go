package network

import (
	"errors"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/ports/beacons"
)

// conclusion is what a round makes of one node. Its words hold no count and no
// name, so that it stays the same, and unwritten, for as long as its cause does.
type conclusion struct {
	outcome         events.Outcome
	layer           events.Layer
	reason, message string
	// noEvidence says that nothing speaks for the node or against it.
	noEvidence bool
}

func fault(layer events.Layer, reason, message string) conclusion {
	return conclusion{outcome: events.OutcomeFail, layer: layer, reason: reason, message: message}
}

// doubt is the conclusion on a node that something other than its own network affects.
func doubt(reason, message string) conclusion {
	return conclusion{outcome: events.OutcomeUnknown, reason: reason, message: message}
}

func untested(reason, message string) conclusion {
	return conclusion{outcome: events.OutcomeUnknown, reason: reason, message: message, noEvidence: true}
}

var reachable = conclusion{outcome: events.OutcomePass, reason: "Reachable", message: "It reaches its peers, and they reach it."}

// The faults of a node.
var (
	podNetworkDown = fault(events.LayerPod, "PodNetworkDown",
		"Other nodes' pods reach each other, but not this node's. Suspect its pod network: the CNI's agent, bridge, routes or tunnel.")
	hostNetworkDown = fault(events.LayerHost, "HostNetworkDown",
		"Other nodes' pods reach each other, but neither this node's pods nor its own address. Suspect its host's network: its link, routes or firewall.")
	podsCannotReceive = fault(events.LayerPod, "CannotReceive",
		"Its pods reach other nodes, but no connection to them gets in. Suspect a rule that drops what the node should forward to its pods.")
	hostCannotReceive = fault(events.LayerHost, "CannotReceive",
		"Its pods reach other nodes, but no connection gets in, to them or to its host. Suspect its firewall or security group.")
	cannotSend = fault(events.LayerPod, "CannotSend",
		"Other nodes reach its pods, but no connection from them gets out. Suspect a rule for outgoing traffic, or its NAT.")
	serviceRulesBroken = fault(events.LayerService, "ServiceRulesBroken",
		"Its pods reach other pods by their own addresses, but not by a Service's, which works from other nodes. Suspect kube-proxy's rules on it.")
	nodeDNSFailing = fault(events.LayerDNS, "NodeDNSFailing",
		"Its pods reach other pods and Services, but their DNS queries fail, while other nodes' are answered. Suspect its DNS cache, or a rule for UDP port 53.")
	largePacketsDropped = fault(events.LayerMTU, "LargePacketsDropped",
		"Small packets pass between its pods and other nodes', but full-size ones are lost. Suspect the MTU of its interfaces or its tunnel.")
	beaconCannotStart = fault(events.LayerBeacon, beacons.ReasonCannotStart,
		"The node is Ready, but its beacon stays in ContainerCreating and gets no address, so other new pods will not either. Suspect its CNI, or its supply of addresses.")
)

// Why a node is in doubt.
var (
	nodeNotReady = doubt("NodeNotReady", "Kubernetes does not hold the node to be Ready, so its network is not judged.")
	nodeLeaving  = doubt("NodeDraining", "The node is being removed, so its network is not judged.")
	pathsFail    = doubt(beacons.ReasonPathsFailing, "Some paths to or from it fail, and fit no single node, zone or pool.")
	behindLink   = [...]conclusion{
		byZone: doubt(beacons.ReasonZoneLinkDown, "Its zone is cut off from another. That is not this node's fault."),
		byPool: doubt(beacons.ReasonPoolLinkDown, "Its pool is cut off from another. That is not this node's fault."),
	}
	dnsDown     = doubt(beacons.ReasonClusterDNSDown, "DNS fails on all nodes alike.")
	serviceDown = doubt(beacons.ReasonServicesDown, "Services' addresses fail on all nodes alike.")
)

// Why nothing is known of a node.
var (
	noBeacon        = untested("NoBeacon", "No beacon runs on the node.")
	nodeFromFile    = untested("NotProbed", "The node comes from a file, so its addresses are not dialled.")
	beaconsUnlisted = untested("BeaconsUnlisted", "The beacons' pods cannot be listed; rollcall doctor names the right that is missing.")
	beaconStarting  = untested("BeaconStarting", "The node's beacon is starting, or is being replaced.")
	beaconPulling   = untested("BeaconStarting", "The node is pulling its beacon's image.")
	nodeStarting    = untested("BeaconStarting", "The node or its beacon is new, and has not passed every check yet.")
	beaconStarved   = untested("BeaconStarved", "The node's beacon is short of CPU, so its results are not believed.")
	beaconCrowded   = untested("BeaconCrowded", "Something makes more connections to the node's beacon than it serves, so those of its peers fail.")
	tooFewPeers     = untested("TooFewPeers", "Too few other beacons give results to judge the node by.")
	inconclusive    = untested("Inconclusive", "A check of a Service or of DNS fails here, and too often on other nodes to blame this one.")
	workerBlind     = untested(beacons.ReasonUnreachable, "Most beacons do not answer the network worker, so the fault may be on its side.")
	isolated        = untested(beacons.ReasonIsolated, "The beacons are shut off on all nodes alike, as by a NetworkPolicy.")
)

// silences are the known ways in which a beacon gives no report.
var silences = []struct {
	err    error
	reason string
}{
	{beacons.ErrGuarded, "AddressRefused"},
	{beacons.ErrToken, "BeaconTokenRefused"},
	{beacons.ErrStranger, "UnexpectedAnswer"},
	{beacons.ErrNotListening, "BeaconSilent"},
	{beacons.ErrSilent, "BeaconSilent"},
}

// unanswered says why a beacon gave no report.
func unanswered(err error) conclusion {
	for _, s := range silences {
		if errors.Is(err, s.err) {
			return untested(s.reason, "The node's beacon gives no results: "+s.err.Error()+".")
		}
	}
	return untested("BeaconSilent", "The network worker does not reach the node's beacon.")
}

// misconfigured reports whether it is a setting that keeps a beacon from answering.
func misconfigured(err error) bool {
	return errors.Is(err, beacons.ErrGuarded) || errors.Is(err, beacons.ErrToken)
}

// Reasons of the mesh's findings, besides those of package beacons.
const (
	reasonLargePackets    = "PathDropsLargePackets"
	reasonHostUnreachable = "HostUnreachable"
	reasonNotRunning      = "BeaconsNotRunning"
)
