package instancegroup

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/pool/workertest"
	"github.com/rollcall/rollcall/internal/ports/groups"
	"github.com/rollcall/rollcall/workers"
)

// audited holds each pass of a worker to what a new one would do with the same
// view and listings.
type audited struct {
	*worker
	t *testing.T
	// updated counts the passes that kept their join.
	updated *int
}

func (a audited) Reconcile(ctx context.Context, key workers.Key) error {
	if key != assessKey {
		return a.worker.Reconcile(ctx, key)
	}
	fresh, before := a.rebuild(), a.join
	if err := a.worker.Reconcile(ctx, key); err != nil || fresh == nil {
		return err
	}
	if a.join == before {
		*a.updated++
	}
	want := assess(fresh, time.Now())
	same(a.t, applied(fresh.in.instances, want.instances), byName[events.Instance](a.env.View))
	same(a.t, applied(fresh.in.groups, want.groups), byName[events.Group](a.env.View))
	same(a.t, scopesOf(fresh), scopesOf(a.join))
	if a.join.queries != nil {
		same(a.t, asked(fresh.queries), asked(a.join.queries))
	}
	if !want.wake.IsZero() && (a.join.wake.IsZero() || a.join.wake.After(want.wake)) {
		a.t.Fatalf("it wakes at %v, and a fresh worker at %v", a.join.wake, want.wake)
	}
	return nil
}

func scopesOf(j *join) (scopes []string) {
	for _, l := range j.listings {
		scopes = append(scopes, l.scope.String())
	}
	return scopes
}

func same(t *testing.T, fresh, updated any) {
	t.Helper()
	if !reflect.DeepEqual(fresh, updated) {
		t.Fatalf("-fresh +updated:\n%s", cmp.Diff(fresh, updated))
	}
}

func applied[T any](stored, writes map[string]*T) map[string]*T {
	all := maps.Clone(stored)
	for name, result := range writes {
		all[name] = result
		if result == nil {
			delete(all, name)
		}
	}
	return all
}

func asked(queries []query) (public []groups.Query) {
	for _, q := range queries {
		public = append(public, q.Query)
	}
	return public
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// disturb changes one thing about a node, or about its cluster or cloud.
func (r *rig) disturb(random *rand.Rand) {
	name := fmt.Sprint("n", random.IntN(6))
	claim := events.Machine{
		Kind: events.MachineKarpenter, Name: name, Pool: "edge", Cluster: pick(random, "", "", "other"),
		Outdated: pick(random, events.StatusTrue, events.StatusFalse),
	}
	if n := workers.Get[events.Node](r.View, name).Value; n != nil && random.IntN(3) > 0 {
		changed := *n
		changed.Labels, changed.Annotations = map[string]string{}, map[string]string{}
		maps.Copy(changed.Labels, n.Labels)
		pick(random,
			func(n *events.Node) { n.Unschedulable = !n.Unschedulable },
			func(n *events.Node) { n.Taints, n.Machine = nil, nil },
			func(n *events.Node) {
				n.Taints = []events.Taint{{Key: pick(random, kopsTaint, karpenterTaint, autoscalerTaint)}}
			},
			func(n *events.Node) { n.Zone = pick(random, "y", "z") },
			func(n *events.Node) { n.Architecture = pick(random, "", "arm64") },
			func(n *events.Node) { n.Created = time.Now() },
			withResource(claim), annotated(kopsAnnotation, ""), annotated(gceInstanceID, "earlier"),
			kubelet(pick(random, "v1.33.0", "v1.34.0")), inPool(pick(random, "", "web", "edge")), withID(pick(random, "", gce("n0"), gce(name))),
			labelled(pick(random, "node.kubernetes.io/instance-type", "alpha.eksctl.io/cluster-name", "eks.amazonaws.com/nodegroup-image"), pick(random, "a", "b")),
		)(&changed)
		r.Put(name, changed)
		return
	}
	pick(random,
		func() { r.terminate(name); r.boot(pick(random, "v1", "v2"), name) },
		func() { r.node(name, withID(""), inPool("edge")) },
		func() { r.node(name) },
		func() { r.terminate(name) },
		func() {
			r.Put(name, events.Probe{UID: name, Verdict: pick(random, events.VerdictHealthy, events.VerdictUnhealthy)})
		},
		func() { pick(random, r.Delete, r.Corrupt)(events.KindNode, name) },
		func() { pick(random, r.Delete, r.Corrupt)(events.KindInstance, gce(name)) },
		func() { pick(random, r.Delete, r.Corrupt)(events.KindGroup, pick(random, "z/web", "pool/edge")) },
		func() {
			r.Put(gce(name), events.Instance{Status: events.InstanceUpToDate, Group: pick(random, "z/web", "y/web"), Node: name})
		},
		func() {
			r.Put(pick(random, "z/web", "z/stray"), events.Group{Status: events.GroupReady, Cloud: "gce", Scope: "p", Pool: "web"})
		},
		func() {
			r.Put(events.Self, events.Cluster{PendingMachines: pick(random, nil, []events.Machine{claim})})
		},
		func() { r.Put(events.Self, events.Cluster{BlockingBudgets: pick(random, nil, []string{"shop/web"})}) },
		func() { pick(random, func() { r.Sync(events.KindNode) }, func() { r.Sync(events.KindService) })() },
		func() { r.web.Err = pick(random, nil, nil, errors.New("denied")) },
		func() { r.cloud.err = pick(random, nil, nil, errors.New("partial")) },
		func() {
			r.cloud.groups = pick(random, nil, []*groups.Group{r.web}, []*groups.Group{r.web, {Location: "y", Name: "web", Pool: "web"}})
		},
		func() { r.cloud.others = pick(random, nil, []groups.Machine{vm(name, "v2")}) },
		func() { r.web.Target = random.IntN(6) },
	)()
}

func TestUpdatedJoinGivesWhatAFreshOneDoes(t *testing.T) {
	updated := 0
	for seed := range uint64(24) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r, role := newRig(t, seed%4 != 0)
				plain := role.New
				role.New = func(env workers.Env) workers.Worker { return audited{plain(env).(*worker), t, &updated} }
				r.Harness = workertest.New(t, role)
				r.Sync(events.KindNode)
				r.boot("v1", "n0", "n1", "n2", "n3")
				random := rand.New(rand.NewPCG(seed, 0))
				for range 150 {
					for range pick(random, 1, 1, 3) {
						r.disturb(random)
					}
					_ = r.Try()
					time.Sleep(pick(random, 0, time.Second, time.Second, time.Minute, 11*time.Minute))
					_ = r.Try()
				}
			})
		})
	}
	if updated == 0 {
		t.Error("no pass kept its join")
	}
}

