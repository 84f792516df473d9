package report

import (
	"fmt"
	"slices"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/pool/roster"
	"github.com/rollcall/rollcall/internal/ports/beacons"
	"github.com/rollcall/rollcall/internal/report/findings"
	"github.com/rollcall/rollcall/internal/stream/view"
	"github.com/rollcall/rollcall/internal/text"
	"github.com/rollcall/rollcall/workers"
)

// roleNeed says what is lost without a role.
type roleNeed struct {
	role     string
	severity events.Severity
	loss     string
	// wanted says that every deployment is better off with the role, so that its
	// never having run is worth a note.
	wanted bool
}

var roleNeeds = []roleNeed{
	{roster.RoleWatch, events.SeverityCritical, "changes in Kubernetes go unseen", false},
	{roleNodeProbe, events.SeverityCritical, "nodes are not probed", true},
	{roleNetwork, events.SeverityWarning, "the network is not checked", false},
	{roleCapability, events.SeverityWarning, "capabilities are unknown", false},
	{roleHealthCheck, events.SeverityWarning, "health checks are neither audited nor repaired", false},
	{roleBalancer, events.SeverityWarning, "load balancers are not checked", false},
	{roleInstanceGroup, events.SeverityWarning, "groups and instances are unknown", false},
	{roleTriage, events.SeverityCritical, "nobody is notified of findings", true},
}

// Pipeline returns the findings of a cluster, or of [events.Fleet], that come
// from the roster and the stream's storage. It serves triage.Config.Pipeline.
func (s *State) Pipeline(cluster string) []events.Finding {
	c := s.scope(cluster)
	if s.Roster == nil {
		return append(findings.Recorded(c), c.pastFindings()...)
	}
	switch full := s.StreamFill >= view.FillFull; {
	case s.StorageFault != nil && cluster == events.Fleet:
		return []events.Finding{{
			Reason: findings.ReasonStorageFailing, Severity: events.SeverityCritical, Kind: findings.KindStream, Name: events.Self,
			Message: text.Sentence(s.StorageFault.Error()) + " Until that is mended, no other trouble is recorded or sent, and outside writes are held.",
		}}
	case full && cluster == events.Fleet:
		return []events.Finding{{
			Reason: findings.ReasonStreamFull, Severity: events.SeverityCritical, Kind: findings.KindStream, Name: events.Self,
			Message: "The stream is full, so changes are not recorded and outside writes are held. Raise --stream-max-bytes.",
		}}
	case full, s.StorageFault != nil:
		return nil // no worker can publish, so their absence is no fault of theirs
	}
	var found []events.Finding
	for _, d := range s.roleNeeds() {
		if f, ok := c.noWorker(d); ok {
			found = append(found, f)
		}
	}
	return found
}

// Unstorable returns the finding that nothing can be stored, with any silence that
// mutes it, or nil.
func (s *State) Unstorable() *events.OpenFinding {
	if s.StorageFault == nil {
		return nil
	}
	for _, f := range s.scope(events.Fleet).assess().Findings {
		if f.Reason == findings.ReasonStorageFailing {
			return &f
		}
	}
	return nil
}

// roleNeeds returns the built-in roles, and then any other that has had a member.
func (s *State) roleNeeds() []roleNeed {
	all := slices.Clone(roleNeeds)
	for _, role := range s.Roster.Roles() {
		if !slices.ContainsFunc(all, func(d roleNeed) bool { return d.role == role }) {
			all = append(all, roleNeed{role: role, severity: events.SeverityWarning, loss: "its results are unknown"})
		}
	}
	return all
}

// noWorker gives a cluster the finding if only it lacks a worker, and the fleet
// one finding if the whole pool is gone.
func (c *scope) noWorker(d roleNeed) (events.Finding, bool) {
	f := events.Finding{Reason: findings.ReasonNoWorker, Severity: d.severity, Kind: findings.KindRole, Name: d.role}
	if c.Name == events.Fleet {
		p := poolOf(c.Roster, d.role)
		if !p.gone(c.Roster.Now) {
			return f, false
		}
		f.Since = c.missedSince(d, p)
		f.Message = fmt.Sprintf("No %s worker is running, so %s. Start one with: rollcall run %[1]s", d.role, d.loss)
		if len(p.members) == 0 && d.wanted && len(c.View.Clusters(results[d.role])) == 0 {
			f.Severity = events.SeverityInfo // it may have been left out on purpose
		}
	} else {
		// The cluster's own members come first, since the whole pool may have thousands.
		f.Since = c.unservedSince(d, poolOf(c.servers(), d.role))
		if f.Since.IsZero() || poolOf(c.Roster, d.role).gone(c.Roster.Now) {
			return f, false
		}
		f.Message = fmt.Sprintf("No %s worker serves this cluster, or not all of it, so %s.", d.role, d.loss)
		if slices.Contains(c.Roster.Reserved[d.role], c.Name) {
			f.Message += " It is reserved for workers that name it with --cluster."
		}
	}
	return f, !f.Since.IsZero() && c.Roster.Now.Sub(f.Since) > findings.NoWorkerAfter
}

