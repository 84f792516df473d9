package instancegroup

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/ports/groups"
	"github.com/rollcall/rollcall/workers"
)

func TestGroupStatus(t *testing.T) {
	scenario(t, true, func(r *rig) {
		r.groups("z/web Empty ScaledToZero 0/0/0")

		r.web.Machines, r.web.Target = []groups.Machine{vm("a", "v2")}, 1
		r.pass(time.Minute)
		r.groups("z/web Unknown NoneJoined 1/0/0")

		r.node("a")
		r.Put("a", events.Probe{Verdict: events.VerdictUnhealthy, UID: "a"})
		r.groups("z/web Ready Current 1/0/1")
		if a := r.instance(gce("a")); a.Node != "a" || a.Verdict != events.VerdictUnhealthy || a.Group != "z/web" {
			r.t.Errorf("a is %+v", a)
		}

		r.boot("v1", "b")
		r.instances("a UpToDate Current", "b Unknown NotListedYet")
		r.pass(time.Minute)
		r.groups("z/web NeedsUpdate TemplateChanged 1/1/2")
		r.mentions(r.instance(gce("b")).Message, "template v1", "should have v2")

		r.node("a", annotated(kopsAnnotation, "false"))
		r.instances("a NeedsUpdate NeedsUpdateAnnotation", "b NeedsUpdate TemplateChanged")
	})
}

func TestOddMachinesAndNodesAffectOnlyThemselves(t *testing.T) {
	scenario(t, true, func(r *rig) {
		r.boot("v2", "a")
		r.web.Machines = append(r.web.Machines, groups.Machine{State: events.StateRunning, Judgement: vm("", "v2").Judgement})
		r.cloud.others = []groups.Machine{{ProviderID: gce("alone"), State: events.StateRunning}}
		r.node("alone", inPool(""))
		r.node("bare-1", withID(""), inPool(""))
		r.node("bare-2", withID(""), inPool(""))
		r.node("broken", withID("vsphere://"), inPool(""))
		r.node("serverless", withID("aws:///eu-west-1b/12-34/fargate-1"), inPool(""))
		r.pass(time.Hour)
		r.instances("fargate-1 Unknown NoSignal", "a UpToDate Current", "alone Unknown Unmanaged",
			"bare-1 Unknown NoProviderID", "bare-2 Unknown NoProviderID", "broken Unknown BadProviderID", "1 Unknown NoInstanceID")
		r.groups("z/web Ready PartlyKnown 1/0/1")
		r.findings()
	})
}

func TestNeverJoined(t *testing.T) {
	scenario(t, true, func(r *rig) {
		r.boot("v2", "a")
		r.web.Machines = append(r.web.Machines, vm("late", "v2"))
		for _, state := range []events.InstanceState{events.StateWarmPool, events.StateDetached, events.StateStopped} {
			m := vm(string(state), "v2")
			m.State = state
			r.web.Machines = append(r.web.Machines, m)
		}
		r.cloud.groups = append(r.cloud.groups, &groups.Group{Location: "z", Name: "jump", Roles: []string{"bastion"}, Machines: []groups.Machine{vm("jump", "v2")}})
		r.pass(9 * time.Minute)
		r.findings()
		r.Restart()
		r.pass(time.Minute)
		r.mentions(r.findings("late NeverJoined warning"), "late of group z/web", "over 10m:")

		r.node("late")
		r.findings()

		// A machine whose Node is deleted is given the whole grace again.
		r.Delete(events.KindNode, "a")
		r.pass(9 * time.Minute)
		r.findings()
		r.pass(time.Minute)
		r.findings("a NeverJoined warning")
	})
}

func TestNeverJoinedNeedsEveryNode(t *testing.T) {
	for name, spoil := range map[string]func(*rig){
		"broken sync": func(r *rig) {
			r.Put("test", events.Sync{Kinds: []events.Kind{events.KindNode}, State: events.SyncBroken})
		},
		"invalid node": func(r *rig) { r.Corrupt(events.KindNode, "late") },
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, true, func(r *rig) {
				r.web.Machines = []groups.Machine{vm("late", "v2")}
				spoil(r)
				r.pass(20 * time.Minute)
				r.findings()
			})
		})
	}
}

