package member

import (
	"slices"
	"sync"
	"time"

	"github.com/rollcall/rollcall/events"
)

// A worker corrects what others write over its results. If the other is a worker
// too, the two would take turns as fast as they can, and push the result's history
// out of the stream. So each result is corrected only so often.
const (
	maxOverwrites   = 5
	overwriteWindow = 10 * time.Minute
)

// overwrites remembers which events of other sources a worker has set out to replace.
// The zero value is ready.
type overwrites struct {
	mu    sync.Mutex
	since time.Time
	// replaced holds the sequences of those events, by result.
	replaced map[events.Ref][]uint64
}

// take reports whether replacing an event is within the limit. An event counts once,
// however many tries it takes, as it does while the stream is full.
func (o *overwrites) take(rival *events.Record) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if time.Since(o.since) >= overwriteWindow {
		o.since, o.replaced = time.Now(), map[events.Ref][]uint64{}
	}
	replaced := o.replaced[rival.Ref]
	if slices.Contains(replaced, rival.Sequence) {
		return true
	}
	if len(replaced) == maxOverwrites {
		return false
	}
	o.replaced[rival.Ref] = append(replaced, rival.Sequence)
	return true
}
