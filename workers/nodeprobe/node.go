package nodeprobe

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"reflect"
	"time"

	"github.com/rs/zerolog"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/workers"
)

func (w *worker) reconcileNode(ctx context.Context, name string) error {
	node := workers.Get[events.Node](w.View, name)
	if !node.Exists() {
		w.forget(name)
		return w.Results.Delete(ctx, events.KindProbe, name)
	}
	m := w.monitorOf(name)
	first := false
	if m == nil || m.targetFrom != node.Value {
		t, refusal := targetOf(node.Value, w.Network)
		if !t.kubelet.IsValid() {
			return w.judgeUnprobed(ctx, node, t, refusal)
		}
		first = m == nil || m.target != t
		if first {
			m = w.startMonitor(name, t)
		}
		m.targetFrom = node.Value
	}

	start, t := time.Now(), m.target
	if workers.Requested(ctx) {
		workers.Step(ctx, "Probing %s over new connections.", t.address)
		m.close()
	}
	before := m.parts
	found := m.probe(ctx, node.Value)
	onset := m.onset(start, before)
	if err := ctx.Err(); err != nil {
		m.close() // Run may have been here already
		return err
	}
	w.Queue.AddAfter(nodeKey(name), w.untilNextProbe(first, start))
	if m.probesOften() {
		w.Queue.AddAfter(nodeKey(name), w.Interval/4)
	}

	// The node may have changed meanwhile, and then its key is queued again.
	if latest := workers.Get[events.Node](w.View, name); latest.Value != node.Value {
		if latestTarget, _ := targetOf(latest.Value, w.Network); latestTarget != t {
			return nil
		}
		node = latest
	}
	e := w.gather(node, t, found)
	if found.kubelet.Reason == reasonBlind && m.answeredJustBefore(start) {
		e.fellSilent = stamp(start)
	}
	if e == m.judged && !w.policy.waitsOnTime(e.node, e.last) && !workers.Requested(ctx) {
		return nil // as nearly always; judging and encoding would add a fifth to the cost
	}
	if _, err := w.publish(ctx, name, e, onset); err != nil {
		return err
	}
	m.judged = e
	return nil
}

// judgeUnprobed gives a node that cannot be dialled the verdict that its Node allows.
func (w *worker) judgeUnprobed(ctx context.Context, node workers.Object[events.Node], t target, refusal events.ProbePart) error {
	w.forget(node.Name)
	workers.Step(ctx, "%s", refusal.Message)
	probe, err := w.publish(ctx, node.Name, w.gather(node, t, parts{kubelet: refusal}), time.Time{})
	if w.policy.waitsOnTime(node.Value, probe) {
		w.Queue.AddAfter(nodeKey(node.Name), w.Interval)
	}
	return err
}

// gather adds what the view holds to what a probe found.
func (w *worker) gather(object workers.Object[events.Node], t target, found parts) evidence {
	name, node := object.Name, cmp.Or(object.Value, invalidNode)
	e := evidence{
		parts: found, target: t, node: node, nodeChanged: object.Time, last: w.lastVerdict(name, t),
		sameAddress: w.index.sameAddress(name), proxyServed: w.index.proxyServed(peersOf(node)), reach: w.readReach(name, node),
	}
	if runtime := workers.Get[events.Runtime](w.View, name).Value; runtime != nil {
		e.runtimeReportedBroken = runtime.State == events.RuntimeDown || runtime.State == events.RuntimeHung
	}
	// A stale watch makes every Lease look stale, and so is no evidence.
	leaseMatters := node.Lease == events.LeaseStale || e.kubelet.Outcome == events.OutcomeFail
	if leaseMatters && w.Complete(events.KindNode) == nil {
		e.lease = node.Lease
	}
	return e
}

// invalidNode stands for a node whose event is invalid, of which nothing is known.
var invalidNode = new(events.Node)

// lastVerdict returns the stored verdict if it is on the same Node, in any boot
// and at any address.
func (w *worker) lastVerdict(name string, t target) *events.Probe {
	if last := workers.Get[events.Probe](w.View, name).Value; last != nil && last.UID == t.uid {
		return last
	}
	return nil
}

func (w *worker) publish(ctx context.Context, name string, e evidence, onset time.Time) (*events.Probe, error) {
	probe := w.policy.judge(e, time.Now())
	switch {
	case e.last == nil:
	case e.last.Verdict == probe.Verdict:
		probe.Onset = e.last.Onset
	case e.last.Verdict.Failing() || probe.Verdict.Failing():
		probe.Onset = onset
	}
	// Put would notice too, but encoding is a good part of what a probe costs.
	if !reflect.DeepEqual(e.last, &probe) {
		if err := w.Results.Put(ctx, name, probe); err != nil {
			return nil, fmt.Errorf("publishing the verdict: %w", err)
		}
	}
	workers.Step(ctx, "Verdict: %s (%s).", probe.Verdict, probe.Reason)
	failsFromTheStart := e.last == nil && probe.Verdict.Failing()
	changed := e.last != nil && e.last.Verdict != probe.Verdict
	if failsFromTheStart || changed {
		zerolog.Ctx(ctx).Info().Str("node", name).Str("verdict", string(probe.Verdict)).Str("reason", probe.Reason).Msg("verdict changed")
	}
	return &probe, nil
}

// untilNextProbe returns the time to the next probe, after one that began at start. Nodes
// that start together are spread over the interval, and jitter keeps them so.
// Probes go out in thirty batches: waking the process costs more than a probe.
func (w *worker) untilNextProbe(first bool, start time.Time) time.Duration {
	jitter := w.Interval / 10
	if first {
		jitter = w.Interval
	}
	due := start.Add(w.Interval - rand.N(jitter+1)).Truncate(w.Interval / 30)
	return max(min(time.Until(due), w.Interval), w.Interval/10)
}

// monitorOf returns nil if the node has no monitor.
func (w *worker) monitorOf(name string) *monitor {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.monitors[name]
}

// startMonitor replaces the node's monitor.
func (w *worker) startMonitor(name string, t target) *monitor {
	w.forget(name)
	last := w.lastVerdict(name, t)
	if last != nil && last.Address != t.address {
		last = nil // what it says of each part is about another address
	}
	m := w.newMonitor(name, t, last)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.monitors != nil {
		w.monitors[name] = m
	}
	return m
}

func (w *worker) forget(name string) {
	w.mu.Lock()
	m := w.monitors[name]
	delete(w.monitors, name)
	w.mu.Unlock()
	if m != nil {
		m.close()
	}
}
