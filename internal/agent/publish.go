package agent

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/rs/zerolog"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/retry"
	"github.com/rollcall/rollcall/internal/stream"
)

// farewellTimeout bounds the last publish of an agent that is stopping.
const farewellTimeout = 2 * time.Second

// publisher keeps the stream's last runtime event equal to the latest summary.
// Having no consumer, it learns of a wipe, a purge or another writer by
// counting its subject's messages now and then.
type publisher struct {
	stream *stream.Stream
	ref    events.Ref
	audit  time.Duration

	stored  *events.Runtime // what the stream is believed to hold, or nil
	created time.Time       // of the stream that holds it
	count   uint64          // of the subject's messages
}

func (p *publisher) run(ctx context.Context, changed <-chan struct{}, latest func() *events.Runtime) error {
	delays := retry.Forever(200*time.Millisecond, 10*time.Second)
	var failure string
	for wait := p.audit; ; {
		select {
		case <-ctx.Done():
			p.farewell(ctx)
			return nil
		case <-changed:
		case <-time.After(wait):
		}
		switch err := p.sync(ctx, latest()); {
		case ctx.Err() != nil:
		case err == nil:
			delays.Reset()
			failure, wait = "", p.audit/2+rand.N(p.audit)
		case errors.Is(err, stream.ErrRefused):
			return err
		default:
			if err.Error() != failure {
				zerolog.Ctx(ctx).Warn().Err(err).Msg("cannot publish the summary; retrying")
			}
			failure, wait = err.Error(), delays.NextBackOff()
		}
	}
}

func (p *publisher) sync(ctx context.Context, summary *events.Runtime) error {
	if summary == nil {
		return nil
	}
	usage, count, err := p.stream.Count(ctx, p.ref)
	if err != nil {
		return err
	}
	// Fewer messages than before is only the janitor at work.
	if !usage.Created.Equal(p.created) || count == 0 || count > p.count {
		p.stored = nil
	}
	p.created, p.count = usage.Created, count
	if summary == p.stored {
		return nil
	}
	if usage.Full() {
		return stream.ErrFull
	}
	p.stored = nil // a publish that fails may still have been stored
	if _, err := p.stream.Publish(ctx, events.Changed(Source, p.ref.Cluster, p.ref.Name, summary)); err != nil {
		return err
	}
	p.stored = summary
	p.count++
	return nil
}

// farewell ends the agent's findings along with it. If it fails, the prober
// notices the silence.
func (p *publisher) farewell(ctx context.Context) {
	if p.created.IsZero() {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), farewellTimeout)
	defer cancel()
	stopped := &events.Runtime{State: events.RuntimeUnknown, Message: "the agent has stopped", Since: stamp(time.Now())}
	if err := p.sync(ctx, stopped); err != nil {
		zerolog.Ctx(ctx).Debug().Err(err).Msg("cannot say that the agent has stopped")
	}
}