func TestNoInstance(t *testing.T) {
	scenario(t, true, func(r *rig) {
		r.boot("v2", "a")
		r.Settle()
		r.node("ghost")
		r.findings() // the listing is older than the Node
		r.pass(10 * time.Second)
		r.findings("ghost NoInstance warning")
		r.groups("z/web Ready Current 1/0/1")
		if ghost := r.instance(gce("ghost")); ghost.State != events.StateGone || ghost.Group != "z/web" {
			r.t.Errorf("it is %+v", ghost)
		}

		r.cloud.err = errors.New("partial")
		r.node("unsure")
		r.pass(2 * time.Minute)
		r.findings("ghost NoInstance warning")
	})
}

func TestUnreadDetailIsReportedAndHidesNothing(t *testing.T) {
	scenario(t, true, func(r *rig) {
		r.cloud.detailErr = errors.New("denied")
		r.cloud.groups = append(r.cloud.groups, &groups.Group{Location: "z", Name: "deleted"})
		r.boot("v2", "a")
		r.node("ghost")
		r.findings("ghost NoInstance warning")
		r.cloud.groups = r.cloud.groups[:1]
		r.pass(time.Minute)
		r.groups("z/web Ready Current 1/0/1")
		if err := r.Worker.Reconcile(r.t.Context(), listKey); err == nil || err.Error() != "listing gce p: denied" {
			r.t.Errorf("the pool was told %v", err)
		}
	})
}

func TestDuplicateProviderID(t *testing.T) {
	scenario(t, false, func(r *rig) {
		r.node("a-old", withID("aws:///eu-west-1a/i-1"))
		time.Sleep(time.Second)
		r.node("b-new", withID("aws:////i-1"))
		r.mentions(r.findings("i-1 DuplicateProviderID warning"), "b-new, a-old")
		r.Delete(events.KindNode, "a-old")
		r.findings()
	})
}

func TestRecreatedVMInheritsACordonedNode(t *testing.T) {
	scenario(t, true, func(r *rig) {
		r.boot("v2", "a", "b")
		r.node("a", cordoned)
		r.node("b", annotated(gceInstanceID, "b-1"))
		r.pass(time.Minute)
		r.findings()

		for i := range r.web.Machines {
			r.web.Machines[i].UID, r.web.Machines[i].Started = "2", time.Now()
		}
		r.pass(11 * time.Minute)
		r.findings("a InheritedNode warning", "b NeverJoined warning")

		r.node("a")
		r.node("b", annotated(gceInstanceID, "2"))
		r.findings()
	})
}

func TestBelowTarget(t *testing.T) {
	scenario(t, true, func(r *rig) {
		r.boot("v2", "a")
		warm := vm("warm", "v2")
		warm.State = events.StateWarmPool
		r.web.Machines, r.web.Target = append(r.web.Machines, warm), 2
		r.findings("web BelowTarget info")
		r.groups("z/web Ready BelowTarget 2/0/1")

		r.web.Machines = append(r.web.Machines, groups.Machine{ProviderID: gce("b"), State: events.StateCreating, Problem: "QUOTA_EXCEEDED: no CPUs."})
		r.pass(time.Minute)
		r.mentions(r.findings("web BelowTarget warning"), "1 in service of a target of 2", "QUOTA_EXCEEDED: no CPUs.")

		r.web.Machines = r.web.Machines[:2]
		r.pass(10 * time.Minute)
		r.mentions(r.findings("web BelowTarget warning"), "no cause was read")

		r.web.Machines[0].Weight = 2
		r.pass(time.Minute)
		r.findings()
	})
}

