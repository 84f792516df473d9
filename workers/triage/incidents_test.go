package triage_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/pool/workertest"
	"github.com/rollcall/rollcall/workers"
	"github.com/rollcall/rollcall/workers/triage"
)

const wait = 30 * time.Second

// onCall is a cluster with default settings, and a pager that follows notify's
// rules: it is told once of each incident, and of each finding, that is critical
// and due.
type onCall struct {
	cluster
	start time.Time
	// pages holds the reason and time of each incident that paged, and alerts the
	// name of each finding that did.
	pages, alerts []string
	told          map[string]bool
}

// withOnCall runs a test on nodes n0, n1 and so on, which place describes.
func withOnCall(t *testing.T, size int, place func(i int) events.Node, test func(*onCall)) {
	synctest.Test(t, func(t *testing.T) {
		role := triage.New(triage.Config{Settle: settle, Wait: func(string) time.Duration { return wait }})
		c := &onCall{cluster: cluster{workertest.New(t, role), t}, start: time.Now(), told: map[string]bool{}}
		for i := range size {
			c.Put(node(i), place(i))
			c.heal(node(i))
		}
		c.Settle()
		test(c)
	})
}

func node(i int) string { return fmt.Sprint("n", i) }

func span(from, to int) (names []string) {
	for i := from; i < to; i++ {
		names = append(names, node(i))
	}
	return names
}

// fourPerZone puts n0 to n3 in zone a, n4 to n7 in b, and so on.
func fourPerZone(i int) events.Node { return events.Node{Zone: string(rune('a' + i/4))} }

// pass lets time go by, and looks at the pager every second of the first minute.
func (c *onCall) pass(d time.Duration) {
	for passed := time.Duration(0); passed < d; {
		step := min(time.Second, d-passed)
		if passed >= time.Minute {
			step = d - passed
		}
		c.Advance(step)
		passed += step
		c.look()
	}
}

func (c *onCall) look() {
	for _, i := range workers.List[events.Incident](c.View) {
		due, running := i.Value.Wait.Due(wait)
		if running && !due.After(time.Now()) && i.Value.Severity == events.SeverityCritical && !i.Value.Silenced() && !c.told[i.Name] {
			c.told[i.Name] = true
			c.pages = append(c.pages, fmt.Sprintf("%s at %s", i.Value.Reason, time.Since(c.start)))
		}
	}
	for name := range c.told {
		if strings.Contains(name, "/") && c.View.Get(events.KindFinding, name) == nil {
			delete(c.told, name)
		}
	}
	for _, f := range workers.List[events.OpenFinding](c.View) {
		if !f.Value.Due(wait).After(time.Now()) && f.Value.Severity == events.SeverityCritical && !f.Value.Silenced() && !c.told[f.Name] {
			c.told[f.Name] = true
			c.alerts = append(c.alerts, f.Name)
		}
	}
}

func (c *onCall) wantPages(want ...string) {
	c.t.Helper()
	if diff := cmp.Diff(want, c.pages); diff != "" {
		c.t.Fatalf("pages (-want +got):\n%s", diff)
	}
}

// wantIncidents checks each incident's reason, state and count of nodes, oldest first.
func (c *onCall) wantIncidents(want ...string) {
	c.t.Helper()
	var got []string
	for _, i := range c.incidents() {
		state := "open"
		if i.MergedInto != "" {
			state = "merged"
		} else if !i.Open() {
			state = "closed"
		}
		got = append(got, fmt.Sprintf("%s %s %d", i.Reason, state, len(i.Nodes)))
	}
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))); diff != "" {
		c.t.Fatalf("incidents (-want +got):\n%s", diff)
	}
}

func (c *onCall) incidents() (all []events.Incident) {
	for _, i := range workers.List[events.Incident](c.View) {
		all = append(all, *i.Value)
	}
	return all
}

// verdict gives nodes a failure that began at since. One that is info is planned.
func (c cluster) verdict(reason string, severity events.Severity, since time.Time, names ...string) {
	probe := events.Probe{Verdict: events.VerdictUnhealthy, Reason: reason, Result: carrying(events.KindNode, reason, severity)}
	probe.Findings[0].Since = since.UTC()
	if severity == events.SeverityInfo {
		probe.Planned = events.Planned{By: "cordon", Since: since.UTC()}
	}
	for _, name := range names {
		c.Put(name, probe)
	}
}

func (c cluster) kill(names ...string) {
	c.verdict("KubeletDown", events.SeverityCritical, time.Now(), names...)
}

