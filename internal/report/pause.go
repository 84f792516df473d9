package report

import (
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/workers"
)

// Pause stops outside writes. Its name is a role, or self for all.
type Pause struct {
	Meta
	events.Pause
	// Since is when it began.
	Since time.Time `json:"since"`
}

func (c *scope) pauses() []Pause {
	var pauses []Pause
	for _, object := range workers.List[events.Pause](c) {
		p := Pause{Meta{Cluster: c.Name, Name: object.Name, Stale: invalid(object)}, valueOf(object), object.Time}
		if p.Stale != nil {
			p.Reason = "the pause event is invalid, which pauses too"
		}
		pauses = append(pauses, p)
	}
	return pauses
}
