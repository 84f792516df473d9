package instancegroup

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/cloud/providerid"
)

// poolLocation is the location of a group that is known only from its Nodes.
const poolLocation = "pool/"

// roll is every machine and group of a cluster, from all sources, joined.
type roll struct {
	in      *inputs
	groups  map[string]*group
	members map[string]*member
	// order holds the members as they were added, which is repeatable.
	order []*member
}

type group struct {
	Group
	name string
	// scope is zero for a pool that is known only from its Nodes.
	scope   scope
	members []*member
}

// member is one machine, with whatever each source has of it.
type member struct {
	name string
	// group is where it is shown. It counts only if it is among the group's members.
	group *group
	// machine is nil if no cloud lists it.
	machine *Machine
	// cloud is the cloud that does.
	cloud string
	// unread says why the cloud's account of it is old or missing.
	unread error
	// nodes are those that name it, newest first.
	nodes []*node
	// claim is its NodeClaim or Machine.
	claim *events.Machine
	// asked says that a listing looked for it, and awaited that the next will.
	asked, awaited bool
	skew           Judgement

	// before is its stored result, and result the new one.
	before, result *events.Instance
}

func (m *member) node() *node {
	if len(m.nodes) == 0 {
		return nil
	}
	return m.nodes[0]
}

func (m *member) pool() string {
	if n := m.node(); n != nil {
		return n.Pool
	}
	if m.claim != nil {
		return m.claim.Pool
	}
	return ""
}

// gone reports whether a whole listing, made when the Node existed, lacks its machine.
func (m *member) gone() bool { return m.machine == nil && m.asked && m.unread == nil }

// parse readies a machine that has just been listed or recalled, and returns its key.
func (m *Machine) parse() string {
	m.id, _ = providerid.Parse(m.ProviderID)
	return m.id.Key
}

func call(in *inputs) *roll {
	r := &roll{in: in, groups: map[string]*group{}, members: make(map[string]*member, len(in.nodes))}
	for _, l := range in.listings {
		r.addListing(l)
	}
	for _, l := range in.listings {
		if l.err != nil {
			r.recall(l)
		}
	}
	// A management cluster also holds the Machines of the clusters it manages.
	own := map[string]bool{"": true}
	for _, n := range in.nodes {
		r.addNode(n)
		if n.Machine != nil {
			own[n.Machine.Cluster] = true
		}
	}
	for i, claim := range in.cluster.PendingMachines {
		if !own[claim.Cluster] {
			continue
		}
		name := cmp.Or(providerid.Key(claim.ProviderID), pendingName(poolLocation+claim.Pool, claim.Name))
		if m := r.member(name); m.claim == nil {
			m.claim = &in.cluster.PendingMachines[i]
		}
	}
	r.place()
	return r
}

// member returns the member with this name, which it adds if need be.
func (r *roll) member(name string) *member {
	name = clip(name, events.MaxNameBytes)
	m := r.members[name]
	if m == nil {
		m = &member{name: name, before: cmp.Or(r.in.instances[name], &events.Instance{})}
		r.members[name] = m
		r.order = append(r.order, m)
	}
	return m
}

func pendingName(group, id string) string { return "pending/" + group + "/" + id }

func (g *group) add(m *member) {
	m.group = g
	g.members = append(g.members, m)
}

func (r *roll) addListing(l *listing) {
	s := l.query.scope
	for _, listed := range l.Groups {
		g := &group{Group: *listed, name: listed.Location + "/" + listed.Name, scope: s}
		// Two projects or resource groups can each have a group of one name.
		if stored := r.in.groups[g.name+"@"+s.name]; r.groups[g.name] != nil || stored != nil {
			g.name += "@" + s.name
		}
		r.groups[g.name] = g
		if g.Err != nil {
			continue
		}
		for i := range g.Machines {
			machine := &g.Machines[i]
			name := cmp.Or(machine.id.Key, pendingName(g.name, cmp.Or(machine.Name, strconv.Itoa(i))))
			if m := r.member(name); m.group == nil {
				m.machine, m.cloud = machine, s.cloud
				g.add(m)
			}
		}
	}
	for i := range l.Others {
		if key := l.Others[i].id.Key; l.query.Machines[key] && r.members[key] == nil {
			m := r.member(key)
			m.machine, m.cloud = &l.Others[i], s.cloud
		}
	}
}

