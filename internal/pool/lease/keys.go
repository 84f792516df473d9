// Package lease decides who owns which keys. Members of a pool keep heartbeats
// and claims in a JetStream key-value bucket; each works out the same
// assignment, and takes its part by compare-and-set.
//
// Every key of the bucket begins with a cluster, so that NATS permissions can
// confine a member to one:
//
//	<cluster>.member.<id>             a heartbeat; under _fleet unless it serves one cluster
//	_fleet.member.<id>.hub            the same, in a role that no spoke runs
//	<cluster>.claim.<role>.<number>   the id of the member that owns this partition
//	<cluster>.reserved.<role>         only members that name the cluster may serve it
package lease

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/pool/roster"
	"github.com/rollcall/rollcall/internal/stream"
)

// heartbeat is the value of a member key.
type heartbeat struct {
	roster.Entry
	// ID names one incarnation of the member.
	ID string `json:"id"`
	// Process is the same for all members that share a view. The first release has none.
	Process string `json:"process,omitempty"`
	// Declined are clusters that the member names but will not serve for now.
	Declined []string `json:"declined,omitempty"`

	subject  string
	sequence uint64
	body     []byte
}

// claim is the value of a claim key. It does not expire: it is void when its
// owner's heartbeat has lapsed.
type claim struct {
	Role      string `json:"role"`
	Cluster   string `json:"cluster"`
	Partition int    `json:"partition"`
	// Owner is a heartbeat's ID, or empty for a claim that was released.
	Owner string `json:"owner"`

	sequence uint64
}

// reservation is the value of a reserved key.
type reservation struct {
	Cluster string `json:"cluster"`
	Role    string `json:"role"`
	Lifted  bool   `json:"lifted,omitempty"`
}

// unit is what one member owns at a time, within a role.
type unit struct {
	cluster   string
	partition int
}

// SpokeRole reports whether a role is one that runs in the cluster that it serves.
func SpokeRole(role string) bool {
	return role == roster.RoleWatch || role == "nodeprobe" || role == "network"
}

// memberSubject returns the subject of a heartbeat. Those of the hub's own roles list
// every cluster, so they get a subject that spokes can leave out: to send them to each
// would cost the square of the fleet's size.
func memberSubject(role string, clusters []string, id string) string {
	switch {
	case len(clusters) == 1:
		return stream.LeasePrefix + Token(clusters[0]) + ".member." + id
	case SpokeRole(role):
		return stream.LeasePrefix + events.Fleet + ".member." + id
	}
	return stream.LeasePrefix + events.Fleet + ".member." + id + ".hub"
}

func claimSubject(role string, u unit) string {
	return stream.LeasePrefix + Token(u.cluster) + ".claim." + role + "." + strconv.Itoa(u.partition)
}

func (r reservation) subject() string {
	return stream.LeasePrefix + Token(r.Cluster) + ".reserved." + r.Role
}

// keyToken returns the first token of a subject's key: a cluster's [Token].
func keyToken(subject string) string {
	token, _, _ := strings.Cut(strings.TrimPrefix(subject, stream.LeasePrefix), ".")
	return token
}

// keyType returns the second token of a subject's key: member, claim or reserved.
func keyType(subject string) string {
	_, rest, _ := strings.Cut(strings.TrimPrefix(subject, stream.LeasePrefix), ".")
	token, _, _ := strings.Cut(rest, ".")
	return token
}

func clusterFilter(cluster string) string { return stream.LeasePrefix + Token(cluster) + ".>" }

// filters selects the keys of some clusters and of the fleet, or all.
func filters(clusters []string) []string {
	if len(clusters) == 0 {
		return []string{stream.LeasePrefix + ">"}
	}
	list := []string{clusterFilter(events.Fleet)}
	for _, cluster := range clusters {
		list = append(list, clusterFilter(cluster))
	}
	slices.Sort(list)
	return slices.Compact(list)
}

// spokeFilters is [filters], less the fleet's keys that no [SpokeRole] has a use for.
func spokeFilters(clusters []string) []string {
	list := filters(clusters)
	if i := slices.Index(list, clusterFilter(events.Fleet)); i >= 0 {
		list[i] = stream.LeasePrefix + events.Fleet + ".member.*"
	}
	return list
}

// Token returns a cluster's name as it stands in the bucket's keys, which allow
// fewer bytes than subjects do. The others are written =XX.
func Token(cluster string) string {
	var token strings.Builder
	for _, c := range []byte(cluster) {
		if 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '-' || c == '_' || c == '/' {
			token.WriteByte(c)
		} else {
			fmt.Fprintf(&token, "=%02X", c)
		}
	}
	return token.String()
}