func TestANodesOutageIsOneIncident(t *testing.T) {
	withOnCall(t, 12, fourPerZone, func(c *onCall) {
		began := time.Now()
		c.kill("n0")
		c.pass(20 * time.Second)
		c.Restart()
		c.verdict("KubeletUnreachable", events.SeverityCritical, began, "n0")
		c.pass(40 * time.Second)
		c.heal("n0")
		c.pass(10 * time.Second)
		c.kill("n0") // not well for long enough
		c.pass(50 * time.Second)
		c.wantPages("KubeletUnreachable at 30s")
		c.wantIncidents("KubeletDown open 1")

		c.heal("n0")
		c.pass(wait)
		c.wantIncidents("KubeletDown closed 1")
		if i := c.incidents()[0]; i.Closed.Sub(i.Opened) != 2*time.Minute || i.Zone != "a" {
			t.Errorf("it lasted %s in zone %q, want 2m0s in a", i.Closed.Sub(i.Opened), i.Zone)
		}
	})
}

func TestAChangeOfReasonIsNoRecovery(t *testing.T) {
	c := newCluster(t, triage.Config{})
	c.kill("a0")
	c.wantTold("open node/a0/KubeletDown")
	c.fail("a0")
	c.wantTold("open node/a0/KubeletUnreachable", "merge node/a0/KubeletDown into node/a0/KubeletUnreachable", "delete node/a0/KubeletDown")
}

func TestRoutineWorkPagesNobody(t *testing.T) {
	for name, play := range map[string]func(*onCall){
		"restarts of one node, close together": func(c *onCall) {
			for range 5 {
				c.kill("n0")
				c.pass(12 * time.Second)
				c.heal("n0")
				c.pass(8 * time.Second)
			}
		},
		"a rollout that always has some nodes down": func(c *onCall) {
			for i := 0; i < 40; i += 2 {
				c.kill(node(i), node(i+1))
				c.pass(4 * time.Second)
				if i >= 4 {
					c.heal(node(i-4), node(i-3))
				}
			}
			c.heal(span(36, 40)...)
		},
		"every node restarts at once": func(c *onCall) {
			c.kill(span(0, 40)...)
			c.pass(10 * time.Second)
			c.heal(span(0, 40)...)
		},
		"a whole zone is removed": func(c *onCall) {
			c.verdict("KubeletDown", events.SeverityInfo, time.Now(), span(0, 4)...)
			c.pass(5 * time.Minute)
			c.wantOpen("node/n0/KubeletDown", "node/n1/KubeletDown", "node/n2/KubeletDown", "node/n3/KubeletDown")
			if i := c.incidents()[0]; !i.Planned || i.Severity != events.SeverityInfo {
				c.t.Errorf("the incident is %+v, want it planned", i)
			}
		},
		"a marker comes just after the failure": func(c *onCall) {
			began := time.Now()
			c.kill("n0")
			c.pass(10 * time.Second)
			c.verdict("KubeletDown", events.SeverityInfo, began, "n0")
		},
	} {
		t.Run(name, func(t *testing.T) {
			withOnCall(t, 40, fourPerZone, func(c *onCall) {
				play(c)
				c.pass(time.Minute)
				c.wantPages()
				if len(c.alerts) > 0 {
					t.Errorf("the findings %v were due", c.alerts)
				}
			})
		})
	}
}

func TestAnExcuseThatEndsPagesAtOnce(t *testing.T) {
	withOnCall(t, 12, fourPerZone, func(c *onCall) {
		began := time.Now()
		c.verdict("KubeletDown", events.SeverityInfo, began, "n0")
		c.pass(15 * time.Minute)
		c.verdict("KubeletDown", events.SeverityCritical, began, "n0")
		c.pass(time.Second)
		c.wantPages("KubeletDown at 15m1s")
		if all := c.incidents(); len(all) != 1 || all[0].Planned {
			t.Errorf("the incidents are %+v, want one that is not planned", all)
		}
	})
}

func TestAnExcuseThatIsCutShortPagesAfterTheWait(t *testing.T) {
	withOnCall(t, 12, fourPerZone, func(c *onCall) {
		c.verdict("KubeletDown", events.SeverityInfo, time.Now(), "n0")
		c.pass(2 * time.Minute)
		c.kill("n0")
		c.pass(time.Minute)
		c.wantPages("KubeletDown at 2m30s")
	})
}

