package report

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/ports/beacons"
)

// ReachMatrix sums up the paths between a cluster's nodes, by zone and by pool.
type ReachMatrix struct {
	Cluster string `json:"cluster"`
	// Checked is false for a cluster without beacons, whose lists are empty.
	Checked bool `json:"checked"`
	// Stale says why no path is known.
	Stale *Stale `json:"stale,omitempty"`
	Zones Matrix `json:"zones"`
	Pools Matrix `json:"pools"`
}

// Matrix has a cell for each pair of groups between which a path is tried.
type Matrix struct {
	// Groups are sorted by name, and Cells by From and To.
	Groups []MatrixGroup `json:"groups"`
	Cells  []MatrixCell  `json:"cells"`
}

// MatrixGroup is a zone or a pool. The nodes that have none make one with no name.
type MatrixGroup struct {
	Name  string `json:"name"`
	Nodes int    `json:"nodes"`
	// Failing counts the nodes that are themselves at fault.
	Failing int `json:"failing"`
}

// MatrixCell counts the paths from one group to another.
type MatrixCell struct {
	From string `json:"from"`
	To   string `json:"to"`
	// State is ok, degraded, down or unknown. It goes by Pass and Fail.
	State   string `json:"state"`
	Pass    int    `json:"pass"`
	Fail    int    `json:"fail"`
	Unknown int    `json:"unknown"`
	// AtFault counts the failing paths that a node's own fault explains.
	// They are not in Fail, so that one broken node does not mark its whole zone.
	AtFault int `json:"atFault"`
}

// ReachMatrix returns the matrix of one cluster.
func (s *State) ReachMatrix(cluster string) ReachMatrix {
	c := s.scope(cluster)
	reaches := c.reaches("")
	m := ReachMatrix{Cluster: cluster, Checked: !beacons.SwitchedOff(c)}
	if m.Checked {
		m.Stale = cmp.Or(c.unserved(roleNetwork, events.Self), c.unlisted(events.KindNode))
	}
	m.Zones = matrixBy(reaches, func(r *Reach) string { return r.Zone })
	m.Pools = matrixBy(reaches, func(r *Reach) string { return r.Pool })
	return m
}

func matrixBy(reaches []Reach, groupOf func(*Reach) string) Matrix {
	byName := make(map[string]*Reach, len(reaches))
	for i, r := range reaches {
		byName[r.Name] = &reaches[i]
	}
	groups, cells := map[string]MatrixGroup{}, map[[2]string]MatrixCell{}
	for _, from := range byName {
		name := groupOf(from)
		groups[name] = groups[name].with(from)
		for _, path := range from.Paths {
			if to := byName[path.To]; to != nil {
				pair := [2]string{name, groupOf(to)}
				cells[pair] = cells[pair].with(path, from.explainsFailure() || to.explainsFailure())
			}
		}
	}

	m := Matrix{Groups: []MatrixGroup{}, Cells: []MatrixCell{}}
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		group := groups[name]
		group.Name = name
		m.Groups = append(m.Groups, group)
	}
	for pair, cell := range cells {
		cell.From, cell.To, cell.State = pair[0], pair[1], cell.state()
		m.Cells = append(m.Cells, cell)
	}
	slices.SortFunc(m.Cells, func(a, b MatrixCell) int { return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.To, b.To)) })
	return m
}

// explainsFailure reports whether the node accounts for a failing path that it is at an end of.
func (r *Reach) explainsFailure() bool {
	return r.Outcome == events.OutcomeFail && r.Layer != events.LayerService && r.Layer != events.LayerDNS
}

func (g MatrixGroup) with(r *Reach) MatrixGroup {
	g.Nodes++
	if r.Outcome == events.OutcomeFail {
		g.Failing++
	}
	return g
}

func (c MatrixCell) with(path events.Path, explained bool) MatrixCell {
	switch {
	case path.Outcome == events.OutcomePass:
		c.Pass++
	case path.Outcome != events.OutcomeFail:
		c.Unknown++
	case explained:
		c.AtFault++
	default:
		c.Fail++
	}
	return c
}

func (c MatrixCell) state() string {
	switch {
	case c.Pass > 0 && c.Fail > 0:
		return "degraded"
	case c.Pass > 0:
		return "ok"
	case c.Fail > 0:
		return "down"
	}
	return "unknown"
}
