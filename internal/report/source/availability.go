package source

import (
	"context"
	"time"

	"github.com/rollcall/rollcall/internal/pool/lease"
	"github.com/rollcall/rollcall/internal/report/availability"
	"github.com/rollcall/rollcall/internal/stream/archive"
)

// Availability answers a query from the archive, and from the history since.
func (s *Source) Availability(ctx context.Context, q availability.Query) (availability.Report, error) {
	q, err := q.Complete(time.Now())
	if err != nil {
		return availability.Report{}, err
	}
	// The roster comes first, so that a gap which ends meanwhile is in history.
	members, err := lease.ReadRoster(ctx, s.Stream, q.Clusters)
	if err != nil {
		return availability.Report{}, err
	}
	open := map[string][]availability.Gap{}
	for cluster, gaps := range members.OpenGaps() {
		open[cluster] = availability.Unobserved(gaps...)
	}
	return s.archive().Availability(ctx, q, open)
}

func (s *Source) archive() archive.Archive { return archive.Archive{Stream: s.Stream} }