func TestUnreadableCloudKeepsTheLastState(t *testing.T) {
	for name, spoil := range map[string]func(*rig){
		"groups":   func(r *rig) { r.cloud.groups, r.cloud.err = nil, errors.New("denied") },
		"machines": func(r *rig) { r.web.Err = errors.New("denied") },
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, true, func(r *rig) {
				r.boot("v1", "a")
				r.boot("v2", "b")
				r.web.Machines = append(r.web.Machines, vm("late", "v2"))
				r.pass(10 * time.Minute)

				spoil(r)
				r.pass(time.Minute)
				r.groups("z/web Unknown CloudUnreadable 2/1/2")
				r.instances("a Unknown CloudUnreadable", "b Unknown CloudUnreadable", "late Unknown CloudUnreadable")
				r.findings("web Outdated info", "late NeverJoined warning")
				if g, a := r.group("z/web"), r.instance(gce("a")); g.LastStatus != events.GroupNeedsUpdate || g.Target != 2 || a.LastStatus != events.InstanceNeedsUpdate || a.Current != "v1" {
					r.t.Errorf("the last state is lost: %+v, %+v", g, a)
				}
				if err := r.Try(); err == nil || err.Error() != "listing gce p: denied" {
					r.t.Errorf("the pool was told %v", err)
				}

				r.Published()
				r.Restart()
				r.cloud.listings = 0
				r.pass(10 * time.Minute)
				r.quiet()
				if r.cloud.listings > 20 {
					r.t.Errorf("600 retries made %d listings", r.cloud.listings)
				}

				r.cloud.groups, r.cloud.err, r.web.Err = []*groups.Group{r.web}, nil, nil
				r.pass(time.Minute)
				r.groups("z/web NeedsUpdate TemplateChanged 2/1/2")
			})
		})
	}
}

func TestCloudThatWasNeverReadable(t *testing.T) {
	scenario(t, true, func(r *rig) {
		r.cloud.groups, r.cloud.err = nil, errors.New("denied")
		r.node("a")
		r.groups("pool/web Unknown CloudUnreadable 0/0/1")
		r.mentions(r.group("pool/web").Message, "denied")
		r.node("a", annotated(kopsAnnotation, ""))
		r.groups("pool/web NeedsUpdate NeedsUpdateAnnotation 0/1/1")
	})
}

func TestDeletedGroupsAndLeftoversAreRemoved(t *testing.T) {
	scenario(t, true, func(r *rig) {
		r.boot("v2", "a")
		r.Put("z/stray", events.Group{Status: events.GroupReady})
		r.Corrupt(events.KindInstance, gce("a"))
		r.groups("z/web Ready Current 1/0/1")
		r.instances("a UpToDate Current")
		r.terminate("a")
		r.cloud.groups = nil
		r.pass(time.Minute)
		r.groups()
		r.instances()
	})
}

func TestBurstOfJoins(t *testing.T) {
	scenario(t, true, func(r *rig) {
		r.boot("v2", "first")
		r.pass(2 * time.Minute)
		r.Published()
		r.cloud.listings = 0
		for i := range 1000 {
			if r.boot("v2", fmt.Sprint("n", i)); i%20 == 0 {
				r.pass(time.Second)
			}
		}
		r.pass(30 * time.Second)
		if r.cloud.listings > 5 {
			r.t.Errorf("joins over 50 s made %d listings", r.cloud.listings)
		}
		r.pass(time.Minute)
		r.groups("z/web Ready Current 1001/0/1001")
		for _, event := range r.Published() {
			if event.Name == gce("first") {
				r.t.Error("an instance that did not change was written")
			}
		}

		r.cloud.listings = 0
		r.node("n7", cordoned)
		r.Settle()
		if published := r.Published(); len(published) != 1 || r.cloud.listings != 0 {
			r.t.Errorf("one node event made %d writes and %d listings", len(published), r.cloud.listings)
		}
	})
}

// A one-off run has no timers, and must not rest on a listing made before its Nodes arrived.
func TestNodesThatArriveAfterTheFirstListing(t *testing.T) {
	scenario(t, true, func(r *rig) {
		r.Delete(events.KindSync, "test")
		r.Settle()
		r.boot("v1", "a")
		r.Sync(events.KindNode)
		r.instances("a NeedsUpdate TemplateChanged")
	})
}

func TestRequestListsAfresh(t *testing.T) {
	scenario(t, true, func(r *rig) {
		r.boot("v2", "a")
		r.Settle()
		r.web.Machines[0] = vm("a", "v1")
		ctx := workers.WithSteps(r.t.Context(), func(string) {})
		if err := r.Worker.Reconcile(ctx, workers.Key{Kind: events.KindGroup, Name: "z/web"}); err != nil || r.group("z/web").NeedUpdate != 1 {
			r.t.Errorf("got %v and %+v", err, r.group("z/web"))
		}

		abandoned, cancel := context.WithCancel(ctx)
		cancel()
		r.cloud.groups, r.cloud.err = nil, abandoned.Err()
		_ = r.Worker.Reconcile(abandoned, workers.Key{Kind: events.KindGroup, Name: "z/web"})
		r.groups("z/web NeedsUpdate TemplateChanged 0/1/1")
	})
}

