package archive

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/report/availability"
	"github.com/rollcall/rollcall/internal/stream"
)

// pageSpans is how many closed spans make a page. Fewer stay in the book, which is
// written again with each change.
const pageSpans = 2048

// storedBook is what is stored of a book.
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
	// sequence is that of the last message on its subject, or zero if there is none.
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
	stored := map[string]*document{}
	receive := func(msg stream.Message) error {
		stored[msg.Subject] = cmp.Or(stored[msg.Subject], new(document))
		stored[msg.Subject].add(msg)
		return nil
	}
	for _, cluster := range orAll(clusters) {
		if err := a.Stream.ReadArchive(ctx, subject(cluster, "book"), receive); err != nil {
			return books{}, err
		}
	}
	for subject, document := range stored {
		all.load(subject, document)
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

func (all *books) load(subject string, stored *document) {
	b := &book{sequence: stored.sequence}
	err := gob.NewDecoder(bytes.NewReader(stored.body)).Decode(&b.stored)
	spans, spansErr := b.stored.Spans.Spans()
	early, earlyErr := b.stored.Early.Spans()
	if err != nil || spansErr != nil || earlyErr != nil {
		all.damaged = append(all.damaged, subject)
		return
	}
	b.Book = availability.NewBook(b.stored.Floor, spans, early)
	b.Gaps = b.stored.Gaps
	all.byCluster[b.stored.Cluster] = b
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
	sequence, err := a.store(ctx, subject(b.stored.Cluster, "book"), encode(b.stored), b.sequence)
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