// lists counts the reads of whole kinds.
type lists struct {
	workers.View
	count *int
}

func (l lists) List(kind events.Kind) []*events.Record {
	*l.count++
	return l.View.List(kind)
}

func TestSmallChangesAndQuietResyncsDoNotReadTheCluster(t *testing.T) {
	scenario(t, true, func(r *rig) {
		r.boot("v1", "a", "b")
		r.cloud.others = []groups.Machine{vm("x", "v2"), vm("y", "v2")}
		r.node("x", inPool(""))
		r.node("y", inPool(""))
		r.web.Machines = append(r.web.Machines, vm("late", "v2"))
		r.Advance(2 * time.Minute)
		var count int
		r.Worker.(*worker).env.View = lists{r.View, &count}

		r.cloud.listings = 0
		slices.Reverse(r.cloud.others)
		r.Advance(5 * time.Minute)
		r.node("a", cordoned)
		r.Put("b", events.Probe{Verdict: events.VerdictUnhealthy, UID: "b"})
		r.Settle()
		if count != 0 || r.cloud.listings != 5 {
			t.Errorf("%d listings of the cloud and two changes made %d lists of the view", r.cloud.listings, count)
		}
		if r.group("z/web").Rollout.Began.IsZero() || r.instance(gce("b")).Verdict != events.VerdictUnhealthy {
			t.Error("a change was missed")
		}

		r.Advance(3*time.Minute - time.Millisecond)
		r.findings("web Outdated info")
		r.Advance(time.Millisecond)
		r.findings("web Outdated info", "late NeverJoined warning")
	})
}

func TestNodesComeAndGoWithoutAReadOfTheCluster(t *testing.T) {
	for _, withCloud := range []bool{true, false} {
		scenario(t, withCloud, func(r *rig) {
			r.boot("v2", "a", "b")
			r.web.Machines = append(r.web.Machines, vm("listed", "v2"))
			r.Advance(2*time.Minute + time.Second)
			r.node("b", cordoned) // the pass after a new group is a whole one
			r.Settle()
			var count int
			r.Worker.(*worker).env.View = lists{r.View, &count}
			r.cloud.listings = 0

			r.node("listed")
			r.node("unlisted", withID(""))
			r.Settle()
			r.node("unlisted")
			r.Delete(events.KindNode, "a")
			r.Settle()
			if count != 0 || r.instance(gce("listed")).Node != "listed" || r.instance(gce("unlisted")).Node != "unlisted" {
				t.Errorf("with a cloud (%t), the changes made %d lists of the view, or one was missed", withCloud, count)
			}
			r.Advance(20 * time.Second)
			if withCloud && r.cloud.listings != 1 {
				t.Errorf("the changes brought %d listings forward", r.cloud.listings)
			}
		})
	}
}
