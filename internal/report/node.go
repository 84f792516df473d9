package report

import (
	"cmp"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/adapters/providerid"
	"github.com/rollcall/rollcall/internal/ports/nodes"
	"github.com/rollcall/rollcall/workers"
)

// Node is a node with its verdict. The verdict rests on the prober and Ready on
// the watch, so either can be unknown while the other holds: an outage of the
// API server does not empty the list of healthy nodes.
type Node struct {
	Meta
	events.Node
	// UID, Pool and Ready stand here so that they show even when empty.
	UID   string        `json:"uid"`
	Pool  string        `json:"pool"`
	Ready events.Status `json:"ready"`
	// LastReady is what Ready was before it went stale.
	LastReady events.Status `json:"lastReady,omitempty"`
	// Instance is the key of its machine, from its provider ID.
	Instance string `json:"instance"`
	// Verdict is healthy, unhealthy, unreachable, draining or unknown.
	Verdict events.Verdict `json:"verdict"`
	// LastVerdict is what Verdict was before it went stale.
	LastVerdict events.Verdict `json:"lastVerdict,omitempty"`
	// Reason says why in a CamelCase word, and Message in a sentence.
	Reason  string `json:"reason"`
	Message string `json:"message,omitempty"`
	// Since is when the verdict began.
	Since time.Time `json:"since"`
	// Planned is set while planned work covers the node.
	Planned events.Planned `json:"planned,omitzero"`

	// probe is the result behind the verdict, stale or not. It may be nil.
	probe *events.Probe
}

func nodeKind() Kind {
	return Kind{
		Plural: "nodes", Singular: "node", Aliases: []string{"no"}, Event: events.KindNode,
		Reads: []events.Kind{events.KindNode, events.KindProbe, events.KindSync}, ByName: true,
		lister: spec[Node]{
			items:  (*scope).nodes,
			labels: func(n Node) map[string]string { return n.Labels },
			filters: []filter[Node]{
				by("verdict", func(n Node) events.Verdict { return n.Verdict },
					events.VerdictHealthy, events.VerdictUnhealthy, events.VerdictUnreachable, events.VerdictDraining, events.VerdictUnknown),
				by("ready", func(n Node) events.Status { return n.Ready }, events.StatusTrue, events.StatusFalse, events.StatusUnknown),
				by("pool", func(n Node) string { return n.Pool }),
				by("zone", func(n Node) string { return n.Zone }),
				by("reason", func(n Node) string { return n.Reason }),
			},
			columns: []column[Node]{
				nameCol[Node](),
				col("READY", func(n Node) Cell { return lastKnown(n.Ready, n.LastReady) }),
				col("VERDICT", func(n Node) Cell { return lastKnown(n.Verdict, n.LastVerdict) }),
				col("REASON", func(n Node) Cell { return textCell(n.reasonText()) }),
				col("SINCE", func(n Node) Cell { return age(n.Since) }),
				col("POOL", func(n Node) Cell { return textCell(n.Pool) }),
				col("AGE", func(n Node) Cell { return age(n.Created) }),
				wideCol("ZONE", func(n Node) Cell { return textCell(n.Zone) }),
				wideCol("ADDRESS", func(n Node) Cell { return textCell(n.address()) }),
				wideCol("VERSION", func(n Node) Cell { return textCell(n.KubeletVersion) }),
				wideCol("INSTANCE", func(n Node) Cell { return textCell(n.Instance) }),
				wideCol("MESSAGE", func(n Node) Cell { return textCell(n.Message) }),
			},
		},
	}
}

// nodes returns the cluster's nodes, or the one with this name.
func (c *scope) nodes(name string) []Node {
	records := c.records(events.KindNode, name)
	nodes := make([]Node, len(records))
	for i, record := range records {
		nodes[i] = c.node(workers.Decode[events.Node](record))
	}
	return nodes
}

func (c *scope) node(object workers.Object[events.Node]) Node {
	n := c.judged(object)
	n.Instance = providerid.Key(n.ProviderID)
	return n
}

// judged returns a node without its Instance, which is slow to parse, for those who only count.
func (c *scope) judged(object workers.Object[events.Node]) Node {
	node := valueOf(object)
	n := Node{
		Meta: Meta{Cluster: c.Name, Name: object.Name},
		Node: node, UID: node.UID, Pool: node.Pool, Ready: cmp.Or(node.Ready, events.StatusUnknown),
		Verdict: events.VerdictUnknown, Reason: nodes.ReasonNotProbed, Message: "No prober has reached a verdict yet.", Since: object.Time.UTC(),
	}
	n.Stale = c.unlisted(events.KindNode)
	if n.Stale != nil {
		n.Ready, n.LastReady = events.StatusUnknown, node.Ready
	}

	probe := workers.Get[events.Probe](c, n.Name)
	if p := probe.Value; p != nil && (object.Value == nil || p.Describes(object.Value)) {
		n.probe = p
		n.Verdict, n.Reason, n.Message = p.Verdict, p.Reason, p.Message
		n.Since = cmp.Or(p.Since, probe.Time)
		if nodes.ToldByNode(p.Reason) { // the Node may have said so long before rollcall first looked
			n.Since = cmp.Or(p.FailingSince, n.Since)
		}
	}
	// Planned work goes on through a reboot, which outdates the rest of a verdict.
	if p := probe.Value; p != nil && p.UID == node.UID {
		n.Planned = p.Planned
	}
	if stale := cmp.Or(invalid(object), invalid(probe), c.unserved(roleNodeProbe, n.Name)); stale != nil {
		n.Planned = events.Planned{}
		if n.probe != nil {
			n.LastVerdict = n.Verdict
		}
		n.Stale = stale
		n.Verdict, n.Reason, n.Message = events.VerdictUnknown, stale.Reason, stale.Message
		n.Since = cmp.Or(stale.Since, n.Since)
	}
	return n
}

// reasonText returns the reason, and what planned work covers the node.
func (n Node) reasonText() string {
	if n.Planned.By == "" {
		return n.Reason
	}
	return n.Reason + " (planned: " + n.Planned.By + ")"
}

// address returns the address that is probed, or else an IP address before a host name.
func (n Node) address() string {
	if n.probe != nil && n.probe.Address != "" {
		return n.probe.Address
	}
	for _, wanted := range []string{"InternalIP", "ExternalIP", ""} {
		for _, a := range n.Addresses {
			if a.Type == wanted || wanted == "" {
				return a.Address
			}
		}
	}
	return ""
}
