package stream

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// Archive is the name of the stream that outlasts history. No view holds it.
	// Package archive knows what is in it.
	Archive = "ROLLCALL_ARCHIVE"
	// ArchivePrefix begins each of its subjects.
	ArchivePrefix = "rollcall.archive."
	// ArchiveDepth is how many messages it keeps of one subject.
	ArchiveDepth = 1000

	minArchiveBytes = 16 << 20
)

// ArchiveBytes returns the archive's limit, given that of the events: half as much.
func ArchiveBytes(events int64) int64 {
	if events <= 0 {
		return DefaultMaxBytes
	}
	return max(events/2, minArchiveBytes)
}

// EnsureArchive creates the archive's stream, or lets it grow with the events'.
// It is stored as they are.
func (s *Stream) EnsureArchive(ctx context.Context) error { return s.EnsureArchiveFor(ctx, 0) }

// EnsureArchiveFor is [Stream.EnsureArchive], with room for a backup of this size.
func (s *Stream) EnsureArchiveFor(ctx context.Context, bytes int64) error {
	like, err := s.Info(ctx, Events)
	if err != nil {
		return err
	}
	room := max(ArchiveBytes(like.Config.MaxBytes), bytes+bytes/4)
	own, err := s.Info(ctx, Archive)
	if errors.Is(err, ErrNoStream) {
		err = s.create(ctx, jetstream.StreamConfig{
			Name: Archive, Description: "rollcall: closed incidents, and when each node was up",
			Subjects: []string{ArchivePrefix + ">"}, MaxMsgsPerSubject: ArchiveDepth, MaxBytes: room,
			Discard: jetstream.DiscardNew, AllowRollup: true, AllowDirect: true,
			Storage: like.Config.Storage, Replicas: like.Config.Replicas, Metadata: map[string]string{formatKey: like.Config.Metadata[formatKey]},
		})
	} else if err == nil {
		grown := own.Config
		grown.Replicas = max(grown.Replicas, like.Config.Replicas)
		if grown.MaxBytes > 0 {
			grown.MaxBytes = max(grown.MaxBytes, room)
		}
		if grown.MaxBytes != own.Config.MaxBytes || grown.Replicas != own.Config.Replicas {
			err = s.Call(ctx, api("STREAM.UPDATE", Archive), func(ctx context.Context) error {
				_, err := s.js.UpdateStream(ctx, grown)
				return err
			})
		}
	}
	if err != nil {
		return fmt.Errorf("setting up stream %s: %w", Archive, err)
	}
	return nil
}

// ReadArchive hands over, oldest first, the archive's messages that match a filter.
// An archive that was never written has none.
//
// It cannot begin at a time. Once messages have been purged from the middle of a
// stream, NATS may begin such a reading too late, and leave out what it still has.
func (s *Stream) ReadArchive(ctx context.Context, filter string, handle func(Message) error) error {
	c, err := s.open(ctx, Archive, filter, 1)
	if errors.Is(err, ErrNoStream) {
		return nil
	} else if err != nil {
		return err
	}
	ctx, stop := context.WithCancelCause(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer stop(nil)
	running.Go(func() {
		if err := s.drainArchive(ctx, c); err != nil {
			stop(err)
		}
		stop(errEnd)
	})
	if err := c.run(ctx, handle); !errors.Is(err, errEnd) {
		return err
	}
	return nil
}

// drainArchive waits until a consumer has reached an end that has stopped moving. A
// message that is replaced during a reading moves to the end, and would be missed.
func (s *Stream) drainArchive(ctx context.Context, c *consumer) error {
	const rounds = 10 // a storm of notices must not hold a reader for good
	last := c.stream.State.LastSeq
	for range rounds {
		if err := c.drain(ctx, last); err != nil {
			return err
		}
		info, err := s.Info(ctx, Archive)
		if err != nil || info.State.LastSeq == last {
			return err
		}
		last = info.State.LastSeq
	}
	return nil
}

// LastArchived returns the last message of one of the archive's subjects, or a zero one.
func (s *Stream) LastArchived(ctx context.Context, subject string) (Message, error) {
	msg, err := s.lastMessage(ctx, Archive, subject)
	if errors.Is(err, ErrNoStream) {
		return Message{}, nil
	}
	return msg, err
}

// ArchivedSubjects returns the archive's subjects that match a filter, sorted.
func (s *Stream) ArchivedSubjects(ctx context.Context, filter string) (subjects []string, err error) {
	handle, err := s.handle(ctx, Archive)
	if err != nil {
		return nil, err
	}
	err = s.Call(ctx, api("STREAM.INFO", Archive), func(ctx context.Context) error {
		info, err := handle.Info(ctx, jetstream.WithSubjectFilter(filter))
		if err == nil {
			subjects = slices.Sorted(maps.Keys(info.State.Subjects))
		}
		return err
	})
	return subjects, err
}

// PurgeArchived removes the archive's messages that match a filter.
func (s *Stream) PurgeArchived(ctx context.Context, filter string) error {
	return s.PurgeArchivedBefore(ctx, filter, 0)
}

// PurgeArchivedBefore is [Stream.PurgeArchived] for the messages before a sequence. Zero means all.
func (s *Stream) PurgeArchivedBefore(ctx context.Context, filter string, sequence uint64) error {
	handle, err := s.handle(ctx, Archive)
	if err != nil {
		return err
	}
	return s.Call(ctx, api("STREAM.PURGE", Archive), func(ctx context.Context) error {
		return handle.Purge(ctx, jetstream.WithPurgeSubject(filter), jetstream.WithPurgeSequence(sequence))
	})
}
