package findings

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/ports/nodes"
	"github.com/rollcall/rollcall/internal/producers/controlplane"
	"github.com/rollcall/rollcall/workers"
)

// The key of an incident says what holds it together. It is stored, so these
// must not change.
const (
	// keyOutage is the key of the cluster's outage.
	keyOutage = "outage"
	// keyNode and a name make the key of all that is wrong with a failing node.
	keyNode = "node/"
	// keyReason and a reason make the key of that finding on nodes that are up, or on load balancers.
	keyReason = "reason/"
	// keyControlPlane is the key of the control plane's components that are down.
	keyControlPlane = "controlplane"
	// keyFinding and its name make the key of any other finding.
	keyFinding = "finding/"
)

// draft is an open incident, with the findings that it has now.
type draft struct {
	id, key string
	// was is the incident as it is published, or the zero value.
	was      events.Incident
	findings []*events.OpenFinding
	// lead is the finding that the incident goes by. Nil means the most severe.
	lead  *events.OpenFinding
	nodes []string
	// lastJoined is when the trouble of its newest member began.
	lastJoined time.Time
}

// openIncidents returns the published incidents that are open, by key, oldest first.
func openIncidents(view workers.View) map[string][]workers.Object[events.Incident] {
	open := map[string][]workers.Object[events.Incident]{}
	for _, incident := range workers.List[events.Incident](view) {
		if incident.Value != nil && incident.Value.Open() {
			open[incident.Value.Key] = append(open[incident.Value.Key], incident)
		}
	}
	slices.SortStableFunc(open[keyOutage], replacedFirst)
	return open
}

// replacedFirst orders outages by which took over from which. Their ids do not
// tell, since an outage may have begun before the one that it replaces.
func replacedFirst(a, b workers.Object[events.Incident]) int {
	switch aOver, bOver := !a.Value.Recovered.IsZero(), !b.Value.Recovered.IsZero(); {
	case aOver && !bOver:
		return -1
	case bOver && !aOver:
		return 1
	}
	return a.Time.Compare(b.Time)
}

// newestOpen returns the latest published incident with this key that is open, or nil.
func (g *gathering) newestOpen(key string) *workers.Object[events.Incident] {
	if all := g.open[key]; len(all) > 0 {
		return &all[len(all)-1]
	}
	return nil
}

// assignIncidents gives each finding its incident.
func (g *gathering) assignIncidents() {
	if o := g.outage; o != nil && o.finding != nil {
		d := g.draftOf(keyOutage, o.incident, o.wait(nil).From, o.finding.Wait.From)
		d.lead, d.nodes = o.finding, namesOf(o.members)
		d.add(o.finding)
		for _, f := range o.members {
			d.lastJoined = later(d.lastJoined, f.since)
		}
	}
	for node := range g.byNode {
		g.assignNode(node)
	}

	rest := g.set.sorted()
	slices.SortStableFunc(rest, func(a, b *events.OpenFinding) int { return a.Since.Compare(b.Since) })
	for _, f := range rest {
		if f.MergedInto == "" && f.Incident == "" {
			g.assignOther(f)
		}
	}
	for _, f := range rest {
		if f.MergedInto != "" {
			f.Incident = g.set.root(f).Incident
		}
	}
}

// assignNode makes one incident of a failing node's findings.
func (g *gathering) assignNode(node string) {
	failure := g.failureOf(node)
	if failure == nil || failure.MergedInto != "" {
		return
	}
	d := g.draftOf(keyNode+node, g.newestOpen(keyNode+node), failure.Since)
	d.nodes = []string{node}
	for _, f := range g.effectsOn(node, failure.Since) {
		if f.MergedInto == "" && g.listing(keyReason+f.Reason, node) == nil {
			d.add(f)
		}
	}
	if failure.Incident == "" {
		d.add(failure)
	}
	if slices.MinFunc(d.findings, leadingFirst).Severity == failure.Severity {
		d.lead = failure
	}
}

