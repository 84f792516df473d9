package doctor

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/stream/view"
)

// archive checks the archive's room. Nothing else rests on the archive, so its faults
// are warnings. account and events are nil if they are unknown.
func (c *Checks) archive(ctx context.Context, s *stream.Stream, account *jetstream.AccountInfo, events *jetstream.StreamInfo) {
	const name = "archive"
	if events == nil {
		return
	}
	info, err := s.Info(ctx, stream.Archive)
	switch {
	case errors.Is(err, stream.ErrNoStream) && !hasRoom(account, stream.ArchiveBytes(events.Config.MaxBytes)*int64(events.Config.Replicas)):
		c.Add(name, Warning, "Let the account have one more stream, of half the size of --stream-max-bytes.",
			"the account has no room for stream %s, so incidents and availability last only as long as history", stream.Archive)
	case errors.Is(err, stream.ErrNoStream):
		c.Add(name, OK, "", "rollcall run creates it within ten minutes")
	case err != nil:
		c.Add(name, Skipped, "", "it cannot be read: %v", err)
	default:
		usage := stream.Usage{Bytes: int64(info.State.Bytes), MaxBytes: info.Config.MaxBytes}
		result, fix := OK, ""
		// The oldest entries go at FillHigh, so it hardly ever stays above that.
		if usage.Fill() >= view.FillHigh-0.1 {
			result, fix = Warning, "Raise --stream-max-bytes, or the oldest incidents go before --incident-retention."
		}
		c.Add(name, result, fix, "%s in use, %.0f%% of its limit", mebibytes(usage.Bytes), 100*usage.Fill())
	}
}

// hasRoom reports whether an account, as far as is known, can take a stream of this size.
func hasRoom(account *jetstream.AccountInfo, bytes int64) bool {
	if account == nil {
		return true
	}
	limits := account.Limits
	tooMany := limits.MaxStreams > 0 && account.Streams >= limits.MaxStreams
	tooLarge := limits.MaxStore > 0 && limits.MaxStore-int64(max(account.Store, account.ReservedStore)) < bytes
	return !tooMany && !tooLarge
}
