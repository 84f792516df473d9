package events

import (
	"errors"
	"time"
)

// Gap says that no worker did a role's work in a cluster for a time, so that the
// role's results of that time are unknown. The worker that takes the work up again
// writes it, named after the role. Each version of the object is another gap.
type Gap struct {
	// Role is the role whose work was not done.
	Role string `json:"role" jsonschema:"required"`
	// From is when its results were last fresh.
	From time.Time `json:"from" jsonschema:"required"`
	// To is when they were fresh again.
	To time.Time `json:"to" jsonschema:"required"`
	// Partitions is how many ways the role splits a cluster. It is absent if the gap
	// concerns the whole cluster.
	Partitions int `json:"partitions,omitempty"`
	// Affected are the numbers of the partitions that it concerns, from 0.
	Affected []int `json:"affected,omitempty"`
}

// EventKind implements [Payload].
func (Gap) EventKind() Kind { return KindGap }

// Validate reports missing fields.
func (g Gap) Validate() error {
	if g.From.IsZero() || !g.To.After(g.From) {
		return errors.New("from must be given, and be before to")
	}
	return require("role", g.Role)
}
