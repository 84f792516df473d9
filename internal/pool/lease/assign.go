package lease

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// candidate is a live member of a pool.
type candidate struct {
	id string
	// process is the one that it runs in. It is empty for a member of the first release.
	process string
	// clusters are the only ones that it serves. Empty means all.
	clusters []string
	declined []string
}

func (c candidate) equal(other candidate) bool {
	return c.id == other.id && slices.Equal(c.clusters, other.clusters) && slices.Equal(c.declined, other.declined)
}

// manyClusters is how many clusters a pool needs for each member before it stops
// splitting them. Shares then differ by a quarter at most.
const manyClusters = 4

// assign returns the id of the member that should own each unit, given who has
// claimed each now, and the [contents.homes] of the clusters. Every member computes
// this for itself, so the result depends on the arguments alone.
func assign(
	clusters []string, partitions int, members []candidate, reserved map[string]bool, claimed map[unit]string, homes map[string]string,
) map[unit]string {
	// Work is balanced within a batch: all the clusters that have the same candidates.
	type batch struct {
		members  []candidate
		clusters []string
	}
	batches := map[string]batch{}
	for _, cluster := range clusters {
		candidates := eligible(cluster, members, reserved[cluster])
		var key strings.Builder
		for _, m := range candidates {
			key.WriteString(m.id + " ")
		}
		batches[key.String()] = batch{candidates, append(batches[key.String()].clusters, cluster)}
	}

	// A claim outranks any hash, so a join moves only the newcomer's share.
	byMember := func(u unit, m candidate) uint64 { return rank(hash(m.id, u), claimed[u] == m.id) }
	byProcess := func(u unit, m candidate) uint64 {
		return rank(rank(hash(m.process, u), claimed[u] == m.id), homes[u.cluster] == m.process)
	}
	owners := map[unit]string{}
	for _, b := range batches {
		// A member of the first release would go on splitting, and all must agree.
		older := slices.ContainsFunc(b.members, func(m candidate) bool { return m.process == "" })
		switch {
		case len(b.clusters) >= manyClusters*len(b.members) && !older:
			// Each cluster goes to one process for all roles and partitions, so that
			// no other has to hold it in memory.
			for first, owner := range spread(units(b.clusters, 1), b.members, byProcess) {
				for p := range partitions {
					owners[unit{first.cluster, p}] = owner
				}
			}
		case partitions == 1:
			maps.Copy(owners, spread(units(b.clusters, 1), b.members, byMember))
		default:
			for _, cluster := range b.clusters {
				maps.Copy(owners, spread(units([]string{cluster}, partitions), b.members, byMember))
			}
		}
	}
	return owners
}

func units(clusters []string, partitions int) (all []unit) {
	for _, cluster := range clusters {
		for p := range partitions {
			all = append(all, unit{cluster, p})
		}
	}
	return all
}

func hash(name string, u unit) uint64 {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %d %s", name, u.partition, u.cluster))
	return binary.BigEndian.Uint64(sum[:])
}

// rank returns a score that is above all others if preferred, and otherwise keeps
// the order of score.
func rank(score uint64, preferred bool) uint64 {
	if preferred {
		return score>>1 | 1<<63
	}
	return score >> 1
}

// homes returns, for each cluster, the process among members' that works on it in
// another role. A role follows only those that sort before it, and of them the
// first, so that no two roles chase each other.
func (c *contents) homes(role string, members []candidate) map[string]string {
	processes := map[string]string{} // by member id
	for _, beat := range c.heartbeats {
		if slices.ContainsFunc(members, func(m candidate) bool { return m.process == beat.Process }) {
			processes[beat.ID] = beat.Process
		}
	}
	homes, followed := map[string]string{}, map[string]string{}
	for _, claim := range c.claims {
		process := processes[claim.Owner]
		if process != "" && claim.Partition == 0 && claim.Role < cmp.Or(followed[claim.Cluster], role) {
			homes[claim.Cluster], followed[claim.Cluster] = process, claim.Role
		}
	}
	return homes
}

// eligible returns the members that name a cluster or, if none does and it is
// not reserved, those that serve all.
func eligible(cluster string, members []candidate, reserved bool) []candidate {
	var named, general []candidate
	for _, m := range members {
		if len(m.clusters) == 0 {
			general = append(general, m)
		} else if slices.Contains(m.clusters, cluster) && !slices.Contains(m.declined, cluster) {
			named = append(named, m)
		}
	}
	if len(named) > 0 || reserved {
		return named
	}
	return general
}

// spread is rendezvous hashing, capped so that shares differ by one at most.
// Uncapped, four members would share 16 partitions at 67% of linear.
func spread(units []unit, members []candidate, score func(unit, candidate) uint64) map[unit]string {
	if len(members) == 0 {
		return nil
	}
	type pair struct {
		unit  unit
		id    string
		score uint64
	}
	pairs := make([]pair, 0, len(units)*len(members))
	for _, u := range units {
		for _, m := range members {
			pairs = append(pairs, pair{u, m.id, score(u, m)})
		}
	}
	slices.SortFunc(pairs, func(a, b pair) int { return cmp.Or(cmp.Compare(b.score, a.score), strings.Compare(a.id, b.id)) })

	fair, extra := len(units)/len(members), len(units)%len(members)
	owners, load := map[unit]string{}, map[string]int{}
	for _, p := range pairs {
		if _, taken := owners[p.unit]; taken || load[p.id] > fair || load[p.id] == fair && extra == 0 {
			continue
		}
		if load[p.id] == fair {
			extra--
		}
		owners[p.unit] = p.id
		load[p.id]++
	}
	return owners
}
