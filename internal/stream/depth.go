package stream

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"
)

const (
	// FormerDepth is how many versions of an object the first release's streams kept.
	FormerDepth = 100
	// limitedKey is the metadata that says until when a stream had that limit.
	limitedKey = "rollcall.limitedUntil"
)

// depthLimit says that up to a moment, the server kept only so many versions of each
// object. An object that has that many from then may have lost earlier ones.
type depthLimit struct {
	versions int64
	until    time.Time
}

func limitOf(config jetstream.StreamConfig) depthLimit {
	if config.MaxMsgsPerSubject > 0 {
		return depthLimit{config.MaxMsgsPerSubject, time.Now().AddDate(1, 0, 0)} // a writer's clock may be ahead
	}
	if until, err := time.Parse(time.RFC3339Nano, config.Metadata[limitedKey]); err == nil {
		return depthLimit{FormerDepth, until}
	}
	return depthLimit{}
}

// LimitedUntil returns the moment up to which objects kept only [FormerDepth]
// versions. It is zero if none can have lost a version that way.
func (s *Stream) LimitedUntil(ctx context.Context) (time.Time, error) {
	info, err := s.Info(ctx, Events)
	if err != nil {
		return time.Time{}, err
	}
	if info.Config.MaxMsgsPerSubject > 0 {
		return info.TimeStamp, nil
	}
	return limitOf(info.Config).until, nil
}

// SetLimitedUntil records what [Stream.LimitedUntil] returns, and lifts the limit.
func (s *Stream) SetLimitedUntil(ctx context.Context, until time.Time) error {
	info, err := s.Info(ctx, Events)
	if err != nil {
		return err
	}
	config := info.Config
	config.MaxMsgsPerSubject = -1
	config.Metadata = map[string]string{}
	maps.Copy(config.Metadata, info.Config.Metadata)
	if !until.IsZero() {
		config.Metadata[limitedKey] = until.UTC().Format(time.RFC3339Nano)
	}
	return s.Call(ctx, api("STREAM.UPDATE", Events), func(ctx context.Context) error {
		_, err := s.js.UpdateStream(ctx, config)
		return err
	})
}

// liftDepth lets a stream of the first release keep every version from now on.
func (s *Stream) liftDepth(ctx context.Context) error {
	info, err := s.Info(ctx, Events)
	if errors.Is(err, ErrNoStream) || err == nil && info.Config.MaxMsgsPerSubject != FormerDepth {
		return nil
	} else if err != nil {
		return err
	}
	// Writers go on under the limit until the update is made.
	err = s.SetLimitedUntil(ctx, time.Now().Add(callTimeout))
	if errors.Is(err, ErrRefused) {
		return nil // a spoke leaves it to the hub
	}
	if err == nil {
		zerolog.Ctx(ctx).Info().Msg("lifted the stream's limit of 100 versions of an object")
	}
	return err
}
