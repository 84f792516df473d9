package triage

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/report/findings"
	"github.com/rollcall/rollcall/internal/report/timeline"
	"github.com/rollcall/rollcall/internal/retry"
	"github.com/rollcall/rollcall/internal/text"
	"github.com/rollcall/rollcall/workers"
)

const (
	// maxImpactNodes is of how many of an incident's nodes the pods are read.
	maxImpactNodes = 100
	// maxPrecursors is of how many of its nodes the history is read, and how many changes are kept.
	maxPrecursors = 10
	// recent is how old trouble may be for its history to be read. A new worker
	// would otherwise read it again for everything that is open.
	recent = time.Hour
	// evictedAfter is when Kubernetes, by default, replaces the pods of a failed node.
	// A later read would find every workload whole.
	evictedAfter = 5 * time.Minute
	// A read of pods that fails is made readTries times, readAgainAfter apart. The node
	// that failed may have taken an API server, or the cluster's watcher, with it.
	readTries      = 3
	readAgainAfter = 20 * time.Second
)

// inquiry is what is found out about an open incident beyond the view: what ran on
// its nodes, and what changed before it. That takes requests, so it goes on in the
// background, and no page ever waits for it.
type inquiry struct {
	// incident is as it was last assessed, with all that has been found out.
	incident events.Incident
	// read has the objects whose history was read. Only the background uses it.
	read map[events.Ref]bool
	// failed is the read of pods that is to be made again. Only the background uses it.
	failed failedRead
}

type failedRead struct {
	nodes []string
	tries int
	due   time.Time
	// unknown is what the impact lacked apart from this read.
	unknown string
}

// addInquiries puts what has been found out into an assessment's incidents, and
// has the background look at them.
func (w *worker) addInquiries(assessment findings.Assessment) {
	w.mu.Lock()
	defer w.mu.Unlock()
	open := map[string]*inquiry{}
	for id, incident := range assessment.Incidents {
		q := w.inquiries[id]
		if q != nil {
			incident.Impact, incident.Precursors = q.incident.Impact, q.incident.Precursors
			assessment.Incidents[id] = incident
		} else if incident.Severity != events.SeverityInfo { // an autoscaler's routine costs no request
			q = &inquiry{read: map[events.Ref]bool{}}
		}
		if q != nil {
			q.incident, open[id] = incident, q
		}
	}
	w.inquiries = open
	if len(open) > 0 {
		retry.Wake(w.inquire)
	}
}

// runInquiries does the background's work until ctx ends.
func (w *worker) runInquiries(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.inquire:
		}
		w.mu.Lock()
		open := w.inquiries
		w.mu.Unlock()
		// Pods are evicted within minutes, and history stays.
		for _, find := range []func(context.Context, *inquiry){w.findImpact, w.findPrecursors} {
			for _, id := range slices.Sorted(maps.Keys(open)) {
				find(ctx, open[id])
			}
		}
	}
}

func (w *worker) incidentOf(q *inquiry) events.Incident {
	w.mu.Lock()
	defer w.mu.Unlock()
	return q.incident
}

// amend changes what has been found out, and asks for that to be published.
func (w *worker) amend(q *inquiry, change func(*events.Incident)) {
	w.mu.Lock()
	change(&q.incident)
	w.mu.Unlock()
	w.Queue.Add(everything)
}

