package events

import (
	"errors"
	"time"
)

// Incident is one stretch of trouble with one cause, as triage publishes it. Its
// name is its id. It outlives changes of reason and takes in the nodes that join
// it. The event stays for a while after the incident has closed, so its delete
// event says only that it is now found in the archive.
type Incident struct {
	// Key says what holds it together: outage, node/NAME for a failing node,
	// reason/REASON for one finding on nodes that are up, or finding/NAME.
	Key string `json:"key,omitempty"`
	// Kind is the kind of the object that its leading finding concerns.
	Kind Kind `json:"kind,omitempty"`
	// Object is the name of that object. It is empty if there are several.
	Object string `json:"object,omitempty"`
	// Reason is the reason of its leading finding.
	Reason string `json:"reason" jsonschema:"required"`
	// Severity is critical, warning or info. It never falls once the incident
	// is confirmed.
	Severity Severity `json:"severity" jsonschema:"required"`
	// Summary says in a few sentences what is wrong.
	Summary string `json:"summary"`

	// Opened is when its first symptom began.
	Opened time.Time `json:"opened"`
	// Recovered is when its last finding ended. The incident then stays open for
	// a little while, and goes on if the trouble returns.
	Recovered time.Time `json:"recovered,omitzero"`
	// Closed is when it ended for good. Absent means that it is open.
	Closed time.Time `json:"closed,omitzero"`
	// LastJoined is when the trouble of its newest member began.
	LastJoined time.Time `json:"lastJoined,omitzero"`
	// Wait says when it has lasted long enough for a notice.
	Wait Wait `json:"wait,omitzero"`
	// Confirmed says that it has outlasted its cluster's wait.
	Confirmed bool `json:"confirmed,omitempty"`
	// Planned says that planned work explains all of it.
	Planned bool `json:"planned,omitempty"`

	// Nodes are all that have been part of it, sorted, as far as they fit.
	Nodes []string `json:"nodes,omitempty"`
	// MoreNodes counts those that did not fit, when they were most.
	MoreNodes int `json:"moreNodes,omitempty"`
	// Pool is the pool that its nodes are in, if there is just one.
	Pool string `json:"pool,omitempty"`
	// Zone is the zone that its nodes are in, if there is just one.
	Zone string `json:"zone,omitempty"`
	// Shared is what its nodes have in common and the healthy ones lack.
	Shared []Trait `json:"shared,omitempty"`

	// Spells say from when to when each node was part of it, oldest first, as far
	// as they fit. A node that recovers and fails again has several.
	Spells []Spell `json:"spells,omitempty"`
	// Reasons are those that it has gone by, oldest first.
	Reasons []ReasonChange `json:"reasons,omitempty"`
	// Precursors are the changes just before it that could have caused it, oldest first.
	Precursors []Precursor `json:"precursors,omitempty"`
	// Impact says which workloads ran on its failing nodes.
	Impact Impact `json:"impact,omitzero"`

	// MergedInto is the id of the wider incident that took this one over. This
	// one is then closed, although nothing has recovered.
	MergedInto string `json:"mergedInto,omitempty"`
	// SilencedBy is the id of a silence, if silences mute its most severe findings.
	SilencedBy string `json:"silencedBy,omitempty"`
	// SilencedUntil is when the first of those silences ends.
	SilencedUntil time.Time `json:"silencedUntil,omitzero"`
}

// EventKind implements [Payload].
func (Incident) EventKind() Kind { return KindIncident }

// Validate reports missing fields.
func (i Incident) Validate() error {
	return errors.Join(require("reason", i.Reason), require("severity", i.Severity))
}

// Open reports whether the incident has yet to close.
func (i Incident) Open() bool { return i.Closed.IsZero() }

// Silenced reports whether silences mute the incident.
func (i Incident) Silenced() bool { return i.SilencedBy != "" }

// Trait is something that several nodes have in common.
type Trait struct {
	// Name is pool, zone, kubelet, kernel, image, machine type or rollout.
	Name string `json:"name"`
	// Value is the pool's name, the kubelet's version, and so on.
	Value string `json:"value"`
}

// Spell is one unbroken stretch of a node's trouble.
type Spell struct {
	// Node is the node's name.
	Node string `json:"node"`
	// From is when the trouble began.
	From time.Time `json:"from"`
	// Until is when it ended. Absent means that it goes on.
	Until time.Time `json:"until,omitzero"`
}

// ReasonChange is a moment at which an incident took on a reason or a severity.
type ReasonChange struct {
	// Time is that moment.
	Time time.Time `json:"time"`
	// Reason is the reason from then on.
	Reason string `json:"reason"`
	// Severity is the severity from then on.
	Severity Severity `json:"severity"`
	// Summary is the start of what the incident said then.
	Summary string `json:"summary"`
}

// Precursor is a change that came just before some trouble.
type Precursor struct {
	// Time is when it was observed.
	Time time.Time `json:"time"`
	// Kind is the kind of the object that changed.
	Kind Kind `json:"kind"`
	// Name is that object's name.
	Name string `json:"name"`
	// Change lists the fields that changed, with their values before and after.
	Change string `json:"change"`
}

// Impact is what ran on some nodes when they failed. The zero value means that
// nobody has looked.
type Impact struct {
	// Read is when the pods were first asked for.
	Read time.Time `json:"read,omitzero"`
	// Nodes are those whose pods were asked for, sorted.
	Nodes []string `json:"nodes,omitempty"`
	// Unknown says why the pods of some or all of them could not be read.
	Unknown string `json:"unknown,omitempty"`
	// Workloads had pods on those nodes. Those that are down come first.
	Workloads []Workload `json:"workloads,omitempty"`
	// More counts the workloads that did not fit.
	More int `json:"more,omitempty"`
}

// Workload is a controller of pods, or a pod that has none.
type Workload struct {
	// Namespace is its namespace.
	Namespace string `json:"namespace"`
	// Kind is Deployment, StatefulSet, Pod and so on.
	Kind string `json:"kind"`
	// Name is its name.
	Name string `json:"name"`
	// Nodes are the failing nodes on which it had pods, sorted.
	Nodes []string `json:"nodes"`
	// Pods counts its pods on those nodes.
	Pods int `json:"pods"`
	// Ready counts its ready pods on nodes that were not failing. It is absent
	// where no pod stands in for another, as in a DaemonSet or a Job.
	Ready *int `json:"ready,omitempty"`
	// Down says that it was left with no ready replica.
	Down bool `json:"down,omitempty"`
}

// Wait holds the moments from which the wait before a notice is counted. The
// zero value means that nothing is wrong at present, so that no notice is due.
type Wait struct {
	// From is the start of the oldest trouble that goes on without a break.
	From time.Time `json:"from,omitzero"`
	// OutageFrom is when so many nodes came to fail that they must have a common
	// cause. From that moment, half of the wait is enough.
	OutageFrom time.Time `json:"outageFrom,omitzero"`
}

// Due returns when a wait of this length ends, or false if none is running.
func (w Wait) Due(length time.Duration) (time.Time, bool) {
	whole, half := w.From.Add(length), w.OutageFrom.Add(length/2)
	if w.From.IsZero() || !w.OutageFrom.IsZero() && half.Before(whole) {
		return half, !w.OutageFrom.IsZero()
	}
	return whole, true
}
