package lease

import (
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/internal/pool/roster"
)

// observer tells which members of a pool are live. It compares no clocks: a
// heartbeat has lapsed when it has stood for its TTL on the observer's own
// clock, and that clock runs only while the observer's own heartbeats come
// back. So an outage of NATS, or of the observer, makes nobody lapse.
type observer struct {
	// interval is the time between the observer's heartbeats.
	interval time.Duration

	own     uint64    // the sequence of its last heartbeat to come back
	ownAt   time.Time // when that was
	elapsed time.Duration
	peers   map[string]firstSeen
}

// firstSeen is when, on the observer's clock, a heartbeat was first seen.
type firstSeen struct {
	sequence uint64
	at       time.Duration
}

// live returns the live members among peers, sorted. own, the observer's last
// heartbeat to come back, is one of them.
func (o *observer) live(now time.Time, own heartbeat, peers []heartbeat) []candidate {
	sinceOwn := now.Sub(o.ownAt)
	if own.sequence != o.own {
		if sinceOwn <= 2*o.interval {
			o.elapsed += sinceOwn
		}
		o.own, o.ownAt, sinceOwn = own.sequence, now, 0
	}

	seen := make(map[string]firstSeen, len(peers))
	var members []candidate
	for _, peer := range peers {
		s, known := o.peers[peer.ID]
		if s.sequence != peer.sequence {
			s = firstSeen{peer.sequence, o.elapsed + min(sinceOwn, o.interval)}
		}
		// A member that had died long before it was first seen need not be waited out. Both
		// times are the server's, and such a member has long since stopped its own work.
		if !known && own.Seen.Sub(peer.Seen) > peer.TTL+roster.FreshFor {
			s.at = -peer.TTL
		}
		seen[peer.ID] = s
		if peer.ID == own.ID || !peer.Left && o.elapsed-s.at < peer.TTL {
			members = append(members, candidate{id: peer.ID, process: peer.Process, clusters: peer.Clusters, declined: peer.Declined})
		}
	}
	o.peers = seen
	slices.SortFunc(members, func(a, b candidate) int { return strings.Compare(a.id, b.id) })
	return members
}
