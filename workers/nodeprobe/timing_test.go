package nodeprobe_test

import (
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/ports/nodes"
	"github.com/rollcall/rollcall/workers"
	"github.com/rollcall/rollcall/workers/nodeprobe"
)

func TestHowSoonAFaultIsNoticed(t *testing.T) {
	for name, test := range map[string]struct {
		port   uint16
		daemon daemon
		closes bool
		within time.Duration
	}{
		"killed kubelet": {kubeletPort, killed, true, 2 * time.Second},
		"frozen kubelet": {kubeletPort, frozen, false, 6200 * time.Millisecond},
		"killed proxy":   {proxyPort, killed, true, 2 * time.Second},
		"frozen proxy":   {proxyPort, frozen, false, 6200 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			for phase := time.Duration(0); phase < 3*time.Second; phase += 100 * time.Millisecond {
				scenario(t, 2, func(t *testing.T, w *world) {
					w.Advance(10*time.Second + phase)
					start := time.Now()
					w.serve("n1", test.port, test.daemon)
					if test.closes {
						w.closed[w.addr("n1", test.port)]()
					}
					w.Advance(round)
					if p := w.probe("n1"); !p.Verdict.Failing() || p.Since.Sub(start) > test.within {
						t.Errorf("%s after %s; want a failure within %s", p.Verdict, p.Since.Sub(start), test.within)
					}
				})
			}
		})
	}
}

// A freeze closes no connection, so it is the hardest outage to date.
func TestAFreezeIsMeasuredToTwoSeconds(t *testing.T) {
	for phase := time.Duration(0); phase < 3*time.Second; phase += 150 * time.Millisecond {
		for length := 10 * time.Second; length < 13*time.Second; length += 150 * time.Millisecond {
			scenario(t, 2, func(t *testing.T, w *world) {
				w.Advance(10*time.Second + phase)
				thaw := time.Now().Add(length)
				w.kubelet("n1", func(path string) (nodes.Reply, error) {
					if time.Until(thaw) >= timeout {
						return frozen(path)
					}
					time.Sleep(time.Until(thaw))
					return serving(path)
				})
				w.Advance(20 * time.Second)
				var began time.Time
				for _, event := range w.Published() {
					if p, ok := event.Data.(events.Probe); ok && p.Verdict.Failing() {
						began = p.Onset
					}
				}
				if got := w.probe("n1").Onset.Sub(began); (got - length).Abs() > 2*time.Second {
					t.Errorf("a freeze of %s is measured as %s", length, got)
				}
			})
		}
	}
}

func TestNodesAreProbedOnSchedule(t *testing.T) {
	scenario(t, 1, func(t *testing.T, w *world) {
		w.Advance(5 * time.Minute)
		if n := w.requests[w.addr("n1", kubeletPort)]; n < 100 || n > 113 {
			t.Errorf("%d probes in five minutes", n)
		}
	})
}

func TestSingleMissesChangeNothing(t *testing.T) {
	misses := []daemon{killed, frozen, answers(500, "[-]log"), answers(302, ""), gives(nodes.Reply{}, nodes.ErrNotSent)}
	flaky := func(seed uint64, usual daemon) daemon {
		var mu sync.Mutex
		random, spared := rand.New(rand.NewPCG(seed, 0)), 0
		return func(path string) (nodes.Reply, error) {
			mu.Lock()
			defer mu.Unlock()
			spared--
			if spared < 0 && random.IntN(3) == 0 {
				spared = 2 // one of which may go to a witness
				return misses[random.IntN(len(misses))](path)
			}
			return usual(path)
		}
	}
	for seed := range uint64(10) {
		scenario(t, 2, func(_ *testing.T, w *world) {
			w.Settle()
			w.kubelet("n1", flaky(seed, serving))
			w.proxy("n1", flaky(seed+100, healthy))
			w.wantQuiet(func() { w.Advance(time.Hour) })
		})
	}
}

