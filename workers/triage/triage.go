// Package triage publishes what a person should know of a cluster: the findings
// in all results and the pipeline's own, and the incidents that they make up.
package triage

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/report/findings"
	"github.com/rollcall/rollcall/workers"
)

// pollEvery is how often Config.Pipeline is asked: no event says that it changed. It is
// the period of a watcher's pings too, so that they share their moments.
const pollEvery = 4 * time.Second

// A pass costs as much as there are findings. So from storm findings on, changes
// share stormPasses passes in each period of Config.Settle.
const storm, stormPasses = 50, 16

// Config configures the role. The zero value suits a one-off run.
type Config struct {
	// Pipeline returns the findings of a cluster that no event shows, such as a
	// missing worker. It is called often and must not block. Nil means that they
	// are not known, and published findings of that sort are left as they are.
	Pipeline func(cluster string) []events.Finding
	// Settle is how long a new finding about nodes waits for others with the same
	// cause, so that a dying zone is published once. It should outlast a round of
	// probes. While a cluster has very many findings, every change waits for a
	// small part of it. Zero means no wait.
	Settle time.Duration
	// Wait returns how long trouble in a cluster must last for its incident to be
	// confirmed. An incident also stays open that long after it has recovered.
	// Nil means no wait.
	Wait func(cluster string) time.Duration
	// Retention is how long a closed incident stays in the stream's state, and so
	// in every view. Zero means a week.
	Retention time.Duration
	// Workloads returns those that have pods on some of a cluster's nodes. A pod on
	// one of the failing nodes must not count as ready. Nil leaves the impact of
	// incidents unknown.
	Workloads func(ctx context.Context, cluster string, nodes, failing []string) ([]events.Workload, error)
	// History returns the stored versions of an object, oldest first. Nil leaves
	// incidents without precursors.
	History func(ctx context.Context, ref events.Ref) ([]*events.Record, error)
	// ClusterConfig returns the labels and maintenance windows to publish for a
	// cluster. Nil leaves those in the stream as they are.
	ClusterConfig func(cluster string) events.ClusterConfig
}

// New returns the role that publishes findings and incidents.
func New(config Config) workers.Role {
	return workers.Role{
		Name:   "triage",
		Writes: []events.Kind{events.KindFinding, events.KindIncident, events.KindClusterConfig},
		Fleet:  true,
		New: func(env workers.Env) workers.Worker {
			return &worker{Env: env, config: config, started: time.Now(), index: findings.NewIndex(), inquire: make(chan struct{}, 1)}
		},
	}
}

// everything is the worker's one key: any finding may be the cause of any other.
var everything = workers.Key{Kind: events.KindFinding, Name: events.Self}

type worker struct {
	workers.Env
	config  Config
	started time.Time
	// waiting has, for each finding that is held back, when it is due.
	waiting map[string]time.Time
	// inquire signals that the inquiries have changed.
	inquire chan struct{}

	mu    sync.Mutex
	index *findings.Index
	// seen is the pipeline's findings as of the last Reconcile.
	seen []events.Finding
	// pause is how long a change waits for others to share its pass.
	pause time.Duration
	// inquiries are by the id of their incident. The map is replaced, never changed.
	inquiries map[string]*inquiry
}

// alwaysMatters are the kinds that can change an assessment without carrying a finding.
var alwaysMatters = []events.Kind{
	events.KindFinding, events.KindIncident, events.KindSilence, events.KindCluster, events.KindClusterConfig,
}

// Keys implements [workers.Worker].
func (w *worker) Keys(change workers.Change) []workers.Key {
	if w.concernsConfig(change) {
		w.Queue.Add(configKey)
	}
	// The worker's own incidents are also input, as a confirmed one goes by other
	// rules. So are the maintenance windows in its config.
	if change.Own && change.Kind == events.KindFinding || change.Cluster != w.Cluster && change.Kind != events.KindSilence {
		return nil
	}
	w.mu.Lock()
	matters := change.Cluster == w.Cluster && w.index.Update(w.View, change.Ref)
	pause := w.pause
	w.mu.Unlock()
	switch {
	case slices.Contains(alwaysMatters, change.Kind):
	case !matters:
		return nil
	case pause > 0:
		w.Queue.AddAfter(everything, pause)
		return nil
	}
	return []workers.Key{everything}
}

// Run implements [workers.Runner].
func (w *worker) Run(ctx context.Context) {
	var polling sync.WaitGroup
	defer polling.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop() // after a panic, too
	polling.Go(func() { w.pollPipeline(ctx) })
	w.runInquiries(ctx)
}

func (w *worker) pollPipeline(ctx context.Context) {
	if w.config.Pipeline == nil {
		return
	}
	for {
		// All clusters' workers ask at the same moments, and so wake the process once.
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Until(time.Now().Truncate(pollEvery).Add(pollEvery))):
		}
		now := w.config.Pipeline(w.Cluster)
		w.mu.Lock()
		changed := !slices.Equal(now, w.seen)
		w.mu.Unlock()
		if changed {
			w.Queue.Add(everything)
		}
	}
}

func (w *worker) assess(now time.Time) findings.Assessment {
	in := findings.Input{Cluster: w.Cluster, View: w.View, Fleet: w.Fleet, Now: now}
	if w.config.Wait != nil {
		in.Wait = w.config.Wait(w.Cluster)
	}
	if w.config.Pipeline != nil {
		in.Pipeline = w.config.Pipeline(w.Cluster)
	} else {
		in.Pipeline = findings.Recorded(w.View)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	assessment := w.index.Assess(in)
	w.seen, w.pause = in.Pipeline, 0
	if len(assessment.Findings) >= storm {
		w.pause = w.config.Settle / stormPasses
	}
	return assessment
}

// Reconcile opens what is new before it ends anything, so that a receiver never
// sees a moment of peace between a fault and its common cause. An incident is
// published before the findings that name it, and closed after them.
func (w *worker) Reconcile(ctx context.Context, key workers.Key) error {
	if key == configKey {
		return w.publishConfig(ctx)
	}
	now := time.Now()
	assessment := w.assess(now)
	w.addInquiries(assessment)
	w.wakeAt(assessment.Next)
	ready := w.ready(assessment.Findings, now)
	return errors.Join(
		w.openIncidents(ctx, assessment, ready),
		w.openFindings(ctx, ready),
		w.closeFindings(ctx, assessment),
		w.closeIncidents(ctx, assessment),
		w.expireIncidents(ctx, now),
	)
}

// wakeAt asks for another pass at a moment, unless that is zero.
func (w *worker) wakeAt(moment time.Time) {
	if !moment.IsZero() {
		w.Queue.AddAfter(everything, time.Until(moment))
	}
}
