package findings

import (
	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/ports/beacons"
	"github.com/rollcall/rollcall/workers"
)

// abandoned reports whether a record is the last word of an agent that is gone,
// or on beacons that are. Nothing else would ever end its findings.
func abandoned(view workers.View, record *events.Record) bool {
	if record.Kind == events.KindMesh {
		return beacons.SwitchedOff(view)
	}
	if record.Kind != events.KindRuntime {
		return false
	}
	runtime, probe := workers.Decode[events.Runtime](record).Value, workers.Get[events.Probe](view, record.Name).Value
	silent := runtime != nil && runtime.State == events.RuntimeUp && probe != nil && probe.Runtime.Outcome == events.OutcomeUnknown
	return silent || view.Deleted(events.KindNode, record.Name)
}
