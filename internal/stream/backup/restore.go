package backup

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/stream"
)

// Checked is a backup that was read to its end.
type Checked struct {
	Taken  time.Time
	Events int

	file                io.ReadSeeker
	bytes, archiveBytes int64
	// pauses is the history of the pause that a restore sets.
	pauses []*nats.Msg
}

// pauseAll is the pause of all roles in all clusters.
func pauseAll() events.Ref {
	return events.Ref{Cluster: events.Fleet, Kind: events.KindPause, Name: events.Self}
}

// Check reads a backup through, so that nothing is taken from one that is not whole.
func Check(file io.ReadSeeker) (c *Checked, err error) {
	c = &Checked{file: file}
	c.Taken, err = read(file, func(subject string, body []byte) error {
		if isArchived(subject) {
			c.archiveBytes += stream.StoredBytes(subject, body)
			return nil
		}
		c.Events++
		c.bytes += stream.StoredBytes(subject, body)
		if subject == pauseAll().Subject() {
			c.pauses = append(c.pauses, &nats.Msg{Subject: subject, Data: body})
		}
		return nil
	})
	return c, err
}

// Restore fills a stream that has no cluster in it. Outside writes are paused
// before the first object arrives, since the backup describes an earlier world.
func (c *Checked) Restore(ctx context.Context, s *stream.Stream) error {
	if err := c.admit(ctx, s); err != nil {
		return err
	}
	if c.archiveBytes > 0 {
		if err := s.EnsureArchiveFor(ctx, c.archiveBytes); err != nil {
			return err
		}
	}
	if err := s.Append(ctx, c.pauses...); err != nil {
		return err
	}
	pause := events.Pause{Reason: "restored from a backup of " + c.Taken.Format(time.RFC3339), By: "restore"}
	if _, err := s.Publish(ctx, events.Changed("rollcall/restore", events.Fleet, events.Self, pause)); err != nil {
		return err
	}
	if err := c.copy(ctx, s); err != nil {
		return fmt.Errorf("the restore stopped part way, so delete the stream or the data folder before trying again: %w", err)
	}
	return nil
}

func (c *Checked) admit(ctx context.Context, s *stream.Stream) error {
	state, err := s.Snapshot(ctx, stream.Scope{})
	if err != nil {
		return err
	}
	if clusters := state.Clusters(); len(clusters) > 0 {
		return fmt.Errorf("a restore needs a stream with no cluster in it, and this one has %s: use a new --data-dir or NATS account, and start run afterwards",
			strings.Join(clusters[:min(len(clusters), 5)], ", "))
	}
	usage, err := s.Usage(ctx)
	usage.Bytes += c.bytes
	if err == nil && usage.Fill() > 1 {
		return fmt.Errorf("the backup needs %d bytes and the stream's limit is %d: raise --stream-max-bytes", usage.Bytes, usage.MaxBytes)
	}
	return err
}

func (c *Checked) copy(ctx context.Context, s *stream.Stream) error {
	if _, err := c.file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	var pending []*nats.Msg
	skip := pauseAll().Subject()
	_, err := read(c.file, func(subject string, body []byte) error {
		if subject != skip {
			pending = append(pending, &nats.Msg{Subject: subject, Data: body})
		}
		if len(pending) < stream.Batch {
			return nil
		}
		defer func() { pending = nil }()
		return s.Append(ctx, pending...)
	})
	if err != nil {
		return err
	}
	return s.Append(ctx, pending...)
}