// missedSince returns since when any cluster has needed a pool that is gone, or
// the zero time.
func (s *State) missedSince(d roleNeed, p pool) time.Time {
	var first time.Time
	for _, name := range s.View.Clusters() {
		c := s.scope(name)
		if !c.needs(d, p) {
			continue
		}
		if !p.heard.IsZero() {
			return p.heard
		}
		// Of an outlined cluster with no sync and no cluster event, the arrival is not known.
		if arrival := c.arrival(); first.IsZero() || !arrival.IsZero() && arrival.Before(first) {
			first = arrival
		}
	}
	return first
}

// unservedSince returns since when some partition of the cluster has needed a
// worker and had none, or the zero time.
func (c *scope) unservedSince(d roleNeed, p pool) time.Time {
	var last time.Time
	if lastFresh := p.lastFresh(c.Name); lastFresh != nil {
		last = slices.MinFunc(lastFresh, time.Time.Compare)
	}
	switch {
	case c.Roster.Now.Sub(last) <= roster.FreshFor || !c.needs(d, p):
		return time.Time{}
	case last.IsZero():
		return c.arrival()
	}
	return last
}

// results names, for a role, a kind that it alone writes.
var results = map[string]events.Kind{
	roleNodeProbe: events.KindProbe, roleCapability: events.KindCapabilities, roleHealthCheck: events.KindHealthCheck,
	roleBalancer: events.KindBalancer, roleInstanceGroup: events.KindInstance, roleTriage: events.KindFinding,
}

// needs reports whether a cluster should have a worker of the role.
func (c *scope) needs(d roleNeed, p pool) bool {
	if d.role == roster.RoleWatch {
		return slices.ContainsFunc(workers.List[events.Sync](c), func(s workers.Object[events.Sync]) bool {
			return s.Value != nil && s.Value.State == events.SyncWatched
		})
	}
	if d.role == roleNetwork {
		return !beacons.SwitchedOff(c)
	}
	kinds := c.Kinds()
	if !slices.ContainsFunc(kinds, isInput) {
		return false
	}
	return d.wanted || p.lastFresh(c.Name) != nil || slices.Contains(kinds, results[d.role]) || slices.Contains(c.Roster.Reserved[d.role], c.Name)
}

func isInput(kind events.Kind) bool {
	return kind == events.KindCluster || kind == events.KindNode || kind == events.KindService || kind == events.KindCheckSpec
}

// arrival returns a time by which the cluster had certainly appeared.
func (c *scope) arrival() time.Time {
	var first time.Time
	for _, kind := range []events.Kind{events.KindCluster, events.KindSync, events.KindNode, events.KindService} {
		for _, record := range c.List(kind) {
			if first.IsZero() || record.Stored.Before(first) {
				first = record.Stored
			}
		}
		if !first.IsZero() {
			break
		}
	}
	return first.UTC()
}

// pool is what the roster says of one role.
type pool struct {
	members []roster.Entry
	// heard is the time of the latest heartbeat.
	heard time.Time
}

func poolOf(roster *roster.Roster, role string) pool {
	p := pool{members: roster.Pool(role)}
	for i := range p.members {
		if seen := p.members[i].Seen; seen.After(p.heard) {
			p.heard = seen.UTC()
		}
	}
	return p
}

// gone reports whether the pool is absent, and that concerns more than one cluster.
func (p pool) gone(now time.Time) bool {
	if now.Sub(p.heard) <= findings.NoWorkerAfter {
		return false
	}
	served := map[string]bool{}
	for _, m := range p.members {
		for cluster := range m.Fresh {
			served[cluster] = true
		}
		for _, v := range m.WasFresh {
			served[v.Cluster] = true
		}
	}
	delete(served, events.Fleet)
	return len(served) != 1
}

// lastFresh returns when each partition of a cluster was last fresh, or nil
// if none ever was.
func (p pool) lastFresh(cluster string) []time.Time {
	var last []time.Time
	note := func(m *roster.Entry, partitions uint64, at time.Time) {
		for i := 0; partitions != 0 && i < min(max(m.Partitions, 1), 64); i++ {
			if i == len(last) {
				last = append(last, time.Time{})
			}
			if partitions>>i&1 == 1 && at.After(last[i]) {
				last[i] = at.UTC()
			}
		}
	}
	for i := range p.members {
		m := &p.members[i]
		note(m, m.Fresh[cluster], m.Seen)
		for _, v := range m.WasFresh {
			if v.Cluster == cluster {
				note(m, v.Partitions, m.Seen.Add(-v.Ago))
			}
		}
	}
	return last
}
