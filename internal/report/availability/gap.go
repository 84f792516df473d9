package availability

import (
	"cmp"
	"slices"
	"sort"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/pool/roster"
)

// Gap is a time in which nodes were not observed, in Unix milliseconds.
type Gap struct {
	From, Until int64
	Part        Part
}

// Part is one of the partitions into which the prober splits a cluster's nodes.
// The zero Part is the whole cluster.
type Part struct{ Number, Of int }

// maxParts is the most partitions that a role can have.
const maxParts = 64

// Has reports whether a node is in the part.
func (p Part) Has(node string) bool { return roster.Partition(node, p.Of) == p.Number }

// Unobserved returns those of some gaps in which nodes were not watched or not probed.
func Unobserved(gaps ...events.Gap) (unobserved []Gap) {
	for _, gap := range gaps {
		if gap.Role != roster.RoleWatch && gap.Role != "nodeprobe" {
			continue
		}
		from, until := gap.From.UnixMilli(), gap.To.UnixMilli()
		if gap.Partitions <= 1 || gap.Partitions > maxParts {
			unobserved = append(unobserved, Gap{From: from, Until: until})
			continue
		}
		for _, number := range gap.Affected {
			unobserved = append(unobserved, Gap{From: from, Until: until, Part: Part{Number: number, Of: gap.Partitions}})
		}
	}
	return unobserved
}

// Merge returns the time that some gaps cover, by part and then by time. The gaps
// of one part do not overlap.
func Merge(gaps []Gap) (merged []Gap) {
	order := func(a, b Gap) int {
		return cmp.Or(cmp.Compare(a.Part.Of, b.Part.Of), cmp.Compare(a.Part.Number, b.Part.Number), cmp.Compare(a.From, b.From))
	}
	for _, gap := range slices.SortedFunc(slices.Values(gaps), order) {
		if last := len(merged) - 1; last >= 0 && gap.Part == merged[last].Part && gap.From <= merged[last].Until {
			merged[last].Until = max(merged[last].Until, gap.Until)
		} else if gap.From < gap.Until {
			merged = append(merged, gap)
		}
	}
	return merged
}

// Flatten returns the time that some gaps cover, whichever parts they are of.
func Flatten(gaps []Gap) []Gap {
	whole := make([]Gap, len(gaps))
	for i, gap := range gaps {
		whole[i] = Gap{From: gap.From, Until: gap.Until}
	}
	return Merge(whole)
}

// gapIndex finds the gaps that concern a span.
type gapIndex struct {
	whole  []Gap
	byPart map[Part][]Gap
	// splits has each Part.Of that is in byPart. There is seldom more than one.
	splits []int
}

// newGapIndex leaves out the gaps that lie outside a window.
func newGapIndex(gaps []Gap, from, until int64) gapIndex {
	index := gapIndex{byPart: map[Part][]Gap{}}
	for _, gap := range Merge(gaps) {
		switch {
		case gap.Until <= from || gap.From >= until:
		case gap.Part == Part{}:
			index.whole = append(index.whole, gap)
		default:
			index.byPart[gap.Part] = append(index.byPart[gap.Part], gap)
			index.splits = slices.Compact(append(index.splits, gap.Part.Of))
		}
	}
	return index
}

// during returns a node's gaps between two moments. They are sorted, and do not overlap.
func (x gapIndex) during(node string, from, until int64) []Gap {
	gaps := overlapping(x.whole, from, until)
	for _, n := range x.splits {
		part := Part{Number: roster.Partition(node, n), Of: n}
		if more := overlapping(x.byPart[part], from, until); len(more) > 0 {
			gaps = Flatten(slices.Concat(gaps, more))
		}
	}
	return gaps
}

func overlapping(sorted []Gap, from, until int64) []Gap {
	sorted = sorted[sort.Search(len(sorted), func(i int) bool { return sorted[i].Until > from }):]
	return sorted[:sort.Search(len(sorted), func(i int) bool { return sorted[i].From >= until })]
}
