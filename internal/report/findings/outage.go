package findings

import (
	"fmt"
	"slices"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/ports/nodes"
	"github.com/rollcall/rollcall/internal/text"
	"github.com/rollcall/rollcall/workers"
)

const (
	// joinWindow is how long after an incident's newest member the next may
	// join. Without a limit, one node that is never repaired would keep the
	// incident open, and every later failure would join it and page nobody.
	joinWindow = 30 * time.Minute
	// leadTime is how long before a failure one of its effects may be noticed.
	leadTime = time.Minute
)

// outage is failures that belong together. A cluster has at most one.
type outage struct {
	extent
	// members are in order of time.
	members []failure
	// downSince is when the extent came to be down. It is zero if it is not.
	downSince time.Time
	// incident is the published one that the outage goes on with, or nil.
	incident *workers.Object[events.Incident]
	// finding stands for the members' findings.
	finding *events.OpenFinding
}

// mergeOutage finds the cluster's outage, if it has one, and adds its finding.
//
// Until an outage has outlasted the wait, it is judged afresh each time, so that
// nodes which restart together leave no trace. From then on it keeps its reason
// and its members until the last is well, so that a recovery pages nobody.
func (g *gathering) mergeOutage() {
	failures := g.failures()
	published := g.newestOpen(keyOutage)
	if len(failures) < 2 && g.blind == nil && published == nil {
		return
	}
	g.silenceAll() // what is silenced does not start the wait

	if published == nil || !published.Value.Confirmed {
		g.outage = g.form(failures)
		if g.outage != nil {
			g.outage.incident = published
			g.leaveOutPaged(g.outage)
		}
	} else {
		g.outage = g.extend(published, g.withExcusedMembers(failures, published.Value))
		g.replaceStale(failures)
	}
	if g.outage != nil {
		g.addFinding(g.outage)
	}
}

// form returns the outage that some of these failures make, or nil.
func (g *gathering) form(failures []failure) *outage {
	o := new(outage)
	o.extent, o.downSince = g.widest(failures)
	if !o.downSince.IsZero() {
		o.members = o.within(failures)
	} else {
		o.members = latestRun(failures)
		if len(o.members) == 0 {
			return nil
		}
	}
	if len(o.members) > 0 {
		o.grow(failures, o.members[0].since, o.members[len(o.members)-1].since, nil)
	}
	return o
}

// latestRun returns the latest failures that came one after the other and belong together.
func latestRun(failures []failure) []failure {
	end := len(failures)
	for start := end - 1; start >= 0; start-- {
		if start > 0 && failures[start].since.Sub(failures[start-1].since) <= joinWindow {
			continue
		}
		if belongTogether(failures[start:end]) {
			return failures[start:end]
		}
		end = start
	}
	return nil
}

// grow sets the members of an outage that began at opened, was last joined at
// lastJoined, and has had the named nodes. Failures outside its zone or pool join
// only once there are several: one or two are taken for trouble of their own.
func (o *outage) grow(failures []failure, opened, lastJoined time.Time, named []string) {
	var members, outside []failure
	for _, f := range failures {
		_, wasMember := slices.BinarySearch(named, f.node)
		inTime := !f.since.After(lastJoined.Add(joinWindow))
		switch {
		case !o.downSince.IsZero() && o.holds(f), inTime && wasMember:
			members = append(members, f)
		case !inTime || f.since.Before(opened):
			continue
		case o.holds(f):
			members = append(members, f)
		default:
			outside = append(outside, f)
			continue
		}
		lastJoined = later(lastJoined, f.since)
	}
	if len(outside) >= several {
		members = append(members, outside...)
		slices.SortFunc(members, earlierFirst)
	}
	o.members = members
}

// withExcusedMembers adds the nodes of an outage that got a marker of planned work
// after they had failed. They are still down, so the outage must not end for that.
func (g *gathering) withExcusedMembers(failures []failure, outage *events.Incident) []failure {
	all := slices.Clone(failures)
	for _, name := range outage.Nodes {
		f := g.failureOf(name)
		if f == nil || f.Severity == events.SeverityCritical || f.Since.After(outage.LastJoined) {
			continue
		}
		if node := workers.Get[events.Node](g.View, name).Value; node != nil {
			all = append(all, failure{node: name, zone: node.Zone, pool: node.Pool, since: f.Since, finding: f})
		}
	}
	slices.SortFunc(all, earlierFirst)
	return all
}

