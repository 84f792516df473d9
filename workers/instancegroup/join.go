package instancegroup

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/adapters/providerid"
	"github.com/rollcall/rollcall/internal/ports/groups"
	"github.com/rollcall/rollcall/internal/text"
)

// poolLocation is the location of a group that is known only from its Nodes.
const poolLocation = "pool/"

// join is every machine and group of a cluster, from all sources, joined.
type join struct {
	in       *inputs
	listings []*listing
	// queries are those that the inputs call for. They are nil once a Node has come or gone.
	queries []query

	groups   map[string]*group
	machines map[string]*machine
	// siblings holds a cloud group of each pool, under {pool}, and of each pool
	// in each zone, under {pool, zone}.
	siblings map[[2]string]*group
	// origins counts the nodes of each origin.
	origins map[origin]int

	// dirty is what has yet to be assessed. The results of all else hold until
	// wake, or if that is zero, for ever.
	dirty dirty
	wake  time.Time
}

// dirty is the work of one pass. It may hold repeats.
type dirty struct {
	machines []*machine
	groups   []*group
	// leftInstances and leftGroups name the stored results that must go.
	leftInstances, leftGroups []string
	// skewed are the groups whose nodes must be compared again.
	skewed []*group
	// behind are the scopes whose listings do not explain a Node that came or went.
	behind []scope
}

type group struct {
	groups.Group
	name string
	// scope is zero for a pool that is known only from its Nodes.
	scope scope
	// pool is Pool, or else that of its first machine which has one.
	pool string
	// machines are its members, and notable those whose summaries are. Both are
	// in the order of compareMembers.
	machines, notable []*machine
	totals            totals
	// typical is a node that all of the group's are like, to markSkew. It may be nil.
	typical *node
}

// newJoin joins the inputs with the listings. Everything in it is dirty.
func newJoin(in *inputs, listings []*listing) *join {
	j := &join{
		in: in, listings: listings,
		groups: map[string]*group{}, machines: make(map[string]*machine, len(in.nodes)),
		siblings: map[[2]string]*group{}, origins: map[origin]int{},
	}
	for _, l := range listings {
		j.addListing(l)
	}
	for _, l := range listings {
		if l.err != nil {
			j.restore(l)
		}
	}
	// A management cluster also holds the Machines of the clusters it manages.
	own := map[string]bool{"": true}
	for _, n := range in.nodes {
		j.addNode(n)
		own[n.resourceCluster()] = true
	}
	for i, pending := range in.cluster.PendingMachines {
		if !own[pending.Cluster] {
			continue
		}
		name := cmp.Or(providerid.Key(pending.ProviderID), pendingName(poolLocation+pending.Pool, pending.Name))
		m := j.add(name)
		if m.pending == nil {
			m.pending = &in.cluster.PendingMachines[i]
		}
	}
	for _, m := range j.machines {
		slices.SortStableFunc(m.nodes, func(a, b *node) int { return b.Created.Compare(a.Created) })
	}
	j.place()
	for _, g := range j.groups {
		g.markSkew()
	}
	j.markAllDirty()
	return j
}

// markAllDirty includes the stored results that nothing in the join accounts for.
func (j *join) markAllDirty() {
	j.dirty = dirty{groups: slices.Collect(maps.Values(j.groups))}
	for _, g := range j.groups { // in order, which is the quickest to tally
		j.dirty.machines = append(j.dirty.machines, g.machines...)
	}
	for _, m := range j.machines {
		if !m.isMember() {
			j.dirty.machines = append(j.dirty.machines, m)
		}
	}
	for name := range j.in.instances {
		if j.machines[name] == nil {
			j.dirty.leftInstances = append(j.dirty.leftInstances, name)
		}
	}
	for name := range j.in.groups {
		if j.groups[name] == nil {
			j.dirty.leftGroups = append(j.dirty.leftGroups, name)
		}
	}
}

// add adds a machine unless there is one of this name, and returns it.
func (j *join) add(name string) *machine {
	name = text.FitName(name, events.MaxNameBytes, "~")
	m := j.machines[name]
	if m == nil {
		m = &machine{name: name, before: cmp.Or(j.in.instances[name], &events.Instance{})}
		j.machines[name] = m
	}
	return m
}

func pendingName(group, id string) string { return "pending/" + group + "/" + id }

func (g *group) add(m *machine) {
	m.group, m.index = g, len(g.machines)
	g.machines = append(g.machines, m)
}

