package projection

import "github.com/rollcall/rollcall/events"

// KindLease is the kind of the one resource whose items depend on a clock. No
// object is trimmed to such an item: a watcher makes them with [LeaseItem].
const KindLease = "Lease"

func leases() *Resource {
	api := API{Group: leaseGroup, Kind: KindLease, Resource: "leases", Namespace: nodeLeases}
	r := partOf(api, func(*Object) (string, events.LeaseState) { return "", "" }, func(node *events.Node, l listing[events.LeaseState]) {
		if len(l.Items) > 0 {
			node.Lease = l.Items[0]
		}
	})
	r.keyIsTarget = true
	return r
}

// LeaseItem returns the item that gives a node's Lease this state.
func LeaseItem(node string, state events.LeaseState) Item {
	return Item{Key: node, Target: node, Value: `"` + string(state) + `"`}
}