// recall fills the gaps of a failed listing from the stored results, which
// unlike a memory of the last good listing also serve a new owner.
func (r *roll) recall(l *listing) {
	s := l.query.scope
	for name, stored := range r.in.groups {
		if stored != nil && (scope{stored.Cloud, stored.Scope}) == s && r.groups[name] == nil {
			r.groups[name] = &group{name: name, scope: s, Group: Group{
				Owner: stored.Owner, Pool: stored.Pool, Wanted: stored.Wanted,
				Min: stored.Min, Target: stored.Target, Max: stored.Max, Err: l.err,
			}}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.in.instances)) {
		stored := r.in.instances[name]
		if stored == nil || stored.State == "" || stored.State == events.StateGone {
			continue
		}
		// A detached machine is not in its group's own list of members.
		g := r.groups[stored.Group]
		if g == nil || g.scope != s || g.Err == nil && stored.State != events.StateDetached {
			continue
		}
		if m := r.member(name); m.group == nil {
			m.cloud, m.unread = s.cloud, cmp.Or(g.Err, l.err)
			m.machine = &Machine{
				ProviderID: name, Name: stored.ID, UID: stored.UID, Type: stored.MachineType, Zone: stored.Zone,
				InternalIP: stored.InternalIP, ExternalIP: stored.ExternalIP,
				State: stored.State, CloudState: stored.CloudState, Problem: stored.Problem,
			}
			m.machine.parse()
			g.add(m)
		}
	}
}

func (r *roll) addNode(n *node) {
	m := r.member(cmp.Or(n.id.Key, "node/"+n.name))
	m.nodes = append(m.nodes, n)
	slices.SortStableFunc(m.nodes, func(a, b *node) int { return b.Created.Compare(a.Created) })
	m.claim = m.node().Machine
	if m.machine != nil {
		return
	}
	for _, l := range r.in.listings {
		switch s := l.query.scope; {
		case s.cloud != n.scope.cloud || n.scope.name != "" && n.scope != s:
		case l.err != nil:
			m.unread = l.err
		case !l.query.Machines[m.name]:
			m.awaited = true
		case n.scope == s: // a machine of no known region may be in one that is not listed
			m.asked = true
		}
	}
}

// place finds a group for each member that no cloud's group holds.
func (r *roll) place() {
	// A pool's cloud groups, by pool and by pool and zone.
	siblings := map[[2]string]*group{}
	for _, name := range slices.Sorted(maps.Keys(r.groups)) {
		g := r.groups[name]
		for _, m := range g.members {
			g.Pool = cmp.Or(g.Pool, m.pool())
		}
		if g.Pool != "" {
			location, _, _ := strings.Cut(name, "/")
			siblings[[2]string{g.Pool}], siblings[[2]string{g.Pool, location}] = g, g
		}
	}

	for _, m := range r.order {
		if m.group != nil {
			continue
		}
		pool := m.pool()
		// A Node that its group has lost, or not yet listed, is shown with that
		// group rather than make a second one of the same pool.
		if n := m.node(); n != nil && m.machine == nil {
			if former := r.groups[m.before.Group]; former != nil && former.scope != (scope{}) {
				m.group = former
			} else {
				m.group = cmp.Or(siblings[[2]string{pool, cmp.Or(n.id.Zone, n.Zone)}], siblings[[2]string{pool}])
			}
		}
		if m.group == nil && pool != "" {
			r.poolGroup(pool).add(m)
		}
	}
}

func (r *roll) poolGroup(pool string) *group {
	name := clip(poolLocation+pool, events.MaxNameBytes)
	if r.groups[name] == nil {
		r.groups[name] = &group{name: name, Group: Group{Pool: pool}}
	}
	return r.groups[name]
}
