package doctor

import (
	"github.com/rollcall/rollcall/internal/pool/lease"
	"github.com/rollcall/rollcall/internal/pool/roster"
)

// manyHeartbeats is how many a second deserve a warning. It is a little more than the
// benchmark of 1,000 spokes writes.
const manyHeartbeats = 800

// heartbeats checks the load that members put on NATS while nothing happens.
func (c *Checks) heartbeats(live []roster.Entry) {
	var perSecond float64
	for _, m := range live {
		if m.TTL > 0 {
			perSecond += lease.HeartbeatsPerTTL / m.TTL.Seconds()
		}
	}
	result, fix := OK, ""
	if perSecond > manyHeartbeats {
		result, fix = Warning, "Raise --lease-ttl on the spokes. NATS syncs each heartbeat to disk, and checks it against every reader."
	}
	c.Add("heartbeats", result, fix, "%.0f a second", perSecond)
}
