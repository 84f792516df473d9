package triage_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/pool/workertest"
	"github.com/rollcall/rollcall/internal/report/findings"
	"github.com/rollcall/rollcall/internal/stream/view"
	"github.com/rollcall/rollcall/workers"
	"github.com/rollcall/rollcall/workers/triage"
)

const settle = 4 * time.Second

// cluster has four nodes in each of the zones a, b and c, named a0 to c3.
type cluster struct {
	*workertest.Harness
	t *testing.T
}

func newCluster(t *testing.T, options triage.Config) cluster {
	c := cluster{workertest.New(t, triage.New(options)), t}
	for _, name := range nodes("abc") {
		c.Put(name, events.Node{Zone: name[:1], Ready: events.StatusTrue})
	}
	c.heal(nodes("abc")...)
	c.Settle()
	return c
}

func nodes(zones string) (names []string) {
	for _, zone := range zones {
		for i := range 4 {
			names = append(names, fmt.Sprintf("%c%d", zone, i))
		}
	}
	return names
}

func carrying(kind events.Kind, reason string, severity events.Severity) events.Result {
	return events.Result{Findings: []events.Finding{{Kind: kind, Reason: reason, Severity: severity, Message: "It broke."}}}
}

func (c cluster) fail(names ...string) {
	for _, name := range names {
		c.Put(name, events.Probe{Verdict: events.VerdictUnreachable, Result: carrying(events.KindNode, "KubeletUnreachable", events.SeverityCritical)})
	}
}

func (c cluster) heal(names ...string) {
	for _, name := range names {
		c.Put(name, events.Probe{Verdict: events.VerdictHealthy})
	}
}

func (c cluster) blind() {
	c.Put(events.Self, events.Prober{Blind: true, Result: carrying("", "ProberBlind", events.SeverityWarning)})
}

func (c cluster) breakWatch(reason string) {
	c.Put("watch", events.Sync{Kinds: []events.Kind{events.KindNode}, State: events.SyncBroken, Reason: reason, Message: "no answer"})
}

func (c cluster) open() (names []string) {
	for _, record := range c.View.List(events.KindFinding) {
		names = append(names, record.Name)
	}
	return names
}

func (c cluster) wantOpen(want ...string) {
	c.t.Helper()
	c.Settle()
	if diff := cmp.Diff(want, c.open()); diff != "" {
		c.t.Fatalf("open findings (-want +got):\n%s", diff)
	}
}

// wantGathered checks that what is published is what a fresh look gives.
func (c cluster) wantGathered() {
	c.t.Helper()
	c.Settle()
	in := findings.Input{Cluster: workertest.Cluster, View: c.View, Fleet: new(view.View).Cluster(events.Fleet), Now: time.Now()}
	want := findings.NewIndex(c.View.Unsorted()...).Assess(in).Findings
	want = slices.DeleteFunc(want, func(f events.OpenFinding) bool { return f.MergedInto != "" })
	got := []events.OpenFinding{}
	for _, f := range workers.List[events.OpenFinding](c.View) {
		got = append(got, *f.Value)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		c.t.Fatalf("open findings (-want +got):\n%s", diff)
	}
}

// wantTold checks what a consumer has been told since the last call.
func (c cluster) wantTold(want ...string) {
	c.t.Helper()
	c.Settle()
	var got []string
	for _, event := range c.Published() {
		switch f, _ := event.Data.(events.OpenFinding); {
		case event.Kind != events.KindFinding:
		case event.Data == nil:
			got = append(got, "delete "+event.Name)
		case f.MergedInto != "":
			got = append(got, "merge "+event.Name+" into "+f.MergedInto)
		case f.Silenced():
			got = append(got, "mute "+event.Name)
		default:
			got = append(got, "open "+event.Name)
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		c.t.Fatalf("published (-want +got):\n%s", diff)
	}
}

func TestFindingOpensOnceAndResolves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, triage.Config{})
		c.fail("a0")
		c.wantTold("open node/a0/KubeletUnreachable")

		c.Advance(time.Minute)
		c.fail("a0") // the result is rewritten, with a later time
		c.Restart()
		c.wantTold()

		c.heal("a0")
		c.wantTold("delete node/a0/KubeletUnreachable")
	})
}

