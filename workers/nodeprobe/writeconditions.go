package nodeprobe

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/pool/grace"
	"github.com/rollcall/rollcall/internal/ports/nodes"
	"github.com/rollcall/rollcall/internal/retry"
	"github.com/rollcall/rollcall/workers"
)

const (
	// relistAfter is how often the conditions are read back, in case someone
	// else has changed them. Node events do not carry them.
	relistAfter = 10 * time.Minute
	// leaseLapse is how long a dead kubelet's Lease can look fresh, with a margin.
	leaseLapse = time.Minute
)

// conditionKind ties a Node condition to the failures of one part.
type conditionKind struct {
	conditionType string
	part          func(*events.Probe) events.ProbePart
	// reasons are the failures that count. Nil means all.
	reasons []string
}

func kubeletPart(p *events.Probe) events.ProbePart { return p.Kubelet }
func proxyPart(p *events.Probe) events.ProbePart   { return p.KubeProxy }
func runtimePart(p *events.Probe) events.ProbePart { return p.Runtime }
func networkPart(p *events.Probe) events.ProbePart { return p.Network }

var conditionKinds = []conditionKind{
	{events.ConditionKubeletUnreachable, kubeletPart, []string{reasonKubeletDown, reasonUnreachable}},
	{events.ConditionKubeletCheckFailed, kubeletPart, []string{reasonCheckFailed}},
	{events.ConditionKubeProxyFailing, proxyPart, []string{reasonProxyDown, reasonProxyHung, reasonProxyStale}},
	{events.ConditionRuntimeFailing, runtimePart, []string{reasonRuntimeDown, reasonRuntimeHung}},
	{events.ConditionNetworkFailing, networkPart, nil},
}

func (k conditionKind) failing(p *events.Probe) bool {
	if p == nil {
		return false
	}
	part := k.part(p)
	return slices.Contains(k.reasons, part.Reason) || k.reasons == nil && part.Outcome == events.OutcomeFail
}

// fault is one condition of one machine.
type fault struct{ node, conditionType string }

// conditionState is what the conditions key keeps between passes.
type conditionState struct {
	clock grace.Clock[fault]
	// present holds our conditions as the cluster has them, by Node UID.
	present map[string][]events.Condition
	listed  time.Time
	// notMade holds the writes that the last pass left, for the prober's key.
	notMade atomic.Pointer[[]events.PendingConditions]
}

// observe restarts a fault's grace on any verdict without the fault, however brief.
func (c *conditionState) observe(name string, before, after *events.Probe) {
	replaced := before != nil && after != nil && (before.UID != after.UID || before.BootID != after.BootID || before.Address != after.Address)
	for _, kind := range conditionKinds {
		if replaced || !kind.failing(after) {
			c.clock.Reset(fault{name, kind.conditionType})
		}
	}
}

// update is the conditions to set on one node.
type update struct {
	nodeVerdict
	changes []events.Condition
}

func (w *worker) reconcileConditions(ctx context.Context) error {
	if time.Since(w.conditions.listed) >= relistAfter {
		present, err := w.Nodes.Conditions(ctx)
		if err != nil {
			return fmt.Errorf("reading Node conditions: %w", err)
		}
		w.conditions.present, w.conditions.listed = present, time.Now()
	}
	// Clocks run out, and a watcher can fall silent, with no event.
	w.Queue.AddAfter(conditionsKey, w.Interval)

	all := w.nodeVerdicts()
	holdOf := w.holds(all)
	var cleared, raised []update
	for _, v := range all {
		changes := w.changes(v, holdOf(v))
		switch {
		case slices.ContainsFunc(changes, isTrue):
			raised = append(raised, update{v, changes})
		case len(changes) > 0:
			cleared = append(cleared, update{v, changes})
		}
	}

	// Clear first: if the budget of writes runs out, the ones that stop a remediation are made.
	due := slices.Concat(cleared, raised)
	defer w.notePending(due)
	var errs []error
	for _, u := range due {
		err := w.write(ctx, u.nodeVerdict, u.changes)
		if errors.Is(err, workers.ErrHeld) {
			return err
		}
		if err != nil && !errors.Is(err, errOutdated) {
			errs = append(errs, fmt.Errorf("setting conditions on node %s: %w", u.name, err))
		}
		if len(errs) == 3 {
			break // the cause is the cluster's, not a node's
		}
	}
	retry.Sleep(ctx, time.Duration(len(all))*restPerNode)
	return errors.Join(errs...)
}

// notePending has the prober's result list what is still due, for rollcall plan.
func (w *worker) notePending(due []update) {
	var notMade []events.PendingConditions
	for _, u := range due {
		p := events.PendingConditions{Node: u.name, Reason: u.changes[0].Reason, Message: u.changes[0].Message}
		for _, c := range u.changes {
			if present := w.conditions.status(u.node.UID, c.Type); present != c.Status {
				p.Changes = append(p.Changes, events.FieldDiff{Field: c.Type, Current: string(present), Wanted: string(c.Status)})
			}
		}
		if p.Changes != nil {
			notMade = append(notMade, p)
		}
	}
	if !reflect.DeepEqual(notMade, w.conditions.pending()) {
		w.conditions.notMade.Store(&notMade)
		w.Queue.Add(proberKey)
	}
}

func (c *conditionState) pending() []events.PendingConditions {
	if notMade := c.notMade.Load(); notMade != nil {
		return *notMade
	}
	return nil
}

// status is empty if the Node lacks the condition.
func (c *conditionState) status(uid, conditionType string) events.Status {
	for _, condition := range c.present[uid] {
		if condition.Type == conditionType {
			return condition.Status
		}
	}
	return ""
}

