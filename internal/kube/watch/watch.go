// Package watch is the producer for live clusters. It lists and watches what
// package projection names, and says so in a sync event when it cannot.
package watch

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/kube/client"
	"github.com/rollcall/rollcall/internal/producer"
	"github.com/rollcall/rollcall/internal/retry"
	"github.com/rollcall/rollcall/workers"
)

// Source is the source of every watcher's events, so that one which takes a
// cluster over also takes over its objects.
const Source = "watch"

// Options tune a [Watcher]. The zero value suits real clusters.
type Options struct {
	// Ping is the time between checks that the API server answers. Zero means 5 s.
	Ping time.Duration
	// Timeout is how long a ping may take. Two misses in a row break the
	// listing. Zero means 4 s.
	Timeout time.Duration
	// Patience is how long to wait for a resource other than Nodes, at first
	// and after a failure, before going on without it. Zero means 15 s.
	Patience time.Duration
	// Poll is as in [client.Informer].
	Poll time.Duration
}

// Watcher watches any number of clusters, each on its own.
type Watcher struct {
	feed producer.Feed
	opts Options

	mu    sync.Mutex
	names map[string]string // by UID: covers the time until the stream has it
}

// New returns a watcher that publishes to feed, whose view must be filled.
func New(feed producer.Feed, opts Options) *Watcher {
	opts.Ping = cmp.Or(opts.Ping, 5*time.Second)
	opts.Timeout = cmp.Or(opts.Timeout, 4*time.Second)
	opts.Patience = cmp.Or(opts.Patience, 15*time.Second)
	return &Watcher{feed: feed, opts: opts, names: map[string]string{}}
}

// Run watches one cluster until ctx ends, through any outage. It tells current
// whether the stream holds all that it has to say, be that a broken sync.
//
// It returns an error only if the cluster may not have its name: a
// [*producer.NameInUseError] or a [*producer.AliasError].
func (w *Watcher) Run(ctx context.Context, cluster client.Context, current func(bool)) error {
	log := zerolog.Ctx(ctx).With().Str("cluster", cluster.Name).Logger()
	ctx = log.WithContext(ctx)
	defer w.release(cluster.Name)

	live := producer.NewLive(w.feed, cluster.Name, Source, current)
	publishing, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { live.Run(publishing) })
	err := w.sessions(ctx, cluster, live)
	stop()
	running.Wait()
	if err != nil {
		w.withdraw(ctx, cluster.Name, err)
	}
	return err
}

// sessions runs one session after another, and says between them what is wrong.
func (w *Watcher) sessions(ctx context.Context, cluster client.Context, live *producer.Live) error {
	delays := retry.Forever(250*time.Millisecond, 5*time.Second)
	reported := ""
	for {
		watched, err := w.session(ctx, cluster, live)
		if ctx.Err() != nil {
			return nil
		}
		if refused(err) {
			return err
		}
		if watched {
			delays.Reset()
			reported = ""
		}
		if broken := explain(cluster, err); broken.Reason != reported {
			reported = broken.Reason
			zerolog.Ctx(ctx).Error().Str("reason", broken.Reason).Str("error", broken.Message).Msg("cannot watch the cluster; retrying")
			live.Offer(nil, w.sinceFirst(cluster.Name, broken))
		}
		if !retry.Sleep(ctx, delays.NextBackOff()) {
			return nil
		}
	}
}

func refused(err error) bool {
	_, inUse := errors.AsType[*producer.NameInUseError](err)
	_, alias := errors.AsType[*producer.AliasError](err)
	return inUse || alias
}

// sinceFirst dates a broken sync from the start of the outage, through restarts
// and changes of cause.
func (w *Watcher) sinceFirst(cluster string, broken events.Sync) events.Sync {
	last := workers.Get[events.Sync](w.feed.View().Cluster(cluster), Source).Value
	if last != nil && last.State == events.SyncBroken && !last.Since.IsZero() {
		broken.Since = last.Since
	}
	return broken
}

// withdraw leaves the stream true to a refusal. A second name loses the sync it
// may have had while unreachable. A name in use gets a broken one, which its
// rightful watcher, if there is one, corrects.
func (w *Watcher) withdraw(ctx context.Context, cluster string, refusal error) {
	event := events.Deleted(Source, events.Ref{Cluster: cluster, Kind: events.KindSync, Name: Source})
	if _, alias := errors.AsType[*producer.AliasError](refusal); alias {
		zerolog.Ctx(ctx).Warn().Str("reason", refusal.Error()).Msg("skipping a second name for a cluster")
	} else {
		zerolog.Ctx(ctx).Error().Err(refusal).Msg("refusing the cluster")
		event.Data = w.sinceFirst(cluster, brokenSync("ClusterNameInUse", sentence(refusal.Error())))
	}
	if _, err := producer.Put(ctx, w.feed, event); err != nil && ctx.Err() == nil {
		zerolog.Ctx(ctx).Warn().Err(err).Msg("cannot record the refusal")
	}
}

// admit applies the rules of identity, and reserves the UID for the name.
func (w *Watcher) admit(name, uid string) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := producer.Admit(w.feed.View(), name, uid); err != nil || uid == "" {
		return err
	}
	if known := w.names[uid]; known != "" && known != name {
		return &producer.AliasError{Name: name, Known: known}
	}
	w.names[uid] = name
	return nil
}

func (w *Watcher) release(name string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for uid, known := range w.names {
		if known == name {
			delete(w.names, uid)
		}
	}
}
