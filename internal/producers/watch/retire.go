package watch

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/adapters/kube"
	"github.com/rollcall/rollcall/internal/pool/lease"
	"github.com/rollcall/rollcall/internal/pool/roster"
	"github.com/rollcall/rollcall/internal/producers/publish"
	"github.com/rollcall/rollcall/internal/producers/syncs"
	"github.com/rollcall/rollcall/internal/retry"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/workers"
)

// A cluster that is taken away is retired in two steps. At once it is silenced,
// and its sync says that it is retiring. After the grace its objects are deleted.
// The sync is all the state there is, so any watcher can take the second step,
// and one that has the cluster again undoes the first by watching it.

const (
	// retiringSilence is the name of the silence.
	retiringSilence = "retiring"
	// silenceMargin is how long the silence outlasts the grace. If no watcher has
	// retired the cluster by then, its findings are heard again.
	silenceMargin = 10 * time.Minute
	// handoverTime is how long after its removal a cluster is left to another watcher
	// that has it. Replicas see the same removal at different times, so the last acts.
	handoverTime = time.Minute
)

// retireRemoved takes both steps, until ctx ends.
func (p *Producer) retireRemoved(ctx context.Context) {
	for retry.Sleep(ctx, kube.UntilTick(p.opts.Timing.Ping)) {
		var steps errgroup.Group
		steps.SetLimit(16) // deleting a cluster takes seconds, and must not keep others from their silence
		for _, name := range p.unlisted() {
			log := zerolog.Ctx(ctx).With().Str("cluster", name).Logger()
			steps.Go(func() error { return p.stepRetirement(log.WithContext(ctx), name) })
		}
		if err := steps.Wait(); err != nil && ctx.Err() == nil {
			zerolog.Ctx(ctx).Warn().Err(err).Msg("cannot retire a cluster; retrying")
			retry.Sleep(ctx, p.opts.Timing.Ping)
		}
	}
}

// unlisted returns the stream's clusters that were taken away: while this
// producer ran, before it did, or from another.
func (p *Producer) unlisted() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	for name, at := range p.removed {
		if !p.mirror.Live() {
			p.removed[name] = time.Now() // nothing can be done about it until NATS is back
		} else if time.Since(at) > handoverTime {
			delete(p.removed, name)
		}
	}
	return slices.DeleteFunc(p.mirror.View().Clusters(events.KindSync), func(name string) bool {
		if p.clusters[name] != nil {
			return true
		}
		sync := p.syncOf(name)
		if sync == nil {
			return true
		}
		_, removed := p.removed[name]
		return !removed && !syncs.IsRetiring(sync) && !slices.Contains(p.complete, sync.Origin)
	})
}

func (p *Producer) syncOf(name string) *events.Sync {
	return workers.Get[events.Sync](p.mirror.View().Cluster(name), Source).Value
}

func (p *Producer) stepRetirement(ctx context.Context, name string) error {
	hasIt := func(member roster.Entry) bool {
		return member.Role == roster.RoleWatch && slices.Contains(member.Clusters, name)
	}
	if slices.ContainsFunc(p.table.Roster().Live(), hasIt) {
		return nil
	}
	grace := p.opts.Grace(name)
	if sync := p.syncOf(name); syncs.IsRetiring(sync) {
		if time.Since(sync.Since) < grace {
			return nil
		}
		return p.retire(ctx, name)
	}

	retiring := syncs.Retiring(time.Now(), grace)
	silence := events.Silence{Until: retiring.Since.Add(grace + silenceMargin), By: "rollcall", Comment: "The cluster was taken away, and is being retired."}
	if _, err := publish.Put(ctx, p.mirror, events.Changed(Source, name, retiringSilence, silence)); err != nil {
		return err
	}
	zerolog.Ctx(ctx).Info().Stringer("grace", grace).Msg("the cluster was taken away; retiring it unless it comes back")
	_, err := publish.Put(ctx, p.mirror, events.Changed(Source, name, Source, retiring))
	return err
}

// retire deletes a retiring cluster's objects, as rollcall delete cluster does.
func (p *Producer) retire(ctx context.Context, name string) error {
	done := make(chan struct{})
	if _, underWay := p.retiring.LoadOrStore(name, done); underWay {
		return nil
	}
	defer close(done)
	defer p.retiring.Delete(name)
	if !syncs.IsRetiring(p.syncOf(name)) {
		return nil
	}
	// A retirement that stops halfway leaves objects that no sync accounts for.
	ctx, cancel := retry.Linger(ctx, 10*time.Second)
	defer cancel()
	// The producer's own mirror may hold only some kinds.
	err := p.mirror.Stream().WithMirror(ctx, stream.Scope{Clusters: []string{name}}, func(ctx context.Context, mirror *stream.Mirror) error {
		_, err := publish.Retire(ctx, mirror, name, p.opts.Timing.Ping/4, p.opts.BeforeSweep)
		return err
	})
	if err != nil {
		return fmt.Errorf("deleting the objects of %s: %w", name, err)
	}
	zerolog.Ctx(ctx).Info().Str("retired", name).Msg("retired a cluster; its history is kept")
	if _, err := lease.Unreserve(ctx, p.mirror.Stream(), name); err != nil {
		return err
	}
	return p.mirror.CatchUp(ctx)
}

// awaitRetirement keeps a cluster that comes back at the last moment from being
// published into its own deletion.
func (p *Producer) awaitRetirement(name string) {
	if done, underWay := p.retiring.Load(name); underWay {
		<-done.(chan struct{})
	}
}
