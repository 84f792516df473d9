package publish

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/retry"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/stream/janitor"
	"github.com/rollcall/rollcall/internal/stream/view"
	"github.com/rollcall/rollcall/workers"
)

// retireRounds bounds the sweeps of a cluster whose objects keep coming back.
const retireRounds = 10

// Retire deletes every object of a cluster, whoever wrote it, and returns how
// many there were. Their history stays, as far as there is room. quiet is how long workers get to write
// a last result; it may be zero if none runs.
//
// To a worker, a vanished Service looks like a health check that nobody wants.
// So the cluster is paused first and its listings are withdrawn, and the pause
// is the last to go. The deletes bear [view.RetireSource], so that they count
// against no check if the cluster comes back.
//
// In a full stream it removes history, and calls beforeSweep first, as a [janitor.Janitor] does.
func Retire(ctx context.Context, mirror *stream.Mirror, cluster string, quiet time.Duration, beforeSweep func(context.Context)) (int, error) {
	sweeper := janitor.Janitor{Mirror: mirror, Retention: keepAll, BeforeSweep: beforeSweep}
	state := mirror.View().Cluster(cluster)
	list := func(keep func(events.Kind) bool) (keys []workers.Key) {
		for _, kind := range state.Kinds() {
			for _, record := range state.List(kind) {
				if keep(kind) {
					keys = append(keys, workers.Key{Kind: kind, Name: record.Name})
				}
			}
		}
		return keys
	}
	sweep := func(keys []workers.Key) error {
		msgs := make([]*nats.Msg, len(keys))
		for i, key := range keys {
			gone := events.Deleted(view.RetireSource, events.Ref{Cluster: cluster, Kind: key.Kind, Name: key.Name})
			body, err := gone.MarshalJSON()
			if err != nil {
				return err
			}
			msgs[i] = &nats.Msg{Subject: gone.Subject(), Data: body}
		}
		return appendAll(ctx, sweeper, cluster, msgs)
	}
	count := len(list(func(events.Kind) bool { return true }))

	pause := events.Changed(view.RetireSource, cluster, events.Self, events.Pause{Reason: "the cluster is being deleted"})
	body, err := pause.MarshalJSON()
	if err != nil {
		return 0, err
	}
	if err := appendAll(ctx, sweeper, cluster, []*nats.Msg{{Subject: pause.Subject(), Data: body}}); err != nil {
		return 0, err
	}
	for _, kinds := range [][]events.Kind{
		{events.KindSync},
		{events.KindCluster, events.KindNode, events.KindService, events.KindCheckSpec, events.KindRuntime},
	} {
		if err := sweep(list(func(kind events.Kind) bool { return slices.Contains(kinds, kind) })); err != nil {
			return 0, err
		}
	}
	for _, stage := range []func(events.Kind) bool{
		// Findings and incidents outlast the pause: triage keeps the cluster until that has gone.
		// Silences outlast the findings that they mute.
		func(kind events.Kind) bool {
			return kind != events.KindSilence && kind != events.KindPause && kind != events.KindFinding && kind != events.KindIncident
		},
		func(events.Kind) bool { return true },
	} {
		for round, keys := 0, list(stage); round == 0 || len(keys) > 0; round, keys = round+1, list(stage) {
			if round == retireRounds {
				return 0, errors.New("something keeps publishing to the cluster, such as its " + keys[0].String() + ": stop that, and delete it again")
			}
			if err := sweep(keys); err != nil {
				return 0, err
			}
			if !retry.Sleep(ctx, quiet) {
				return 0, ctx.Err()
			}
		}
	}
	if usage, err := mirror.Stream().Usage(ctx); err != nil || !usage.Full() {
		return count, err
	}
	return count, sweepForRoom(ctx, sweeper)
}

// appendAll stores messages, even in a full stream, and waits until the view shows them.
func appendAll(ctx context.Context, sweeper janitor.Janitor, cluster string, msgs []*nats.Msg) error {
	mirror := sweeper.Mirror
	for batch := range slices.Chunk(msgs, stream.Batch) {
		var bytes int64
		for _, msg := range batch {
			bytes += stream.StoredBytes(msg.Subject, msg.Data)
		}
		if err := makeRoom(ctx, sweeper, cluster, bytes); err != nil {
			return err
		}
		// Not through the mirror, which would refuse when the stream is nearly full.
		if err := mirror.Stream().Append(ctx, batch...); err != nil {
			return err
		}
	}
	return mirror.CatchUp(ctx)
}
