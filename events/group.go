package events

import "time"

// GroupStatus says whether a group's machines are current.
type GroupStatus string

// Group statuses.
const (
	GroupReady       GroupStatus = "Ready"
	GroupNeedsUpdate GroupStatus = "NeedsUpdate"
	GroupEmpty       GroupStatus = "Empty"
	GroupUnknown     GroupStatus = "Unknown"
)

// UnmarshalText reads a status that it does not know as Unknown.
func (s *GroupStatus) UnmarshalText(text []byte) error {
	*s = enum(text, GroupUnknown, GroupReady, GroupNeedsUpdate, GroupEmpty)
	return nil
}

// Group is the state of an instance group or node pool. Its name is
// location/name, where a pool known only from its Nodes has the location "pool".
type Group struct {
	Result
	// Status is Ready, NeedsUpdate, Empty or Unknown.
	Status GroupStatus `json:"status" jsonschema:"required"`
	// Reason says why in a CamelCase word.
	Reason string `json:"reason,omitempty"`
	// Message says why in a sentence.
	Message string `json:"message,omitempty"`
	// Since is when the status last changed.
	Since time.Time `json:"since,omitzero"`
	// LastStatus is the status before the cloud became unreadable. While it is
	// set, the sizes and counts are the last that were read.
	LastStatus GroupStatus `json:"lastStatus,omitempty"`

	// Cloud is gce, aws or azure. Absent means that the group is known only from
	// its Nodes, and that its three sizes are just its number of members.
	Cloud string `json:"cloud,omitempty"`
	// Scope is the project, the region, or the subscription and resource group.
	Scope string `json:"scope,omitempty"`
	// Owner is the cluster that the group's tags name.
	Owner GroupOwner `json:"owner,omitzero"`
	// Pool is the node pool, which may span several groups.
	Pool string `json:"pool,omitempty"`
	// Wanted is what a new member is made from, such as a template.
	Wanted string `json:"wanted,omitempty"`

	// Min is the smallest size allowed.
	Min int `json:"min"`
	// Target is the size wanted now.
	Target int `json:"target"`
	// Max is the largest size allowed.
	Max int `json:"max"`
	// UpToDate counts the members that are current.
	UpToDate int `json:"upToDate"`
	// NeedUpdate counts the members that are outdated.
	NeedUpdate int `json:"needUpdate"`
	// Nodes counts the members that have a Node.
	Nodes int `json:"nodes"`
	// Members counts all members, those of unknown status included.
	Members int `json:"members"`
	// ShortSince is when the group fell below its target. Absent means it is not.
	ShortSince time.Time `json:"shortSince,omitzero"`
	// Rollout is set from when a member is outdated until all are replaced and
	// their replacements have joined.
	Rollout *Rollout `json:"rollout,omitempty"`
}

// EventKind implements [Payload].
func (Group) EventKind() Kind { return KindGroup }

// Validate reports missing fields.
func (g Group) Validate() error { return require("status", g.Status) }

// GroupOwner is a cluster as a cloud's tags name it.
type GroupOwner struct {
	// Name is the cluster's name in the cloud.
	Name string `json:"name,omitempty"`
	// Location tells GKE clusters of one name apart.
	Location string `json:"location,omitempty"`
	// UID is GKE's cluster id, or the node resource group of AKS.
	UID string `json:"uid,omitempty"`
}

// Rollout is the replacement of a group's outdated members.
type Rollout struct {
	// Total is how many members there were to replace.
	Total int `json:"total"`
	// Size is the group's target before the rollout.
	Size int `json:"size"`
	// Digest changes with the set of outdated members.
	Digest string `json:"digest,omitempty"`
	// Began is when it was first seen to move. Absent means that nobody is
	// rolling the group.
	Began time.Time `json:"began,omitzero"`
	// LastStep is when it last made progress.
	LastStep time.Time `json:"lastStep,omitzero"`
	// Step says what that progress was.
	Step string `json:"step,omitempty"`
	// Stalled says that the last step is too long ago.
	Stalled bool `json:"stalled,omitempty"`
	// Holds say what it is waiting for, a phrase each.
	Holds []string `json:"holds,omitempty"`
}
