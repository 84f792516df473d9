package source

import (
	"context"
	"time"

	"github.com/rollcall/rollcall/internal/report/availability"
	"github.com/rollcall/rollcall/internal/stream/archive"
)

// Availability answers a query from the archive, and from the history since.
func (s *Source) Availability(ctx context.Context, q availability.Query) (availability.Report, error) {
	q, err := q.Complete(time.Now())
	if err != nil {
		return availability.Report{}, err
	}
	return s.archive().Availability(ctx, q, nil)
}

func (s *Source) archive() archive.Archive { return archive.Archive{Stream: s.Stream} }
