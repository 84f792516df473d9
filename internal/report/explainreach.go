package report

import (
	"context"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/ports/beacons"
)

func (c *scope) explainReach(_ context.Context, e *Explanation) {
	e.about = append(e.about, c.ref(events.KindNode, e.Name))
	c.explainNetwork(e, e.Name)
	e.Next = append(e.Next, command(c.Name, "explain", "node", e.Name))
}

// explainNetwork shows whom a node reaches, and who reaches it. It adds nothing
// where the network is not checked.
func (c *scope) explainNetwork(e *Explanation, node string) {
	all := c.reaches("")
	i := slices.IndexFunc(all, func(r Reach) bool { return r.Name == node })
	if i < 0 {
		return
	}
	own := all[i]
	s := e.section("Network")
	s.field("Reach", lastKnown(own.Outcome, own.LastOutcome))
	s.field("Layer", textCell(own.Layer))
	s.field("Reason", textCell(own.Reason))
	if _, isNode := e.Item.(Node); !isNode { // a node's checklist has it
		s.field("Message", textCell(own.Message))
	}
	s.Table = pathsTable(own, all)

	// The cause of a doubt is a finding about the whole cluster.
	if also := e.also; beacons.FollowsFromFailures(own.Reason) {
		e.also = func(f Finding) bool { return f.Reason == own.Reason && f.Name == events.Self || also != nil && also(f) }
	}
}

// pathsTable has a row for each path to or from a node. It is nil if there is none.
func pathsTable(own Reach, all []Reach) *Table {
	t := newTable("FROM", "TO", "OUTCOME", "LAYER", "OTHER-END")
	var outgoing [][]Cell
	for _, other := range all {
		if path, tried := other.pathTo(own.Name); tried {
			t.add(pathRow(other.Name, path, other, own)...)
		}
		if path, tried := own.pathTo(other.Name); tried {
			outgoing = append(outgoing, pathRow(own.Name, path, other, own))
		}
	}
	t.Rows = append(t.Rows, outgoing...)
	if len(t.Rows) == 0 {
		return nil
	}
	return t
}

func (r Reach) pathTo(peer string) (path events.Path, tried bool) {
	i := slices.IndexFunc(r.Paths, func(p events.Path) bool { return p.To == peer })
	if i < 0 {
		return path, false
	}
	return r.Paths[i], true
}

func pathRow(from string, path events.Path, other, own Reach) []Cell {
	outcome, end := toned(path.Outcome), other.place()
	if other.Outcome == events.OutcomeFail {
		end += " (" + other.Reason + ")"
	}
	// A peer's fault is not amiss with this node.
	if other.explainsFailure() && !own.explainsFailure() {
		outcome.Tone = ToneMuted
	}
	return []Cell{textCell(from), textCell(path.To), outcome, textCell(path.Layer), textCell(strings.TrimSpace(end))}
}

// place returns zone/pool, or whichever of the two the node has.
func (r Reach) place() string { return strings.Trim(r.Zone+"/"+r.Pool, "/") }
