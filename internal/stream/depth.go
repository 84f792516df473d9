package stream

import (
	"context"
	"errors"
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

// LimitedUntil returns the moment up to which objects kept only so many versions.
// It is zero if none can have lost a version that way.
func (s *Stream) LimitedUntil(ctx context.Context) (time.Time, error) {
	info, err := s.Info(ctx, Events)
	if err != nil {
		return time.Time{}, err
	}
	if info.Config.MaxMsgsPerSubject <= 0 {
		return limitOf(info.Config).until, nil
	}
	if reached, err := s.anyHas(ctx, info.Config.MaxMsgsPerSubject); !reached {
		return time.Time{}, err
	}
	return info.TimeStamp, nil
}

// SetLimitedUntil says that the events up to a moment come from a stream that kept
// [FormerDepth] versions of an object.
func (s *Stream) SetLimitedUntil(ctx context.Context, until time.Time) error {
	if reached, err := s.anyHas(ctx, FormerDepth); !reached {
		return err
	}
	return s.unlimit(ctx, until)
}

// liftDepth lets a stream of the first release keep every version from now on.
func (s *Stream) liftDepth(ctx context.Context) error {
	info, err := s.Info(ctx, Events)
	if errors.Is(err, ErrNoStream) || err == nil && info.Config.MaxMsgsPerSubject != FormerDepth {
		return nil
	} else if err != nil {
		return err
	}
	// Writers go on under the limit until the update is made, so only afterwards can
	// it be told that no object has reached it.
	switch err := s.unlimit(ctx, time.Now().Add(callTimeout)); {
	case errors.Is(err, ErrRefused):
		return nil // a spoke leaves it to the hub
	case diskErrorIn(err) != "":
		// Only a process that runs can tell people of the disk.
		zerolog.Ctx(ctx).Warn().Err(err).Msg("the stream keeps its limit on the versions of an object until the next start")
		return nil
	case err != nil:
		return err
	}
	zerolog.Ctx(ctx).Info().Int("was", FormerDepth).Msg("lifted the stream's limit on the versions of an object")
	if reached, err := s.anyHas(ctx, FormerDepth); reached || err != nil {
		return err
	}
	return s.unlimit(ctx, time.Time{})
}

// unlimit leaves the stream without a limit for each object, and records until when it had one.
func (s *Stream) unlimit(ctx context.Context, until time.Time) error {
	return s.reconfigure(ctx, func(config *jetstream.StreamConfig) {
		config.MaxMsgsPerSubject = -1
		config.Metadata[limitedKey] = until.UTC().Format(time.RFC3339Nano)
		if until.IsZero() {
			delete(config.Metadata, limitedKey)
		}
	})
}

// anyHas reports whether some object has at least this many versions.
func (s *Stream) anyHas(ctx context.Context, versions int64) (found bool, err error) {
	handle, err := s.handle(ctx, Events)
	if err != nil {
		return false, err
	}
	if state := handle.CachedInfo().State; int64(state.Msgs)-int64(state.NumSubjects) < versions-1 {
		return false, nil
	}
	err = s.Call(ctx, api("STREAM.INFO", Events), func(ctx context.Context) error {
		info, err := handle.Info(ctx, jetstream.WithSubjectFilter(Filter("", "", "")))
		if err != nil {
			return err
		}
		for _, count := range info.State.Subjects {
			found = found || int64(count) >= versions
		}
		return nil
	})
	// A stream can have too many subjects to list in time. Any of them may have that many.
	return found || err != nil, nil
}
