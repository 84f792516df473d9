package instancegroup

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/workers"
)

// changes names objects of the view.
type changes map[workers.Key]bool

// update reads the changed objects into a join, and marks what they make dirty.
// It reports false, and leaves the join unusable, if one of them has changed in a way
// that only newJoin can follow. So whatever that and the queries read of an
// object must be compared here; TestUpdatedJoinGivesWhatAFreshOneDoes checks that.
func (j *join) update(view workers.View, changed changes) bool {
	// Results go first: where a new node is placed rests on them.
	nodes := map[string]bool{}
	for key := range changed {
		ok := true
		switch key.Kind {
		case events.KindNode, events.KindProbe:
			nodes[key.Name] = true
		case events.KindInstance:
			ok = j.updateInstance(workers.Get[events.Instance](view, key.Name))
		case events.KindGroup:
			ok = j.updateGroup(workers.Get[events.Group](view, key.Name))
		case events.KindCluster:
			old, now := j.in.cluster, readCluster(view)
			ok = slices.Equal(old.PendingMachines, now.PendingMachines) && slices.Equal(old.BlockingBudgets, now.BlockingBudgets) &&
				maps.Equal(old.MachineConfigs, now.MachineConfigs)
		}
		if !ok {
			return false
		}
	}
	for name := range nodes {
		if !j.updateNode(view, name) {
			return false
		}
	}
	for _, g := range j.dirty.skewed {
		j.remarkSkew(g)
	}
	return true
}

func (j *join) updateNode(view workers.View, name string) bool {
	n, object := j.in.node(name), workers.Get[events.Node](view, name)
	if !object.Exists() {
		return n == nil || j.leave(n)
	}
	now := readNode(view, object)
	switch {
	case n == nil:
		return j.enter(now)
	case n.invalid || now.invalid:
		return false
	case !samePlace(n, now):
		return j.leave(n) && j.enter(now)
	}
	if n.ready() != now.ready() && slices.ContainsFunc(j.listings, func(l *listing) bool { return l.foundNone }) {
		return false
	}
	n.Node, n.verdict = now.Node, now.verdict
	j.dirty.machines = append(j.dirty.machines, n.machine)
	return true
}

// samePlace reports whether two versions of a node have the same place in a join.
func samePlace(a, b *node) bool {
	return a.ProviderID == b.ProviderID && a.scope == b.scope && a.Pool == b.Pool && a.Zone == b.Zone &&
		a.Created.Equal(b.Created) && a.owner() == b.owner() && a.resourceCluster() == b.resourceCluster() && sameSkew(a, b)
}

func (j *join) updateInstance(object workers.Object[events.Instance]) bool {
	name, none := object.Name, &events.Instance{}
	old, now := cmp.Or(j.in.instances[name], none), cmp.Or(object.Value, none)
	invalid := func(node string) bool {
		n := j.in.node(node)
		return n != nil && n.invalid
	}
	if invalid(old.Node) || invalid(now.Node) ||
		j.partial() && (old.Group != now.Group || restoreMachine(name, old) != restoreMachine(name, now)) {
		return false
	}
	m := j.machines[name]
	if m == nil {
		delete(j.in.instances, name)
		return !object.Exists()
	}
	j.in.instances[name], m.before = object.Value, now
	j.dirty.machines = append(j.dirty.machines, m)
	return now.Group == m.groupName()
}

func (j *join) updateGroup(object workers.Object[events.Group]) bool {
	g, old, now := j.groups[object.Name], j.in.groups[object.Name], object.Value
	if g == nil || old == nil || now == nil {
		return false
	}
	j.in.groups[object.Name] = now
	j.dirty.groups = append(j.dirty.groups, g)
	return old.Cloud == now.Cloud && old.Scope == now.Scope && old.Owner == now.Owner && old.Pool == now.Pool &&
		(!j.partial() || reflect.DeepEqual(restoreGroup(old), restoreGroup(now)))
}

// partial reports whether stored results fill the gaps of a failed listing.
func (j *join) partial() bool {
	return slices.ContainsFunc(j.listings, func(l *listing) bool { return l.err != nil })
}
