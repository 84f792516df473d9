package availability

import (
	"cmp"
	"slices"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/pool/roster"
)

// Gap is a time in which a cluster's nodes were not observed, in Unix milliseconds.
type Gap struct{ From, Until int64 }

// Unobserved returns those of some gaps in which nodes were not watched or not probed.
// A gap in some of the prober's partitions counts for the whole cluster.
func Unobserved(gaps ...events.Gap) (unobserved []Gap) {
	for _, gap := range gaps {
		if gap.Role == roster.RoleWatch || gap.Role == "nodeprobe" {
			unobserved = append(unobserved, Gap{From: gap.From.UnixMilli(), Until: gap.To.UnixMilli()})
		}
	}
	return unobserved
}

// Merge returns the time that some gaps cover, as sorted gaps that do not overlap.
func Merge(gaps []Gap) (merged []Gap) {
	for _, gap := range slices.SortedFunc(slices.Values(gaps), func(a, b Gap) int { return cmp.Compare(a.From, b.From) }) {
		if last := len(merged) - 1; last >= 0 && gap.From <= merged[last].Until {
			merged[last].Until = max(merged[last].Until, gap.Until)
		} else if gap.From < gap.Until {
			merged = append(merged, gap)
		}
	}
	return merged
}