func TestCauses(t *testing.T) {
	for name, test := range map[string]struct {
		fault func(cluster)
		want  []string
	}{
		"two nodes are chance": {
			func(c cluster) { c.fail("a0", "a1") },
			[]string{"node/a0/KubeletUnreachable", "node/a1/KubeletUnreachable"},
		},
		"a dead zone and one more node": {
			func(c cluster) { c.fail("a0", "a1", "a2", "c0") },
			[]string{"node/c0/KubeletUnreachable", "zone/a/ZoneDown"},
		},
		"two dead zones of three": {
			func(c cluster) { c.fail(nodes("ab")...) },
			[]string{"cluster/self/ClusterOutage"},
		},
		"a blind prober covers what it cannot see": {
			func(c cluster) { c.fail("a0", "b0"); c.blind() },
			[]string{"prober/self/ProberBlind"},
		},
		"a blind prober does not cover what Kubernetes sees": {
			func(c cluster) {
				c.blind()
				c.Put("a0", events.Probe{Verdict: events.VerdictUnhealthy, Result: carrying(events.KindNode, "NodeNotReady", events.SeverityCritical)})
			},
			[]string{"node/a0/NodeNotReady", "prober/self/ProberBlind"},
		},
		"a broken watch alone": {
			func(c cluster) { c.breakWatch("Unreachable") },
			[]string{"sync/watch/WatchBroken"},
		},
		"no answer from the API server or any node": {
			func(c cluster) { c.breakWatch("Unreachable"); c.fail("a0"); c.blind() },
			[]string{"cluster/self/ClusterUnreachable"},
		},
		"an API server that refuses is up": {
			func(c cluster) { c.breakWatch("Forbidden"); c.blind() },
			[]string{"prober/self/ProberBlind", "sync/watch/WatchBroken"},
		},
		"a machine goes with its zone": {
			func(c cluster) {
				c.fail(nodes("a")...)
				c.Put("vm", events.Instance{Node: "a0", Status: events.InstanceUnknown, Result: carrying("", "NoInstance", events.SeverityWarning)})
			},
			[]string{"zone/a/ZoneDown"},
		},
		"an invalid event": {
			func(c cluster) { c.Corrupt(events.KindService, "shop/web") },
			[]string{"service/shop/web/InvalidEvent"},
		},
		"a flood of invalid events": {
			func(c cluster) {
				for _, name := range nodes("abc") {
					c.Corrupt(events.KindNode, name)
				}
			},
			[]string{"stream/node/InvalidEvent"},
		},
		"a failing key, and a flood of them": {
			func(c cluster) {
				c.Put("capability/cluster/self", events.Failure{Role: "capability", Key: "cluster/self"})
				for _, name := range nodes("abc") {
					c.Put("nodeprobe/node/"+name, events.Failure{Role: "nodeprobe", Key: "node/" + name})
				}
			},
			[]string{"failure/capability/cluster/self/KeyFailing", "role/nodeprobe/KeyFailing"},
		},
		"an outside worker's": {
			func(c cluster) {
				c.Put("a0", events.Opaque{Kind: "disk", JSON: []byte(`{"findings":[{"reason":"DiskFull","severity":"warning"}]}`)})
			},
			[]string{"disk/a0/DiskFull"},
		},
		"findings that nothing gives are removed": {
			func(c cluster) {
				c.Put("node/x/Forged", events.OpenFinding{Finding: events.Finding{Reason: "Forged", Severity: events.SeverityInfo}})
				c.Corrupt(events.KindFinding, "node/y/Garbled")
			},
			nil,
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, triage.Config{})
			test.fault(c)
			c.wantOpen(test.want...)
		})
	}
}