func TestAQuickRestartChangesNothing(t *testing.T) {
	scenario(t, 1, func(_ *testing.T, w *world) {
		w.Settle()
		w.wantQuiet(func() {
			w.kubelet("n1", killed)
			w.closed[w.addr("n1", kubeletPort)]()
			time.AfterFunc(time.Second, func() { w.kubelet("n1", serving) })
			w.Advance(round)
		})
	})
}

func TestABlindProberSaysSo(t *testing.T) {
	for _, nodes := range []int{1, 4} {
		scenario(t, nodes, func(t *testing.T, w *world) {
			w.cut(time.Hour)
			w.Advance(round)
			for name := range w.nodes {
				w.want(name, "unknown ProberBlind")
			}
			w.wantCluster("ProberBlind:warning")
			wantText(t, w.prober().Findings[0].Message, "laptop", "--probe-via apiserver", "run nodeprobe")

			w.cut(0)
			w.Advance(round)
			w.want("n1", "healthy KubeletServing")
			w.wantCluster("")
		}, slowly)
	}
}

func TestAStarvedProberReportsNoOutage(t *testing.T) {
	starved := gives(nodes.Reply{}, nodes.ErrStarved)
	for _, count := range []int{1, 4} {
		scenario(t, count, func(_ *testing.T, w *world) {
			w.Advance(round)
			for name := range w.nodes {
				w.kubelet(name, starved)
				w.proxy(name, starved)
			}
			w.kubelet("n1", frozen) // its silence is real, and no witness can be heard
			w.Advance(2 * round)
			for name := range w.nodes {
				w.want(name, "unknown ProbeNotSent")
			}
			w.wantCluster("ProbeNotSent:warning")
		}, slowly)
	}
}

func TestAStarvedProberHidesNoNodeThatRefusesOrIsNotReady(t *testing.T) {
	scenario(t, 3, func(_ *testing.T, w *world) {
		w.Advance(round)
		for name := range w.nodes {
			w.kubelet(name, gives(nodes.Reply{}, nodes.ErrStarved))
			w.proxy(name, gives(nodes.Reply{}, nodes.ErrStarved))
		}
		w.kubelet("n1", killed)
		w.edit("n2", func(n *events.Node) {
			n.Ready = events.StatusUnknown
			n.Conditions = []events.Condition{{Type: "Ready", Status: events.StatusUnknown, Since: time.Now()}}
		})
		w.Advance(round)
		w.want("n1", "unhealthy KubeletDown KubeletDown:critical")
		w.want("n2", "unhealthy NodeNotReady NodeNotReady:critical")
		w.want("n3", "unknown ProbeNotSent")
	})
}

func TestNoOutageOfThePathBlamesANode(t *testing.T) {
	for length := time.Second; length < 20*time.Second; length += 130 * time.Millisecond {
		scenario(t, 3, func(t *testing.T, w *world) {
			w.Advance(10 * time.Second)
			w.cut(length)
			w.Advance(round)
			for _, event := range w.Published() {
				if p, ok := event.Data.(events.Probe); ok && p.Verdict.Failing() {
					t.Errorf("an outage of %s made %s %s: %s", length, event.Name, p.Verdict, p.Message)
				}
			}
		})
	}
}

func TestAFirewallOnTheKubeletsPortIsBlindness(t *testing.T) {
	for _, nodes := range []int{1, 3} {
		scenario(t, nodes, func(_ *testing.T, w *world) {
			for name := range w.nodes {
				w.kubelet(name, frozen)
			}
			w.Advance(round)
			w.want("n1", "unknown ProberBlind")
		}, slowly)
	}
}

func TestAnOnlyNodeHasItsProxyForWitness(t *testing.T) {
	scenario(t, 1, func(_ *testing.T, w *world) {
		w.Settle()
		w.kubelet("n1", frozen)
		w.Advance(round)
		w.want("n1", "unreachable KubeletUnreachable KubeletUnreachable:critical")
	})
}

