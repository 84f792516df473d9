package backup

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/stream"
)

// Checked is a backup that was read to its end.
type Checked struct {
	Taken  time.Time
	Events int

	limits              *limits
	file                io.ReadSeeker
	bytes, archiveBytes int64
	// pauses is the history of the pause that a restore sets.
	pauses []*nats.Msg
}

// Check reads a backup through, so that nothing is taken from one that is not whole.
func Check(file io.ReadSeeker) (c *Checked, err error) {
	c = &Checked{file: file}
	header, err := read(file, func(subject string, body []byte) error {
		if isArchived(subject) {
			c.archiveBytes += stream.StoredBytes(subject, body)
			return nil
		}
		c.Events++
		c.bytes += stream.StoredBytes(subject, body)
		if subject == stream.PauseAll().Subject() {
			c.pauses = append(c.pauses, &nats.Msg{Subject: subject, Data: body})
		}
		return nil
	})
	c.Taken, c.limits = header.Taken, cmp.Or(header.Limits, &limits{DepthUntil: header.Taken})
	return c, err
}

// Restore fills a stream that has no cluster in it. Outside writes are paused
// before the first object arrives, since the backup describes an earlier world.
// A restore that stops part way leaves a stream that only another restore can use: see
// [stream.Options.Restores].
func (c *Checked) Restore(ctx context.Context, s *stream.Stream) error {
	if err := c.admit(ctx, s); err != nil {
		return err
	}
	if c.archiveBytes > 0 {
		if err := s.EnsureArchiveFor(ctx, c.archiveBytes); err != nil {
			return err
		}
	}
	restore, err := s.BeginRestore(ctx)
	if err != nil {
		return err
	}
	if err := c.fill(ctx, s, restore); err != nil {
		return fmt.Errorf("the restore stopped part way, and the stream cannot be used until it is run again: %w", err)
	}
	if err := s.Checkpoint(ctx); err != nil {
		zerolog.Ctx(ctx).Warn().Err(err).Msg("could not make checkpoints; readers will take longer until rollcall runs")
	}
	return nil
}

func (c *Checked) fill(ctx context.Context, s *stream.Stream, restore *stream.Restore) error {
	if err := s.Append(ctx, c.pauses...); err != nil {
		return err
	}
	pause := events.Pause{Reason: "restored from a backup of " + c.Taken.Format(time.RFC3339), By: "restore"}
	if _, err := s.Publish(ctx, events.Changed("rollcall/restore", events.Fleet, events.Self, pause)); err != nil {
		return err
	}
	if err := c.copy(ctx, s, restore); err != nil {
		return err
	}
	if err := c.limits.restore(ctx, s); err != nil {
		return err
	}
	return restore.Finish(ctx)
}

func (c *Checked) admit(ctx context.Context, s *stream.Stream) error {
	unfinished, err := s.Unfinished(ctx)
	if err != nil {
		return err
	}
	usage, err := s.Usage(ctx)
	if err != nil {
		return err
	}
	if unfinished {
		usage.Bytes = 0 // what is there will be removed
	} else if err := checkNoCluster(ctx, s); err != nil {
		return err
	}
	if need := usage.With(c.bytes); need.Fill() > 1 {
		return fmt.Errorf("the backup needs %d bytes and the stream's limit is %d: raise --stream-max-bytes", need.Bytes, need.MaxBytes)
	}
	return nil
}

func checkNoCluster(ctx context.Context, s *stream.Stream) error {
	state, err := s.Snapshot(ctx, stream.Scope{})
	if err != nil {
		return err
	}
	if clusters := state.Clusters(); len(clusters) > 0 {
		return fmt.Errorf("a restore needs a stream with no cluster in it, and this one has %s: use a new --data-dir or NATS account, and start run afterwards",
			strings.Join(clusters[:min(len(clusters), 5)], ", "))
	}
	return nil
}

func (c *Checked) copy(ctx context.Context, s *stream.Stream, restore *stream.Restore) error {
	if _, err := c.file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	var pending []*nats.Msg
	skip := stream.PauseAll().Subject()
	_, err := read(c.file, func(subject string, body []byte) error {
		if subject != skip {
			pending = append(pending, &nats.Msg{Subject: subject, Data: body})
		}
		if len(pending) < stream.Batch {
			return nil
		}
		defer func() { pending = nil }()
		if err := restore.Check(ctx); err != nil {
			return err
		}
		return s.Append(ctx, pending...)
	})
	if err != nil {
		return err
	}
	return s.Append(ctx, pending...)
}
