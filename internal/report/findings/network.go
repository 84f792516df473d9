package findings

import (
	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/ports/beacons"
)

// followsFromFailures reports whether a finding is about a cluster's network, and
// of a sort that failing nodes can bring about.
func followsFromFailures(f *events.OpenFinding) bool {
	return f.Kind == events.KindCluster && beacons.FollowsFromFailures(f.Reason)
}
