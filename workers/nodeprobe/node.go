package nodeprobe

import (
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
	start := time.Now()
	node := workers.Get[events.Node](w.View, name)
	if !node.Exists() {
		w.forget(name)
		return w.Results.Delete(ctx, events.KindProbe, name)
	}

	t, refusal := aim(node.Value, w.Network)
	e := evidence{target: t, parts: parts{kubelet: refusal}}
	if t.kubelet.IsValid() {
		m, first := w.monitor(name, t)
		if workers.Requested(ctx) {
			workers.Step(ctx, "Probing %s over new connections.", t.address())
			m.close()
		}
		e.parts = m.probe(ctx, node.Value)
		if err := ctx.Err(); err != nil {
			m.close() // Run may have been here already
			return err
		}
		w.Queue.AddAfter(nodeKey(name), w.pause(first, start))
	} else {
		w.forget(name)
		workers.Step(ctx, "%s", refusal.Message)
	}

	// The node may have moved on meanwhile, and then its key is queued again.
	if now := workers.Get[events.Node](w.View, name); now.Value != node.Value {
		if moved, _ := aim(now.Value, w.Network); moved != t || now.Value == nil {
			return nil
		}
		node = now
	}
	e.node, e.last = node.Value, w.lastVerdict(name, t)
	return w.publish(ctx, name, e)
}

func (w *worker) lastVerdict(name string, t target) *events.Probe {
	if last := workers.Get[events.Probe](w.View, name).Value; t.owns(last) {
		return last
	}
	return nil
}

func (w *worker) publish(ctx context.Context, name string, e evidence) error {
	e.twin, e.proxyServed = w.index.twin(name), w.index.proxyServed()
	if runtime := workers.Get[events.Runtime](w.View, name).Value; runtime != nil {
		e.runtimeBlamed = runtime.State == events.RuntimeDown || runtime.State == events.RuntimeHung
	}
	// A stale watch makes every Lease look stale, and so is no evidence.
	if e.node != nil && (e.node.Lease == events.LeaseStale || e.kubelet.Outcome == events.OutcomeFail) && w.Complete(events.KindNode) == nil {
		e.lease = e.node.Lease
	}

	probe := judge(e, time.Now())
	workers.Step(ctx, "Verdict: %s (%s).", probe.Verdict, probe.Reason)
	// Put would find that out too, by encoding it: a fifth of a probe's cost.
	if reflect.DeepEqual(&probe, e.last) {
		return nil
	}
	if err := w.Results.Put(ctx, name, probe); err != nil {
		return fmt.Errorf("publishing the verdict: %w", err)
	}
	if e.last == nil && probe.Verdict.Failing() || e.last != nil && e.last.Verdict != probe.Verdict {
		zerolog.Ctx(ctx).Info().Str("node", name).Str("verdict", string(probe.Verdict)).Str("reason", probe.Reason).Msg("verdict changed")
	}
	if e.last == nil && w.Network.Shortage() != "" {
		w.Queue.Add(proberKey)
	}
	return nil
}

// pause returns the time to the next probe, after one that began at start. Nodes
// that start together are spread over the interval, and jitter keeps them so.
// Probes go out in thirty batches: waking the process costs more than a probe.
func (w *worker) pause(first bool, start time.Time) time.Duration {
	jitter := w.Interval / 10
	if first {
		jitter = w.Interval
	}
	due := start.Add(w.Interval - rand.N(jitter+1)).Truncate(w.Interval / 30)
	return max(min(time.Until(due), w.Interval), w.Interval/10)
}

// monitor returns the node's monitor for this target, and whether it is new.
func (w *worker) monitor(name string, t target) (*monitor, bool) {
	w.mu.Lock()
	m := w.monitors[name]
	w.mu.Unlock()
	if m != nil && m.target == t {
		return m, false
	}
	w.forget(name)
	m = w.newMonitor(name, t, w.lastVerdict(name, t))
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.monitors != nil {
		w.monitors[name] = m
	}
	return m, true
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
