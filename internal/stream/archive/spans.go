package archive

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/report/availability"
	"github.com/rollcall/rollcall/internal/stream"
)

// pageSpans is how many closed spans make a page. Fewer stay in the book, which is
// written again with each change.
const pageSpans = 2048

// storedBook is a book's message.
type storedBook struct {
	Cluster  string
	Position position
	// Pages are oldest first, and NextPage is the number of the next.
	Pages    []pageRef
	NextPage int
	// Horizon is the time up to which spans have been removed.
	Horizon      int64
	Floor        int64
	Gaps         []availability.Gap
	Spans, Early availability.Page
}

type pageRef struct {
	Number int
	// End is the latest end of its spans.
	End int64
}

// book is a cluster's spans, as far as they are not on pages.
type book struct {
	*availability.Book
	stored storedBook
	// sequence is that of its message, or zero if it has none.
	sequence uint64
	changed  bool
}

// books holds a book for each cluster.
type books struct {
	byCluster map[string]*book
	// damaged has the subjects of the books that cannot be read.
	damaged []string
}

// books returns the books of some clusters, brought up to the end of a backlog.
// also is shown the backlog's records too.
func (a Archive) books(ctx context.Context, b *backlog, clusters []string, also func(*events.Record) error) (books, error) {
	all := books{byCluster: map[string]*book{}}
	for _, cluster := range orAll(clusters) {
		if err := a.Stream.ReadArchive(ctx, subject(cluster, "book"), time.Time{}, all.load); err != nil {
			return books{}, err
		}
	}
	// The keeper may have written a book since the backlog was measured.
	var err error
	if b.end, err = a.end(ctx); err != nil {
		return books{}, err
	}
	if len(all.damaged) > 0 {
		b.cursor.Sequence = 0 // such a book begins again with what history still has
	}
	for _, book := range all.byCluster {
		if at := book.stored.Position; !at.leadsTo(b.end) {
			book.Restart(slices.MaxFunc([]time.Time{at.Time, b.cursor.Time}, time.Time.Compare))
			book.stored.Position.Sequence, book.changed = 0, true
		}
	}
	return all, a.read(ctx, *b, clusters, "", func(record *events.Record) error {
		all.apply(record)
		return also(record)
	})
}

func (all *books) load(msg stream.Message) error {
	b := &book{sequence: msg.Sequence}
	err := gob.NewDecoder(bytes.NewReader(msg.Body)).Decode(&b.stored)
	spans, spansErr := b.stored.Spans.Spans()
	early, earlyErr := b.stored.Early.Spans()
	if err != nil || spansErr != nil || earlyErr != nil {
		all.damaged = append(all.damaged, msg.Subject)
		return nil
	}
	b.Book = availability.NewBook(b.stored.Floor, spans, early)
	b.Gaps = b.stored.Gaps
	all.byCluster[b.stored.Cluster] = b
	return nil
}

func (all *books) apply(record *events.Record) {
	b := all.byCluster[record.Cluster]
	switch {
	case !availability.Reads(record.Kind), b == nil && record.Kind == events.KindIncident:
		return
	case b == nil:
		b = &book{Book: availability.NewBook(0, nil, nil), stored: storedBook{Cluster: record.Cluster}}
		all.byCluster[record.Cluster] = b
	}
	if record.Sequence > b.stored.Position.Sequence {
		b.Apply(record)
		b.changed = true
	}
}

// save stores a book that has been brought up to a position. Its pages go first and
// count only once the book names them, so to stop part way loses and repeats nothing.
func (a Archive) save(ctx context.Context, b *book, at position) error {
	for len(b.Closed) >= pageSpans {
		spans, end := b.Take(pageSpans)
		ref := pageRef{Number: b.stored.NextPage, End: end}
		if err := a.Stream.Append(ctx, replacing(b.pageSubject(ref), encode(availability.NewPage(spans)))); err != nil {
			return err
		}
		b.stored.Pages = append(b.stored.Pages, ref)
		b.stored.NextPage++
	}
	spans, early := b.Spans()
	b.stored.Position, b.stored.Floor, b.stored.Gaps = at, b.Floor, b.Gaps
	b.stored.Spans, b.stored.Early = availability.NewPage(spans), availability.NewPage(early)
	sequence, err := a.Stream.CompareAndAppend(ctx, replacing(subject(b.stored.Cluster, "book"), encode(b.stored)), b.sequence)
	if err != nil {
		return fmt.Errorf("archiving the spans of cluster %s: %w", b.stored.Cluster, err)
	}
	b.sequence, b.changed = sequence, false
	return nil
}

// Import stores the spans of a cluster that has none yet, oldest end first. It makes
// a long past for a benchmark, without the millions of events that would lead to it.
func (a Archive) Import(ctx context.Context, cluster string, spans []availability.Span) error {
	if err := a.Stream.EnsureArchive(ctx); err != nil {
		return err
	}
	end, err := a.end(ctx)
	if err != nil {
		return err
	}
	return a.save(ctx, &book{Book: availability.NewBook(0, spans, nil), stored: storedBook{Cluster: cluster}}, end)
}

func (b *book) pageSubject(ref pageRef) string {
	return subject(b.stored.Cluster, "page", strconv.Itoa(ref.Number))
}

func encode(value any) []byte {
	var body bytes.Buffer
	_ = gob.NewEncoder(&body).Encode(value) // these types always encode, and a buffer takes all
	return body.Bytes()
}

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
			err = page.Each(q.By == availability.ByNode, tally.Add)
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