func isTrue(c events.Condition) bool { return c.Status == events.StatusTrue }

// holds returns what keeps a node's conditions from being True, if anything does.
func (w *worker) holds(all []nodeVerdict) func(nodeVerdict) events.ProbePart {
	wholeCluster, zones := massFailure(all)
	stale := w.Complete(events.KindNode) != nil
	return func(v nodeVerdict) events.ProbePart {
		switch {
		case wholeCluster || slices.Contains(zones, v.node.Zone):
			return unknown(reasonMassFailure, "More than a third of the cluster or zone fails, so the cause is unlikely to be this node.")
		case nodes.Leaving(v.node):
			return unknown(reasonDraining, "The node is being removed.")
		case v.excused():
			return unknown(reasonPlannedWork, "Planned work covers the node.")
		case stale:
			return unknown(reasonStaleWatch, "")
		}
		return events.ProbePart{}
	}
}

// changes runs a node's clocks and returns the conditions to set on it.
func (w *worker) changes(v nodeVerdict, hold events.ProbePart) []events.Condition {
	// Nodes that fail together are noticed up to one probe apart, and massFailure
	// must have seen them all before any gets a condition.
	wait := max(w.ConditionGrace, w.Interval+w.FailAfter)
	probe := v.probe
	if !probe.Describes(v.node) {
		probe = new(events.Probe) // a verdict on an earlier boot or address sets no condition
	}
	var changes []events.Condition
	for _, kind := range conditionKinds {
		f := fault{v.name, kind.conditionType}
		c := conditionCase{kind: kind, probe: probe, hold: hold}
		c.present = w.conditions.status(v.node.UID, kind.conditionType)
		if kind.failing(probe) && hold.Reason == "" {
			c.outlasted = w.conditions.clock.Left(f, wait) == 0
			c.leaseRenewed = v.node.Lease == events.LeaseFresh && w.conditions.clock.Left(f, leaseLapse) == 0
		} else {
			w.conditions.clock.Reset(f) // so the whole grace must pass again after a hold
		}
		if condition, change := c.plan(); change {
			changes = append(changes, condition)
		}
	}
	return changes
}

// conditionCase is all that decides one condition of one node.
type conditionCase struct {
	kind  conditionKind
	probe *events.Probe
	// present is empty if the Node lacks the condition.
	present events.Status
	hold    events.ProbePart
	// outlasted says that the fault has outlasted the grace, and leaseRenewed that the
	// kubelet has kept its Lease for longer than a dead one could.
	outlasted, leaseRenewed bool
}

// plan returns the condition to write, if one is due. A Node gets a condition
// only by failing, so that a healthy cluster is never written to.
func (c conditionCase) plan() (events.Condition, bool) {
	part, status := c.kind.part(c.probe), events.StatusUnknown
	failing := c.kind.failing(c.probe)
	switch {
	case part.Outcome == events.OutcomePass:
		status = events.StatusFalse
	case part.Reason == reasonCheckFailed && !failing:
		part, status = pass(reasonKubeletAnswers, "The kubelet answers."), events.StatusFalse
	case !failing && part.Outcome == "":
		part = unknown(reasonNotProbed, "There is no result for this part of the node.")
	case !failing:
	case c.hold.Reason == reasonStaleWatch:
		// As after each restart. Nothing new is set, and nothing is taken back.
		return events.Condition{}, false
	case c.hold.Reason != "":
		part = c.hold
	case c.leaseRenewed && c.kind.conditionType == events.ConditionKubeletUnreachable:
		part = unknown(reasonPathProblem, "The prober cannot reach the kubelet, but the kubelet keeps renewing its Lease.")
	case c.outlasted:
		status = events.StatusTrue
	default:
		return events.Condition{}, false
	}
	toOrFromTrue := status == events.StatusTrue || c.present == events.StatusTrue
	unknownToFalse := status == events.StatusFalse && c.present != ""
	due := status != c.present && (toOrFromTrue || unknownToFalse)
	return events.Condition{Type: c.kind.conditionType, Status: status, Reason: part.Reason, Message: part.Message}, due
}

var errOutdated = errors.New("the verdicts have changed since")

func (w *worker) write(ctx context.Context, v nodeVerdict, changes []events.Condition) error {
	present := w.conditions.present[v.node.UID]
	before, _ := json.Marshal(present) // neither can fail
	after, _ := json.Marshal(changes)
	err := w.Gate.Pass(ctx, workers.Write{
		Target: "node/" + v.name, Action: "update", Reason: changes[0].Reason, Before: before, After: after,
		Check: func() error {
			all := w.nodeVerdicts()
			i := slices.IndexFunc(all, func(now nodeVerdict) bool { return now.name == v.name && now.node.UID == v.node.UID })
			if i < 0 || !slices.Equal(w.changes(all[i], w.holds(all)(all[i])), changes) {
				return errOutdated
			}
			return nil
		},
		Do: func(ctx context.Context) error {
			err := w.Nodes.SetConditions(ctx, v.name, v.node.UID, changes)
			if err != nil {
				w.conditions.listed = time.Time{} // it may have been made all the same
			}
			return err
		},
	})
	if err != nil {
		return err
	}
	unchanged := slices.DeleteFunc(slices.Clone(present), func(old events.Condition) bool {
		return slices.ContainsFunc(changes, func(c events.Condition) bool { return c.Type == old.Type })
	})
	w.conditions.present[v.node.UID] = append(unchanged, changes...)
	return nil
}