func TestAZonePagesOnceAndRecoversQuietly(t *testing.T) {
	withOnCall(t, 12, fourPerZone, func(c *onCall) {
		c.kill(span(0, 4)...)
		c.pass(time.Minute)
		for _, name := range span(0, 4) {
			c.wantOpen("zone/a/ZoneDown")
			c.Restart()
			c.heal(name)
			c.pass(10 * time.Minute)
		}
		c.wantPages("ZoneDown at 15s")
		c.wantIncidents("ZoneDown closed 4")
	})
}

func TestAMarkerOnItsDeadNodesDoesNotResolveAnOutage(t *testing.T) {
	withOnCall(t, 12, fourPerZone, func(c *onCall) {
		began := time.Now()
		c.kill(span(0, 4)...)
		c.pass(time.Minute)
		c.heal("n3")
		c.verdict("KubeletDown", events.SeverityInfo, began, span(0, 3)...)
		c.pass(15 * time.Minute)
		c.wantIncidents("ZoneDown open 4")

		c.verdict("KubeletDown", events.SeverityCritical, began, span(0, 3)...)
		c.verdict("KubeletDown", events.SeverityInfo, time.Now(), "n3") // new work, which is no part of it
		c.pass(time.Minute)
		c.heal(span(0, 3)...)
		c.pass(time.Minute)
		c.wantPages("ZoneDown at 15s")
		c.wantIncidents("ZoneDown closed 4", "KubeletDown open 1")
	})
}

func TestFailuresThatArriveSlowlyBecomeOneIncident(t *testing.T) {
	for _, gap := range []time.Duration{2 * time.Minute, 5 * time.Hour} {
		withOnCall(t, 12, fourPerZone, func(c *onCall) {
			for _, name := range span(0, 4) {
				c.kill(name)
				c.pass(gap)
			}
			c.wantIncidents("KubeletDown merged 1", "KubeletDown merged 1", "ZoneDown open 4")
			if len(c.pages) != 3 {
				t.Errorf("%s apart, the pages were %v", gap, c.pages)
			}
		})
	}
}

func TestAnOpenIncidentHidesNoOtherFailure(t *testing.T) {
	withOnCall(t, 40, fourPerZone, func(c *onCall) {
		c.kill(span(0, 4)...)
		c.pass(time.Minute)
		c.kill("n20") // in another zone
		c.pass(time.Minute)
		c.heal("n20", "n1", "n2", "n3") // n0 is never repaired
		c.pass(58 * time.Minute)
		c.kill("n1")
		c.pass(time.Minute)
		c.heal("n1")
		c.pass(59 * time.Minute)
		c.kill("n1", "n2", "n3")
		c.pass(time.Minute)
		c.wantPages("ZoneDown at 15s", "KubeletDown at 1m30s", "KubeletDown at 1h0m30s", "ZoneDown at 2h0m15s")
	})
}

// The outage of zone b begins with n4, and so is older than the one that it follows.
func TestAnOutageMayFollowAYoungerOne(t *testing.T) {
	withOnCall(t, 16, fourPerZone, func(c *onCall) {
		c.kill("n4")
		c.pass(time.Minute)
		c.kill(span(8, 12)...)
		c.pass(time.Minute)
		c.heal(span(8, 12)...)
		c.kill("n5", "n6")
		c.pass(2 * time.Minute)
		c.wantIncidents("KubeletDown merged 1", "ZoneDown closed 4", "ZoneDown open 3")
	})
}

func TestRestartsBesideADeadNodeLeaveItsPageAlone(t *testing.T) {
	withOnCall(t, 12, fourPerZone, func(c *onCall) {
		c.kill("n0")
		c.pass(time.Minute)
		c.kill("n1", "n2")
		c.pass(10 * time.Second)
		c.heal("n1", "n2")
		c.pass(time.Minute)
		c.wantPages("KubeletDown at 30s")
		c.wantIncidents("KubeletDown open 1", "ZoneDown closed 2")
	})
}

func TestADeathDuringARolloutPagesOnTime(t *testing.T) {
	withOnCall(t, 40, fourPerZone, func(c *onCall) {
		c.kill("n39")
		for i := 0; i < 36; i += 4 {
			restarting := []string{node(i), node(i + 1), node((i + 4) % 36), node((i + 5) % 36)}
			c.kill(restarting...)
			c.pass(6 * time.Second)
			c.heal(restarting...)
		}
		if len(c.pages) != 1 || !strings.HasSuffix(c.pages[0], " at 30s") {
			t.Errorf("the pages were %v, want one at 30s", c.pages)
		}
	})
}

