// Package roster says which members of the pools are at work, and so which
// results are fresh. It needs no connection to NATS.
package roster

import (
	"slices"
	"sort"
	"time"
)

// FreshFor is how long results stay fresh after the last heartbeat that said so. It
// outlasts a NATS election and a failover, so that neither makes anything unknown.
const FreshFor = 20 * time.Second

// RoleWatch is the role of the producer that watches clusters. A watched sync
// holds only while that role reports the cluster as fresh.
const RoleWatch = "watch"

// RoleTriage is the role that publishes findings, and sums up its clusters on request.
const RoleTriage = "triage"

// Entry is a member of a pool, as its last heartbeat describes it.
type Entry struct {
	// Name is the process's name, for people.
	Name string `json:"name"`
	// Role is its pool.
	Role string `json:"role"`
	// Clusters are the only clusters that it serves. Empty means all.
	Clusters []string `json:"clusters,omitempty"`
	// Partitions is how many ways its role splits a cluster.
	Partitions int `json:"partitions"`
	// TTL is how long it may be silent before others take its work.
	TTL time.Duration `json:"ttl"`
	// Fresh has, for each cluster, a bit for each partition that the member
	// owns, has caught up with, and can publish results for. Its key in JSON,
	// and WasFresh's, must stay: members of different releases share a pool.
	Fresh map[string]uint64 `json:"vouches,omitempty"`
	// WasFresh is what was in Fresh until a moment ago. That still counts for
	// FreshFor, which covers a handover or a replay. It stays for longer while nobody
	// has had it fresh since.
	WasFresh []WasFresh `json:"vouched,omitempty"`
	// Queued is how many keys wait in its queues.
	Queued int `json:"queued"`
	// RecordsGaps says that the time after this member's work is unknown until another
	// takes it up. The first release's members do not say so.
	RecordsGaps bool `json:"recordsGaps,omitempty"`
	// Left says that the member has stopped.
	Left bool `json:"left,omitempty"`
	// Seen is the server's timestamp on the heartbeat.
	Seen time.Time `json:"-"`
}

// WasFresh names partitions of a cluster that a member has lately stopped
// reporting as fresh.
type WasFresh struct {
	Cluster    string `json:"cluster"`
	Partitions uint64 `json:"partitions"`
	// Ago is how long before the heartbeat it stopped.
	Ago time.Duration `json:"ago"`
}

// Roster says who is at work, and so which results are fresh.
type Roster struct {
	// Now is the time by the server's clock.
	Now time.Time
	// Members are sorted by role and name. They include those that have left or
	// gone silent, until the janitor removes them.
	Members []Entry
	// Reserved has, for each role, the clusters that only members which name
	// them may serve.
	Reserved map[string][]string

	// index is nil unless the roster is [Roster.Indexed].
	index *index
}

// Live returns the members that have not left and were heard from lately. One
// whose pool went on without it for its TTL has lost its work, and is left out.
func (r Roster) Live() []Entry {
	heard := map[string]time.Time{}
	for _, m := range r.Members {
		if m.Seen.After(heard[m.Role]) {
			heard[m.Role] = m.Seen
		}
	}
	return slices.DeleteFunc(slices.Clone(r.Members), func(m Entry) bool {
		silent := r.Now.Sub(m.Seen) > FreshFor
		replaced := m.TTL > 0 && heard[m.Role].Sub(m.Seen) >= m.TTL
		return m.Left || silent || replaced
	})
}

// Pool returns the members of a role, as a part of r.Members.
func (r Roster) Pool(role string) []Entry {
	first := sort.Search(len(r.Members), func(i int) bool { return r.Members[i].Role >= role })
	end := sort.Search(len(r.Members), func(i int) bool { return r.Members[i].Role > role })
	return r.Members[first:end:end]
}

// Roles returns the roles that have members, sorted.
func (r Roster) Roles() (roles []string) {
	for i := range r.Members {
		if role := r.Members[i].Role; i == 0 || role != r.Members[i-1].Role {
			roles = append(roles, role)
		}
	}
	return roles
}

// LastFresh returns when a member of role last reported the key with this name
// in this cluster as fresh, or the zero time.
func (r Roster) LastFresh(role, cluster, name string) time.Time {
	var last time.Time
	for m := range r.about(cluster) {
		if m.Role != role || !m.Seen.After(last) {
			continue
		}
		if at := m.lastFresh(cluster, Partition(name, m.Partitions), max(m.Partitions, 1)); at.After(last) {
			last = at
		}
	}
	return last
}

// fewMembers is how many are quicker to ask than to copy.
const fewMembers = 64

// Of returns a roster that gives the same answers about one cluster's keys, sooner.
// A fleet can have thousands of members, and it leaves out those that say nothing of it.
func (r Roster) Of(cluster string) Roster {
	if len(r.Members) <= fewMembers {
		return r
	}
	of := Roster{Now: r.Now, Reserved: r.Reserved}
	for m := range r.about(cluster) {
		if m.Fresh[cluster] != 0 || slices.ContainsFunc(m.WasFresh, func(v WasFresh) bool { return v.Cluster == cluster }) {
			of.Members = append(of.Members, *m)
		}
	}
	return of
}

// Fresh reports whether role's result for the key with this name can be
// believed. For a role with one partition the name does not matter.
func (r Roster) Fresh(role, cluster, name string) bool {
	return r.Now.Sub(r.LastFresh(role, cluster, name)) <= FreshFor
}
