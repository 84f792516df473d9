package timeline

import (
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/text"
)

// PrecursorWindow is how long before a fault a change may have brought it on.
const PrecursorWindow = 15 * time.Minute

// causalFields are, by kind, the fields whose change can break something. The
// others are bookkeeping, such as labels, or show a fault's effects, such as a
// node's conditions, its Lease and its taints.
var causalFields = map[events.Kind][]string{
	events.KindNode: {
		"kubeletVersion", "kubeProxyVersion", "containerRuntime", "osImage", "kernelVersion",
		"bootID", "providerID", "addresses", "kubeletPort", "server",
	},
	events.KindService: {"type", "loadBalancerClass", "externalTrafficPolicy", "healthCheckNodePort", "ipFamilies", "ports", "annotations"},
	events.KindCluster: {"version"},
}

// Causal returns the fields of a change that could have broken something.
func (c Change) Causal() []FieldChange {
	return slices.DeleteFunc(slices.Clone(c.Fields), func(field FieldChange) bool { return !isCausal(c.Kind, field) })
}

func isCausal(kind events.Kind, field FieldChange) bool {
	if kind == events.KindCheckSpec {
		return true // all of it is someone's wish
	}
	if field.Old == "" && kind != events.KindService {
		return false // it was reported for the first time, and may not have changed
	}
	name := field.Path
	if end := strings.IndexAny(name, ".["); end >= 0 {
		name = name[:end]
	}
	return slices.Contains(causalFields[kind], name)
}

// Precursors returns the changes that could have caused a fault which began at a
// moment, among the versions of one object, oldest first.
func Precursors(versions []*events.Record, began time.Time) []events.Precursor {
	var found []events.Precursor
	var differ Differ
	for _, record := range versions {
		if before := began.Sub(record.Time()); before < 0 || before > PrecursorWindow {
			differ.Note(record)
			continue
		}
		change := differ.Add(record)
		if fields := change.Causal(); len(fields) > 0 {
			found = append(found, events.Precursor{
				Time: change.Time, Kind: change.Kind, Name: change.Name, Change: text.Excerpt(Summarize(fields), 300),
			})
		}
	}
	return found
}
