package stream

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"
)

const (
	// Checkpoints is the name of the stream that holds checkpoints and their index.
	// All of it is derived from [Events], so losing it costs only time.
	Checkpoints = "ROLLCALL_CHECKPOINTS"

	checkpointPrefix = "rollcall.checkpoint."
	indexSubject     = checkpointPrefix + "index"

	// minSegment is the fewest events between two checkpoints.
	minSegment = 500
	// maxRereads is the most objects that a reader of the past reads one by one.
	maxRereads = 16
)

// A checkpoint is a copy of the state as of one sequence. The events since the
// checkpoint before it are its segment.
type checkpoint struct {
	// Through is the last sequence that it includes.
	Through uint64
	// Earliest and Latest bound the times of its segment's events. Times need not
	// rise with sequences, and after a restore they are not the server's.
	Earliest, Latest time.Time
	// LatestInCluster is Latest without the objects of Ahead, and without the events of
	// [events.Fleet]. A restore puts one of those, with the present time, before all others.
	LatestInCluster time.Time
	// Ahead are the few objects, if any, with an event that is far later than the rest of
	// the segment, as from a wrong clock.
	Ahead []outlier
	// Records counts what it holds.
	Records int
	// First is the sequence of its first message in [Checkpoints], and Contents
	// that of its last, which lists the others.
	First, Contents uint64
}

// An outlier is an object, and the latest time of its events in a segment.
type outlier struct {
	Subject string
	Time    time.Time
}

// index lists the checkpoints of the stream [Events], so that a reader can start
// near the moment that it asks about. The zero value lists none, and its readers
// start at the beginning.
type index struct {
	// Checkpoints are oldest first.
	Checkpoints []checkpoint
	// Horizon is how far the janitor has removed history.
	Horizon time.Time

	// The other fields tell whether the checkpoints still describe the stream.
	// Anchor is a message at or after the last checkpoint, and AnchorStored its time.
	// After a wipe or a rollback, that sequence belongs to another message.
	Anchor       uint64
	AnchorStored time.Time
	// The stream must lack at least Removed messages and at most MayRemove. The two
	// differ only during a sweep. Any other loss makes the copies wrong.
	Removed, MayRemove uint64

	// sequence is the index's own, in [Checkpoints].
	sequence uint64
}

// removed counts the messages that a stream has stored and no longer holds.
func removed(info *jetstream.StreamInfo) uint64 { return info.State.LastSeq - info.State.Msgs }

// worthIndexing reports whether a stream is long enough for checkpoints to pay, and
// has no limit by which the server would keep making them wrong.
func worthIndexing(info *jetstream.StreamInfo) bool {
	return info.State.Msgs >= minSegment && info.Config.MaxMsgsPerSubject <= 0 && info.Config.MaxAge == 0
}

// index returns the index for a reader of the stream that info describes. It is
// empty if there is none, or if it cannot be read or believed.
func (s *Stream) index(ctx context.Context, info *jetstream.StreamInfo) index {
	if !worthIndexing(info) || s.opts.AllDeletes || s.unindexed.Load() {
		return index{}
	}
	x, err := s.readIndex(ctx, info)
	if err != nil {
		s.unindexed.Store(errors.Is(err, ErrRefused))
		zerolog.Ctx(ctx).Debug().Err(err).Msg("cannot read the checkpoints; reading the stream without them")
	}
	return x
}

// readIndex returns an empty index in place of one that no longer describes the stream.
func (s *Stream) readIndex(ctx context.Context, info *jetstream.StreamInfo) (index, error) {
	msg, err := s.lastMessage(ctx, Checkpoints, indexSubject)
	if errors.Is(err, ErrNoStream) {
		return index{}, nil
	} else if err != nil {
		return index{}, err
	}
	stored, _ := unpack[index](msg.Body) // a damaged one is as good as none
	if len(stored) != 1 || !stored[0].allows(info) {
		return index{}, nil
	}
	x := stored[0]
	x.sequence = msg.Sequence
	anchor, err := s.message(ctx, Events, x.Anchor)
	if err != nil || !anchor.Stored.Equal(x.AnchorStored) {
		return index{}, err
	}
	return x, nil
}

// allows reports whether the stream has lost only what the index accounts for.
func (x index) allows(info *jetstream.StreamInfo) bool {
	return x.Removed <= removed(info) && removed(info) <= x.MayRemove
}

// head returns the last checkpoint, or a zero one.
func (x index) head() checkpoint {
	if len(x.Checkpoints) == 0 {
		return checkpoint{}
	}
	return x.Checkpoints[len(x.Checkpoints)-1]
}

// upTo returns the last checkpoint that includes no later sequence, or a zero one.
func (x index) upTo(sequence uint64) (found checkpoint) {
	for _, c := range x.Checkpoints {
		if c.Through > sequence {
			break
		}
		found = c
	}
	return found
}

// before returns the last checkpoint whose clusters' events are all earlier than a
// moment, or a zero one. That does not hold for the few subjects that it returns too.
func (x index) before(moment time.Time) (found checkpoint, except []string) {
	for _, c := range x.Checkpoints {
		more := except
		for _, o := range c.Ahead {
			if !o.Time.Before(moment) && !slices.Contains(more, o.Subject) {
				more = append(more, o.Subject)
			}
		}
		if !c.LatestInCluster.Before(moment) || len(more) > maxRereads {
			break
		}
		found, except = c, more
	}
	return found, except
}

// A span is the sequences above after, up to and including through.
type span struct{ after, through uint64 }

// segments returns the parts of within that may hold events from since to until,
// one for each segment. A zero time sets no bound.
func (x index) segments(within span, since, until time.Time) []span {
	var spans []span
	add := func(after, through uint64) {
		if s := (span{max(after, within.after), min(through, within.through)}); s.after < s.through {
			spans = append(spans, s)
		}
	}
	var after uint64
	for _, c := range x.Checkpoints {
		if !c.Latest.Before(since) && (until.IsZero() || !c.Earliest.After(until)) {
			add(after, c.Through)
		}
		after = c.Through
	}
	add(after, within.through) // nothing is known of the times after the last checkpoint
	return spans
}

// joined returns spans, which are in order, with neighbours made one.
func joined(spans []span) []span {
	var all []span
	for _, s := range spans {
		if last := len(all) - 1; last >= 0 && all[last].through == s.after {
			all[last].through = s.through
		} else {
			all = append(all, s)
		}
	}
	return all
}

// dropFirst forgets the n oldest checkpoints. Their segments join the next one's.
func (x *index) dropFirst(n int) {
	dropped := x.Checkpoints[:n]
	x.Checkpoints = x.Checkpoints[n:]
	if len(x.Checkpoints) == 0 {
		return
	}
	for _, c := range dropped {
		x.Checkpoints[0].include(c.Earliest, false)
		x.Checkpoints[0].include(c.Latest, false)
		x.Checkpoints[0].include(c.LatestInCluster, true)
		for _, o := range c.Ahead {
			x.Checkpoints[0].include(o.Time, true)
		}
	}
}

// include widens the times of the checkpoint's segment to a moment.
func (c *checkpoint) include(moment time.Time, inCluster bool) {
	if moment.IsZero() {
		return
	}
	if c.Earliest.IsZero() || moment.Before(c.Earliest) {
		c.Earliest = moment.UTC()
	}
	if moment.After(c.Latest) {
		c.Latest = moment.UTC()
	}
	if inCluster && moment.After(c.LatestInCluster) {
		c.LatestInCluster = moment.UTC()
	}
}
