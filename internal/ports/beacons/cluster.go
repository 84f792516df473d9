package beacons

import (
	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/workers"
)

// SwitchedOff reports whether a cluster's network is not checked. Results that the
// network role left behind then count for nothing: it may be gone too.
func SwitchedOff(view workers.View) bool {
	cluster := workers.Get[events.Cluster](view, events.Self)
	return cluster.Err == nil && (cluster.Value == nil || cluster.Value.Beacons == nil)
}
