package instancegroup

import (
	"slices"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/cloud/providerid"
	"github.com/rollcall/rollcall/workers"
)

// inputs is all that an assessment rests on.
type inputs struct {
	name   string
	now    time.Time
	config Config

	cluster events.Cluster
	// nodes are sorted by name.
	nodes []*node
	// allNodes says that a machine which no node names has no Node.
	allNodes bool
	listings []*listing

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
	// invalid says that its last event is invalid. Node then holds only what
	// its instance recorded.
	invalid bool
}

func (w *worker) read() *inputs {
	view := w.env.View
	in := &inputs{
		name: w.env.Cluster, now: time.Now(), config: w.config,
		// Asked before the nodes are read, since it speaks of what came before it.
		allNodes:  w.env.Complete(events.KindNode) == nil,
		groups:    byName[events.Group](view),
		instances: byName[events.Instance](view),
	}
	if cluster := workers.Get[events.Cluster](view, events.Self).Value; cluster != nil {
		in.cluster = *cluster
	}

	invalid := map[string]*node{}
	for _, object := range workers.List[events.Node](view) {
		n := &node{Node: object.Value, name: object.Name}
		if n.Node == nil {
			n.Node, n.invalid, invalid[n.name] = &events.Node{}, true, n
		}
		if probe := workers.Get[events.Probe](view, n.name).Value; probe != nil && probe.Describes(n.Node) {
			n.verdict = probe.Verdict
		}
		in.nodes = append(in.nodes, n)
	}
	if len(invalid) > 0 {
		in.recallNodes(invalid)
	}
	for _, n := range in.nodes {
		n.id, n.idErr = providerid.Parse(n.ProviderID)
		n.scope = scopeOf(n.id, n.Node)
	}
	return in
}

// recallNodes keeps nodes whose events are invalid tied to their machines.
func (in *inputs) recallNodes(invalid map[string]*node) {
	for name, instance := range in.instances {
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

// stamp returns a time as it will read back from the stream.
func stamp(t time.Time) time.Time { return t.UTC().Truncate(time.Millisecond) }
