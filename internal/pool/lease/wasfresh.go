package lease

import (
	"time"

	"github.com/rollcall/rollcall/internal/pool/roster"
)

// freshHistory remembers which partitions a member's heartbeats have reported as fresh.
type freshHistory struct {
	last   map[string]uint64
	at     time.Time
	former []roster.WasFresh // with Ago as of at
}

// update notes which partitions of each cluster are fresh now. It returns the others
// that were fresh within the last [roster.FreshFor], and of older ones those that
// unresumed returns.
func (h *freshHistory) update(fresh map[string]uint64, now time.Time, unresumed func(roster.WasFresh) uint64) []roster.WasFresh {
	var former []roster.WasFresh
	keep := func(was roster.WasFresh) {
		was.Partitions &^= fresh[was.Cluster]
		was.Ago += max(now.Sub(h.at), 0)
		if was.Partitions != 0 && was.Ago > roster.FreshFor {
			was.Partitions = unresumed(was)
		}
		if was.Partitions != 0 {
			former = append(former, was)
		}
	}
	for _, was := range h.former {
		keep(was)
	}
	for cluster, partitions := range h.last {
		keep(roster.WasFresh{Cluster: cluster, Partitions: partitions})
	}
	h.last, h.at, h.former = fresh, now, former
	return former
}