func TestStorms(t *testing.T) {
	const size = 400
	place := func(i int) events.Node {
		return events.Node{Zone: fmt.Sprint("z", i*5/size), Pool: fmt.Sprint("p", i%4)}
	}
	inTurn := span(0, size)
	shuffled := slices.Clone(inTurn)
	rand.New(rand.NewPCG(1, 2)).Shuffle(size, func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
	var byPool []string
	for i := range size {
		byPool = append(byPool, node(i%100*4+i/100))
	}
	for name, order := range map[string][]string{"at random": shuffled, "zone by zone": inTurn, "pool by pool": byPool, "one pool": byPool[:100]} {
		for _, over := range []time.Duration{20 * time.Second, 5 * time.Minute} {
			t.Run(fmt.Sprint(name, " over ", over), func(t *testing.T) {
				withOnCall(t, size, place, func(c *onCall) {
					play := func(act func(...string)) {
						for batch := range slices.Chunk(order, len(order)/20) {
							act(batch...)
							c.pass(over / 20)
						}
						c.pass(time.Minute)
					}
					play(c.kill)
					alerts := len(c.alerts)
					play(c.heal)
					if len(c.pages) != 1 || alerts > 3 || len(c.alerts) > alerts {
						t.Errorf("the pages were %v, and the alerts %v, of which %d came before the recovery", c.pages, c.alerts, alerts)
					}
					want := fmt.Sprint("ClusterOutage closed ", size)
					if len(order) < size {
						want = "PoolDown closed 100"
					}
					c.wantIncidents(want)
				})
			})
		}
	}
}

func TestAClusterThatGoesDarkPagesOnce(t *testing.T) {
	withOnCall(t, 12, fourPerZone, func(c *onCall) {
		dark := carrying(events.KindCluster, "ProberBlind", events.SeverityCritical)
		c.Put(events.Self, events.Prober{Blind: true, Result: dark})
		for _, name := range span(0, 12) {
			c.Put(name, events.Probe{Verdict: events.VerdictUnknown})
		}
		c.pass(5 * time.Second)
		c.breakWatch("Unreachable")
		c.pass(time.Minute)
		c.kill(span(0, 12)...) // the machines are back before their kubelets
		c.Put(events.Self, events.Prober{})
		c.pass(time.Minute)
		c.heal(span(0, 12)...)
		c.pass(time.Minute) // and those before the API server
		c.wantOpen("cluster/self/ClusterUnreachable")
		c.Delete(events.KindSync, "watch")
		c.pass(time.Minute)
		c.wantPages("ClusterUnreachable at 15s")
		c.wantIncidents("ClusterUnreachable closed 12")
	})
}

func TestNodesThatAreCutOffPointAtTheAPIServer(t *testing.T) {
	withOnCall(t, 12, fourPerZone, func(c *onCall) {
		c.verdict("NodeCutOff", events.SeverityCritical, time.Now(), span(0, 12)...)
		c.Put(events.Self, events.Prober{Result: carrying(events.KindCluster, "NoUsableNode", events.SeverityCritical)})
		c.pass(time.Minute)
		c.wantPages("NodesCutOff at 15s")
		if summary := c.incidents()[0].Summary; !strings.Contains(summary, "API server") {
			t.Errorf("the summary is %q", summary)
		}
	})
}

func TestTheLastUsableNodePagesOnce(t *testing.T) {
	for size, page := range map[int]string{1: "KubeletDown at 30s", 4: "NoUsableNode at 30s"} {
		withOnCall(t, size, fourPerZone, func(c *onCall) {
			c.kill("n0")
			c.Put(events.Self, events.Prober{Result: carrying(events.KindCluster, "NoUsableNode", events.SeverityCritical)})
			c.pass(time.Minute)
			c.wantPages(page)

			alerts := len(c.alerts)
			c.heal("n0")
			c.pass(2 * time.Second) // the prober's own record follows the node's
			c.Put(events.Self, events.Prober{})
			c.pass(time.Minute)
			c.wantPages(page)
			if len(c.alerts) > alerts {
				t.Errorf("the recovery of a cluster of %d raised %q", size, c.alerts[alerts:])
			}
		})
	}
}

func TestLeadersThatStopTogetherPageOnce(t *testing.T) {
	withOnCall(t, 4, fourPerZone, func(c *onCall) {
		down := carrying(events.KindCluster, "SchedulerDown", events.SeverityCritical)
		c.Put(events.Self, events.Cluster{Result: down})
		c.pass(12 * time.Second)
		down.Findings = append(down.Findings, carrying(events.KindCluster, "ControllerManagerDown", events.SeverityCritical).Findings...)
		c.Put(events.Self, events.Cluster{Result: down})
		c.pass(time.Minute)
		c.wantPages("SchedulerDown at 30s")
	})
}

func TestOneWarningOnManyNodesIsOneIncident(t *testing.T) {
	withOnCall(t, 12, fourPerZone, func(c *onCall) {
		warn := func(names ...string) {
			for _, name := range names {
				c.Put(name, events.Probe{Verdict: events.VerdictHealthy, Result: carrying(events.KindNode, "NodeFlapping", events.SeverityWarning)})
				c.pass(time.Minute)
			}
		}
		warn(span(0, 6)...)
		c.pass(time.Hour)
		warn("n9")
		c.wantIncidents("NodeFlapping open 6", "NodeFlapping open 1")
	})
}

func TestSilencedNodesDoNotShortenAnothersWait(t *testing.T) {
	withOnCall(t, 12, fourPerZone, func(c *onCall) {
		c.Put("work", events.Silence{Reason: "KubeletUnreachable", Until: time.Now().Add(time.Hour)})
		c.fail("n0", "n1", "n2")
		c.pass(time.Minute)
		c.kill("n3")
		c.pass(6 * time.Second)
		c.heal("n3")
		c.pass(time.Minute)
		c.wantPages()
		c.pass(time.Hour - 126*time.Second)
		c.wantPages("ZoneDown at 1h0m0s")
	})
}

func TestAnIncidentSaysWhatItsNodesShare(t *testing.T) {
	for name, test := range map[string]struct {
		failing []string
		want    []events.Trait
	}{
		"one kernel":   {[]string{"n0", "n5", "n10", "n15", "n20"}, []events.Trait{{Name: "kernel", Value: "6.1.0"}}},
		"a rollout":    {span(30, 35), []events.Trait{{Name: "rollout", Value: "web"}}},
		"only chance":  {[]string{"n1", "n7", "n13", "n19", "n26"}, nil},
		"part of each": {[]string{"n0", "n5", "n10", "n31", "n32"}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			place := func(i int) events.Node {
				return events.Node{Zone: fmt.Sprint("z", i%3), KernelVersion: fmt.Sprint("6.1.", i%5), KubeletVersion: "v1.34.3"}
			}
			withOnCall(t, 40, place, func(c *onCall) {
				for i := 25; i < 40; i++ {
					instance := events.Instance{Node: node(i), Group: "web", Status: events.InstanceNeedsUpdate}
					if 30 <= i && i < 35 {
						instance.Status = events.InstanceUpToDate
					}
					c.Put(node(i), instance)
				}
				c.kill(test.failing...)
				c.pass(time.Minute)
				i := c.incidents()[0]
				if diff := cmp.Diff(test.want, i.Shared); diff != "" {
					t.Errorf("shared (-want +got):\n%s", diff)
				}
				if says := strings.Contains(i.Summary, "sets them apart"); says != (test.want != nil) {
					t.Errorf("the summary is %q", i.Summary)
				}
			})
		})
	}
}

