// Package watch is the producer for live clusters. It lists and watches what
// package projection names, and says so in a sync event when it cannot.
package watch

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/adapters/kube"
	"github.com/rollcall/rollcall/internal/producers/publish"
	"github.com/rollcall/rollcall/internal/producers/syncs"
	"github.com/rollcall/rollcall/internal/retry"
	"github.com/rollcall/rollcall/internal/stream/view"
	"github.com/rollcall/rollcall/workers"
)

// Source is the source of every watcher's events, so that one which takes a
// cluster over also takes over its objects.
const Source = "watch"

// Timing is how soon a watcher gives up. The zero value suits real clusters.
type Timing struct {
	// Ping is the time between checks that the API server answers. Zero means 4 s.
	Ping time.Duration
	// Timeout is how long a ping may take. Two misses in a row break the
	// listing. Zero means 3 s.
	Timeout time.Duration
	// Patience is how long to wait for a resource other than Nodes, at first
	// and after a failure, before going on without it. A failing /readyz
	// gets as long to recover. Zero means 15 s.
	Patience time.Duration
	// Poll is as in [kube.Informer]. Zero means a minute.
	Poll time.Duration
}

const usualPing = 4 * time.Second

func (t Timing) withDefaults() Timing {
	t.Ping = cmp.Or(t.Ping, usualPing)
	t.Timeout = cmp.Or(t.Timeout, 3*time.Second)
	t.Patience = cmp.Or(t.Patience, 15*time.Second)
	t.Poll = cmp.Or(t.Poll, time.Minute)
	return t
}

// watcher watches one cluster, for as long as the producer holds its lease.
type watcher struct {
	kube.Context
	Timing
	view   *view.View
	names  *names
	stream publish.Mirror
	live   *publish.Live
	conn   *nats.Conn
	quiet  bool
	// beaconNamespace is empty if the cluster has no beacons.
	beaconNamespace string
}

// run holds one session after another, and says between them what is wrong. It
// returns nil when ctx ends, or why the cluster may not have its name.
func (w *watcher) run(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	var publishing sync.WaitGroup
	defer publishing.Wait()
	defer stop()
	w.describe(ctx)
	publishing.Go(func() { w.live.Run(ctx) })
	publishing.Go(func() {
		for retry.Sleep(ctx, kube.UntilTick(w.Ping)) {
			w.describe(ctx)
		}
	})

	delays := retry.Forever(250*time.Millisecond, 5*time.Second)
	reported := ""
	for {
		watched, err := w.session(ctx)
		if ctx.Err() != nil {
			return nil
		}
		if refused(err) {
			return err
		}
		if errors.Is(err, errMoved) {
			continue
		}
		if watched {
			delays.Reset()
			reported = ""
		}
		if broken := w.broken(err); broken.Reason != reported {
			reported = broken.Reason
			if !w.quiet {
				zerolog.Ctx(ctx).Error().Str("reason", broken.Reason).Str("error", broken.Message).Msg("cannot watch the cluster; retrying")
			}
			w.live.Resync(nil, SinceFirst(w.view.Cluster(w.Name), Source, broken))
		}
		if !retry.Sleep(ctx, max(delays.NextBackOff(), kube.RetryAfter(err))) {
			return nil
		}
	}
}

// broken returns the sync for a session's error.
func (w *watcher) broken(err error) events.Sync {
	sync := brokenSync(w.Context, err)
	sync.Origin = w.Origin
	if w.Discovered && w.view.Cluster(w.Name).Get(events.KindCluster, events.Self) == nil {
		// No listing is lost, which makes it a warning. Otherwise whoever can write
		// a Secret could page someone, and so would a cluster that is being built.
		sync.Kinds = nil
	}
	return sync
}

// describe keeps the cluster's labels in the stream, and ends the silence of one
// that has come back. What fails is done at the next call.
func (w *watcher) describe(ctx context.Context) {
	labelled := events.Deleted(Source, events.Ref{Cluster: w.Name, Kind: events.KindClusterConfig, Name: Source})
	if labels := w.Latest().Labels; len(labels) > 0 {
		labelled.Data = events.ClusterConfig{Labels: labels}
	}
	unsilenced := events.Deleted(Source, events.Ref{Cluster: w.Name, Kind: events.KindSilence, Name: retiringSilence})
	for _, event := range []events.Event{labelled, unsilenced} {
		if _, err := publish.Put(ctx, w.stream, event); err != nil {
			zerolog.Ctx(ctx).Debug().Err(err).Stringer("object", event.Ref).Msg("cannot publish; retrying")
		}
	}
}

// SinceFirst dates a source's broken sync from the start of the outage, through
// restarts and changes of cause.
func SinceFirst(cluster view.Cluster, source string, broken events.Sync) events.Sync {
	last := workers.Get[events.Sync](cluster, source).Value
	if last != nil && last.State == events.SyncBroken && !last.Since.IsZero() && !syncs.IsRetiring(last) {
		broken.Since = last.Since
	}
	return broken
}