func TestZoneThatDiesAndRecoversWithinARoundPagesOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, triage.Config{Settle: settle})
		for _, change := range []func(...string){c.fail, c.heal} {
			for _, name := range nodes("a") {
				change(name)
				c.Advance(900 * time.Millisecond)
			}
			c.Advance(time.Minute)
		}
		// A change of the count is an update of the open finding, not a new page.
		told := slices.DeleteFunc(c.Published(), func(e events.Event) bool { return e.Kind != events.KindFinding })
		told = slices.CompactFunc(told, func(a, b events.Event) bool { return a.Type() == b.Type() && a.Name == b.Name })
		if len(told) != 2 || told[0].Name != "zone/a/ZoneDown" || told[1].Name != told[0].Name || told[1].Data != nil {
			t.Errorf("published %+v, want only that the zone went down and recovered", told)
		}
	})
}

func TestMergedFindingIsNotResolvedBeforeItsCauseOpens(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, triage.Config{Settle: settle})
		c.fail("a0")
		c.Advance(settle)
		c.wantTold("open node/a0/KubeletUnreachable")

		c.fail("a1", "a2")
		c.wantTold()
		c.Advance(settle)
		c.wantTold("open zone/a/ZoneDown", "merge node/a0/KubeletUnreachable into zone/a/ZoneDown", "delete node/a0/KubeletUnreachable")

		c.fail(nodes("b")...)
		c.wantTold("open cluster/self/ClusterOutage", "merge zone/a/ZoneDown into cluster/self/ClusterOutage", "delete zone/a/ZoneDown")
	})
}

func TestSilence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, triage.Config{})
		c.fail("a0", "b0")
		c.Settle()
		c.Published()

		c.Put("one", events.Silence{Name: "a0", Until: time.Now().Add(time.Hour)})
		c.Put("other", events.Silence{Reason: "Drifted", Until: time.Now().Add(time.Hour)})
		c.Corrupt(events.KindSilence, "bad")
		c.wantTold("mute node/a0/KubeletUnreachable", "open silence/bad/InvalidEvent")

		c.Advance(time.Hour)
		c.wantTold("open node/a0/KubeletUnreachable")

		all := events.Changed("test", events.Fleet, "all", events.Silence{Reason: "kubeletunreachable", Until: time.Now().Add(time.Hour)})
		c.Publish(all)
		c.wantTold("mute node/a0/KubeletUnreachable", "mute node/b0/KubeletUnreachable")

		c.fail("a1", "a2")
		c.Settle()
		if zone := workers.Get[events.OpenFinding](c.View, "zone/a/ZoneDown").Value; zone == nil || !zone.Silenced() || zone.Covers != 3 {
			t.Errorf("the cause of three silenced findings is %+v, want it silenced", zone)
		}
		c.Published()

		c.Publish(events.Deleted("test", all.Ref))
		c.wantTold("open node/b0/KubeletUnreachable", "open zone/a/ZoneDown")
	})
}

func TestMissingWorkerIsNotBlamedWhileAllAreStarting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var missing atomic.Bool
		missing.Store(true)
		c := newCluster(t, triage.Config{Pipeline: func(string) []events.Finding {
			if !missing.Load() {
				return nil
			}
			return []events.Finding{{Kind: findings.KindRole, Name: "nodeprobe", Reason: findings.ReasonNoWorker, Severity: events.SeverityCritical}}
		}})
		c.Advance(findings.NoWorkerAfter - time.Second)
		c.wantTold()
		c.Advance(time.Second)
		c.wantTold("open role/nodeprobe/NoWorker")

		c.Restart()
		c.Advance(time.Minute)
		c.wantTold()

		missing.Store(false)
		c.Advance(3 * time.Second)
		c.wantTold("delete role/nodeprobe/NoWorker")
	})
}

func TestHugeFindingIsStillPublished(t *testing.T) {
	c := newCluster(t, triage.Config{})
	long := strings.Repeat("é", 40_000)
	c.Put("a0", events.Probe{Verdict: events.VerdictHealthy, Result: events.Result{Findings: []events.Finding{
		{Name: long, Reason: "One", Severity: events.SeverityInfo, Message: long},
		{Name: long, Reason: "Two", Severity: events.SeverityInfo},
	}}})
	c.Settle()
	if got := len(c.open()); got != 2 {
		t.Errorf("%d findings are open, want 2", got)
	}
}

