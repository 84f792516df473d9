package stream

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/stream/view"
)

// A part is one message of a checkpoint. It holds records of one cluster and kind.
type part struct {
	Cluster  string
	Kind     events.Kind
	Sequence uint64
}

// errBadCheckpoint says that a message of a checkpoint is missing or unreadable.
var errBadCheckpoint = errors.New("a checkpoint is not whole")

// subjectPrefix begins the subjects of a checkpoint's messages.
func (c checkpoint) subjectPrefix() string {
	return checkpointPrefix + strconv.FormatUint(c.Through, 10) + "."
}

// matches reports whether a result of [Filter] may match any of the part's records.
func (p part) matches(filter string) bool {
	cluster, rest, _ := strings.Cut(strings.TrimPrefix(filter, events.SubjectPrefix), ".")
	kind, _, _ := strings.Cut(rest, ".")
	return cluster == ">" || (cluster == "*" || cluster == events.ClusterToken(p.Cluster)) && (kind == ">" || kind == string(p.Kind))
}

// fetch returns the body of one of a checkpoint's messages.
func (s *Stream) fetch(ctx context.Context, c checkpoint, sequence uint64) ([]byte, error) {
	msg, err := s.message(ctx, Checkpoints, sequence)
	if err == nil && !strings.HasPrefix(msg.Subject, c.subjectPrefix()) {
		return nil, errBadCheckpoint
	}
	return msg.Body, err
}

func (s *Stream) listParts(ctx context.Context, c checkpoint) ([]part, error) {
	contents, err := s.fetch(ctx, c, c.Contents)
	if err != nil {
		return nil, err
	}
	return unpack[part](contents)
}

// fetchParts returns the packed parts of a checkpoint that the filters may match.
func (s *Stream) fetchParts(ctx context.Context, c checkpoint, filters []string) ([][]byte, error) {
	parts, err := s.listParts(ctx, c)
	if err != nil {
		return nil, err
	}
	parts = slices.DeleteFunc(parts, func(p part) bool { return !slices.ContainsFunc(filters, p.matches) })

	packed := make([][]byte, len(parts))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for i, p := range parts {
		group.Go(func() (err error) {
			packed[i], err = s.fetch(ctx, c, p.Sequence)
			return err
		})
	}
	return packed, group.Wait()
}

// unpackPart returns the messages in a part, but for those that the janitor has
// removed as a whole since the checkpoint was made.
func (x index) unpackPart(packed []byte) ([]Message, error) {
	msgs, err := unpack[Message](packed)
	return slices.DeleteFunc(msgs, func(msg Message) bool {
		return !x.Horizon.IsZero() && view.EndedBy(msg.Record(), x.Horizon)
	}), err
}

// applyParts hands over the messages in parts, one at a time and in no order. While
// one part is applied, the next is unpacked.
func (x index) applyParts(parts [][]byte, apply func(Message) error) error {
	var applying sync.Mutex
	var group errgroup.Group
	group.SetLimit(3)
	for _, packed := range parts {
		group.Go(func() error {
			msgs, err := x.unpackPart(packed)
			applying.Lock()
			defer applying.Unlock()
			for i := 0; err == nil && i < len(msgs); i++ {
				err = apply(msgs[i])
			}
			return err
		})
	}
	return group.Wait()
}

// load hands over a checkpoint's messages of the clusters and kinds that the filters
// name, and returns the sequence to read on after. If the checkpoint is zero or
// cannot be fetched, it hands over nothing and returns 0.
func (s *Stream) load(ctx context.Context, x index, c checkpoint, filters []string, apply func(Message) error) (after uint64, err error) {
	if c.Through == 0 {
		return 0, nil
	}
	parts, err := s.fetchParts(ctx, c, filters)
	if err != nil {
		zerolog.Ctx(ctx).Debug().Err(err).Msg("cannot read a checkpoint; reading the stream without it")
		return 0, ctx.Err()
	}
	if err := x.applyParts(parts, apply); err != nil {
		s.unindexed.Store(errors.Is(err, errBadCheckpoint)) // or each retry would meet it again
		return 0, fmt.Errorf("reading a checkpoint: %w", err)
	}
	return c.Through, nil
}

// loadPresent is [Stream.load] for a reader of each subject's last message. It uses
// the last checkpoint, unless reading on from there would be the longer way.
func (s *Stream) loadPresent(ctx context.Context, filters []string, apply func(Message) error) (x index, after uint64, err error) {
	namesOne := func(filter string) bool { return !strings.HasSuffix(filter, ">") }
	if slices.ContainsFunc(filters, namesOne) {
		return index{}, 0, nil
	}
	info, err := s.Info(ctx, Events)
	if err != nil {
		return index{}, 0, err
	}
	x = s.index(ctx, info)
	if info.State.LastSeq-x.head().Through >= info.State.NumSubjects {
		return index{}, 0, nil
	}
	after, err = s.load(ctx, x, x.head(), filters, apply)
	return x, after, err
}

// errOvertaken says that a reading must be done again.
var errOvertaken = errors.New("history was removed while it was being read")

// confirm checks, after a reading that began with the checkpoint through a sequence,
// that no later event was removed before it could be read. Without its delete event,
// an object of the checkpoint would seem to exist still.
func (s *Stream) confirm(ctx context.Context, x index, through uint64) error {
	if through == 0 {
		return nil
	}
	info, err := s.Info(ctx, Events)
	if err != nil || x.allows(info) {
		return err
	}
	// A sweep first drops each checkpoint that it makes wrong.
	x, err = s.readIndex(ctx, info)
	if err == nil && x.upTo(through).Through != through {
		return errOvertaken
	}
	return err
}