func TestOneSurvivorIsFound(t *testing.T) {
	scenario(t, 20, func(_ *testing.T, w *world) {
		for name := range w.nodes {
			if name != "n1" {
				w.kubelet(name, frozen)
			}
		}
		w.Advance(5 * round)
		for name := range w.nodes {
			if name != "n1" {
				w.want(name, "unreachable KubeletUnreachable KubeletUnreachable:critical")
			}
		}
	}, slowly)
}

func TestFlappingWarnsAndHidesNoFailure(t *testing.T) {
	scenario(t, 2, func(t *testing.T, w *world) {
		w.Settle()
		flap := func(times int) {
			for range times {
				for _, ready := range []events.Status{events.StatusFalse, events.StatusTrue} {
					w.edit("n1", func(n *events.Node) { n.Ready = ready })
					w.Advance(round)
				}
			}
		}
		flap(2)
		w.wantQuiet(func() { w.Advance(time.Hour) })
		flap(2)
		w.want("n1", "healthy KubeletServing")
		w.Restart()
		flap(1)
		w.want("n1", "healthy KubeletServing NodeFlapping:warning")
		w.kubelet("n1", killed)
		w.Advance(round)
		w.want("n1", "unhealthy KubeletDown KubeletDown:critical")
		w.kubelet("n1", serving)
		w.Advance(round)
		flap(1)
		wantText(t, w.probe("n1").Findings[0].Message, "5 times")
		w.Advance(10 * time.Minute)
		w.want("n1", "healthy KubeletServing")
	})
}

func TestAVerdictBelongsToOneMachine(t *testing.T) {
	for name, change := range map[string]func(*events.Node){
		"UID":     func(n *events.Node) { n.UID = "another" },
		"boot":    func(n *events.Node) { n.BootID = "another" },
		"address": func(n *events.Node) { n.Addresses = internal("192.0.2.99") },
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, 1, func(t *testing.T, w *world) {
				w.Advance(round)
				old := w.probe("n1")
				w.edit("n1", change)
				w.kubelet("n1", serving)
				w.proxy("n1", healthy)
				w.Settle()
				node, now := w.nodes["n1"], w.probe("n1")
				if old.Describes(&node) || !now.Describes(&node) || !now.Since.After(old.Since) {
					t.Errorf("from %+v\nto %+v", old, now)
				}
			})
		})
	}
}

func TestAResultForAnOldAddressIsDiscarded(t *testing.T) {
	scenario(t, 2, func(t *testing.T, w *world) {
		w.Settle()
		w.kubelet("n1", frozen)
		time.AfterFunc(2*time.Second, func() {
			w.edit("n1", func(n *events.Node) { n.Addresses = internal("192.0.2.99") })
			w.kubelet("n1", serving)
			w.proxy("n1", healthy)
		})
		w.Fire()
		for _, event := range w.Published() {
			if p, ok := event.Data.(events.Probe); ok && p.Verdict != events.VerdictHealthy {
				t.Errorf("published %+v", p)
			}
		}
	})
}

func TestTwoNodesWithOneAddress(t *testing.T) {
	scenario(t, 2, func(_ *testing.T, w *world) {
		w.edit("n2", func(n *events.Node) { n.Addresses = w.nodes["n1"].Addresses })
		w.Settle()
		w.want("n1", "healthy KubeletServing DuplicateAddress:warning")
		w.want("n2", "healthy KubeletServing DuplicateAddress:warning")
		w.Delete(events.KindNode, "n2")
		w.Settle()
		w.want("n1", "healthy KubeletServing")
	})
}

func TestResultsFollowTheirNodes(t *testing.T) {
	scenario(t, 1, func(t *testing.T, w *world) {
		w.Put("leftover", events.Probe{Verdict: events.VerdictHealthy})
		w.Settle()
		w.Put("n1", events.Probe{Verdict: events.VerdictUnhealthy})
		w.Settle()
		w.want("n1", "healthy KubeletServing")
		w.Corrupt(events.KindNode, "n1")
		w.Settle()
		w.want("n1", "unknown InvalidNode")

		w.Delete(events.KindNode, "n1")
		w.Settle()
		clear(w.requests)
		w.Advance(round)
		if kinds := w.View.Kinds(); len(kinds) != 1 || len(w.requests) > 0 {
			t.Errorf("left %v, and requests %v", kinds, w.requests)
		}
	})
}

