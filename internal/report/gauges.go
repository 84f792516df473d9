package report

import (
	"cmp"
	"maps"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/pool/roster"
	"github.com/rollcall/rollcall/workers"
)

// Gauges are one cluster in numbers, counted as get would list them.
type Gauges struct {
	// Nodes has every verdict, so that a count falls to zero and does not vanish.
	// It is nil for [events.Fleet].
	Nodes map[events.Verdict]int
	// Findings leaves out those that are silenced or merged into another.
	Findings map[FindingClass]int
	// Reach counts the nodes, and Paths the paths between them, by every outcome.
	// Both are nil where the network is not checked.
	Reach, Paths map[events.Outcome]int
	// Synced is when the cluster's objects were last known to be current, or zero.
	Synced time.Time
}

// FindingClass is what findings are counted by.
type FindingClass struct {
	Reason   string
	Severity events.Severity
}

// Gauges counts a cluster, or [events.Fleet].
func (s *State) Gauges(cluster string) Gauges {
	c := s.scope(cluster)
	g := Gauges{Findings: map[FindingClass]int{}, Synced: c.synced()}
	for _, f := range open(c.findings("")) {
		if !f.Silenced() {
			g.Findings[FindingClass{f.Reason, f.Severity}]++
		}
	}
	if cluster == events.Fleet {
		return g
	}
	g.Nodes = map[events.Verdict]int{
		events.VerdictHealthy: 0, events.VerdictUnhealthy: 0, events.VerdictUnreachable: 0,
		events.VerdictDraining: 0, events.VerdictUnknown: 0,
	}
	for _, record := range c.List(events.KindNode) {
		g.Nodes[c.judged(workers.Decode[events.Node](record)).Verdict]++
	}
	g.Reach, g.Paths = countOutcomes(c.reaches(""))
	return g
}

func countOutcomes(reaches []Reach) (nodes, paths map[events.Outcome]int) {
	if len(reaches) == 0 {
		return nil, nil
	}
	nodes = map[events.Outcome]int{events.OutcomePass: 0, events.OutcomeFail: 0, events.OutcomeUnknown: 0}
	paths = maps.Clone(nodes)
	for _, r := range reaches {
		nodes[r.Outcome]++
		for _, path := range r.Paths {
			paths[path.Outcome]++
		}
	}
	return nodes, paths
}

// synced is decided by the watch that is furthest behind. Only a cluster with
// no watch goes by its latest snapshot, since nobody is expected to renew one.
func (c *scope) synced() time.Time {
	var watched, published time.Time
	for _, sync := range workers.List[events.Sync](c) {
		var at time.Time
		switch value := valueOf(sync); {
		case value.State == events.SyncSnapshot:
			if sync.Time.After(published) {
				published = sync.Time
			}
			continue
		case value.State != events.SyncWatched:
			at = value.Since
		case c.Roster == nil:
			at = c.Now
		default:
			at = c.Roster.LastFresh(roster.RoleWatch, c.Name, events.Self)
		}
		at = cmp.Or(at, sync.Time)
		if watched.IsZero() || at.Before(watched) {
			watched = at
		}
	}
	return cmp.Or(watched, published)
}
