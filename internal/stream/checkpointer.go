package stream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rollcall/rollcall/events"
)

// Checkpoint makes the checkpoints that are due. One is due when the events since
// the last are half as many as that holds records, so a quiet stream gets none, and
// no reader has far to go from one.
func (s *Stream) Checkpoint(ctx context.Context) error {
	for {
		info, err := s.Info(ctx, Events)
		if err != nil || !worthIndexing(info) {
			return err
		}
		x, err := s.readIndex(ctx, info)
		if err != nil {
			return err
		}
		// The last term keeps the index of a very large stream within one message.
		length := max(minSegment, uint64(x.head().Records/2), info.State.Msgs/512)
		if info.State.LastSeq < x.head().Through+length {
			return nil
		}
		next, err := s.readSegment(ctx, span{x.head().Through, info.State.LastSeq}, length)
		if err != nil || next.count == 0 {
			return err
		}

		switch err := s.addCheckpoint(ctx, x, info, next); {
		case errors.Is(err, ErrFull) && len(x.Checkpoints) > 1:
			x.dropFirst(len(x.Checkpoints) / 2)
			if err := s.saveIndex(ctx, &x); err != nil {
				return err
			}
		case errors.Is(err, ErrFull), errors.Is(err, errBadCheckpoint):
			return errors.Join(err, s.purgeCheckpoints(ctx, 0))
		case err != nil:
			return err
		}
	}
}

// A segment is what a first reading has found of the events that the next checkpoint
// adds. They are read twice, so that no more than their sequences is held in memory.
type segment struct {
	checkpoint
	count uint64
	// objects are those that have changed, by subject.
	objects map[string]changes
}

// changes sums up an object's events in a segment.
type changes struct {
	last uint64
	// latest is their latest time, or zero for an object of [events.Fleet].
	latest time.Time
}

// readSegment reads at most length events. The segment ends with the last that has
// come, since the replica that was read may lack the end of the stream.
func (s *Stream) readSegment(ctx context.Context, within span, length uint64) (segment, error) {
	next := segment{objects: map[string]changes{}}
	var end time.Time
	err := s.History(ctx, Query{After: within.after, Through: within.through}, func(record *events.Record) error {
		end = record.Time()
		next.include(end, false)
		subject := record.Subject()
		latest := next.objects[subject].latest
		if record.Cluster != events.Fleet && end.After(latest) {
			latest = end
		}
		next.objects[subject], next.Through = changes{record.Sequence, latest}, record.Sequence
		next.count++
		if next.count == length {
			return ErrStop
		}
		return nil
	})
	next.setApart(end)
	return next, err
}

// setApart sets Ahead and LatestInCluster, from each object's latest time and the time of
// the segment's last event. One outlier would otherwise bar every later checkpoint to
// a reader of the time before it.
func (c *segment) setApart(end time.Time) {
	const most, farLater = 4, time.Minute
	for subject, object := range c.objects {
		if object.latest.Sub(end) > farLater && len(c.Ahead) < most {
			c.Ahead = append(c.Ahead, outlier{subject, object.latest.UTC()})
		} else {
			c.include(object.latest, true)
		}
	}
	c.Ahead = slices.DeleteFunc(c.Ahead, func(o outlier) bool { return !o.Time.After(c.LatestInCluster) })
}

// addCheckpoint extends an index by a segment.
func (s *Stream) addCheckpoint(ctx context.Context, x index, info *jetstream.StreamInfo, next segment) error {
	if err := s.ensureCheckpoints(ctx, info.Config); err != nil {
		return err
	}
	if len(x.Checkpoints) == 0 {
		x.Removed, x.MayRemove = removed(info), removed(info)
		if err := s.purgeCheckpoints(ctx, 0); err != nil {
			return err
		}
	}

	base, w := x.head(), newCheckpointWriter(s, next.checkpoint)
	err := s.eachInCheckpoint(ctx, x, base, func(msg Message) error {
		if _, changed := next.objects[msg.Subject]; changed {
			return nil
		}
		return w.add(ctx, msg.Record())
	})
	if err != nil {
		return err
	}
	var count uint64
	err = s.History(ctx, Query{After: base.Through, Through: next.Through}, func(record *events.Record) error {
		count++
		if next.objects[record.Subject()].last == record.Sequence {
			return w.add(ctx, record)
		}
		return nil
	})
	if err != nil {
		return err
	}
	// An object that one checkpoint lacks would be missing from all that follow.
	if count != next.count {
		return fmt.Errorf("one reading gave %d events and the next %d, as when a replica lags", next.count, count)
	}
	if err := w.finish(ctx); err != nil {
		return err
	}
	x.Checkpoints = append(slices.Clone(x.Checkpoints), w.checkpoint)
	return s.saveIndex(ctx, &x)
}

