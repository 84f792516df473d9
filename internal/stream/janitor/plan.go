package janitor

import (
	"cmp"
	"slices"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/stream/view"
)

// version is a stored event that the present state does not need.
type version struct {
	sequence uint64
	bytes    int64
	// until is the last moment whose state needs it.
	until time.Time
}

// inventory sorts the stream's records, oldest first, into state and history.
type inventory struct {
	history []version
	last    map[events.Ref]lastRecord
	// horizons are the sequences of the janitor's own events.
	horizons []uint64
	// through is the last sequence read.
	through uint64
}

type lastRecord struct {
	version
	// over says that the record is history itself: a delete event, a finished
	// write, a gap or a silence that has ended.
	over bool
	// invalid records keep the last valid one, which says whose object it is.
	invalid bool
	valid   *version
}

func (inv *inventory) add(record *events.Record) {
	inv.through = record.Sequence
	if record.Kind == events.KindHorizon {
		inv.horizons = append(inv.horizons, record.Sequence)
		return
	}
	end, ends := view.End(record)
	last := lastRecord{
		version: version{sequence: record.Sequence, bytes: stream.StoredBytes(record.Subject(), record.Body)},
		over:    ends && (record.Kind != events.KindSilence || record.Deleted() || end.Before(time.Now())),
	}
	before, supersedes := inv.last[record.Ref]
	// An object's first version, often its only one, needs no decoding: it lasts
	// until the time of the second, and to count it as valid can only keep it longer.
	if !supersedes && !last.over {
		inv.last[record.Ref] = last
		return
	}
	_, err := record.Event()
	last.until, last.invalid = record.Time(), err != nil
	if supersedes {
		// Times need not rise, but an object's versions must go oldest first: without
		// its delete event, an earlier version would be its state again.
		if last.until.Before(before.until) {
			last.until = before.until
		}
		before.until = last.until
		switch {
		case last.invalid && !before.invalid:
			last.valid = &before.version
		case last.invalid:
			last.valid = before.valid
			inv.history = append(inv.history, before.version)
		case before.valid != nil:
			before.valid.until = last.until
			inv.history = append(inv.history, *before.valid, before.version)
		default:
			inv.history = append(inv.history, before.version)
		}
	}
	if last.over && end.After(last.until) {
		last.until = end
	}
	inv.last[record.Ref] = last
}

// abandoned returns the runtime reports of nodes that were deleted since. An
// agent that goes down with its machine cannot take its report back.
func (inv *inventory) abandoned() []events.Ref {
	var refs []events.Ref
	for ref, report := range inv.last {
		if ref.Kind != events.KindRuntime || report.over {
			continue
		}
		if node := inv.last[events.Ref{Cluster: ref.Cluster, Kind: events.KindNode, Name: ref.Name}]; node.over && node.sequence > report.sequence {
			refs = append(refs, ref)
		}
	}
	return refs
}

// plan returns all history that ended before cutoff, and as much of the oldest
// as frees need bytes.
func (inv *inventory) plan(cutoff time.Time, need int64) (r stream.Removal) {
	history := slices.Clone(inv.history)
	isLast := map[uint64]bool{}
	for _, last := range inv.last {
		if last.over {
			history = append(history, last.version)
			isLast[last.sequence] = true
		}
	}
	slices.SortFunc(history, func(a, b version) int {
		return cmp.Or(a.until.Compare(b.until), cmp.Compare(a.sequence, b.sequence))
	})
	for _, v := range history {
		if !v.until.Before(cutoff) && need <= 0 {
			break
		}
		r.Horizon = v.until
		need -= v.bytes
		if isLast[v.sequence] {
			r.Last = append(r.Last, v.sequence)
		} else {
			r.Superseded = append(r.Superseded, v.sequence)
		}
	}
	// Each removal publishes a new horizon, so old ones go only along with something else.
	if !r.Horizon.IsZero() && len(inv.horizons) > 1 {
		r.Superseded = append(r.Superseded, inv.horizons[:len(inv.horizons)-1]...)
	}
	return r
}
