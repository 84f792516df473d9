package archive

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/report/availability"
	"github.com/rollcall/rollcall/internal/retry"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/stream/view"
)

const (
	// keepEvery is how far the archive lags. Readers make up for that from history.
	keepEvery = 10 * time.Minute
	day       = 24 * time.Hour
)

// Keeper fills the archive from history. Its caller holds the janitor's lease.
type Keeper struct {
	Archive
	// Retention is how long the archive keeps things while there is room.
	Retention time.Duration

	mu        sync.Mutex
	expiryDue time.Time
}

// Run keeps the archive up to date until ctx ends.
func (k *Keeper) Run(ctx context.Context) {
	for retry.Sleep(ctx, min(keepEvery, k.Retention/2)) {
		k.Try(ctx)
	}
}

// CatchUp archives what history has, for a caller that is about to remove some of it
// and does not hold the janitor's lease. It lets nothing go for its age alone. If the
// lease's holder writes meanwhile, one of the two fails, and nothing counts twice.
func (a Archive) CatchUp(ctx context.Context) {
	const forever = 100 * 365 * day
	(&Keeper{Archive: a, Retention: forever}).Try(ctx)
}

// Try is [Keeper.Update] for a caller that goes on in any case.
func (k *Keeper) Try(ctx context.Context) {
	if err := k.Update(ctx); err != nil && ctx.Err() == nil {
		zerolog.Ctx(ctx).Warn().Err(err).Msg("could not bring the archive up to date")
	}
}

// Update archives what has happened since the last time, and removes what is too
// old. If there is neither, it writes nothing.
func (k *Keeper) Update(ctx context.Context) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	b, err := k.backlog(ctx)
	if err != nil {
		return err
	}
	news := !b.cursor.leadsTo(b.end) || b.cursor.Sequence < b.end.Sequence
	if !news && time.Now().Before(k.expiryDue) {
		return nil
	}
	if err := k.Stream.EnsureArchive(ctx); err != nil {
		return err
	}

	var closed []*nats.Msg
	all, err := k.books(ctx, &b, nil, func(record *events.Record) error {
		e, err := k.ended(ctx, record)
		// A restored stream repeats what the restored archive has.
		repeated := e != nil && !b.cursor.leadsTo(b.end) && record.Time().Before(b.cursor.Time.Add(-clockSlack))
		if e == nil || repeated || time.Since(e.Time) > k.Retention {
			return err
		}
		msg, err := e.message()
		closed = append(closed, msg)
		return err
	})
	if err != nil {
		return err
	}
	if err := k.dropDamaged(ctx, all); err != nil {
		return err
	}
	if err := k.makeRoom(ctx, all); err != nil {
		return err
	}
	if err := k.Stream.Append(ctx, closed...); err != nil {
		return err
	}
	for _, cluster := range slices.Sorted(maps.Keys(all.byCluster)) {
		if book := all.byCluster[cluster]; book.changed {
			if err := k.save(ctx, book, b.end); err != nil {
				return err
			}
		}
	}
	if !news {
		return nil
	}
	cursor, err := json.Marshal(b.end)
	if err == nil {
		_, err = k.Stream.CompareAndAppend(ctx, replacing(subject(events.Fleet, "cursor"), cursor), b.stored)
	}
	return err
}

// dropDamaged removes the books that cannot be read, and the pages that only they could find.
func (k *Keeper) dropDamaged(ctx context.Context, all books) error {
	for _, book := range all.damaged {
		zerolog.Ctx(ctx).Warn().Str("subject", book).Msg("a record of the archive is damaged; that cluster's availability begins again")
		for _, subject := range []string{strings.TrimSuffix(book, "book") + "page.*", book} {
			if err := k.Stream.PurgeArchived(ctx, subject); err != nil {
				return err
			}
		}
	}
	return nil
}

