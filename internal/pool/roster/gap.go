package roster

import (
	"maps"
	"math/bits"
	"slices"
	"time"

	"github.com/rollcall/rollcall/events"
)

// Concerns reports whether a gap concerns the key with this name.
func Concerns(gap events.Gap, name string) bool {
	return gap.Partitions == 0 || slices.Contains(gap.Affected, Partition(name, gap.Partitions))
}

// lastFresh returns when the member last reported one of a cluster's n partitions as fresh.
func (m Entry) lastFresh(cluster string, partition, n int) (last time.Time) {
	mask := uint64(1) << partition
	if max(m.Partitions, 1) != n {
		mask = ^uint64(0) // it splits clusters another way, so any of its partitions may be this one
	}
	if m.Fresh[cluster]&mask != 0 {
		return m.Seen
	}
	for _, was := range m.WasFresh {
		if at := m.Seen.Add(-was.Ago); was.Cluster == cluster && was.Partitions&mask != 0 && at.After(last) {
			last = at
		}
	}
	return last
}

// LastFreshPartition returns when a member of role last reported one of a cluster's n
// partitions as fresh, or the zero time, and whether that member records gaps.
func (r Roster) LastFreshPartition(role, cluster string, partition, n int) (last time.Time, recordsGaps bool) {
	for m := range r.about(cluster) {
		if m.Role != role {
			continue
		}
		if at := m.lastFresh(cluster, partition, n); at.After(last) {
			last, recordsGaps = at, m.RecordsGaps
		}
	}
	return last, recordsGaps
}

// Gaps returns the gaps that end now, among some of a cluster's n partitions. Those
// that went stale within the same second share one.
func (r Roster) Gaps(role, cluster string, partitions uint64, n int) []events.Gap {
	bySecond := map[int64]events.Gap{}
	for partition := range bits.Len64(partitions) {
		last, recordsGaps := r.LastFreshPartition(role, cluster, partition, n)
		if partitions>>partition&1 == 0 || !recordsGaps || r.Now.Sub(last) <= FreshFor {
			continue
		}
		gap, ok := bySecond[last.Unix()]
		if !ok {
			gap = events.Gap{Role: role, From: last.UTC(), To: r.Now.UTC(), Partitions: n}
		}
		gap.Affected = append(gap.Affected, partition)
		if len(gap.Affected) == n {
			gap.Partitions, gap.Affected = 0, nil
		}
		bySecond[last.Unix()] = gap
	}
	return slices.SortedFunc(maps.Values(bySecond), func(a, b events.Gap) int { return a.From.Compare(b.From) })
}

// OpenGaps returns, by cluster, the gaps that no worker has ended yet.
func (r Roster) OpenGaps() map[string][]events.Gap {
	type work struct{ role, cluster string }
	splits := map[work]int{}
	for _, m := range r.Members {
		n := min(max(m.Partitions, 1), 64)
		for cluster := range m.Fresh {
			splits[work{m.Role, cluster}] = n
		}
		for _, was := range m.WasFresh {
			splits[work{m.Role, was.Cluster}] = n
		}
	}
	open := map[string][]events.Gap{}
	for w, n := range splits {
		if gaps := r.Gaps(w.role, w.cluster, ^uint64(0)>>(64-n), n); len(gaps) > 0 && w.cluster != events.Fleet {
			open[w.cluster] = append(open[w.cluster], gaps...)
		}
	}
	return open
}
