package report

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/report/availability"
)

// RecentIncidents is how far back a listing of incidents goes, unless it is told.
const RecentIncidents = 7 * 24 * time.Hour

// Archive has what outlasts history. A view holds an incident only until shortly
// after it has closed.
type Archive interface {
	// Incidents returns those that have closed. They may include some that the
	// query leaves out.
	Incidents(ctx context.Context, q Query) (ClosedIncidents, error)
	// Told returns the notices about an incident that were delivered, oldest first.
	Told(ctx context.Context, cluster, id string) ([]Delivery, error)
	// Gaps returns the times in which a cluster was not observed.
	Gaps(ctx context.Context, cluster string) ([]availability.Gap, error)
}

// ClosedIncidents are by cluster and id.
type ClosedIncidents map[string]map[string]*events.Incident

// Delivery is a notice that a destination has taken.
type Delivery struct {
	Time time.Time `json:"time"`
	// Destination is its name. It holds no secret.
	Destination string `json:"destination"`
	// Transition is what it was told, such as opened or resolved.
	Transition string `json:"transition"`
}

// Recalled is what a state has read from the archive.
type Recalled struct {
	incidents ClosedIncidents
	// failure says, in a sentence, why the archive could not be read.
	failure string
}

// Recall returns a state that also has the archived items which a query may choose.
// Without the archive, the open incidents are still worth showing, so a failure
// becomes a note of the listing.
func (s *State) Recall(ctx context.Context, kind Kind, q Query) *State {
	if s.Archive == nil || kind.Event != events.KindIncident || q.Open {
		return s
	}
	if q.Name == "" && q.Since.IsZero() {
		q.Since = s.Now.Add(-RecentIncidents)
	}
	if len(q.Clusters) > 0 && !slices.Contains(q.Clusters, events.Fleet) {
		q.Clusters = append(slices.Clone(q.Clusters), events.Fleet)
	}
	incidents, err := s.Archive.Incidents(ctx, q)
	recalled := *s
	recalled.Recalled = Recalled{incidents: incidents}
	if err != nil {
		recalled.Recalled.failure = fmt.Sprintf("Older incidents may be missing, since the archive could not be read: %v.", err)
	}
	return &recalled
}