func TestAShortageIsReported(t *testing.T) {
	scenario(t, 1, func(_ *testing.T, w *world) {
		w.shortage = "Too few files."
		w.Settle()
		w.wantCluster("LowFileLimit:warning")
	})
}

func TestARequestedProbeTellsItsSteps(t *testing.T) {
	scenario(t, 2, func(t *testing.T, w *world) {
		w.Settle()
		w.kubelet("n1", frozen)
		var mu sync.Mutex
		var steps []string
		ctx := workers.WithSteps(t.Context(), func(step string) {
			mu.Lock()
			defer mu.Unlock()
			steps = append(steps, step)
		})
		if err := w.Worker.Reconcile(ctx, workers.Key{Kind: events.KindNode, Name: "n1"}); err != nil {
			t.Fatal(err)
		}
		wantText(t, strings.Join(steps, "\n"), "Probing 192.0.2.1", "kube-proxy at 192.0.2.1:10256 is healthy", "no answer", "n2 answers", "Verdict: unreachable")
	})
}

func TestAFailureKeepsItsStart(t *testing.T) {
	scenario(t, 2, func(t *testing.T, w *world) {
		w.Settle()
		w.kubelet("n1", killed)
		w.Advance(round)
		start := w.probe("n1").Findings[0].Since
		w.Published()
		for _, step := range []func(){
			func() { w.kubelet("n1", frozen) },
			func() { w.cut(2 * round); w.Advance(2 * round) },
			w.Restart,
			func() { w.edit("n1", rebooted) },
			func() { w.kubelet("n1", serving); w.proxy("n1", killed) },
			func() { w.edit("n1", func(n *events.Node) { n.BootID = "third" }) },
		} {
			step()
			w.Advance(round)
		}
		w.want("n1", "unhealthy ProxyDown ProxyDown:critical")
		for _, event := range w.Published() {
			p, ok := event.Data.(events.Probe)
			if !ok || event.Name != "n1" || p.Reason == "ProberBlind" {
				continue
			}
			if len(p.Findings) != 1 || p.Findings[0].Reason != p.Reason || !p.Findings[0].Since.Equal(start) || p.Failures != 1 {
				t.Errorf("a failure that began at %s became %+v", start, p)
			}
		}
	})
}

func TestAllNodesGoDark(t *testing.T) {
	for lease, later := range map[events.LeaseState]string{events.LeaseStale: "ProberBlind:critical", events.LeaseFresh: "ProberBlind:warning"} {
		scenario(t, 2, func(t *testing.T, w *world) {
			for name := range w.nodes {
				w.edit(name, func(n *events.Node) { n.Lease = events.LeaseFresh })
			}
			w.Advance(round)
			start := time.Now()
			w.cut(time.Hour)
			w.Advance(30 * time.Second)
			w.wantCluster("ProberBlind:critical")

			for name := range w.nodes {
				w.edit(name, func(n *events.Node) { n.Lease = lease })
			}
			w.Restart()
			w.Advance(2 * round)
			w.wantCluster(later)
			finding := w.prober().Findings[0]
			if strings.Contains(finding.Message, "laptop") || finding.Since.Before(start) || finding.Since.Sub(start) > 15*time.Second {
				t.Errorf("a silence that began at %s is %+v", start, finding)
			}
		}, func(config *nodeprobe.Config, _ *world) { config.Interval = 15 * time.Second })
	}
}

func TestAStoredVerdictDoesNotMakeSilenceAnOutage(t *testing.T) {
	scenario(t, 2, func(_ *testing.T, w *world) {
		w.Settle()
		w.cut(time.Hour) // the laptop has moved to another network
		w.Restart()
		w.Advance(round)
		w.wantCluster("ProberBlind:warning")
	}, slowly)
}