// findImpact asks, once for each node, what ran on an incident's failing nodes.
func (w *worker) findImpact(ctx context.Context, q *inquiry) {
	incident := w.incidentOf(q)
	if w.config.Workloads == nil || incident.Severity != events.SeverityCritical || !findings.IsAboutFailures(incident.Key) {
		return
	}
	impact := incident.Impact
	var nodes []string
	for _, node := range incident.Nodes {
		if len(impact.Nodes)+len(nodes) < maxImpactNodes && !slices.Contains(impact.Nodes, node) && w.isFailing(node) {
			nodes = append(nodes, node)
		}
	}
	again := q.failed
	if len(nodes) == 0 && (again.tries == 0 || time.Now().Before(again.due)) {
		return
	}
	impact.Nodes = slices.Sorted(slices.Values(slices.Concat(impact.Nodes, nodes)))
	if again.tries > 0 {
		nodes, impact.Unknown = append(nodes, again.nodes...), again.unknown
	}
	if slices.ContainsFunc(nodes, w.failedLongAgo) {
		impact.Unknown = "pods were read more than 5 minutes after their node failed, and may have been replaced by then"
	}
	var failing []string
	for _, record := range w.View.List(events.KindProbe) {
		if w.isFailing(record.Name) {
			failing = append(failing, record.Name)
		}
	}

	impact.Read = cmp.Or(impact.Read, time.Now().UTC().Truncate(time.Millisecond))
	workloads, err := w.config.Workloads(ctx, w.Cluster, nodes, failing)
	q.failed = failedRead{}
	if err != nil {
		if tries := again.tries + 1; tries < readTries {
			q.failed = failedRead{nodes: nodes, tries: tries, due: time.Now().Add(readAgainAfter), unknown: impact.Unknown}
			time.AfterFunc(readAgainAfter, func() { retry.Wake(w.inquire) })
		}
		impact.Unknown = text.Excerpt(err.Error(), 300)
	}
	impact = findings.WithWorkloads(impact, workloads)
	w.amend(q, func(i *events.Incident) { i.Impact = impact })
}

func (w *worker) isFailing(node string) bool {
	probe := workers.Get[events.Probe](w.View, node).Value
	return probe != nil && probe.Verdict.Failing()
}

func (w *worker) failedLongAgo(node string) bool {
	probe := workers.Get[events.Probe](w.View, node).Value
	return probe != nil && !probe.Since.IsZero() && time.Since(probe.Since) > evictedAfter
}

// findPrecursors reads, once for each object, what changed just before its trouble.
func (w *worker) findPrecursors(ctx context.Context, q *inquiry) {
	incident := w.incidentOf(q)
	if w.config.History == nil {
		return
	}
	found := slices.Clone(incident.Precursors)
	for ref, began := range w.suspects(incident) {
		last := w.View.Get(ref.Kind, ref.Name)
		if q.read[ref] || time.Since(began) > recent || last == nil || began.Sub(last.Time()) > timeline.PrecursorWindow {
			continue
		}
		q.read[ref] = true
		versions, err := w.config.History(ctx, ref)
		if err != nil {
			zerolog.Ctx(ctx).Debug().Err(err).Stringer("object", ref).Msg("cannot read what changed before an incident")
		}
		for _, p := range timeline.Precursors(versions, began) {
			if !slices.Contains(found, p) {
				found = append(found, p)
			}
		}
	}
	slices.SortFunc(found, func(a, b events.Precursor) int { return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.Name, b.Name)) })
	found = found[max(0, len(found)-maxPrecursors):]
	if !slices.Equal(found, incident.Precursors) {
		w.amend(q, func(i *events.Incident) { i.Precursors = found })
	}
}

// suspects returns the objects whose change may have caused an incident, each with
// the moment at which its trouble began.
func (w *worker) suspects(incident events.Incident) map[events.Ref]time.Time {
	ref := func(kind events.Kind, name string) events.Ref {
		return events.Ref{Cluster: w.Cluster, Kind: kind, Name: name}
	}
	suspects := map[events.Ref]time.Time{ref(events.KindCluster, events.Self): incident.Opened}
	if incident.Kind == events.KindService || incident.Kind == events.KindCheckSpec {
		suspects[ref(incident.Kind, incident.Object)] = incident.Opened
	}
	for _, spell := range slices.Backward(incident.Spells[:min(len(incident.Spells), maxPrecursors)]) {
		suspects[ref(events.KindNode, spell.Node)] = spell.From
	}
	return suspects
}