// assignOther finds the incident of a finding that states no node's failure.
func (g *gathering) assignOther(f *events.OpenFinding) {
	if f.Kind == events.KindService && f.Severity == events.SeverityCritical {
		g.assignBalancer(f)
		return
	}
	node := NodeOf(g.View, f.Finding)
	if node == "" {
		key := keyFinding + Name(f.Finding)
		if controlplane.IsDown(f.Reason) {
			key = keyControlPlane
		}
		published := g.newestOpen(key)
		if d := cmp.Or(g.stillWithNode(f), g.causedByNode(f)); d != nil && published == nil {
			d.add(f)
			if f.Reason == nodes.ReasonNoUsableNode || followsFromFailures(f) && f.Severity == events.SeverityCritical {
				d.lead = f // it matters more than the node that brought it about
			}
			return
		}
		if g.newest[key] == nil {
			g.newest[key] = g.draftOf(key, published, f.Since)
		}
		g.newest[key].add(f)
		return
	}

	key := keyReason + f.Reason
	d := g.newest[key]
	if listing := g.listing(key, node); listing != nil {
		d = g.draftOf(key, listing, f.Since)
	} else if published := g.newestOpen(key); published != nil && !f.Since.After(published.Value.LastJoined.Add(joinWindow)) {
		d = g.draftOf(key, published, f.Since)
	} else if d == nil || f.Since.After(d.lastJoined.Add(joinWindow)) {
		d = g.draftOf(key, nil, f.Since)
	}
	g.newest[key] = d
	d.add(f)
	d.nodes = append(d.nodes, node)
	d.lastJoined = later(d.lastJoined, f.Since)
}

// listing returns the open incident with this key that names a node, or nil.
func (g *gathering) listing(key, node string) *workers.Object[events.Incident] {
	for i, incident := range g.open[key] {
		if _, found := slices.BinarySearch(incident.Value.Nodes, node); found {
			return &g.open[key][i]
		}
	}
	return nil
}

// stillWithNode returns the node's incident that a finding on its cluster or pool has
// joined, or nil. Such a finding ends a little later than the node's failure does, and
// must not page by itself meanwhile.
func (g *gathering) stillWithNode(f *events.OpenFinding) *draft {
	published := workers.Get[events.OpenFinding](g.View, Name(f.Finding)).Value
	if published == nil {
		return nil
	}
	incident := workers.Get[events.Incident](g.View, published.Incident)
	if incident.Value == nil || !incident.Value.Open() || !strings.HasPrefix(incident.Value.Key, keyNode) {
		return nil
	}
	return g.draftOf(incident.Value.Key, &incident)
}

// causedByNode returns the incident of the failing node that has just brought
// about a finding on its cluster or pool, or nil. That is the last node that
// could run pods, one of the control plane, or one that the network depends on.
func (g *gathering) causedByNode(f *events.OpenFinding) *draft {
	aboutControlPlane := f.Severity == events.SeverityCritical && (f.Kind == events.KindCluster || f == g.lost)
	if !aboutControlPlane && !followsFromFailures(f) && f.Reason != nodes.ReasonNoUsableNode && f.Reason != nodes.ReasonPoolUnusable {
		return nil
	}
	for _, failure := range slices.Backward(g.failures()) {
		d := g.drafts[failure.finding.Incident]
		if d == nil || d.key == keyOutage || f.Since.Sub(failure.since).Abs() > 2*leadTime {
			continue
		}
		node := workers.Get[events.Node](g.View, failure.node).Value
		if node == nil {
			continue
		}
		_, isControlPlane := node.Labels["node-role.kubernetes.io/control-plane"]
		switch {
		case f.Reason == nodes.ReasonPoolUnusable:
			if f.Name == failure.pool {
				return d
			}
		case f.Reason == nodes.ReasonNoUsableNode, isControlPlane, followsFromFailures(f):
			return d
		}
	}
	return nil
}

// draftOf returns the draft that goes on with a published incident. Without one,
// it begins a new incident, at the first of the times that is not zero.
func (g *gathering) draftOf(key string, published *workers.Object[events.Incident], opened ...time.Time) *draft {
	d := &draft{key: key}
	if published != nil {
		d.id, d.was = published.Name, *published.Value
	} else {
		d.was.Opened = cmp.Or(opened...)
		d.id = g.newID(key, d.was.Opened)
	}
	if g.drafts[d.id] == nil {
		d.lastJoined = later(d.was.LastJoined, d.was.Opened)
		g.drafts[d.id] = d
	}
	return g.drafts[d.id]
}

// newID returns an id that every process would choose, that sorts by time, and
// that no closed incident has.
func (g *gathering) newID(key string, opened time.Time) string {
	for attempt := 0; ; attempt++ {
		sum := sha256.Sum256(fmt.Appendf(nil, "%s\x00%s\x00%d\x00%d", g.Cluster, key, opened.UnixMilli(), attempt))
		id := fmt.Sprintf("%s-%x", opened.UTC().Format(idLayout), sum[:3])
		taken := g.drafts[id] != nil && g.drafts[id].key != key
		if !taken && g.View.Get(events.KindIncident, id) == nil {
			return id
		}
	}
}

func (d *draft) add(f *events.OpenFinding) {
	f.Incident = d.id
	d.findings = append(d.findings, f)
}
