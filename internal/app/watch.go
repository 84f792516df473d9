package app

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/adapters/kube"
	"github.com/rollcall/rollcall/internal/pool/roster"
	"github.com/rollcall/rollcall/internal/producers/watch"
	"github.com/rollcall/rollcall/internal/stream/archive"
	"github.com/rollcall/rollcall/internal/stream/view"
	"github.com/rollcall/rollcall/workers"
)

func (a *App) watch(ctx context.Context) (component, error) {
	clusters, err := a.inventory(ctx)
	if errors.Is(err, kube.ErrNoKubeconfig) && a.everything && !a.oneOff {
		err = fmt.Errorf("%w; to run only workers, name their roles", err)
	}
	if err != nil {
		return component{}, err
	}
	producer := watch.New(a.Mirror, a.Leases, watch.Options{
		Name: a.Config.Serve.Member, LeaseTTL: a.Config.Serve.LeaseTTL,
		Listing: clusters.Listing, Only: a.Config.Scope.Clusters,
		Grace:           func(cluster string) time.Duration { return a.Config.For(cluster).Writes.Grace },
		BeaconNamespace: func(cluster string) string { return a.Config.For(cluster).Beacons.Namespace },
		BeforeSweep:     archive.Archive{Stream: a.Stream}.CatchUp,
		Quiet:           a.oneOff && len(clusters.Listing().Clusters) == 1, // the command fails with the same words: see unwatched
	})
	components := append(a.rancherWatchers(clusters.Contexts()), component{run: producer.Run, idle: producer.Idle})
	c := together(components, watch.Kinds())
	if len(components) == 1 { // a Rancher watcher also reads the clusters that it does not own
		c.pool = roster.RoleWatch
	}
	return c, nil
}

// unwatched returns an error if a look at live clusters reached none of them: an
// empty answer would pass for a true one.
func unwatched(v *view.View) error {
	var causes []string
	for _, cluster := range v.Clusters() {
		sync := workers.Get[events.Sync](v.Cluster(cluster), watch.Source).Value
		if sync == nil || sync.State != events.SyncBroken {
			return nil
		}
		causes = append(causes, fmt.Sprintf("cannot read cluster %q: %s", cluster, sync.Message))
	}
	switch len(causes) {
	case 0:
		return errors.New("no cluster answered within --timeout")
	case 1:
		return errors.New(causes[0])
	default:
		return fmt.Errorf("none of the %d clusters can be read", len(causes))
	}
}
