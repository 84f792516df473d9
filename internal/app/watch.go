package app

import (
	"context"
	"errors"
	"fmt"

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
	contexts, err := Contexts(a.Config)
	if errors.Is(err, client.ErrNoKubeconfig) && a.everything && !a.oneOff {
		err = fmt.Errorf("%w; to run only workers, name their roles", err)
	}
	if err != nil {
		return part{}, err
	}
	m := watch.New(a.Mirror, a.Leases, watch.Options{Name: a.Config.Serve.Member, LeaseTTL: a.Config.Serve.LeaseTTL, Contexts: contexts})
	return a.withRancher(part{run: m.Run, kinds: watch.Kinds(), idle: m.Idle}, contexts), nil
}
