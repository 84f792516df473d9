package findings

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/text"
)

// maxWorkloadBytes limits an incident's list of workloads.
const maxWorkloadBytes = 24 << 10

// WithWorkloads returns an impact with the workloads of further nodes added.
func WithWorkloads(impact events.Impact, found []events.Workload) events.Impact {
	all := slices.Clone(impact.Workloads)
	for _, w := range found {
		i := slices.IndexFunc(impact.Workloads, func(had events.Workload) bool { return byName(had, w) == 0 })
		if i < 0 {
			all = append(all, w)
			continue
		}
		had := all[i]
		w.Nodes, w.Pods = union(had.Nodes, w.Nodes), had.Pods+w.Pods
		if had.Ready != nil && (w.Ready == nil || *had.Ready < *w.Ready) {
			w.Ready, w.Down = had.Ready, had.Down // the worst moment counts
		}
		all[i] = w
	}
	slices.SortFunc(all, func(a, b events.Workload) int { return cmp.Or(concern(b)-concern(a), byName(a, b)) })

	size := 0
	for i, w := range all {
		encoded, _ := json.Marshal(w) // strings and numbers
		size += len(encoded)
		if size > maxWorkloadBytes {
			impact.More += len(all) - i
			all = all[:i]
			break
		}
	}
	impact.Workloads = all
	return impact
}

// concern ranks the workloads that are down first, and those without replicas last.
func concern(w events.Workload) int {
	switch {
	case w.Down:
		return 2
	case w.Ready != nil:
		return 1
	}
	return 0
}

func byName(a, b events.Workload) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
}

// ImpactOn returns the part of an impact that concerns one node.
func ImpactOn(impact events.Impact, node string) events.Impact {
	if !slices.Contains(impact.Nodes, node) {
		return events.Impact{}
	}
	if len(impact.Nodes) > 1 && impact.More > 0 {
		impact.Unknown = cmp.Or(impact.Unknown, "the incident had no room for all of its workloads")
		impact.More = 0
	}
	impact.Nodes = []string{node}
	impact.Workloads = slices.DeleteFunc(slices.Clone(impact.Workloads), func(w events.Workload) bool { return !slices.Contains(w.Nodes, node) })
	return impact
}

// WhoWasHit says in a sentence or two what ran on the failing nodes. It is empty if
// nothing is known.
func WhoWasHit(impact events.Impact) string {
	var down []string
	for _, w := range impact.Workloads {
		if w.Down {
			down = append(down, w.Namespace+"/"+w.Name)
		}
	}
	others := len(impact.Workloads) - len(down) + impact.More
	whole := impact.Unknown == ""
	var sentences []string
	switch {
	case len(down) > 0:
		sentences = append(sentences, "Left with no ready replica: "+text.Some(down, 5)+".")
		if others > 0 {
			sentences = append(sentences, text.Count(others, "other workload")+" had pods there.")
		}
	case others > 0 && whole:
		sentences = append(sentences, fmt.Sprintf("%s had pods there. None lost its last ready replica.", text.Count(others, "workload")))
	case others > 0:
		sentences = append(sentences, "At least "+text.Count(others, "workload")+" had pods there.")
	case whole && !impact.Read.IsZero():
		sentences = append(sentences, "No workload had pods there.")
	}
	return strings.Join(sentences, " ")
}