// extend returns what has become of a confirmed outage.
func (g *gathering) extend(published *workers.Object[events.Incident], failures []failure) *outage {
	was := published.Value
	o := &outage{extent: extent{was.Reason, was.Kind, was.Object}, incident: published}
	o.grow(failures, was.Opened, was.LastJoined, was.Nodes)

	// While it is down, whatever else fails there is part of it, however late.
	wider, since := g.widest(o.members)
	if outageRank[wider.reason] > outageRank[o.reason] {
		o.extent = wider
	}
	if wider == o.extent {
		o.downSince = since
	}
	o.grow(failures, was.Opened, was.LastJoined, was.Nodes)
	return o
}

// replaceStale starts a new outage, which takes over what is left of the present
// one, if failures that came too late to join it are an outage by themselves.
func (g *gathering) replaceStale(failures []failure) {
	old := g.outage
	isMember := map[string]bool{}
	for _, f := range old.members {
		isMember[f.node] = true
	}
	rest := slices.DeleteFunc(slices.Clone(failures), func(f failure) bool { return isMember[f.node] })
	if len(rest) < 2 {
		return
	}
	if o := g.form(rest); o != nil && len(o.members) > 0 && g.isDue(o.wait(nil)) {
		o.members = append(slices.Clone(o.members), old.members...)
		slices.SortFunc(o.members, earlierFirst)
		g.outage = o
	}
}

// leaveOutPaged keeps the nodes that have paged by themselves in their own
// incidents until the outage is due. Their pages must not be ended in favour of
// one that may never be sent.
func (g *gathering) leaveOutPaged(o *outage) {
	all := o.members
	o.members = slices.DeleteFunc(slices.Clone(all), func(f failure) bool {
		own := g.newestOpen(keyNode + f.node)
		return own != nil && own.Value.Confirmed && own.Value.Severity == events.SeverityCritical
	})
	if len(o.members) == 0 && o.downSince.IsZero() || g.isDue(o.wait(nil)) {
		o.members = all
	}
}

// isDue reports whether a wait has ended. If it is still running, the findings
// are gathered again when it ends.
func (g *gathering) isDue(wait events.Wait) bool {
	due, running := wait.Due(g.Wait)
	if running && due.After(g.Now) {
		g.next = earlier(g.next, due)
		return false
	}
	return running
}

// wait returns the moments from which the outage's wait is counted. others are
// the critical findings that it stands for besides those of its nodes.
func (o *outage) wait(others []*events.OpenFinding) events.Wait {
	found := slices.Clone(others)
	for _, f := range o.members {
		found = append(found, f.finding)
	}
	from := oldestAudible(found)
	if o.downSince.IsZero() {
		return events.Wait{From: from}
	}
	return events.Wait{From: from, OutageFrom: later(from, o.downSince)}
}

// oldestAudible returns the start of the oldest finding that no silence mutes,
// or of the oldest of all if all are muted.
func oldestAudible(found []*events.OpenFinding) time.Time {
	var audible, muted time.Time
	for _, f := range found {
		if f.Silenced() {
			muted = earlier(muted, f.Since)
		} else {
			audible = earlier(audible, f.Since)
		}
	}
	if audible.IsZero() {
		return muted
	}
	return audible
}

// addFinding adds the finding that stands for an outage, unless nothing is left of it.
func (g *gathering) addFinding(o *outage) {
	var effects []*events.OpenFinding
	for _, f := range o.members {
		effects = append(effects, g.effectsOn(f.node, f.since)...)
	}
	lasting, passing := g.clusterEffects(o)
	if len(o.members) == 0 && len(lasting) == 0 {
		return
	}
	wait := o.wait(lasting)
	o.finding = g.set.merge(events.Finding{
		Kind: o.kind, Name: o.name, Reason: o.reason, Severity: events.SeverityCritical,
		Message: g.describe(o, lasting), Since: wait.From,
	}, slices.Concat(effects, lasting, passing))
	o.finding.Wait = wait
}

// effectsOn returns the findings about a node that began with its failure or after.
func (g *gathering) effectsOn(node string, since time.Time) []*events.OpenFinding {
	return slices.DeleteFunc(slices.Clone(g.byNode[node]), func(f *events.OpenFinding) bool {
		return f.Since.Before(since.Add(-leadTime))
	})
}

