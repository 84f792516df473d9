package network

import (
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/ports/beacons"
)

// pause returns the time from the start of a round to the start of the next.
//
// The beacons keep their own pace and remember their tries, and a check counts only
// after failAfter misses. So while nothing is wrong or changing, the rounds before
// some check can have that many are left out, and no fault is named any later.
func (w *worker) pause(nodes []*node) time.Duration {
	for _, s := range w.seen {
		if !s.published || !s.ended.IsZero() || s.severity == events.SeverityCritical {
			return beacons.Interval
		}
	}
	longest := 0
	for _, n := range nodes {
		starting := n.absent == beaconStarting || n.expected() && n.starting
		if starting || w.memories[n.name].unsettled() {
			return beacons.Interval
		}
		longest = max(longest, longestRun(n))
	}
	return time.Duration(max(failAfter-longest, 1)) * beacons.Interval
}

// longestRun returns the most misses in a row among a node's checks.
func longestRun(n *node) int {
	if !n.answered() {
		return 0
	}
	longest := max(newMisses(n.report.Service), newMisses(n.report.APIServer), newMisses(n.report.DNS))
	for _, peer := range n.report.Peers {
		longest = max(longest, newMisses(peer.Pod), newMisses(peer.Large), newMisses(peer.Host))
	}
	return longest
}

// newMisses is zero for a check that has failed for as long as the beacon remembers,
// as that of a host does where a firewall keeps pods from hosts.
func newMisses(c beacons.Check) int {
	if c.FailedInARow() == beacons.Window {
		return 0
	}
	return c.FailedInARow()
}
