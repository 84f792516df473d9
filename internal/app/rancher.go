package app

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/rollcall/rollcall/internal/kube/client"
	"github.com/rollcall/rollcall/internal/kube/rancher"
	"github.com/rollcall/rollcall/internal/lease"
)

// withRancher adds to the watch role a watcher for each context with --rancher.
func (a *App) withRancher(watch part, contexts []client.Context) part {
	options := rancher.Options{
		Name: cmp.Or(a.Config.Serve.Member, lease.DefaultName()) + "/rancher", LeaseTTL: a.Config.Serve.LeaseTTL,
		Only: a.Config.Scope.Clusters,
	}
	for _, c := range contexts {
		options.Direct = append(options.Direct, c.Name)
	}
	parts := []part{watch}
	for _, c := range contexts {
		if a.Config.For(c.Name).Rancher.Watch {
			w := rancher.NewWatcher(a.Mirror, a.Leases, c, options)
			parts = append(parts, part{run: w.Run, idle: w.Idle})
		}
	}
	return part{
		kinds: watch.kinds,
		idle:  func() bool { return !slices.ContainsFunc(parts, func(p part) bool { return !p.idle() }) },
		run: func(ctx context.Context) error {
			group, ctx := errgroup.WithContext(ctx)
			for _, p := range parts {
				group.Go(func() error { return p.run(ctx) })
			}
			return group.Wait()
		},
	}
}