func TestCalmClusterCostsNoGathering(t *testing.T) {
	c := newCluster(t, triage.Config{})
	record := c.View.Get(events.KindNode, "a0")
	if keys := c.Worker.Keys(workers.Change{Ref: record.Ref, Old: record, New: record}); len(keys) > 0 {
		t.Errorf("a change of a well node among well nodes queues %v", keys)
	}
}

func TestBlindProberNoticesAnOutageThatOnlyKubernetesSees(t *testing.T) {
	c := newCluster(t, triage.Config{})
	c.blind()
	c.wantOpen("prober/self/ProberBlind")
	for _, name := range nodes("ab") {
		c.verdict("NodeNotReady", events.SeverityCritical, time.Now(), name)
	}
	c.wantOpen("cluster/self/ClusterOutage")
}

func TestChangesInAStormShareAPass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, triage.Config{Settle: settle})
		for i := range 200 {
			c.Put(fmt.Sprint("d", i), events.Node{})
			c.fail(fmt.Sprint("d", i))
		}
		c.Settle()
		c.wantTold("open cluster/self/ClusterOutage")
		for i := range 50 {
			c.heal(fmt.Sprint("d", i))
			c.Advance(5 * time.Millisecond)
		}
		c.wantTold("open cluster/self/ClusterOutage")
		c.wantGathered()
	})
}

// Whatever the path, what is published ends up as what a fresh look gives.
func TestPublishedFindingsConverge(t *testing.T) {
	for seed := range uint64(40) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			delay := settle * time.Duration(seed%2)
			c := newCluster(t, triage.Config{Settle: delay, Wait: func(string) time.Duration { return delay }})
			// As nodeprobe does, this leaves the start of a failure that goes on as it is.
			fail := func(names ...string) {
				for _, name := range names {
					if probe := workers.Get[events.Probe](c.View, name).Value; probe == nil || !probe.Verdict.Failing() {
						c.fail(name)
					}
				}
			}
			for range 100 {
				name := nodes("abc")[random.IntN(12)]
				[]func(){
					func() { fail(name) }, func() { fail(name) }, func() { fail(nodes(name[:1])...) },
					func() { c.heal(name) }, func() { c.heal(nodes(name[:1])...) },
					func() { c.Put(name, events.Node{Zone: "a"}) }, func() { c.Delete(events.KindNode, name) },
					func() { c.Corrupt(events.KindNode, name) }, func() { c.Put(name, events.Node{Zone: name[:1]}) },
					c.blind, func() { c.Delete(events.KindProber, events.Self) },
					func() { c.breakWatch("Unreachable") }, func() { c.Delete(events.KindSync, "watch") }, c.Restart,
					func() { c.Put(name, events.Node{Zone: name[:1], Ready: events.StatusFalse}) },
					func() { c.Delete(events.KindProbe, name) },
					func() {
						c.Put(name, events.Runtime{State: events.RuntimeUp, Result: carrying(events.KindNode, "GhostPod", events.SeverityWarning)})
					},
				}[random.IntN(17)]()
				c.Advance(time.Duration(random.IntN(3000)) * time.Millisecond)
				if delay == 0 {
					c.wantGathered()
				}
			}
			c.Advance(3 * settle)

			c.wantGathered()
			c.Published()
			c.Restart()
			c.Advance(time.Minute)
			if again := c.Published(); len(again) > 0 {
				t.Errorf("seed %d: a restart published %+v", seed, again[0].Data)
			}
		})
	}
}

func TestSilenceTakesAShortName(t *testing.T) {
	for kind, want := range map[events.Kind]bool{
		events.KindGroup: true, events.KindInstance: true, events.KindHealthCheck: true,
		events.KindService: false, // shop/web and blog/web have nothing in common
	} {
		if got := findings.NewMatcher("", "web", events.Selection{}).Mutes(new(view.View).Cluster("prod"), events.Finding{Kind: kind, Name: "somewhere/web"}); got != want {
			t.Errorf("%s: muted is %t, want %t", kind, got, want)
		}
	}
}
