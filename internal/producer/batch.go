package producer

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/view"
	"github.com/rollcall/rollcall/workers"
)

// Batch is what a source has to say of one cluster, once.
type Batch struct {
	Cluster, Source string
	// UID is the cluster's kube-system UID, if the source knows it.
	UID string
	// Self, if set, is published where the cluster has no event yet.
	Self *events.Cluster
	// Describes says that Self also replaces one that this source wrote.
	Describes bool
	// Keys are the objects, and Versions returns an object's events, oldest
	// first. It is called from several goroutines.
	Keys     []workers.Key
	Versions func(workers.Key) []events.Event
	// Complete are the kinds of which Keys are all that the source has.
	Complete []events.Kind
}

// Outcome is the effect of a batch on one object.
type Outcome struct {
	workers.Key
	Effect Effect
}

// Publish publishes what differs from the stream. For the complete kinds it then
// deletes what the source published before and no longer has, and writes a
// sync. It calls done after each object, and returns the outcomes in the order
// of Keys, the deletes last.
func (b Batch) Publish(ctx context.Context, to Stream, done func()) ([]Outcome, error) {
	state := to.View().Cluster(b.Cluster)
	if self := b.self(state); self != nil {
		if _, err := Put(ctx, to, events.Changed(b.Source, b.Cluster, events.Self, self)); err != nil {
			return nil, err
		}
	}
	outcomes, err := each(ctx, b.Keys, func(key workers.Key) (Effect, error) {
		defer done()
		return putVersions(ctx, to, b.Versions(key))
	})
	if err != nil || len(b.Complete) == 0 {
		return outcomes, err
	}
	deletes, err := each(ctx, b.missing(state), func(key workers.Key) (Effect, error) {
		return Put(ctx, to, events.Deleted(b.Source, events.Ref{Cluster: b.Cluster, Kind: key.Kind, Name: key.Name}))
	})
	if err == nil {
		_, err = Put(ctx, to, events.Changed(b.Source, b.Cluster, b.Source, b.sync(state)))
	}
	return append(outcomes, deletes...), err
}

// self returns the cluster event to publish, or nil.
func (b Batch) self(state view.Cluster) *events.Cluster {
	old := workers.Get[events.Cluster](state, events.Self)
	switch {
	case b.Self == nil || !old.Exists():
		return b.Self
	case !b.Describes || old.Source != b.Source:
		return nil
	}
	// A file that does not say which cluster this is does not make it another.
	self := *b.Self
	self.UID, self.Version = cmp.Or(self.UID, old.Value.UID), cmp.Or(self.Version, old.Value.Version)
	self.GCEClusterID = cmp.Or(self.GCEClusterID, old.Value.GCEClusterID)
	return &self
}

func (b Batch) missing(state view.Cluster) (keys []workers.Key) {
	present := make(map[workers.Key]bool, len(b.Keys))
	for _, key := range b.Keys {
		present[key] = true
	}
	for _, kind := range b.Complete {
		for _, record := range state.List(kind) {
			if key := (workers.Key{Kind: kind, Name: record.Name}); !present[key] && record.Source() == b.Source {
				keys = append(keys, key)
			}
		}
	}
	return keys
}

// sync keeps the kinds of the source's earlier snapshots: nodes and Services
// often come in separate files.
func (b Batch) sync(state view.Cluster) events.Sync {
	kinds := slices.Clone(b.Complete)
	if old := workers.Get[events.Sync](state, b.Source).Value; old != nil && old.State == events.SyncSnapshot {
		kinds = append(kinds, old.Kinds...)
	}
	slices.Sort(kinds)
	return events.Sync{State: events.SyncSnapshot, Kinds: slices.Compact(kinds)}
}

// putVersions publishes the versions that are later than the stream's, and in
// any case ends at the last. Publishing them twice changes nothing.
func putVersions(ctx context.Context, to Stream, versions []events.Event) (Effect, error) {
	if len(versions) == 0 {
		return Unchanged, nil
	}
	final := versions[len(versions)-1]
	if len(versions) == 1 && final.Time.IsZero() {
		return Put(ctx, to, final)
	}
	effect := Compare(to.View().Get(final.Ref), final)
	var since time.Time
	if last := to.View().Last(final.Ref); last != nil {
		if effect == Unchanged {
			return effect, nil
		}
		since = last.Time()
	}
	for _, event := range versions[:len(versions)-1] {
		if !event.Time.After(since) {
			continue
		}
		if _, err := Put(ctx, to, event); err != nil {
			return effect, err
		}
	}
	if final.Time.Before(since) {
		final.Time = time.Time{} // it becomes true now, and must not rewrite the past
	}
	_, err := Put(ctx, to, final)
	return effect, err
}

// each calls do for several keys at once, until one fails.
func each(ctx context.Context, keys []workers.Key, do func(workers.Key) (Effect, error)) ([]Outcome, error) {
	outcomes := make([]Outcome, len(keys))
	group, stopped := errgroup.WithContext(ctx)
	var taken atomic.Int64
	for range min(inFlight, len(keys)) {
		group.Go(func() error {
			for i := int(taken.Add(1)) - 1; i < len(keys) && stopped.Err() == nil; i = int(taken.Add(1)) - 1 {
				effect, err := do(keys[i])
				if err != nil {
					return fmt.Errorf("publishing %s: %w", keys[i], err)
				}
				outcomes[i] = Outcome{keys[i], effect}
			}
			return nil
		})
	}
	return outcomes, cmp.Or(group.Wait(), ctx.Err())
}

// Rehearsal is a [Stream] that changes only its view, for a dry run.
type Rehearsal struct{ State *view.View }

// View implements [Stream].
func (r Rehearsal) View() *view.View { return r.State }

// Swap implements [Stream].
func (r Rehearsal) Swap(_ context.Context, event events.Event) (bool, error) {
	if Compare(r.State.Get(event.Ref), event) == Unchanged {
		return false, nil
	}
	body, err := event.MarshalJSON()
	if err != nil {
		return false, err
	}
	r.State.Apply(events.NewRecord(event.Subject(), 0, time.Now(), body))
	return true, nil
}
