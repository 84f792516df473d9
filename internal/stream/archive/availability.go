package archive

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/report/availability"
)

// Gaps returns the times in which a cluster was not observed, as far as they have ended.
func (a Archive) Gaps(ctx context.Context, cluster string) ([]availability.Gap, error) {
	b, err := a.backlog(ctx)
	if err != nil {
		return nil, err
	}
	all, err := a.books(ctx, &b, []string{cluster}, func(*events.Record) error { return nil })
	if err != nil || all.byCluster[cluster] == nil {
		return nil, err
	}
	return all.byCluster[cluster].Gaps, nil
}

// Availability answers a complete query. open has, by cluster, the gaps that go on
// and so are not in history yet.
func (a Archive) Availability(ctx context.Context, q availability.Query, open map[string][]availability.Gap) (availability.Report, error) {
	answer := availability.Report{Since: q.Since.UTC(), Until: q.Until.UTC(), By: q.By, Items: []availability.Row{}}
	b, err := a.backlog(ctx)
	if err != nil {
		return answer, err
	}
	all, err := a.books(ctx, &b, q.Clusters, func(*events.Record) error { return nil })
	if err != nil {
		return answer, err
	}
	for _, subject := range all.damaged {
		answer.Notes = append(answer.Notes, "The archive's record "+subject+" is damaged, so that cluster's figures rest on history alone.")
	}

	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(4) // enough to hide the round trips
	for cluster, book := range all.byCluster {
		group.Go(func() error {
			tally := availability.NewTally(q, cluster, book.stored.Horizon, slices.Concat(book.Gaps, open[cluster]))
			notes, err := a.addUp(ctx, book, q, tally)
			mu.Lock()
			defer mu.Unlock()
			answer.Add(tally.Rows(), q.Limit)
			answer.Notes = append(answer.Notes, notes...)
			return err
		})
	}
	err = group.Wait()
	answer.Sort()
	slices.Sort(answer.Notes)
	return answer, err
}

// addUp gives a tally a cluster's spans, and says which are missing.
func (a Archive) addUp(ctx context.Context, b *book, q availability.Query, tally *availability.Tally) (notes []string, err error) {
	lost := 0
	for _, ref := range b.stored.Pages {
		if ref.End <= q.Since.UnixMilli() {
			continue
		}
		msg, err := a.Stream.LastArchived(ctx, b.pageSubject(ref))
		if err != nil {
			return nil, err
		}
		var page availability.Page
		if err = gob.NewDecoder(bytes.NewReader(msg.Body)).Decode(&page); err == nil {
			err = page.Each(tally.NeedsNames(), tally.Add)
		}
		if err != nil {
			lost++
		}
	}
	spans, _ := b.Spans()
	for _, span := range spans {
		tally.Add(span)
	}

	if lost > 0 {
		notes = append(notes, fmt.Sprintf("In cluster %s, %d of the archive's %d pages are missing or damaged, and their time is not counted.",
			b.stored.Cluster, lost, len(b.stored.Pages)))
	}
	if b.stored.Horizon > q.Since.UnixMilli() {
		horizon := time.UnixMilli(b.stored.Horizon).UTC().Format(time.RFC3339)
		notes = append(notes, fmt.Sprintf("In cluster %s, the archive reaches back only to %s.", b.stored.Cluster, horizon))
	}
	return notes, nil
}
