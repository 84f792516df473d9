package nodeprobe

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/workers"
)

// maxLooks ends a round on a part that keeps changing its answer.
const maxLooks = 8

// settle looks at one part of a node until it knows what to believe. What was
// believed before takes one look to confirm, and so does a first pass. Anything
// else takes two like looks in a row, and a miss must also outlast patience.
func settle(ctx context.Context, believed events.ProbePart, patience time.Duration, look func() events.ProbePart) events.ProbePart {
	start := time.Now()
	var retry backoff.BackOff
	var previous events.ProbePart
	for looks := 1; ; looks++ {
		began := time.Now()
		part := look()
		if ctx.Err() != nil {
			return believed
		}
		workers.Step(ctx, "%s (%s)", part.Message, time.Since(began).Round(100*time.Microsecond))

		passed := part.Outcome == events.OutcomePass
		lasted := time.Since(start) >= patience
		switch {
		case part.Reason == believed.Reason, passed && believed.Outcome == "":
			return part
		case part.Reason == previous.Reason && (passed || lasted), looks >= maxLooks && lasted:
			return part
		}
		if previous = part; retry == nil {
			retry = backoff.NewExponentialBackOff(
				backoff.WithInitialInterval(patience/15),
				backoff.WithMultiplier(2),
				backoff.WithMaxInterval(patience/4),
				backoff.WithRandomizationFactor(0.2),
				backoff.WithMaxElapsedTime(0),
			)
		}
		if sleep(ctx, retry.NextBackOff()) != nil {
			return believed
		}
	}
}
