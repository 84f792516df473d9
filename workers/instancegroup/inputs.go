package instancegroup

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/adapters/providerid"
	"github.com/rollcall/rollcall/workers"
)

// autopilotPrefix begins the names of GKE Autopilot's machines, which Compute
// Engine does not show to the project's owner.
const autopilotPrefix = "gk3-"

// inputs is what a join takes from the view and the settings.
type inputs struct {
	name   string
	config Config

	cluster *events.Cluster
	// nodes are sorted by name.
	nodes []*node
	// synced says that their listing is complete, and allNodes also that each is
	// tied to its machine: one that no node names then has no Node.
	synced, allNodes bool

	// The stored results, by name. An invalid one is nil.
	groups    map[string]*events.Group
	instances map[string]*events.Instance
}

// node is a Node with its provider ID parsed.
type node struct {
	*events.Node
	name    string
	id      providerid.ID
	idErr   error
	scope   scope
	verdict events.Verdict
	// machine is where the join holds it.
	machine *machine
	// invalid says that its last event is invalid. Node then holds only what
	// its instance recorded.
	invalid bool
}

func (w *worker) synced() bool { return w.env.Complete(events.KindNode) == nil }

func (w *worker) read() *inputs {
	view := w.env.View
	in := &inputs{
		name: w.env.Cluster, config: w.config,
		// A sync covers only what came before it, so it is read before the nodes.
		synced:    w.synced(),
		cluster:   readCluster(view),
		groups:    byName[events.Group](view),
		instances: byName[events.Instance](view),
	}
	in.allNodes = in.synced
	invalid := map[string]*node{}
	for _, object := range workers.List[events.Node](view) {
		n := readNode(view, object)
		if n.invalid {
			invalid[n.name] = n
		}
		in.nodes = append(in.nodes, n)
	}
	if len(invalid) > 0 {
		in.restoreNodes(invalid)
	}
	return in
}

func readCluster(view workers.View) *events.Cluster {
	return cmp.Or(workers.Get[events.Cluster](view, events.Self).Value, &events.Cluster{})
}

func readNode(view workers.View, object workers.Object[events.Node]) *node {
	n := &node{Node: object.Value, name: object.Name}
	if n.Node == nil {
		n.Node, n.invalid = &events.Node{}, true
	}
	if probe := workers.Get[events.Probe](view, n.name).Value; probe != nil && probe.Describes(n.Node) {
		n.verdict = probe.Verdict
	}
	n.parse()
	return n
}

func (n *node) parse() {
	n.id, n.idErr = providerid.Parse(n.ProviderID)
	if n.id.Cloud == providerid.GCE && strings.HasPrefix(n.id.Name, autopilotPrefix) {
		n.id.Cloud = ""
	}
	n.scope = scopeOf(n.id, n.Node)
}

func (n *node) ready() bool { return n.Ready == events.StatusTrue }

// mayBeIn reports whether the node's machine is sought in a scope.
func (n *node) mayBeIn(s scope) bool {
	return s.cloud == n.scope.cloud && (n.scope.name == "" || n.scope == s)
}

// node returns the node with this name, or nil.
func (in *inputs) node(name string) *node {
	if i, ok := in.position(name); ok {
		return in.nodes[i]
	}
	return nil
}

// position returns where a node is, or belongs, among the nodes.
func (in *inputs) position(name string) (i int, found bool) {
	return slices.BinarySearchFunc(in.nodes, name, func(n *node, name string) int { return cmp.Compare(n.name, name) })
}

// restoreNodes keeps nodes whose events are invalid tied to their machines.
func (in *inputs) restoreNodes(invalid map[string]*node) {
	for _, name := range slices.Sorted(maps.Keys(in.instances)) {
		instance := in.instances[name]
		if instance == nil || invalid[instance.Node] == nil {
			continue
		}
		n := invalid[instance.Node]
		n.UID, n.ProviderID, n.Zone, n.Unschedulable = instance.NodeUID, providerid.Key(name), instance.Zone, instance.Cordoned
		if group := in.groups[instance.Group]; group != nil {
			n.Pool = group.Pool
		}
	}
	for _, n := range invalid {
		n.parse()
		in.allNodes = in.allNodes && n.ProviderID != "" // or else it could be any machine's
	}
}

func byName[T events.Payload](view workers.View) map[string]*T {
	objects := workers.List[T](view)
	values := make(map[string]*T, len(objects))
	for _, object := range objects {
		values[object.Name] = object.Value
	}
	return values
}

// resourceCluster returns the cluster that its Machine names, if any.
func (n *node) resourceCluster() string {
	if n.Machine == nil {
		return ""
	}
	return n.Machine.Cluster
}

func (n *node) tainted(keys ...string) bool {
	return slices.ContainsFunc(n.Taints, func(t events.Taint) bool { return slices.Contains(keys, t.Key) })
}

func (n *node) address(kind string) string {
	for _, a := range n.Addresses {
		if a.Type == kind {
			return a.Address
		}
	}
	return ""
}
