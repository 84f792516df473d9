package publish

import (
	"context"
	"fmt"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/stream/janitor"
	"github.com/rollcall/rollcall/internal/stream/view"
)

// keepAll is a retention under which a sweep removes history only to make room.
const keepAll = 100 * 365 * 24 * time.Hour

// makeRoom sees to it that the stream takes bytes more. A delete is an event too, and
// frees its object's room only once a sweep has removed both.
func makeRoom(ctx context.Context, sweeper janitor.Janitor, cluster string, bytes int64) error {
	mirror := sweeper.Mirror
	s := mirror.Stream()
	usage, err := s.Usage(ctx)
	if err != nil || usage.With(bytes).Fill() < view.FillUrgent {
		return err
	}
	if err := sweepForRoom(ctx, sweeper); err != nil {
		return err
	}
	usage, err = s.Usage(ctx)
	if err != nil || usage.With(bytes).Fill() <= 1 {
		return err
	}
	// Nothing but state is left, so some of the cluster's goes ahead of its delete events.
	// No view hears of that, and ours still lists those objects for deletion.
	short := usage.With(bytes).Bytes - usage.MaxBytes
	var sequences []uint64
	for _, record := range mirror.View().All() {
		if record.Cluster != cluster || record.Kind == events.KindPause || record.Kind == events.KindSilence || short <= 0 {
			continue
		}
		if last, err := s.Last(ctx, record.Ref); err != nil {
			return err
		} else if last != nil {
			sequences = append(sequences, last.Sequence)
			short -= stream.StoredBytes(last.Subject(), last.Body)
		}
	}
	return s.Remove(ctx, stream.Events, usage.Created, sequences)
}

// sweepForRoom has the oldest history removed now, since no janitor may be running.
func sweepForRoom(ctx context.Context, sweeper janitor.Janitor) error {
	// A view that has not seen a delete event before it is swept would keep the object.
	if err := sweeper.Mirror.CatchUp(ctx); err != nil {
		return err
	}
	if err := sweeper.Sweep(ctx); err != nil {
		return fmt.Errorf("making room in the stream: %w", err)
	}
	return nil
}
