package groups

import (
	"slices"
	"time"

	"github.com/rollcall/rollcall/events"
)

// Query says where to look for a cluster's groups, and how to know them.
type Query struct {
	// Scope is a GCE project, an AWS region, or an Azure subscription followed
	// by a slash and a resource group, if one is known.
	Scope string
	// Machines holds the provider IDs of the cluster's Nodes in the scope, in
	// their canonical spelling.
	Machines map[string]bool
	// Owners are what the cluster may be called in tags, likeliest first.
	Owners []events.GroupOwner
	// Groups holds location/name of the groups that were the cluster's before.
	Groups map[string]bool
	// MaxAge lets a cloud reuse what it has read of the whole scope, for any cluster,
	// within this time. Zero means that all is read after the query is made.
	MaxAge time.Duration
}

// Select returns the cluster's groups among all those of the scope: the ones
// that hold a Node, the ones tagged as those are, and untagged ones that were
// the cluster's before. Owners counts only while no Node is in a tagged group.
func (q Query) Select(groups []*Group) []*Group {
	var owners []events.GroupOwner
	for _, g := range groups {
		if g.Joined && g.tagged() && !slices.Contains(owners, g.Owner) {
			owners = append(owners, g.Owner)
		}
	}
	if len(owners) == 0 {
		owners = guess(q.Owners, groups)
	}
	return slices.DeleteFunc(slices.Clone(groups), func(g *Group) bool {
		if g.tagged() {
			return !slices.ContainsFunc(owners, func(o events.GroupOwner) bool { return sameOwner(o, g.Owner) })
		}
		return !g.Joined && !q.Groups[g.Location+"/"+g.Name]
	})
}

func (g *Group) tagged() bool { return g.Owner != events.GroupOwner{} }

// guess returns the owners that the first fitting candidate names. One that fits
// two clusters, such as a GKE name that is used in two locations, names neither.
func guess(candidates []events.GroupOwner, groups []*Group) []events.GroupOwner {
	for _, candidate := range candidates {
		var fits []events.GroupOwner
		for _, g := range groups {
			if g.tagged() && sameOwner(candidate, g.Owner) {
				fits = append(fits, g.Owner)
			}
		}
		if len(fits) > 0 && !slices.ContainsFunc(fits, func(o events.GroupOwner) bool { return !sameOwner(o, fits[0]) }) {
			return fits[:1]
		}
	}
	return nil
}

func sameOwner(a, b events.GroupOwner) bool {
	if a.UID != "" && b.UID != "" {
		return a.UID == b.UID
	}
	return a.Name != "" && a.Name == b.Name && (a.Location == b.Location || a.Location == "" || b.Location == "")
}
