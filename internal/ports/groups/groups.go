// Package groups holds what the instancegroup worker shares with the adapters
// that list a cloud's instance groups.
package groups

import (
	"context"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/adapters/providerid"
)

// Cloud lists a cluster's groups and machines. It only reads.
type Cloud interface {
	// List reads one scope. With an error it returns what it could read, and
	// nothing is concluded from what is missing. The error's text is published:
	// it holds no secret, and no request id that would make each one differ.
	// The listing becomes the caller's, and the query's maps must not be changed.
	List(ctx context.Context, query Query) (Listing, error)
}

// Source is a cloud, as one cluster may read it.
type Source struct {
	// Name is the scheme of its provider IDs: gce, aws or azure.
	Name string
	// Scopes are listed besides those that the Nodes are in.
	Scopes []string
	// ClusterName is the cluster's name in the cloud's tags. It matters only
	// while no Node is in a tagged group. Empty means that it is guessed.
	ClusterName string
	// Cloud reads it.
	Cloud Cloud
}

// Listing is what a scope holds of one cluster.
type Listing struct {
	// Groups are those that [Query.Select] chose.
	Groups []*Group
	// Others are machines that exist outside those groups. Only the ones in
	// [Query.Machines] matter.
	Others []Machine
	// DetailErr says why a detail, such as a group's limits, could not be read.
	// It is reported, but unlike the error of List it hides no group or machine.
	DetailErr error
	// OptionalErr says that a right which the listing can do without was denied.
	// Only rollcall doctor reports it.
	OptionalErr error
	// Reused says that a part is older than the query, as [Query.MaxAge] allows. Such
	// a part may contradict the rest.
	Reused bool
}

// Group is a cloud's instance group.
type Group struct {
	// Location is its zone or region, and Name its name there.
	Location, Name string
	// Owner is the cluster that its tags name, if any.
	Owner events.GroupOwner
	// Joined says that one of [Query.Machines] is a machine.
	Joined bool
	// Pool and Roles are from its tags.
	Pool  string
	Roles []string
	// Min, Target and Max are in the units of [Machine.Weight].
	Min, Target, Max int
	// Wanted is what a new machine is made from.
	Wanted string
	// Rolling says that the cloud itself is replacing machines.
	Rolling bool
	// Problem is the cloud's account of why the group cannot grow.
	Problem string
	// Machines are those that it holds.
	Machines []Machine
	// Err says why the machines could not be read.
	Err error
}

// Machine is a cloud's virtual machine, or a group's intention to make one.
type Machine struct {
	Judgement
	// ProviderID is as its Node would have it. It is empty if the cloud gave no id.
	ProviderID string
	// Name stands in for a missing ProviderID.
	Name string
	// UID tells it from an earlier machine with the same ProviderID.
	UID string
	// Type, Zone and the addresses are taken from the Node where they are empty.
	Type, Zone, InternalIP, ExternalIP string
	// State is what it is doing, and CloudState the same in the cloud's words.
	State      events.InstanceState
	CloudState string
	// Started is when it last booted. Zero means that the cloud does not say.
	Started time.Time
	// Weight is how much of the group's target it meets. Zero means 1.
	Weight int
	// Problem is the cloud's account of why it could not be created or started.
	Problem string

	// ID is ProviderID as [Machine.Parse] read it. Adapters leave it empty.
	ID providerid.ID
}

// Parse readies a machine that has just been listed or recalled, and returns its key.
func (m *Machine) Parse() string {
	m.ID, _ = providerid.Parse(m.ProviderID)
	m.Started = m.Started.UTC() // so that == compares instants
	return m.ID.Key
}

// Judgement says whether a machine is current, and why. The zero value says
// nothing.
type Judgement struct {
	Status events.InstanceStatus
	// Reason is a CamelCase word, and Message a sentence.
	Reason, Message string
	// Current is what the machine has, and Wanted what it should have.
	Current, Wanted string
}

// ReasonUpdating is the reason of a machine that its group is changing in place.
const ReasonUpdating = "Updating"

// Compare judges a machine by one property, such as its "launch template". The
// reason is the one to give if current is not wanted.
func Compare(property, reason, current, wanted string) Judgement {
	j := Judgement{Status: events.InstanceNeedsUpdate, Reason: reason, Current: current, Wanted: wanted}
	switch current {
	case wanted:
		j.Status, j.Reason, j.Message = events.InstanceUpToDate, ReasonCurrent, "It has "+property+" "+current+", as wanted."
	case "":
		j.Message = "It has no " + property + ", but should have " + wanted + "."
	default:
		j.Message = "It has " + property + " " + current + ", but should have " + wanted + "."
	}
	return j
}

// Unknown is the judgement on a machine whose currency cannot be told.
func Unknown(reason, message string) Judgement {
	return Judgement{Status: events.InstanceUnknown, Reason: reason, Message: message}
}

// Known reports whether the machine is known to be either current or outdated.
func (j Judgement) Known() bool {
	return j.Status == events.InstanceUpToDate || j.Status == events.InstanceNeedsUpdate
}