// eachInCheckpoint hands over all messages of a checkpoint, which may be zero. It holds
// one part at a time.
func (s *Stream) eachInCheckpoint(ctx context.Context, x index, c checkpoint, apply func(Message) error) error {
	if c.Through == 0 {
		return nil
	}
	parts, err := s.listParts(ctx, c)
	if err != nil {
		return err
	}
	for _, p := range parts {
		packed, err := s.fetch(ctx, c, p.Sequence)
		if err != nil {
			return err
		}
		if err := x.applyParts([][]byte{packed}, apply); err != nil {
			return err
		}
	}
	return nil
}

// saveIndex replaces the stored index, unless someone else has since it was read.
// It removes the checkpoints that the index no longer lists.
func (s *Stream) saveIndex(ctx context.Context, x *index) error {
	if len(x.Checkpoints) == 0 {
		return s.purgeCheckpoints(ctx, 0)
	}
	if err := s.purgeCheckpoints(ctx, x.Checkpoints[0].First); err != nil {
		return err
	}
	anchor, err := s.lastMessage(ctx, Events, Filter("", "", ""))
	if err != nil {
		return err
	}
	x.Anchor, x.AnchorStored = anchor.Sequence, anchor.Stored
	packed, err := pack(*x)
	if err != nil {
		return err
	}
	x.sequence, err = s.CompareAndAppend(ctx, &nats.Msg{Subject: indexSubject, Data: packed}, x.sequence)
	return err
}

// purgeCheckpoints removes the messages below a sequence, or with 0 all.
func (s *Stream) purgeCheckpoints(ctx context.Context, below uint64) error {
	handle, err := s.handle(ctx, Checkpoints)
	if err != nil {
		return err
	}
	if state := handle.CachedInfo().State; state.Msgs == 0 || below != 0 && state.FirstSeq >= below {
		return nil
	}
	return s.Call(ctx, api("STREAM.PURGE", Checkpoints), func(ctx context.Context) error {
		return handle.Purge(ctx, jetstream.WithPurgeSequence(below))
	})
}

// ensureCheckpoints gives the stream of checkpoints a quarter of the size of the
// stream of events, and as many replicas.
func (s *Stream) ensureCheckpoints(ctx context.Context, of jetstream.StreamConfig) error {
	want := jetstream.StreamConfig{
		Name: Checkpoints, Description: "rollcall: copies of past states, which can be made again",
		Subjects: []string{checkpointPrefix + ">"}, MaxMsgsPerSubject: 1, MaxBytes: cmp.Or(of.MaxBytes/4, -1),
		Discard: jetstream.DiscardNew, AllowDirect: true, Storage: of.Storage, Replicas: of.Replicas,
	}
	if have, err := s.Info(ctx, Checkpoints); err == nil && have.Config.MaxBytes == want.MaxBytes && have.Config.Replicas == want.Replicas {
		return nil
	}
	err := s.Call(ctx, jetstream.DefaultAPIPrefix+"STREAM.", func(ctx context.Context) error {
		_, err := s.js.CreateOrUpdateStream(ctx, want)
		return err
	})
	if err != nil {
		return fmt.Errorf("setting up stream %s: %w", Checkpoints, err)
	}
	return nil
}

// Removal is history that the janitor removes.
type Removal struct {
	// Superseded go first. Only then may Last, the last records of objects that are over.
	Superseded, Last []uint64
	// Horizon is the earliest moment whose state can be told afterwards.
	Horizon time.Time
}

// RemoveHistory is [Stream.Remove] for [Events], and keeps the checkpoints that stay
// true. If it cannot say so in their index, readers see that the stream lacks more
// than the index allows, and do without it.
func (s *Stream) RemoveHistory(ctx context.Context, created time.Time, r Removal) error {
	info, err := s.Info(ctx, Events)
	if err != nil {
		return err
	}
	x, _ := s.readIndex(ctx, info)
	indexed := len(x.Checkpoints) > 0
	if indexed {
		x.prepare(r, removed(info))
		indexed = s.saveIndex(ctx, &x) == nil && len(x.Checkpoints) > 0
	}
	for _, sequences := range [][]uint64{r.Superseded, r.Last} {
		if err := s.Remove(ctx, Events, created, sequences); err != nil {
			return err
		}
	}
	if !indexed {
		return nil
	}
	if info, err := s.Info(ctx, Events); err == nil && x.allows(info) {
		x.Removed, x.MayRemove = removed(info), removed(info)
		_ = s.saveIndex(ctx, &x) // the stored one allows this count too
	}
	return nil
}

// prepare makes the index true before, during and after a removal. A checkpoint
// goes if it lacks a delete event that is removed, or is older than the horizon.
func (x *index) prepare(r Removal, alreadyRemoved uint64) {
	newestLast := slices.Max(append([]uint64{0}, r.Last...))
	drop := 0
	for i, c := range x.Checkpoints {
		if c.Through < newestLast || i == drop && c.LatestInCluster.Before(r.Horizon) && i < len(x.Checkpoints)-1 {
			drop = i + 1
		}
	}
	x.dropFirst(drop)
	x.MayRemove = alreadyRemoved + uint64(len(r.Superseded)+len(r.Last))
	if r.Horizon.After(x.Horizon) {
		x.Horizon = r.Horizon.UTC()
	}
}
