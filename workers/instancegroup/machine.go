package instancegroup

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/adapters/providerid"
	"github.com/rollcall/rollcall/internal/ports/groups"
)

// gceInstanceID is the annotation in which GKE records which VM a Node is for.
const gceInstanceID = "container.googleapis.com/instance_id"

// machine is one server, with whatever each source has of it.
type machine struct {
	name string
	// group is where it is shown. It counts only if it is among the group's machines.
	group *group
	// index is its place in a cloud group.
	index int
	// vm is the cloud's account of it. It is nil if no cloud lists it.
	vm *groups.Machine
	// cloud is the cloud that lists it.
	cloud string
	// unread says why the cloud's account of it is old or missing.
	unread error
	// nodes are those that name it, newest first.
	nodes []*node
	// pending is a NodeClaim or Machine for it that the cluster says has no Node.
	pending *events.Machine
	// sought says that a listing looked for it, and unsought that it is newer
	// than the listing, so that only the next will.
	sought, unsought bool
	skew             groups.Judgement
	// poolConfig is the machine config that its OpenShift pool wants, if that is known.
	poolConfig string

	// before is its stored result, or a zero one.
	before *events.Instance
	// summary is what its group was last told of it.
	summary summary
}

func (m *machine) node() *node {
	if len(m.nodes) == 0 {
		return nil
	}
	return m.nodes[0]
}

// isMember reports whether it counts in its group, rather than being only shown with it.
func (m *machine) isMember() bool { return m.group != nil && (m.vm != nil || !m.group.inCloud()) }

// compareMembers orders a group's machines: as the cloud lists them, or in a pool by name.
func compareMembers(a, b *machine) int {
	return cmp.Or(cmp.Compare(a.index, b.index), cmp.Compare(a.name, b.name))
}

func (m *machine) groupName() string {
	if m.group == nil {
		return ""
	}
	return m.group.name
}

// resource returns its NodeClaim or Machine, or nil.
func (m *machine) resource() *events.Machine {
	if n := m.node(); n != nil && n.Machine != nil {
		return n.Machine
	}
	return m.pending
}

func (m *machine) pool() string {
	if n := m.node(); n != nil {
		return n.Pool
	}
	if m.pending != nil {
		return m.pending.Pool
	}
	return ""
}

// gone reports whether a whole listing, made when the Node existed, lacks its machine.
func (m *machine) gone() bool { return m.vm == nil && m.sought && m.unread == nil }

func (m *machine) id() string {
	if n := m.node(); n != nil && n.idErr == nil {
		return n.id.Name
	}
	if id, err := providerid.Parse(m.name); err == nil {
		return id.Name
	}
	return m.name[strings.LastIndex(m.name, "/")+1:]
}

func (m *machine) roles() []string {
	var roles []string
	if n := m.node(); n != nil {
		for key, value := range n.Labels {
			if role, ok := strings.CutPrefix(key, "node-role.kubernetes.io/"); ok && role != "" {
				roles = append(roles, role)
			} else if key == "kubernetes.io/role" && value != "" {
				roles = append(roles, value)
			}
		}
	}
	switch {
	case len(roles) > 0:
		slices.Sort(roles)
		return slices.Compact(roles)
	case m.group != nil && len(m.group.Roles) > 0:
		return m.group.Roles
	case m.unread != nil && len(m.before.Roles) > 0:
		return m.before.Roles
	}
	return []string{"node"}
}

// shouldJoin reports whether the machine is meant to have a Node by now or soon.
func (m *machine) shouldJoin() bool {
	if m.vm == nil {
		return m.resource() != nil && !m.resource().Deleting
	}
	// Without an id its Node could not be found.
	return slices.Contains(inService, m.vm.State) && m.vm.ID.Key != "" && (len(m.nodes) > 0 || !slices.Contains(m.roles(), "bastion"))
}

func (m *machine) joined() bool { return len(m.nodes) > 0 && !m.nodeIsAnothers() }

// nodeIsAnothers reports whether the Node is that of an earlier VM. GCE gives a
// recreated VM its old name, and so its old provider ID.
func (m *machine) nodeIsAnothers() bool {
	if m.cloud != providerid.GCE || m.unread != nil || m.vm.UID == "" {
		return false
	}
	id := m.node().Annotations[gceInstanceID]
	// A listing can also be the older of the two.
	return id != "" && id != m.vm.UID && (m.vm.Started.IsZero() || m.node().Created.Before(m.vm.Started))
}
