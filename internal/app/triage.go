package app

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/producers/watch"
	"github.com/rollcall/rollcall/internal/report/findings"
	"github.com/rollcall/rollcall/workers/triage"
)

// triageSettle outlasts a round of probes at the default interval.
const triageSettle = 4 * time.Second

func (a *App) triage(ctx context.Context) (component, error) {
	warnOfUnknownReasons(ctx, a.Config)
	if a.oneOff {
		return a.pool(triage.New(triage.Config{ClusterConfig: a.clusterConfig()}))
	}
	c, err := a.pool(triage.New(triage.Config{
		Settle:    triageSettle,
		Wait:      func(cluster string) time.Duration { return a.Config.For(cluster).Notify.After },
		Retention: min(a.Config.Stream.Retention, a.Config.Stream.IncidentRetention, time.Hour), // the archive has them from then on
		Workloads: a.workloads,
		History: func(ctx context.Context, ref events.Ref) ([]*events.Record, error) {
			return a.State().History(ctx, ref)
		},
		Pipeline: a.storableFindings,

		ClusterConfig: a.clusterConfig(),
	}))
	if err != nil {
		return component{}, err
	}
	a.Metrics.MustRegister(newFleetGauges(a, c.clusters))
	return c, nil
}

// workloads asks a cluster's watcher what runs on some nodes.
func (a *App) workloads(ctx context.Context, cluster string, nodes, failing []string) ([]events.Workload, error) {
	if a.Mirror.View().Cluster(cluster).Get(events.KindSync, watch.Source) == nil {
		return nil, errors.New("rollcall does not watch this cluster's API server")
	}
	return watch.AskWorkloads(ctx, a.Stream, cluster, nodes, failing)
}

// storableFindings leaves out that storage is failing. The notify role sends that
// itself, and would send it twice if a write got through.
func (a *App) storableFindings(cluster string) []events.Finding {
	return slices.DeleteFunc(a.State().Pipeline(cluster), func(f events.Finding) bool { return f.Reason == findings.ReasonStorageFailing })
}
