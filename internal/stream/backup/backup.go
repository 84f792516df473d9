// Package backup copies the stream, history and all, to a file and back.
//
// A backup is gzipped JSON lines: a header with the format, a line for each
// stored message, and a trailer that counts them.
package backup

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/text"
)

// ErrUnreadable says that the stream holds events that could not be copied.
var ErrUnreadable = errors.New("NATS cannot read all that it holds, so its files are damaged")

// line is the header, a message or the trailer.
type line struct {
	Format int       `json:"rollcallBackup,omitempty"`
	Taken  time.Time `json:"taken,omitzero"`
	// Limits is absent from the first release's backups.
	Limits *limits `json:"limits,omitempty"`

	Subject string `json:"subject,omitempty"`
	// Body holds the message. Bytes does instead if it is not UTF-8.
	Body  string `json:"body,omitempty"`
	Bytes []byte `json:"bytes,omitempty"`

	Count *int `json:"count,omitempty"`
}

// Write writes all that the stream holds, and returns how many events that is.
// Writers may go on meanwhile. With an [ErrUnreadable], the backup is good but for those events.
func Write(ctx context.Context, s *stream.Stream, w io.Writer) (count int, err error) {
	zipped := gzip.NewWriter(w)
	out := json.NewEncoder(zipped)
	limits, err := readLimits(ctx, s)
	if err != nil {
		return 0, err
	}
	if err := out.Encode(line{Format: stream.Format, Taken: time.Now().UTC(), Limits: limits}); err != nil {
		return 0, err
	}
	lines := 0
	write := func(subject string, body []byte) error {
		lines++
		if !utf8.Valid(body) {
			return out.Encode(line{Subject: subject, Bytes: body})
		}
		return out.Encode(line{Subject: subject, Body: string(body)})
	}
	// The archive comes first, so that whatever it lacks is among the events.
	err = s.ReadArchive(ctx, stream.ArchivePrefix+">", func(msg stream.Message) error { return write(msg.Subject, msg.Body) })
	if err != nil {
		return 0, err
	}
	unreadable, err := s.ReadAll(ctx, func(record *events.Record) error {
		count++
		return write(record.Subject(), record.Body)
	})
	if err != nil {
		return 0, err
	}
	if err := errors.Join(out.Encode(line{Count: &lines}), zipped.Close()); err != nil || unreadable == 0 {
		return count, err
	}
	return count, fmt.Errorf("the backup lacks %s: %w", text.Count(unreadable, "event"), ErrUnreadable)
}

// read hands over each message of a backup, and returns its header. It fails, perhaps only at the end,
// if the file is not whole.
func read(r io.Reader, handle func(subject string, body []byte) error) (header line, err error) {
	zipped, err := gzip.NewReader(r)
	if err != nil {
		return header, errors.New("it is not a rollcall backup")
	}
	in := json.NewDecoder(zipped)
	switch err := in.Decode(&header); {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return header, damaged(err)
	case err != nil || header.Format == 0:
		return header, errors.New("it is not a rollcall backup")
	case header.Format > stream.Format:
		return header, fmt.Errorf("it has format %d, and this release reads up to %d: upgrade rollcall", header.Format, stream.Format)
	}
	for count := 0; ; count++ {
		var next line
		if err := in.Decode(&next); err != nil {
			return header, damaged(err)
		}
		if next.Count != nil {
			// Reading to the end checks gzip's checksum.
			if _, err := in.Token(); !errors.Is(err, io.EOF) || *next.Count != count {
				return header, damaged(errors.Join(errors.New("its end does not match its contents"), err))
			}
			return header, nil
		}
		if _, err := events.ParseSubject(next.Subject); err != nil && !isArchived(next.Subject) {
			return header, damaged(err)
		}
		if err := handle(next.Subject, append(next.Bytes, next.Body...)); err != nil {
			return header, err
		}
	}
}

// isArchived reports whether a subject is one of the archive's.
func isArchived(subject string) bool {
	return strings.HasPrefix(subject, stream.ArchivePrefix) && !strings.ContainsAny(subject, "*> \t\r\n")
}

func damaged(err error) error { return fmt.Errorf("it is truncated or damaged: %w", err) }
