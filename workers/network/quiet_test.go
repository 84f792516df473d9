package network

import (
	"fmt"
	"testing"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/ports/beacons"
	"github.com/rollcall/rollcall/internal/ports/nodes"
	"github.com/rollcall/rollcall/internal/sim/fabric"
)

func TestNothingIsWrittenWhileAllIsWell(t *testing.T) {
	for _, size := range []int{2, 3, 50} {
		onCluster(t, size, func(r *rig) {
			r.wantAll(events.OutcomePass, "Reachable")
			r.network.Set(fabric.Conditions{Loss: 0.01})
			r.wantNoWrites(15 * time.Minute)
			r.Restart()
			r.wantNoWrites(time.Minute)

			// Without a worker for this long, the beacons forget their results.
			time.Sleep(5 * time.Minute)
			r.Restart()
			r.wantNoWrites(time.Minute)
		})
	}
}

func TestARolloutOfTheBeacons(t *testing.T) {
	const size = 12
	onCluster(t, size, func(r *rig) {
		for i := range size {
			name := placeOf(i).Name
			r.network.Break(name, fabric.Stopped)
			r.edit(name, func(n *events.Node) { n.Beacon.Deleting = true })
			r.Advance(3 * time.Second)
			r.setBeacon(name, creating("v2"))
			r.Advance(10 * time.Second)
			r.wantReason(name, events.OutcomeUnknown, "BeaconStarting")

			// The new pod's address is let through only after a while.
			r.setBeacon(name, r.startBeacon(i, time.Now()))
			r.network.Break(name, fabric.DropsIncoming)
			r.Advance(8 * time.Second)
			r.network.Break(name, fabric.Well)
		}
		r.Advance(deadline)
		r.wantAll(events.OutcomePass, "Reachable")
		for _, event := range r.Published() {
			if reach, ok := event.Data.(events.Reach); !ok || reach.Outcome == events.OutcomeFail {
				t.Errorf("published %s: %+v", event.Ref, event.Data)
			}
		}
	})
}

func TestAllBeaconsAreReplacedAtOnce(t *testing.T) {
	onCluster(t, 6, func(r *rig) {
		for i := range 6 {
			r.setBeacon(placeOf(i).Name, creating("v1"))
		}
		r.Advance(time.Minute)
		r.wantSaid()
		r.Advance(10 * time.Minute)
		r.wantSaid("warning BeaconsNotRunning")
	})
}

func TestASlowNodeAndASlowPull(t *testing.T) {
	onCluster(t, 6, func(r *rig) {
		r.readEvents()
		r.setBeacon("n1", creating("v1"))
		r.setBeacon("n2", creating("v1"))
		r.setWaiting("n2", beacons.WaitingPulling)
		r.Advance(sandboxWait - time.Second)
		r.wantSaid()

		// A CNI that hangs gives no Event either.
		r.Advance(deadline)
		r.wantSaid("n1 beacon BeaconCannotStart")
		r.Advance(2 * pullWait)
		r.wantReason("n2", events.OutcomeUnknown, "BeaconStarting")

		r.setWaiting("n2", beacons.WaitingCreating)
		r.Advance(sandboxWait / 2)
		r.wantReason("n2", events.OutcomeUnknown, "BeaconStarting")
	})
}

func TestTheTimeForWhichABeaconWasNotScheduledDoesNotCount(t *testing.T) {
	onCluster(t, 6, func(r *rig) {
		r.readEvents()
		r.setBeacon("n1", creating("v1"))
		r.setWaiting("n1", "Unschedulable")
		r.Advance(2 * sandboxWait)
		r.setWaiting("n1", beacons.WaitingCreating)
		r.Advance(sandboxWait / 2)
		r.wantSaid()
	})
}

func TestABeaconThatIsRemovedKeepsOnlyAFaultThatHasPaged(t *testing.T) {
	for failsFor, want := range map[time.Duration]events.Outcome{deadline: events.OutcomeUnknown, 2 * beacons.RetryGrace: events.OutcomeFail} {
		onCluster(t, 6, func(r *rig) {
			r.readEvents()
			r.setBeacon("n1", creating("v1"))
			r.setWaiting("n1", beacons.WaitingNoSandbox)
			r.Advance(failsFor)
			r.wantReason("n1", events.OutcomeFail, "BeaconCannotStart")
			r.setBeacon("n1", nil)
			r.Advance(deadline)
			if got := r.reach("n1").Outcome; got != want {
				t.Errorf("after it had failed for %s, n1 is %s, want %s", failsFor, got, want)
			}
		})
	}
}

func TestAnOlderFaultStandsThoughItsBeaconFailsToStartAndGoes(t *testing.T) {
	onCluster(t, 6, func(r *rig) {
		r.readEvents()
		r.network.Break("n1", fabric.BridgeDown)
		r.Advance(2 * time.Minute)
		r.setBeacon("n1", creating("v1"))
		r.setWaiting("n1", beacons.WaitingNoSandbox)
		r.Advance(deadline)
		r.setBeacon("n1", nil)
		r.Advance(time.Minute)
		r.wantReason("n1", events.OutcomeFail, "BeaconCannotStart")
	})
}

func TestANodeJoinsAndItsRoutesComeLate(t *testing.T) {
	onCluster(t, 12, func(r *rig) {
		r.join(12, time.Now())
		r.network.Break("n12", fabric.DropsPeers)
		r.Advance(40 * time.Second)
		r.wantReason("n12", events.OutcomeUnknown, "BeaconStarting")

		r.network.Break("n12", fabric.Well)
		r.network.Set(fabric.Conditions{Cut: func(from, to fabric.Place) bool { return to.Name == "n12" && from.Zone != "a" }})
		r.Advance(40 * time.Second)
		r.network.Set(fabric.Conditions{})
		r.Advance(5 * time.Minute)
		r.wantSaid()
		r.wantAll(events.OutcomePass, "Reachable")
	})
}

