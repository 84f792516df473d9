package stream

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

// ErrRestoring is the error of every use of a stream whose restore has not finished.
var ErrRestoring = errors.New("a restore of this stream has not finished: if it was cut short, run rollcall restore again")

// restoringKey, in the metadata of [Events], holds the id of the restore that fills it.
const restoringKey = "rollcall.restoring"

// A Restore is the right to fill the stream. While it lasts, the stream is refused to
// every other connection without [Options.Restores], so a restore that is killed cannot
// pass for a finished one.
type Restore struct {
	s  *Stream
	id string
}

// Unfinished reports whether an earlier restore has not come to its end.
func (s *Stream) Unfinished(ctx context.Context) (bool, error) {
	info, err := s.Info(ctx, Events)
	return err == nil && info.Config.Metadata[restoringKey] != "", err
}

// BeginRestore takes the stream, and removes what an unfinished restore has left in it.
func (s *Stream) BeginRestore(ctx context.Context) (*Restore, error) {
	unfinished, err := s.Unfinished(ctx)
	if err != nil {
		return nil, err
	}
	s.restores.Store(true)
	r := &Restore{s: s, id: rand.Text()}
	if err := s.setRestoring(ctx, r.id); err != nil {
		return nil, fmt.Errorf("marking the stream as being restored: %w", err)
	}
	for _, name := range streamNames {
		if unfinished && irreplaceable(name) {
			if err := s.purge(ctx, name); err != nil {
				return nil, fmt.Errorf("removing what the last restore left: %w", err)
			}
		}
	}
	return r, nil
}

// Check fails if another restore has taken the stream over.
func (r *Restore) Check(ctx context.Context) error {
	info, err := r.s.Info(ctx, Events)
	if err == nil && info.Config.Metadata[restoringKey] != r.id {
		return errors.New("another restore has taken over the stream")
	}
	return err
}

// Finish opens the stream to others.
func (r *Restore) Finish(ctx context.Context) error {
	if err := r.Check(ctx); err != nil {
		return err
	}
	return r.s.setRestoring(ctx, "")
}

func (s *Stream) setRestoring(ctx context.Context, id string) error {
	return s.reconfigure(ctx, func(config *jetstream.StreamConfig) {
		config.Metadata[restoringKey] = id
		if id == "" {
			delete(config.Metadata, restoringKey)
		}
	})
}

// purge empties a stream, if it exists.
func (s *Stream) purge(ctx context.Context, name string) error {
	handle, err := s.handle(ctx, name)
	if errors.Is(err, ErrNoStream) {
		return nil
	}
	if err != nil {
		return err
	}
	return s.Call(ctx, api("STREAM.PURGE", name), func(ctx context.Context) error {
		return handle.Purge(ctx)
	})
}
