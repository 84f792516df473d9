package stream

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/text"
)

// A NATS server leaves out a record whose checksum is wrong, tells no client, and
// cannot remove it. It still counts the record, though, and so a reader can tell.

// errSkipped says that a replay is to be tried again, in the hope of another replica.
var errSkipped = errors.New("NATS left out some events, as it does with damaged ones")

// skippedTries is how many replays in a row are tried on a replicated stream.
const skippedTries = 4

// tally counts what a consumer has delivered of all that it was promised at its start.
type tally struct {
	mu sync.Mutex
	// early counts those that were stored before the consumer was asked for.
	early uint64
	// late are the first sequences after those.
	late []uint64
}

const maxLate = 256

func (c *consumer) count(sequence uint64) {
	t := &c.tally
	t.mu.Lock()
	defer t.mu.Unlock()
	if sequence <= c.stream.State.LastSeq {
		t.early++
	} else if len(t.late) < maxLate {
		t.late = append(t.late, sequence)
	}
}

// skipped reports whether fewer messages have come than were pending at the start,
// up to a sequence that the consumer has reached. They are damaged, or were just removed.
func (c *consumer) skipped(through uint64) bool {
	t := &c.tally
	t.mu.Lock()
	defer t.mu.Unlock()
	late, _ := slices.BinarySearch(t.late, through+1)
	return late < maxLate && t.early+uint64(late) < c.handle.CachedInfo().NumPending
}

// checkReplay returns errSkipped if a replay that left something out is worth another try.
func (session *Session) checkReplay(info *jetstream.StreamInfo) error {
	s := session.s
	if !slices.ContainsFunc(session.consumers, func(c *consumer) bool { return c.skipped(info.State.LastSeq) }) {
		s.skippedReplays.Store(0)
		return nil
	}
	if info.Config.Replicas > 1 && s.skippedReplays.Add(1)%skippedTries != 0 {
		return errSkipped
	}
	s.suspect.Store(true)
	return nil
}

// ReadAll is [Stream.History] for the whole stream. It also returns how many events,
// at least, the server holds and has not handed over.
func (s *Stream) ReadAll(ctx context.Context, handle func(*events.Record) error) (unreadable int, err error) {
	before, err := s.Info(ctx, Events)
	if err != nil {
		return 0, err
	}
	var count, last uint64
	err = s.History(ctx, Query{}, func(record *events.Record) error {
		if record.Sequence <= before.State.LastSeq {
			count, last = count+1, record.Sequence
		}
		return handle(record)
	})
	if err != nil {
		return 0, err
	}
	after, err := s.Info(ctx, Events)
	if err != nil || !after.Created.Equal(before.Created) {
		return 0, err
	}
	excused := removed(after) - min(removed(before), removed(after))
	if before.Config.Replicas > 1 {
		excused += before.State.LastSeq - last // the replica that was read may lag
	}
	return int(before.State.Msgs - min(count+excused, before.State.Msgs)), nil
}

// findUnreadable reads the whole stream, and says which objects' events the server
// cannot read. It returns "" if there are none.
func (s *Stream) findUnreadable(ctx context.Context) (string, error) {
	unread, err := s.countBySubject(ctx)
	if err != nil {
		return "", err
	}
	count, err := s.ReadAll(ctx, func(record *events.Record) error {
		if subject := record.Subject(); unread[subject] > 1 {
			unread[subject]--
		} else {
			delete(unread, subject)
		}
		return nil
	})
	if err != nil || count == 0 {
		return "", err
	}
	var objects []string
	for _, subject := range slices.Sorted(maps.Keys(unread)) {
		if ref, err := events.ParseSubject(subject); err == nil {
			objects = append(objects, text.Excerpt(ref.String(), 100))
		}
	}
	return fmt.Sprintf("NATS cannot read %s (%s)", text.Count(count, "event"), text.Some(objects, namedObjects)), nil
}

func (s *Stream) countBySubject(ctx context.Context) (counts map[string]uint64, err error) {
	handle, err := s.handle(ctx, Events)
	if err != nil {
		return nil, err
	}
	err = s.Call(ctx, api("STREAM.INFO", Events), func(ctx context.Context) error {
		info, err := handle.Info(ctx, jetstream.WithSubjectFilter(Filter("", "", "")))
		if err == nil {
			counts = info.State.Subjects
		}
		return err
	})
	return counts, err
}
