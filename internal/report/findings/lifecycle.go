package findings

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/text"
	"github.com/rollcall/rollcall/workers"
)

// maxNodeBytes limits an incident's list of nodes to half of what an event may hold.
const maxNodeBytes = 128 << 10

// incidents returns every incident that is open, or has just closed, by id.
func (g *gathering) incidents() map[string]events.Incident {
	all := map[string]events.Incident{}
	for id, d := range g.drafts {
		all[id] = g.ongoing(d)
	}
	for _, published := range g.open {
		for _, incident := range published {
			if g.drafts[incident.Name] == nil {
				all[incident.Name] = g.ending(*incident.Value)
			}
		}
	}
	return all
}

// ongoing returns an incident that has findings.
func (g *gathering) ongoing(d *draft) events.Incident {
	lead := cmp.Or(d.lead, slices.MinFunc(d.findings, leadingFirst))
	i := events.Incident{
		Key: d.key, Kind: lead.Kind, Object: lead.Name, Reason: lead.Reason, Severity: lead.Severity, Summary: lead.Message,
		Opened: d.was.Opened, LastJoined: d.lastJoined, Wait: lead.Wait,
	}
	g.setNodes(&i, d)
	if strings.HasPrefix(d.key, keyReason) && len(d.findings) > 1 {
		present := union(d.nodes, nil)
		i.Object = ""
		i.Summary = fmt.Sprintf("%s (%s).%s On %s: %s",
			text.Count(len(present), "node"), text.Some(present, named), sharing(i.Shared, extent{}), lead.Name, lead.Message)
	}

	// What a destination was told stands, although the trouble has lessened. No
	// wait runs meanwhile, so that nobody is told of it anew.
	worst := slices.DeleteFunc(slices.Clone(d.findings), func(f *events.OpenFinding) bool { return f.Severity != i.Severity })
	switch rise := i.Severity.Rank() - d.was.Severity.Rank(); {
	case d.was.Confirmed && rise < 0:
		i.Severity, i.Confirmed, i.Wait = d.was.Severity, true, events.Wait{}
	default:
		if d.key != keyOutage {
			i.Wait = events.Wait{From: oldestAudible(worst)}
		}
		i.Confirmed = d.was.Confirmed && rise == 0 || g.isDue(i.Wait)
	}

	if node, ok := strings.CutPrefix(d.key, keyNode); ok && i.Severity != events.SeverityCritical {
		probe := g.probeOf(node)
		i.Planned = d.was.Planned || probe != nil && probe.Planned.By != ""
	}
	// A lesser finding that is not muted must not page for a severe one that is.
	if !slices.ContainsFunc(worst, func(f *events.OpenFinding) bool { return !f.Silenced() }) {
		first := slices.MinFunc(worst, func(a, b *events.OpenFinding) int { return a.SilencedUntil.Compare(b.SilencedUntil) })
		i.SilencedBy, i.SilencedUntil = first.SilencedBy, first.SilencedUntil
	}
	g.chronicle(&i, d)
	return i
}

// setNodes lists the nodes that an incident has had, and says where they are.
func (g *gathering) setNodes(i *events.Incident, d *draft) {
	i.Nodes = slices.Clone(d.was.Nodes)
	size := 0
	for _, name := range i.Nodes {
		size += len(name) + len(`"",`)
	}
	more := 0
	for _, name := range union(d.nodes, nil) {
		if _, listed := slices.BinarySearch(d.was.Nodes, name); listed {
			continue
		}
		size += len(name) + len(`"",`)
		if size > maxNodeBytes {
			more++
		} else {
			i.Nodes = append(i.Nodes, name)
		}
	}
	slices.Sort(i.Nodes)
	i.MoreNodes = max(more, d.was.MoreNodes)
	// Nodes come back by being replaced or rolled back, which removes what they shared.
	subsiding := len(i.Nodes) == len(d.was.Nodes) && len(d.nodes) < len(i.Nodes)+i.MoreNodes
	i.Shared = d.was.Shared
	if !subsiding || len(i.Shared) == 0 {
		i.Shared = g.sharedBy(union(i.Nodes, d.nodes))
	}

	pools, zones := map[string]bool{}, map[string]bool{}
	i.Pool, i.Zone = d.was.Pool, d.was.Zone // if the nodes are gone
	for _, name := range i.Nodes {
		if node := workers.Get[events.Node](g.View, name).Value; node != nil {
			i.Pool, i.Zone = node.Pool, node.Zone
			pools[node.Pool], zones[node.Zone] = true, true
		}
	}
	if len(pools) > 1 {
		i.Pool = ""
	}
	if len(zones) > 1 {
		i.Zone = ""
	}
	switch i.Kind {
	case kindPool:
		i.Pool = i.Object
	case kindZone:
		i.Zone = i.Object
	}
}

// ending returns an open incident that has no findings left. Either another has
// taken them over, or it closes once it has stayed well for as long as the wait.
func (g *gathering) ending(i events.Incident) events.Incident {
	i.Wait, i.Spells = events.Wait{}, g.spells(i.Key, i.Spells, nil)
	if wider := g.takenOverBy(i); wider != "" && i.Recovered.IsZero() {
		i.MergedInto, i.Closed = wider, g.Now.UTC()
		return i
	}
	if i.Recovered.IsZero() {
		i.Recovered = g.Now.UTC()
		if i.Key == keyOutage && len(i.Nodes) > 0 {
			i.Summary = fmt.Sprintf("%s failed (%s).%s", text.Count(len(i.Nodes)+i.MoreNodes, "node"),
				text.Some(i.Nodes, named), sharing(i.Shared, extent{}))
		}
	}
	if g.isDue(events.Wait{From: i.Recovered}) {
		i.Closed = i.Recovered
		nameByCause(&i)
	}
	return i
}

// takenOverBy returns the id of the incident that now has what another was about.
func (g *gathering) takenOverBy(i events.Incident) string {
	if f := g.set[Name(events.Finding{Kind: i.Kind, Name: i.Object, Reason: i.Reason})]; f != nil {
		return f.Incident
	}
	for _, node := range i.Nodes {
		f := g.failureOf(node)
		if reason, ok := strings.CutPrefix(i.Key, keyReason); ok {
			f = g.set[Name(events.Finding{Kind: events.KindNode, Name: node, Reason: reason})]
		} else if f == nil && g.wentDark() {
			f = g.blind
		}
		// An outage is not taken over by one of its own nodes that fails again, or
		// that is now being removed.
		if f != nil && (i.Key != keyOutage || f.MergedInto != "") {
			return f.Incident
		}
	}
	return ""
}
