package app

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rollcall/rollcall/internal/config"
	"github.com/rollcall/rollcall/internal/kube/client"
	"github.com/rollcall/rollcall/internal/kube/watch"
)

// Contexts returns the Kubernetes clusters that the settings select.
func Contexts(cfg *config.Config) ([]client.Context, error) {
	k := cfg.Kube
	return client.Contexts(client.Selection{
		Kubeconfig: k.Kubeconfig, Contexts: k.Contexts, AllContexts: k.AllContexts, ClusterName: k.ClusterName,
		Only: cfg.Scope.Clusters,
	})
}

func (a *App) watch(context.Context) (part, error) {
	contexts, err := contextsWithRancher(a.Config)
	if errors.Is(err, client.ErrNoKubeconfig) && a.everything && !a.oneOff {
		err = fmt.Errorf("%w; to run only workers, name their roles", err)
	}
	if err != nil {
		return part{}, err
	}
	parts := a.rancherWatchers(contexts)
	only := a.Config.Scope.Clusters
	direct := slices.DeleteFunc(contexts, func(c client.Context) bool { return len(only) > 0 && !slices.Contains(only, c.Name) })
	if len(direct) > 0 {
		m := watch.New(a.Mirror, a.Leases, watch.Options{Name: a.Config.Serve.Member, LeaseTTL: a.Config.Serve.LeaseTTL, Contexts: direct})
		parts = append(parts, part{run: m.Run, idle: m.Idle})
	}
	return together(parts, watch.Kinds()), nil
}
