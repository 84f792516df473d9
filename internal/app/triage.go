package app

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/producers/watch"
	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/report/findings"
	"github.com/rollcall/rollcall/workers"
	"github.com/rollcall/rollcall/workers/triage"
)

// triageSettle outlasts a round of probes at the default interval.
const triageSettle = 4 * time.Second

func (a *App) triage(ctx context.Context) (component, error) {
	warnOfUnknownReasons(ctx, a.Config)
	if a.oneOff {
		return a.pool(triage.New(triage.Config{ClusterConfig: a.clusterConfig()}))
	}
	role := triage.New(triage.Config{
		Settle:    triageSettle,
		Wait:      func(cluster string) time.Duration { return a.Config.For(cluster).Notify.After },
		Retention: min(a.Config.Stream.Retention, a.Config.Stream.IncidentRetention, time.Hour), // the archive has them from then on
		Workloads: a.workloads,
		History: func(ctx context.Context, ref events.Ref) ([]*events.Record, error) {
			return a.State().History(ctx, ref)
		},
		Pipeline: a.storableFindings,

		ClusterConfig: a.clusterConfig(),
	})
	c, err := a.pool(a.withSummaries(role))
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

// withSummaries has triage's workers answer [report.SummaryQuestion]. Triage reads
// every kind, so its process is the one that can sum a cluster up.
func (a *App) withSummaries(role workers.Role) workers.Role {
	plain := role.New
	role.New = func(env workers.Env) workers.Worker {
		worker := plain(env)
		return summarizer{Worker: worker, Runner: worker.(workers.Runner), app: a, cluster: env.Cluster}
	}
	return role
}

// summarizer is a triage worker that is also a [workers.Answerer].
type summarizer struct {
	workers.Worker
	workers.Runner
	app     *App
	cluster string
}

// Answer gives the summary that the asker would have worked out from the stream.
func (s summarizer) Answer(ctx context.Context, _ workers.Key, question json.RawMessage) (json.RawMessage, error) {
	a, cluster := s.app, s.cluster
	var asked string
	if json.Unmarshal(question, &asked) != nil || asked != report.SummaryQuestion {
		return nil, errors.New("this release does not know the question")
	}
	if cluster == events.Fleet && len(a.Config.Scope.Clusters) > 0 {
		return nil, errors.New("this process sees only some clusters")
	}
	if err := a.Mirror.CatchUp(ctx); err != nil {
		return nil, err
	}
	answer, err := json.Marshal(a.State().Summary(cluster))
	switch {
	case !a.Mirror.View().Whole(cluster):
		return nil, errors.New("the cluster has passed to another process")
	case int64(len(answer)) > a.Stream.Conn().MaxPayload()/2:
		return nil, errors.New("the summary is too large to send") // NATS would drop it without a word to the asker
	}
	return answer, err
}
