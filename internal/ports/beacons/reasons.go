package beacons

// ReasonCannotStart is the fault of a node on which new pods get no address.
const ReasonCannotStart = "BeaconCannotStart"

// Reasons of the findings about a cluster's network that triage acts on.
const (
	ReasonZoneLinkDown    = "ZoneLinkDown"
	ReasonPoolLinkDown    = "PoolLinkDown"
	ReasonPathsFailing    = "PathsFailing"
	ReasonServicesDown    = "ServicesDown"
	ReasonClusterDNSDown  = "ClusterDNSDown"
	ReasonClusterDNSLossy = "ClusterDNSLossy"
	ReasonAPIService      = "APIServiceFailing"
	ReasonUnreachable     = "BeaconsUnreachable"
	ReasonIsolated        = "BeaconsIsolated"
)

// FollowsFromFailures reports whether failing nodes can bring about a finding with
// this reason, as a node does that holds the only DNS pod.
func FollowsFromFailures(reason string) bool {
	switch reason {
	case ReasonZoneLinkDown, ReasonPoolLinkDown, ReasonPathsFailing, ReasonServicesDown,
		ReasonClusterDNSDown, ReasonClusterDNSLossy, ReasonAPIService, ReasonUnreachable, ReasonIsolated:
		return true
	}
	return false
}