func TestANodeRebootsAndItsRoutesComeLate(t *testing.T) {
	onCluster(t, 6, func(r *rig) {
		r.edit("n1", func(n *events.Node) { n.BootID = "next" })
		r.network.Break("n1", fabric.BridgeDown)
		r.Advance(time.Minute)
		r.wantRecovery(func() { r.network.Break("n1", fabric.Well) })
	})
}

func TestANodeIsDrainedAndRemoved(t *testing.T) {
	onCluster(t, 12, func(r *rig) {
		r.edit("n1", func(n *events.Node) { n.Unschedulable, n.Taints = true, []events.Taint{{Key: nodes.AutoscalerTaint}} })
		r.Advance(5 * time.Second)
		r.network.Break("n1", fabric.Dead)
		r.Advance(time.Minute)
		r.wantReason("n1", events.OutcomeUnknown, "NodeDraining")
		r.Delete(events.KindNode, "n1")
		r.Advance(5 * time.Minute)
		r.wantSaid()
		r.wantAll(events.OutcomePass, "Reachable")
		if r.View.Get(events.KindReach, "n1") != nil {
			t.Error("the node's reach outlives it")
		}
	})
}

func TestABeaconThatIsUnwellIsNoFaultOfItsNode(t *testing.T) {
	for fault, reason := range map[fabric.Fault]string{fabric.Starved: "BeaconStarved", fabric.Stopped: "BeaconSilent", fabric.Crowded: "BeaconCrowded"} {
		for _, size := range []int{3, 12} {
			onCluster(t, size, func(r *rig) {
				r.network.Break("n1", fault)
				r.Advance(10 * time.Minute)
				r.wantSaid()
				r.wantReason("n1", events.OutcomeUnknown, reason)
				r.wantRecovery(func() { r.network.Break("n1", fabric.Well) })
			})
		}
	}
}

func TestWhatShutsAllBeaconsOffBlamesNobody(t *testing.T) {
	for name, c := range map[string]struct {
		conditions fabric.Conditions
		reason     string
	}{
		"a policy that denies all":      {fabric.Conditions{Cut: always, ServicesDown: true, WorkerCutOff: true}, "BeaconsUnreachable"},
		"a policy that lets the worker": {fabric.Conditions{Cut: always, ServicesDown: true}, "BeaconsIsolated"},
		"the worker's own network":      {fabric.Conditions{WorkerCutOff: true}, "BeaconsUnreachable"},
	} {
		t.Run(name, func(t *testing.T) {
			onCluster(t, 12, func(r *rig) {
				r.network.Set(c.conditions)
				r.Advance(time.Minute)
				r.wantSaid()
				r.wantAll(events.OutcomeUnknown, c.reason)
				r.Advance(10 * time.Minute)
				r.wantSaid("warning " + c.reason)
				r.wantRecovery(func() { r.network.Set(fabric.Conditions{}) })
			})
		})
	}
}

func TestADeadZoneIsNoBrokenLink(t *testing.T) {
	const size = 24
	onCluster(t, size, func(r *rig) {
		for i := 0; i < size; i += 3 {
			r.network.Break(fmt.Sprint("n", i), fabric.Dead)
		}
		r.Advance(55 * time.Second)
		for i := 0; i < size; i += 3 {
			r.edit(fmt.Sprint("n", i), func(n *events.Node) { n.Ready = events.StatusUnknown })
		}
		r.Advance(5 * time.Minute)
		r.wantSaid()
		r.wantReason("n0", events.OutcomeUnknown, "NodeNotReady")
		r.wantReason("n1", events.OutcomePass, "Reachable")
	})
}

func TestABeaconMovesWhileTheWatchIsBroken(t *testing.T) {
	onCluster(t, 6, func(r *rig) {
		r.BreakWatch()
		moved := r.startBeacon(1, time.Now())
		r.Advance(5 * time.Minute)
		r.setBeacon("n1", moved)
		r.Sync(events.KindNode, events.KindService, events.KindCluster)
		r.Advance(time.Minute)
		r.wantSaid()
		r.wantAll(events.OutcomePass, "Reachable")
	})
}

func TestPodsThatCannotBeListed(t *testing.T) {
	onCluster(t, 3, func(r *rig) {
		r.Put(events.Self, events.Cluster{Beacons: &events.Beacons{Namespace: "rollcall", Unlisted: "forbidden"}})
		r.Advance(5 * time.Minute)
		r.wantAll(events.OutcomeUnknown, "BeaconsUnlisted")
		r.wantSaid("warning BeaconsNotRunning")
	})
}

func TestANodeFromAFileIsNeverAsked(t *testing.T) {
	onCluster(t, 4, func(r *rig) {
		r.edit("n1", func(n *events.Node) { n.NoProbe = true })
		r.Advance(2 * time.Minute)
		tries := r.network.Tries("n1")
		r.Advance(time.Minute)
		r.wantReason("n1", events.OutcomeUnknown, "NotProbed")
		if r.network.Tries("n1") != tries {
			t.Error("its beacon is still given plans")
		}
	})
}

func TestSwitchingOffLeavesNothing(t *testing.T) {
	onCluster(t, 3, func(r *rig) {
		r.Put(events.Self, events.Cluster{})
		r.Advance(deadline)
		if left := len(r.View.List(events.KindReach)) + len(r.View.List(events.KindMesh)); left > 0 {
			t.Errorf("%d results are left", left)
		}
	})
}