// makeRoom removes what is older than the retention, once a day. While the archive
// is nearly full, it goes on to the minor incidents, and then to ever younger things.
func (k *Keeper) makeRoom(ctx context.Context, all books) error {
	if time.Now().After(k.expiryDue) {
		if err := k.expire(ctx, all, time.Now().Add(-k.Retention)); err != nil {
			return err
		}
		k.expiryDue = time.Now().Add(min(day, k.Retention/2))
	}
	if full, err := k.nearlyFull(ctx); !full {
		return err
	}
	zerolog.Ctx(ctx).Warn().Msg("the archive is nearly full, and drops the incidents that needed nobody; raise --stream-max-bytes")
	if err := k.Stream.PurgeArchived(ctx, subject("", "incident", minor)); err != nil {
		return err
	}
	for age := k.Retention / 10 * 9; age > day; age = age / 10 * 9 {
		if full, err := k.nearlyFull(ctx); !full {
			return err
		}
		zerolog.Ctx(ctx).Warn().Int("days", int(age/day)).Msg("the archive is nearly full, and keeps less than --incident-retention; raise --stream-max-bytes")
		if err := k.expire(ctx, all, time.Now().Add(-age)); err != nil {
			return err
		}
	}
	return nil
}

func (k *Keeper) nearlyFull(ctx context.Context) (bool, error) {
	info, err := k.Stream.Info(ctx, stream.Archive)
	if err != nil {
		return false, err
	}
	return stream.Usage{Bytes: int64(info.State.Bytes), MaxBytes: info.Config.MaxBytes}.Fill() >= view.FillHigh, nil
}

// expire removes what ended before cutoff, a page or a day at a time.
func (k *Keeper) expire(ctx context.Context, all books, cutoff time.Time) error {
	for cluster, b := range all.byCluster {
		if err := k.expireSpans(ctx, b, cutoff.UnixMilli()); err != nil {
			return err
		}
		if spans, _ := b.Spans(); len(spans) == 0 && len(b.stored.Pages) == 0 && b.stored.Horizon > 0 {
			// The cluster is long gone.
			if err := k.Stream.PurgeArchived(ctx, subject(cluster, "book")); err != nil {
				return err
			}
			delete(all.byCluster, cluster)
		}
	}
	for _, sort := range []string{"incident", "told"} {
		subjects, err := k.Stream.ArchivedSubjects(ctx, subject("", sort, "*"))
		if err != nil {
			return err
		}
		for _, subject := range subjects {
			if err := k.expireEntries(ctx, subject, cutoff); err != nil {
				return err
			}
		}
	}
	return nil
}

func (k *Keeper) expireSpans(ctx context.Context, b *book, cutoff int64) error {
	for len(b.stored.Pages) > 0 && b.stored.Pages[0].End < cutoff {
		oldest := b.stored.Pages[0]
		if err := k.Stream.PurgeArchived(ctx, b.pageSubject(oldest)); err != nil {
			return err
		}
		b.stored.Pages, b.stored.Horizon, b.changed = b.stored.Pages[1:], max(b.stored.Horizon, oldest.End), true
	}
	b.Gaps = slices.DeleteFunc(b.Gaps, func(gap availability.Gap) bool { return gap.Until < b.stored.Horizon })
	old := slices.IndexFunc(b.Closed, func(span availability.Span) bool { return span.Until >= cutoff })
	if old < 0 {
		old = len(b.Closed)
	}
	if old > 0 {
		_, end := b.Take(old)
		b.stored.Horizon, b.changed = max(b.stored.Horizon, end), true
	}
	return nil
}

// expireEntries removes a subject whose last entry is older than cutoff. Its day
// alone does not tell, since an incident may stay open for long.
func (k *Keeper) expireEntries(ctx context.Context, subject string, cutoff time.Time) error {
	opened, err := time.Parse(dayLayout, subject[strings.LastIndex(subject, ".")+1:])
	if err == nil && opened.After(cutoff) {
		return nil
	}
	msg, err := k.Stream.LastArchived(ctx, subject)
	if err != nil {
		return err
	}
	last := entry{Time: msg.Stored}
	_ = json.Unmarshal(msg.Body, &last) // a damaged one goes by when it was stored
	if msg.Sequence == 0 || last.Time.After(cutoff) {
		return nil
	}
	return k.Stream.PurgeArchived(ctx, subject)
}
