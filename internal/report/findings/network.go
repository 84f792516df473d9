package findings

import (
	"strings"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/ports/beacons"
	"github.com/rollcall/rollcall/workers"
)

// followsFromFailures reports whether a finding is about a cluster's network, and
// of a sort that failing nodes can bring about.
func followsFromFailures(f *events.OpenFinding) bool {
	return f.Kind == events.KindCluster && beacons.FollowsFromFailures(f.Reason)
}

// stillWithNode returns the node's incident that a finding about the network has
// joined, or nil. The beacons see a recovery later than the prober does, and the
// finding must not page by itself meanwhile.
func (g *gathering) stillWithNode(f *events.OpenFinding) *draft {
	published := workers.Get[events.OpenFinding](g.View, Name(f.Finding)).Value
	if published == nil || !followsFromFailures(f) {
		return nil
	}
	incident := workers.Get[events.Incident](g.View, published.Incident)
	if incident.Value == nil || !incident.Value.Open() || !strings.HasPrefix(incident.Value.Key, keyNode) {
		return nil
	}
	return g.draftOf(incident.Value.Key, &incident)
}