func TestAHugeIncidentIsStillPublished(t *testing.T) {
	c := newCluster(t, triage.Config{})
	for i := range 1000 {
		name := fmt.Sprint(strings.Repeat("x", 250), i)
		c.Put(name, events.Node{})
		c.fail(name)
	}
	c.Settle()
	if i := workers.List[events.Incident](c.View)[0].Value; len(i.Nodes)+i.MoreNodes != 1000 || i.MoreNodes == 0 {
		t.Errorf("it names %d nodes and counts %d more, want 1000 in all", len(i.Nodes), i.MoreNodes)
	}
}

func TestClosedIncidentsExpire(t *testing.T) {
	withOnCall(t, 12, fourPerZone, func(c *onCall) {
		c.kill("n0")
		c.pass(time.Minute)
		c.heal("n0")
		c.pass(time.Minute)
		for i := range 1200 {
			c.Put(fmt.Sprint("blip-", i), events.Incident{Reason: "ProxyDown", Severity: events.SeverityCritical, Opened: time.Now(), Closed: time.Now()})
		}
		c.pass(24 * time.Hour)
		all := c.incidents()
		if len(all) != 1000 || !slices.ContainsFunc(all, func(i events.Incident) bool { return i.Reason == "KubeletDown" }) {
			t.Errorf("%d incidents are kept, want 1000 with the one that paged", len(all))
		}
		c.pass(6 * 24 * time.Hour)
		c.wantIncidents()
	})
}
