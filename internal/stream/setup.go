package stream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/stream/view"
)

const (
	// Events is the name of the stream of events.
	Events = "ROLLCALL"
	// Leases is the name of the stream behind the key-value bucket ROLLCALL.
	Leases = "KV_ROLLCALL"
	// Ledger is the name of the stream that holds what each destination was last told.
	Ledger = "ROLLCALL_NOTIFIED"
	// LeasePrefix begins the subject of each key of that bucket.
	LeasePrefix = "$KV.ROLLCALL."
	// Format is the version of what is stored. A stream of a later one is refused.
	Format = 1
	// DefaultMaxBytes limits a new stream whose options set no limit.
	DefaultMaxBytes = 1 << 30

	formatKey = "rollcall.format"
)

// streamNames are the streams whose writes must not fail. Checkpoints only save time.
var streamNames = []string{Events, Leases, Ledger, Archive}

// irreplaceable reports whether a stream holds what rollcall cannot make again.
func irreplaceable(name string) bool { return name == Events || name == Archive }

// checkVersion refuses servers that can lose a stream in a crash.
func checkVersion(version string) error {
	have := make([]int, 3)
	if _, err := fmt.Sscanf(version, "%d.%d.%d", &have[0], &have[1], &have[2]); err != nil {
		return fmt.Errorf("reading the NATS server's version %q: %w", version, err)
	}
	if slices.Compare(have, []int{2, 10, 23}) < 0 {
		return fmt.Errorf("NATS %s can lose streams in a crash: upgrade it to 2.10.23 or later", version)
	}
	return nil
}

func (o Options) configs() []jetstream.StreamConfig {
	common := jetstream.StreamConfig{
		// DiscardOld would silently evict the state of objects that rarely change.
		Discard: jetstream.DiscardNew,
		// A rollup header would let one subject's writer erase all others.
		AllowRollup: false,
		AllowDirect: true,
		Replicas:    cmp.Or(o.Replicas, 1),
		Metadata:    map[string]string{formatKey: strconv.Itoa(Format)},
	}
	if o.Memory {
		common.Storage = jetstream.MemoryStorage
	}

	history := common
	history.Name = Events
	history.Description = "rollcall: the last event of a subject is its state, the earlier ones its history"
	history.Subjects = []string{events.SubjectPrefix + ">"}
	history.MaxMsgsPerSubject = -1 // the janitor removes history, and says how far
	history.MaxBytes = cmp.Or(o.MaxBytes, DefaultMaxBytes)
	history.MaxMsgSize = events.MaxEventBytes + 4<<10 // headers count too

	leases := common
	leases.Name = Leases
	leases.Description = "rollcall: heartbeats, and who owns what"
	leases.Subjects = []string{LeasePrefix + ">"}
	leases.MaxMsgsPerSubject = 1
	leases.MaxBytes = 64 << 20
	return []jetstream.StreamConfig{history, leases}
}

// Ensure creates the stream and the lease bucket where they are missing. It
// raises an existing stream's size and replicas to the options'. Any other
// difference is logged and left: nothing is ever shrunk.
func (s *Stream) Ensure(ctx context.Context) error {
	s.writer.Store(true)
	if err := s.liftDepth(ctx); err != nil {
		return fmt.Errorf("setting up stream %s: %w", Events, err)
	}
	for _, want := range s.opts.configs() {
		info, err := s.Info(ctx, want.Name)
		switch {
		case errors.Is(err, ErrNoStream):
			err = s.create(ctx, want)
		case err == nil:
			err = s.adjust(ctx, info.Config, want)
		}
		if err != nil {
			return fmt.Errorf("setting up stream %s: %w", want.Name, err)
		}
	}
	return nil
}

func (s *Stream) create(ctx context.Context, config jetstream.StreamConfig) error {
	return s.Call(ctx, api("STREAM.CREATE", config.Name), func(ctx context.Context) error {
		_, err := s.js.CreateStream(ctx, config)
		if errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
			return nil // another process came first
		}
		return err
	})
}

