package instancegroup

import (
	"cmp"
	"slices"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/ports/groups"
	"github.com/rollcall/rollcall/internal/text"
)

// origin is what a node tells of its whole cluster: which scopes are listed, and
// whose pending Machines count. Only the first and the last node of one change that.
type origin struct {
	cloud           string
	scope           scope
	resourceCluster string
}

func (n *node) origin() origin { return origin{n.id.Cloud, n.scope, n.resourceCluster()} }

func (n *node) machineName() string {
	return text.FitName(cmp.Or(n.id.Key, "node/"+n.name), events.MaxNameBytes, "~")
}

// enter adds a node to a join that has been assessed. Like [join.update], it reports
// false if the join must be made afresh.
func (j *join) enter(n *node) bool {
	m := j.machines[n.machineName()]
	if !j.isOrdinary(n, 0) || m != nil && (len(m.nodes) > 0 || !m.standsAlone()) {
		return false
	}
	i, _ := j.in.position(n.name)
	j.in.nodes = slices.Insert(j.in.nodes, i, n)
	j.addNode(n)
	m = n.machine
	if m.group == nil {
		j.placeMachine(m)
	}
	j.dirty.machines = append(j.dirty.machines, m)
	j.markBehind(n, func(l *listing) bool { return !l.sought[n.id.Key] && !l.accounted[n.id.Key] })
	return j.regroup(m, n)
}

// leave takes a node out of a join, and its machine too unless a cloud lists that.
// It reports as enter does.
func (j *join) leave(n *node) bool {
	m := n.machine
	if !j.isOrdinary(n, 1) || len(m.nodes) > 1 || !m.standsAlone() {
		return false
	}
	i, _ := j.in.position(n.name)
	j.in.nodes = slices.Delete(j.in.nodes, i, i+1)
	j.origins[n.origin()]--
	m.nodes, m.poolConfig = nil, ""
	j.markBehind(n, func(l *listing) bool { return l.sought[n.id.Key] && l.accounted[n.id.Key] })
	if m.vm != nil {
		j.dirty.machines = append(j.dirty.machines, m)
		return j.regroup(m, n)
	}

	delete(j.machines, m.name)
	j.dirty.leftInstances = append(j.dirty.leftInstances, m.name)
	if m.isMember() {
		g, i := m.group, m.group.position(m)
		g.setSummary(m, summary{})
		g.machines = slices.Delete(g.machines, i, i+1)
	}
	return j.regroup(m, n)
}

// isOrdinary reports whether a node can come or go without a change to how the
// listings are made and read. counted is 1 if the join holds it, and else 0.
func (j *join) isOrdinary(n *node, counted int) bool {
	doubtful := func(l *listing) bool { return l.err != nil || l.foundNone }
	hasPeers := n.origin() == origin{} || j.origins[n.origin()] > counted
	return !n.invalid && hasPeers && !slices.ContainsFunc(j.listings, doubtful)
}

// standsAlone reports whether a machine's group rests on one thing: on the cloud's
// word, or else on its Node.
func (m *machine) standsAlone() bool {
	return m.pending == nil && (m.vm == nil || m.group != nil && m.group.inCloud())
}

// markBehind notes that the Nodes have changed, and which listings that surprises.
func (j *join) markBehind(n *node, surprised func(*listing) bool) {
	j.queries = nil
	for _, l := range j.listings {
		if n.mayBeIn(l.scope) && surprised(l) {
			j.dirty.behind = append(j.dirty.behind, l.scope)
		}
	}
}

// regroup marks the group of a machine that has gained or lost the node n. It
// reports false if that ends the group, or gives it another pool.
func (j *join) regroup(m *machine, n *node) bool {
	if !m.isMember() {
		return true
	}
	g := m.group
	j.dirty.groups = append(j.dirty.groups, g)
	if (g.typical == nil || !sameSkew(n, g.typical)) && !slices.Contains(j.dirty.skewed, g) {
		j.dirty.skewed = append(j.dirty.skewed, g)
	}
	if g.inCloud() {
		return n.Pool == "" || g.findPool() == g.pool
	}
	return len(g.machines) > 0
}

// remarkSkew compares a group's nodes again, and marks those that it judges differently.
func (j *join) remarkSkew(g *group) {
	before := make([]groups.Judgement, len(g.machines))
	for i, m := range g.machines {
		before[i] = m.skew
	}
	g.markSkew()
	for i, m := range g.machines {
		if m.skew != before[i] {
			j.dirty.machines = append(j.dirty.machines, m)
		}
	}
}
