package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/internal/app"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/stream/backup"
	"github.com/rollcall/rollcall/internal/text"
)

func (c *cli) backup() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "backup FILE",
		Short:   "Save the stream, with its history, to a file",
		GroupID: groupOperate,
		Long:    "Save the stream, with its history, to a file, or with - to standard output.\nrollcall may go on running meanwhile.",
		Example: "  rollcall backup rollcall-$(date +%F).gz",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			conn, err := app.Connect(cmd.Context(), c.cfg, app.Read)
			if err != nil {
				return err
			}
			defer conn.Close()
			count, err := c.writeBackup(cmd.Context(), conn.Stream, args[0])
			if err != nil && !errors.Is(err, backup.ErrUnreadable) {
				return fmt.Errorf("writing the backup: %w", err)
			}
			c.notef("Saved %s.", text.Count(count, "event"))
			if lost, _ := conn.Lost(cmd.Context()); lost != "" { // the backup is made, whatever comes of asking
				c.notef("The stream's files were damaged, and the backup lacks what was lost: %s.", lost)
			}
			return err
		},
	}
	c.settings(cmd, &c.cfg.NATS)
	return cmd
}

// writeBackup replaces an earlier backup only with one that was written to its end.
func (c *cli) writeBackup(ctx context.Context, s *stream.Stream, path string) (int, error) {
	if path == "-" {
		return backup.Write(ctx, s, c.stdout)
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return 0, fmt.Errorf("%s is not a plain file; for a pipe, use -", path)
	}
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".partial-")
	if err != nil {
		return 0, err
	}
	defer os.Remove(file.Name()) // gone already after the rename
	count, writeErr := backup.Write(ctx, s, file)
	closeErr := errors.Join(file.Sync(), file.Close())
	if writeErr != nil && !errors.Is(writeErr, backup.ErrUnreadable) {
		return 0, writeErr
	}
	if closeErr != nil {
		return 0, closeErr
	}
	return count, cmp.Or(os.Rename(file.Name(), path), writeErr)
}

func (c *cli) restore() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "restore FILE",
		Short:   "Fill an empty stream from a backup",
		GroupID: groupOperate,
		Long: `Fill a stream that has no cluster in it from a backup, or with - from standard
input. Nothing is taken from a file that is not whole. Outside writes are paused
afterwards, since the backup describes an earlier world: look at rollcall plan,
then rollcall resume.

A restore that is cut short leaves a stream that every other command refuses.
Run it again, and it starts over.`,
		Example: "  rollcall restore rollcall-2026-01-31.gz --data-dir /var/lib/rollcall",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			file, release, err := c.openTwice(args[0])
			if err != nil {
				return err
			}
			defer release()
			checked, err := backup.Check(file)
			if err != nil {
				return fmt.Errorf("nothing was restored from %s: %w", args[0], err)
			}
			conn, err := app.Connect(cmd.Context(), c.cfg, app.Restore)
			if err != nil {
				return err
			}
			defer conn.Close()
			if err := checked.Restore(cmd.Context(), conn.Stream); err != nil {
				return err
			}
			c.notef("Restored %s as of %s. Outside writes are paused until rollcall resume.",
				text.Count(checked.Events, "event"), checked.Taken.Local().Format(time.RFC3339))
			return nil
		},
	}
	c.settings(cmd, &c.cfg.NATS, &c.cfg.Stream)
	return cmd
}

// openTwice opens a file so that it can be read twice, which for standard input
// or a pipe takes a copy.
func (c *cli) openTwice(path string) (_ io.ReadSeeker, release func(), err error) {
	in := c.stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, nil, err
		}
		if _, err := file.Seek(0, io.SeekStart); err == nil {
			return file, func() { _ = file.Close() }, nil
		}
		defer file.Close()
		in = file
	}
	spool, err := os.CreateTemp("", "rollcall-restore-")
	if err != nil {
		return nil, nil, err
	}
	release = func() { _ = errors.Join(spool.Close(), os.Remove(spool.Name())) }
	size, err := io.Copy(spool, in)
	if err != nil {
		release()
		return nil, nil, err
	}
	return io.NewSectionReader(spool, 0, size), release, nil
}