func (j *join) addListing(l *listing) {
	s := l.scope
	for _, listed := range l.Groups {
		g := &group{Group: *listed, name: listed.Location + "/" + listed.Name, scope: s}
		// Two projects or resource groups can each have a group of one name.
		if stored := j.in.groups[g.name+"@"+s.name]; j.groups[g.name] != nil || stored != nil {
			g.name += "@" + s.name
		}
		j.groups[g.name] = g
		if g.Err != nil {
			continue
		}
		for i := range g.Machines {
			vm := &g.Machines[i]
			name := cmp.Or(vm.ID.Key, pendingName(g.name, cmp.Or(vm.Name, strconv.Itoa(i))))
			m := j.add(name)
			if m.group == nil {
				m.vm, m.cloud = vm, s.cloud
				g.add(m)
			}
		}
	}
	for i := range l.Others {
		if key := l.Others[i].ID.Key; j.machines[key] == nil {
			m := j.add(key)
			m.vm, m.cloud = &l.Others[i], s.cloud
		}
	}
}

// restore fills the gaps of a failed listing from the stored results, which
// unlike a memory of the last good listing also serve a new owner.
func (j *join) restore(l *listing) {
	s := l.scope
	for name, stored := range j.in.groups {
		if stored != nil && (scope{stored.Cloud, stored.Scope}) == s && j.groups[name] == nil {
			j.groups[name] = &group{name: name, scope: s, Group: restoreGroup(stored)}
			j.groups[name].Err = l.err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(j.in.instances)) {
		stored := j.in.instances[name]
		if stored == nil || stored.State == "" || stored.State == events.StateGone {
			continue
		}
		// A detached machine is not in its group's own list of machines.
		g := j.groups[stored.Group]
		if g == nil || g.scope != s || g.Err == nil && stored.State != events.StateDetached {
			continue
		}
		m := j.add(name)
		if m.group == nil {
			m.cloud, m.unread = s.cloud, cmp.Or(g.Err, l.err)
			m.vm = new(restoreMachine(name, stored))
			m.vm.Parse()
			g.add(m)
		}
	}
}

func restoreGroup(stored *events.Group) groups.Group {
	return groups.Group{Owner: stored.Owner, Pool: stored.Pool, Wanted: stored.Wanted, Min: stored.Min, Target: stored.Target, Max: stored.Max}
}

func restoreMachine(name string, stored *events.Instance) groups.Machine {
	return groups.Machine{
		ProviderID: name, Name: stored.ID, UID: stored.UID, Type: stored.MachineType, Zone: stored.Zone,
		InternalIP: stored.InternalIP, ExternalIP: stored.ExternalIP,
		State: stored.State, CloudState: stored.CloudState, Problem: stored.Problem,
	}
}

func (j *join) addNode(n *node) {
	m := j.add(n.machineName())
	m.nodes = append(m.nodes, n)
	m.poolConfig = j.in.cluster.MachineConfigs[n.Pool]
	n.machine = m
	j.origins[n.origin()]++
	if m.vm != nil {
		return
	}
	for _, l := range j.listings {
		switch s := l.scope; {
		case !n.mayBeIn(s):
		case l.err != nil:
			m.unread = l.err
		case !l.sought[m.name]:
			m.unsought = true
		case n.scope == s: // a machine of no known region may be in one that is not listed
			m.sought = true
		}
	}
}

// place finds a group for each machine that no cloud's group holds.
func (j *join) place() {
	for _, name := range slices.Sorted(maps.Keys(j.groups)) {
		g := j.groups[name]
		g.pool = g.findPool()
		if g.pool != "" {
			location, _, _ := strings.Cut(name, "/")
			j.siblings[[2]string{g.pool}], j.siblings[[2]string{g.pool, location}] = g, g
		}
	}
	unplaced := slices.DeleteFunc(slices.Collect(maps.Values(j.machines)), func(m *machine) bool { return m.group != nil })
	slices.SortFunc(unplaced, compareMembers)
	for _, m := range unplaced {
		j.placeMachine(m)
	}
}

func (g *group) findPool() string {
	pool := g.Pool
	for i := 0; pool == "" && i < len(g.machines); i++ {
		pool = g.machines[i].pool()
	}
	return pool
}

func (j *join) placeMachine(m *machine) {
	pool := m.pool()
	// A Node that its group has lost, or not yet listed, is shown with that
	// group rather than make a second one of the same pool.
	if n := m.node(); n != nil && m.vm == nil {
		if former := j.groups[m.before.Group]; former != nil && former.inCloud() {
			m.group = former
		} else {
			m.group = cmp.Or(j.siblings[[2]string{pool, cmp.Or(n.id.Zone, n.Zone)}], j.siblings[[2]string{pool}])
		}
	}
	if m.group == nil && pool != "" {
		g := j.poolGroup(pool)
		m.group, g.machines = g, slices.Insert(g.machines, g.position(m), m)
	}
}

func (g *group) inCloud() bool { return g.scope != scope{} }

// position returns where a machine is, or belongs, among those of a pool.
func (g *group) position(m *machine) int {
	i, _ := slices.BinarySearchFunc(g.machines, m, compareMembers)
	return i
}

func (j *join) poolGroup(pool string) *group {
	name := text.FitName(poolLocation+pool, events.MaxNameBytes, "~")
	if j.groups[name] == nil {
		j.groups[name] = &group{name: name, pool: pool}
	}
	return j.groups[name]
}