// clusterEffects returns the findings about the cluster or a pool that an outage
// explains. The lasting ones are critical and keep the outage open, since they
// would otherwise page when its last node recovers.
func (g *gathering) clusterEffects(o *outage) (lasting, passing []*events.OpenFinding) {
	var began time.Time
	pools := map[string]bool{}
	for _, f := range o.members {
		began = earlier(began, f.since)
		pools[f.pool] = true
	}
	if o.incident != nil {
		began = earlier(began, o.incident.Value.Opened)
	}
	began = earlier(began, o.downSince)

	for _, f := range g.set.sorted() {
		aboutCluster := f.Kind == events.KindCluster || f.Kind == events.KindSync || f.Kind == events.KindProber
		isNew := !f.Since.Before(began.Add(-leadTime)) && f.Reason != ReasonInvalidEvent
		switch {
		case f.Reason == nodes.ReasonConditionsHeld, f.Reason == nodes.ReasonPoolUnusable && pools[f.Name]:
			passing = append(passing, f)
		case followsFromFailures(f) && f.Since.Sub(began).Abs() <= 2*leadTime:
			if f.Severity == events.SeverityCritical {
				lasting = append(lasting, f)
			} else {
				passing = append(passing, f)
			}
		case f.Severity != events.SeverityCritical:
			if o.wholeCluster() && (f == g.blind || f.Reason == ReasonWatchBroken && isNew) {
				passing = append(passing, f)
			}
		case f.Reason == nodes.ReasonNoUsableNode && isNew,
			o.reason == ReasonClusterUnreachable && f == g.lost,
			o.wholeCluster() && (f == g.blind || aboutCluster && isNew):
			lasting = append(lasting, f)
		}
	}
	return lasting, passing
}

const lookForCause = "Look for a cause that they share before looking at any one."

// advice is what an outage's message ends with while the outage is at its height.
var advice = map[string]string{
	ReasonNodesFailing:       lookForCause,
	ReasonClusterOutage:      lookForCause,
	ReasonClusterUnreachable: lookForCause,
	ReasonZoneDown:           "Suspect the zone or the network to it.",
	ReasonPoolDown:           "Suspect what changed in the pool: its image, its template or its quota.",
	ReasonNodesCutOff: "Their kubelets answer, but do not reach the API server. " +
		"Look on its side: its load balancer, its firewall, and the certificates that kubelets sign in with.",
}

// describe says how an outage stands now, which may be better than its reason says.
func (g *gathering) describe(o *outage, lasting []*events.OpenFinding) string {
	current, _ := g.widest(o.members)
	switch {
	case current.reason == ReasonClusterUnreachable:
		return "Neither the API server nor most nodes answer: the cluster is down, or rollcall has lost its route to it. " + g.lost.Message
	case g.wentDark():
		return g.blind.Message
	case len(o.members) == 0:
		return "No node is failing now. " + lasting[0].Message
	}

	inside := o.within(o.members)
	message := fmt.Sprintf("%d of %d nodes are failing", len(inside), g.census().size(o.extent))
	if len(inside) == 1 {
		message = fmt.Sprintf("1 of %d nodes is failing", g.census().size(o.extent))
	}
	if o.kind != events.KindCluster {
		message = fmt.Sprintf("In %s %s, %s", o.kind, o.name, message)
	}
	if elsewhere := len(o.members) - len(inside); elsewhere > 0 {
		message += fmt.Sprintf(", and %d elsewhere", elsewhere)
	}
	message += " (" + text.Some(namesOf(o.members), named) + ")."

	var before []string
	if o.incident != nil {
		before = o.incident.Value.Nodes
	}
	affected := union(before, namesOf(o.members))
	message += sharing(g.sharedBy(affected), o.extent)
	if 2*len(o.members) < len(affected) {
		return message + " The others have recovered or are gone."
	}
	return message + " " + advice[o.reason]
}

// namesOf returns the failing nodes' names, sorted.
func namesOf(failures []failure) []string {
	names := make([]string, len(failures))
	for i, f := range failures {
		names[i] = f.node
	}
	slices.Sort(names)
	return names
}

// union returns the names in either list, sorted.
func union(a, b []string) []string {
	all := slices.Concat(a, b)
	slices.Sort(all)
	return slices.Compact(all)
}