// Whatever has happened, the counts add up, every Node is shown, and neither a
// resync nor a new owner writes anything.
func TestRandomHistories(t *testing.T) {
	for seed := range uint64(20) {
		scenario(t, true, func(r *rig) {
			random := rand.New(rand.NewPCG(seed, 0))
			for range 40 {
				name := fmt.Sprint("n", random.IntN(6))
				[]func(){
					func() { r.terminate(name); r.boot("v1", name) },
					func() { r.terminate(name); r.boot("v2", name) },
					func() { r.terminate(name) },
					func() { r.node(name, cordoned) },
					func() { r.node(name, withID(""), inPool("edge")) },
					func() { r.Delete(events.KindNode, name) },
					func() { r.Corrupt(events.KindNode, name) },
					func() { r.web.Err = errors.New("denied") },
					func() { r.web.Err = nil },
					r.Restart,
				}[random.IntN(10)]()
				r.web.Target = len(r.web.Machines)
				r.pass(time.Duration(random.IntN(30)) * time.Second)
			}
			r.pass(time.Minute)
			time.Sleep(time.Hour)
			r.pass(time.Second)

			shown := map[string]bool{}
			for _, i := range workers.List[events.Instance](r.View) {
				shown[i.Value.Node] = true
			}
			for _, n := range r.View.List(events.KindNode) {
				if !shown[n.Name] {
					r.t.Errorf("seed %d: Node %s is not shown", seed, n.Name)
				}
			}
			for _, g := range workers.List[events.Group](r.View) {
				if g := g.Value; g.UpToDate+g.NeedUpdate > g.Members || g.Nodes > g.Members || g.Status == events.GroupReady && g.NeedUpdate > 0 {
					r.t.Errorf("seed %d: %+v", seed, g)
				}
			}
			r.Published()
			r.pass(time.Minute)
			r.Restart()
			r.pass(time.Second)
			r.quiet()
		})
	}
}

func ready(n *events.Node) { n.Ready = events.StatusTrue }

func TestAnotherAccountsListingDeletesNothing(t *testing.T) {
	scenario(t, true, func(r *rig) {
		r.boot("v2", "a")
		r.node("a", ready)
		r.groups("z/web Ready Current 1/0/1")

		r.cloud.groups = nil
		r.pass(2 * time.Minute)
		r.findings()
		r.groups("z/web Unknown CloudUnreadable 1/0/1")
		r.mentions(r.group("z/web").Message, "another account")

		// Once the Node has gone silent, the listing is believed.
		r.node("a")
		r.pass(2 * time.Minute)
		r.mentions(r.findings("a NoInstance warning"), "delete it")
	})
}

func TestNobodyIsToldToDeleteAReadyNode(t *testing.T) {
	scenario(t, true, func(r *rig) {
		r.boot("v2", "a")
		r.node("elsewhere", ready)
		r.node("gk3-shop-1", ready)
		r.pass(time.Minute)
		r.mentions(r.findings("elsewhere NoInstance warning"), "hidden from rollcall's credentials")
		r.instances("a UpToDate Current", "elsewhere Unknown NoInstance", "gk3-shop-1 Unknown NoSignal")
	})
}

func TestAReusedListingOnlyConfirms(t *testing.T) {
	scenario(t, true, func(r *rig) {
		r.boot("v2", "a", "b")
		r.Advance(2 * time.Minute)
		older := *r.web
		r.cloud.older, r.cloud.listings = &fakeCloud{groups: []*groups.Group{&older}}, 0
		r.Advance(5 * time.Minute)
		if r.cloud.listings != 0 || r.cloud.older.listings != 5 {
			t.Errorf("five quiet resyncs made %d listings and reused %d", r.cloud.listings, r.cloud.older.listings)
		}

		older.Machines = older.Machines[:1]
		r.Published()
		r.Advance(time.Minute)
		if written := r.Published(); r.cloud.listings != 1 || len(written) > 0 {
			t.Errorf("an old listing without a machine led to %d listings, and wrote %v", r.cloud.listings, written)
		}
	})
}
