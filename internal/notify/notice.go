package notify

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"time"

	"github.com/rollcall/rollcall/events"
)

// transition is what happened to a finding or an incident, as one destination sees it.
type transition string

const (
	opened   transition = "opened"
	updated  transition = "updated"
	silenced transition = "silenced"
	merged   transition = "merged"
	resolved transition = "resolved"
)

// notice is one thing to tell a destination. The ledger stores it as JSON, so
// fields may be added but not changed.
type notice struct {
	// ID is the same on every attempt, from every replica.
	ID string `json:"id"`
	// Transition is empty if there is nothing to tell.
	Transition transition `json:"transition"`
	Time       time.Time  `json:"time"`
	Cluster    string     `json:"cluster"`
	// Name is the name of the finding's event. It is empty for an incident, so
	// that a release which knows no incidents skips the entry.
	Name string `json:"name"`
	// Kind is set for a rollout, whose Name is that of its group.
	Kind events.Kind `json:"kind,omitempty"`
	// Finding is its last state, also when it has ended. An incident is put in
	// the same form, with its id in Finding.Incident.
	Finding events.OpenFinding `json:"finding"`

	// Labels are the cluster's.
	Labels map[string]string `json:"labels,omitempty"`
	Pool   string            `json:"pool,omitempty"`
	Zone   string            `json:"zone,omitempty"`
	// Impact says who was hit, if that is known.
	Impact string `json:"impact,omitempty"`
	// Key is the incident's [events.Incident.Key].
	Key string `json:"key,omitempty"`
	// AlertID is the id under which the destination first heard of the incident.
	// It differs from the incident's own once the stream has been wiped.
	AlertID string `json:"alertId,omitempty"`

	// before is what the destination was told last, or nil.
	before *notice
	// due is when the notice may be sent. Zero means at once.
	due time.Time
	// link is the address of the page at the notice's moment, if that is known.
	link string
	// test marks a notice that a person has asked for.
	test bool
}

func (n notice) isIncident() bool { return n.Name == "" }

func (n notice) ref() events.Ref {
	if n.isIncident() {
		return incidentRef(n.Cluster, n.Finding.Incident)
	}
	return events.Ref{Cluster: n.Cluster, Kind: cmp.Or(n.Kind, events.KindFinding), Name: n.Name}
}

func incidentRef(cluster, id string) events.Ref {
	return events.Ref{Cluster: cluster, Kind: events.KindIncident, Name: id}
}

// isLast reports whether nothing follows the notice. A merged incident is still
// owed the news that the wider one has ended.
func (n notice) isLast() bool {
	return n.Transition == resolved || n.Transition == merged && !n.isIncident()
}

func (n notice) firing() bool { return n.Transition == opened || n.Transition == updated }

func (n notice) since() time.Time {
	if n.Finding.Since.IsZero() {
		return n.Time
	}
	return n.Finding.Since
}

// lasted returns how long the trouble had gone on at the notice's moment.
func (n notice) lasted() time.Duration { return max(0, n.Time.Sub(n.since())).Round(time.Second) }

// resolution returns the notice that what n told of has ended, where no event of
// its own says so.
func (n notice) resolution(at time.Time) notice {
	end := n
	end.ID, end.Transition, end.Time, end.before = digest(16, n.ID), resolved, at, &n
	return end
}

// digest returns the first size bytes of the parts' hash, in hex.
func digest(size int, parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:size])
}
