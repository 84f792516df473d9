package stream

import (
	"slices"

	"github.com/rollcall/rollcall/events"
)

// Scope selects events. The zero value selects all.
type Scope struct {
	// Clusters are the only clusters wanted, besides [events.Fleet]. Each is read
	// by a consumer of its own, so it costs only what the cluster holds.
	Clusters []string
	// Kinds are the only kinds wanted.
	Kinds []events.Kind
}

// clusters returns the cluster that each of the scope's filters is for, "" being all.
func (s Scope) clusters() []string {
	if len(s.Clusters) == 0 {
		return []string{""}
	}
	return slices.Compact(slices.Sorted(slices.Values(append([]string{events.Fleet}, s.Clusters...))))
}

// filters leave kinds to the reader: on a large stream, a consumer with several
// wildcard filters is slower than one with none.
func (s Scope) filters() []string {
	var filters []string
	for _, cluster := range s.clusters() {
		filters = append(filters, filter(cluster, "", ""))
	}
	return filters
}

func (s Scope) has(ref events.Ref) bool {
	return (len(s.Kinds) == 0 || slices.Contains(s.Kinds, ref.Kind)) &&
		(len(s.Clusters) == 0 || ref.Cluster == events.Fleet || slices.Contains(s.Clusters, ref.Cluster))
}

// filter returns the narrowest single filter; an empty argument matches all.
func filter(cluster string, kind events.Kind, name string) string {
	token := "*"
	if cluster != "" {
		token = events.ClusterToken(cluster)
	}
	switch {
	case cluster != "" && kind != "" && name != "":
		return events.Ref{Cluster: cluster, Kind: kind, Name: name}.Subject()
	case kind != "":
		return events.SubjectPrefix + token + "." + string(kind) + ".>"
	case cluster != "":
		return events.SubjectPrefix + token + ".>"
	}
	return events.SubjectPrefix + ">"
}
