package report

import (
	"cmp"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/ports/beacons"
	"github.com/rollcall/rollcall/workers"
)

// Reach says whether a node carries traffic. Its name is the node's.
type Reach struct {
	Meta
	events.Reach
	// LastOutcome is what Outcome was before it went stale.
	LastOutcome events.Outcome `json:"lastOutcome,omitempty"`
	// Zone and Pool are the node's.
	Zone string `json:"zone,omitempty"`
	Pool string `json:"pool,omitempty"`

	labels map[string]string
}

func reachKind() Kind {
	return Kind{
		Plural: "reach", Singular: "reach", Aliases: []string{"reaches", "network"}, Event: events.KindReach,
		Reads: []events.Kind{events.KindReach, events.KindNode, events.KindCluster, events.KindSync},
		lister: spec[Reach]{
			items:  (*scope).reaches,
			labels: func(r Reach) map[string]string { return r.labels },
			worse:  func(a, b Reach) int { return outcomeRank[b.Outcome] - outcomeRank[a.Outcome] },
			filters: []filter[Reach]{
				by("outcome", func(r Reach) events.Outcome { return r.Outcome }, events.OutcomePass, events.OutcomeFail, events.OutcomeUnknown),
				by("layer", func(r Reach) events.Layer { return r.Layer }),
				by("pool", func(r Reach) string { return r.Pool }),
				by("zone", func(r Reach) string { return r.Zone }),
				by("reason", func(r Reach) string { return r.Reason }),
			},
			columns: []column[Reach]{
				nameCol[Reach](),
				col("OUTCOME", func(r Reach) Cell { return lastKnown(r.Outcome, r.LastOutcome) }),
				col("LAYER", func(r Reach) Cell { return textCell(r.Layer) }),
				col("REASON", func(r Reach) Cell { return textCell(r.Reason) }),
				col("REACHES", Reach.pathsCell),
				col("SINCE", func(r Reach) Cell { return age(r.Since) }),
				wideCol("ZONE", func(r Reach) Cell { return textCell(r.Zone) }),
				wideCol("POOL", func(r Reach) Cell { return textCell(r.Pool) }),
				wideCol("MESSAGE", func(r Reach) Cell { return textCell(r.Message) }),
			},
		},
	}
}

var outcomeRank = map[events.Outcome]int{events.OutcomeFail: 2, events.OutcomeUnknown: 1}

// reaches returns one item for each node, or for the one with this name. A cluster
// whose network is not checked has none.
func (c *scope) reaches(name string) []Reach {
	if beacons.SwitchedOff(c) {
		return nil
	}
	records := c.records(events.KindNode, name)
	all := make([]Reach, len(records))
	for i, record := range records {
		all[i] = c.reach(workers.Decode[events.Node](record))
	}
	return all
}

func (c *scope) reach(object workers.Object[events.Node]) Reach {
	node, result := valueOf(object), workers.Get[events.Reach](c, object.Name)
	r := Reach{
		Meta:  Meta{Cluster: c.Name, Name: object.Name, Stale: staleResult(c, result, roleNetwork, events.KindNode)},
		Reach: events.Reach{Outcome: events.OutcomeUnknown, Reason: "NotChecked", Message: "The network role has no result for the node yet."},
		Zone:  node.Zone, Pool: node.Pool, labels: node.Labels,
	}
	if result.Value != nil && result.Value.Describes(&node) {
		r.Reach = *result.Value
	}
	if r.Stale != nil {
		r.LastOutcome = r.Outcome
		r.Reach = events.Reach{Outcome: events.OutcomeUnknown, Reason: r.Stale.Reason, Message: r.Stale.Message, Since: cmp.Or(r.Stale.Since, r.Since)}
	}
	return r
}

// pathsCell says how many of its peers a node reaches. It is empty if nothing is known of any.
func (r Reach) pathsCell() Cell {
	counts := map[events.Outcome]int{}
	for _, p := range r.Paths {
		counts[p.Outcome]++
	}
	if counts[events.OutcomeUnknown] == len(r.Paths) {
		return Cell{}
	}
	return textf("%d/%d", counts[events.OutcomePass], len(r.Paths))
}
