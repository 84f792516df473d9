package report

import (
	"fmt"
	"slices"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/report/findings"
	"github.com/rollcall/rollcall/internal/report/timeline"
	"github.com/rollcall/rollcall/internal/text"
)

// precursor names the last change before a fault that could have caused it, in a
// sentence that begins with a space. It is empty if there was none.
func (c *scope) precursor(e *Explanation, f Finding) string {
	for _, change := range slices.Backward(e.Changes) {
		before := f.Since.Sub(change.Time)
		if before < 0 || before > timeline.PrecursorWindow || !c.canAffect(e, change, f) {
			continue
		}
		if fields := change.Causal(); len(fields) > 0 {
			return fmt.Sprintf(" %s before it began, %s %s changed: %s.", text.Age(before), change.Kind, change.Name, timeline.Summarize(fields))
		}
	}
	return ""
}

// canAffect reports whether the object that changed bears on a finding's own. One
// node's change does not explain the failure of another, nor of its zone.
func (c *scope) canAffect(e *Explanation, change timeline.Change, f Finding) bool {
	switch change.Kind {
	case events.KindNode:
		return change.Name == findings.NodeOf(c, f.Finding)
	case events.KindService, events.KindCheckSpec:
		_, explainsService := e.Item.(Service)
		return f.Kind == change.Kind && f.Name == change.Name || f.Kind == events.KindHealthCheck && explainsService
	case events.KindCluster:
		return f.Kind == events.KindCluster || f.Kind == events.KindCapabilities
	default:
		return false
	}
}
