package lease

import (
	"time"

	"github.com/rollcall/rollcall/internal/view"
)

// word remembers what a member's heartbeats have vouched for.
type word struct {
	last   map[string]uint64
	at     time.Time
	former []view.Vouched // with Ago as of at
}

// give notes that the member now vouches for these partitions of each cluster.
// It returns those that it no longer does, while its word on them still holds.
func (w *word) give(vouches map[string]uint64, now time.Time) []view.Vouched {
	var former []view.Vouched
	keep := func(v view.Vouched) {
		v.Partitions &^= vouches[v.Cluster]
		if v.Ago += now.Sub(w.at); v.Partitions != 0 && v.Ago <= view.VouchedFor {
			former = append(former, v)
		}
	}
	for _, v := range w.former {
		keep(v)
	}
	for cluster, partitions := range w.last {
		keep(view.Vouched{Cluster: cluster, Partitions: partitions})
	}
	w.last, w.at, w.former = vouches, now, former
	return former
}