func (s *Stream) adjust(ctx context.Context, have, want jetstream.StreamConfig) error {
	log := zerolog.Ctx(ctx).With().Str("stream", have.Name).Logger()
	grown := have
	if s.opts.MaxBytes != 0 && have.Name == Events && have.MaxBytes > 0 {
		grown.MaxBytes = max(have.MaxBytes, want.MaxBytes)
	}
	grown.Replicas = max(have.Replicas, want.Replicas)
	for _, difference := range s.opts.differences(grown, want) {
		log.Warn().Str("difference", difference).Msg("the existing stream's settings differ; leaving them as they are")
	}
	if grown.MaxBytes == have.MaxBytes && grown.Replicas == have.Replicas {
		return nil
	}
	log.Info().Int64("maxBytes", grown.MaxBytes).Int("replicas", grown.Replicas).Msg("growing the stream")
	return s.Call(ctx, api("STREAM.UPDATE", have.Name), func(ctx context.Context) error {
		_, err := s.js.UpdateStream(ctx, grown)
		return err
	})
}

// reconfigure changes the settings of [Events].
func (s *Stream) reconfigure(ctx context.Context, change func(*jetstream.StreamConfig)) error {
	info, err := s.Info(ctx, Events)
	if err != nil {
		return err
	}
	config := info.Config
	config.Metadata = map[string]string{}
	maps.Copy(config.Metadata, info.Config.Metadata)
	change(&config)
	return s.Call(ctx, api("STREAM.UPDATE", Events), func(ctx context.Context) error {
		_, err := s.js.UpdateStream(ctx, config)
		return err
	})
}

func (o Options) differences(have, want jetstream.StreamConfig) []string {
	var found []string
	for _, row := range []struct {
		setting    string
		matters    bool
		have, want any
	}{
		{"max bytes", o.MaxBytes != 0 && have.Name == Events, have.MaxBytes, want.MaxBytes},
		{"replicas", o.Replicas != 0, have.Replicas, want.Replicas},
		{"messages per subject", true, have.MaxMsgsPerSubject, want.MaxMsgsPerSubject},
		{"max age", true, have.MaxAge, want.MaxAge},
		{"retention", true, have.Retention, want.Retention},
		{"discard", true, have.Discard, want.Discard},
		{"rollup", true, have.AllowRollup, want.AllowRollup},
	} {
		if row.matters && row.have != row.want {
			found = append(found, fmt.Sprintf("%s is %v, not %v", row.setting, row.have, row.want))
		}
	}
	return found
}

// Info describes the stream [Events] or [Leases].
func (s *Stream) Info(ctx context.Context, name string) (*jetstream.StreamInfo, error) {
	handle, err := s.handle(ctx, name)
	if err != nil {
		return nil, err
	}
	if name == Events {
		s.consumers.Store(int64(handle.CachedInfo().State.Consumers))
	}
	return handle.CachedInfo(), nil
}

func (s *Stream) handle(ctx context.Context, name string) (handle jetstream.Stream, err error) {
	err = s.Call(ctx, api("STREAM.INFO", name), func(ctx context.Context) error {
		handle, err = s.js.Stream(ctx, name)
		return err
	})
	if err != nil {
		return nil, err
	}
	if format, _ := strconv.Atoi(handle.CachedInfo().Config.Metadata[formatKey]); format > Format {
		return nil, fmt.Errorf("stream %s has format %d, and this release reads up to %d: upgrade rollcall", name, format, Format)
	}
	if handle.CachedInfo().Config.Metadata[restoringKey] != "" && !s.restores.Load() {
		return nil, ErrRestoring
	}
	return handle, nil
}

// Usage says how full the stream is.
type Usage struct {
	// Bytes are in use, of MaxBytes. A stream with no limit has MaxBytes -1.
	Bytes, MaxBytes int64
	// Created changes when the stream is wiped.
	Created time.Time
}

// Fill returns the share in use, from 0 to 1.
func (u Usage) Fill() float64 {
	if u.MaxBytes <= 0 {
		return 0
	}
	return float64(u.Bytes) / float64(u.MaxBytes)
}

// With returns the usage once bytes more are stored.
func (u Usage) With(bytes int64) Usage {
	u.Bytes += bytes
	return u
}

// Full reports whether writers have stopped.
func (u Usage) Full() bool { return u.Fill() >= view.FillFull }

// Usage asks the server how full the stream is.
func (s *Stream) Usage(ctx context.Context) (Usage, error) {
	info, err := s.Info(ctx, Events)
	if err != nil {
		return Usage{}, err
	}
	return Usage{Bytes: int64(info.State.Bytes), MaxBytes: info.Config.MaxBytes, Created: info.Created}, nil
}

func api(verb, stream string) string {
	return jetstream.DefaultAPIPrefix + verb + "." + stream
}
