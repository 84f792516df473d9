package nodeprobe_test

import (
	"testing"
	"time"

	"github.com/rollcall/rollcall/events"
)

// reach publishes what the network role says of nodes as they are now.
func (w *world) reach(outcome events.Outcome, reason string, names ...string) {
	w.Put(events.Self, events.Cluster{Beacons: &events.Beacons{Namespace: "rollcall"}})
	for _, name := range names {
		w.Put(name, events.Reach{Outcome: outcome, Reason: reason, UID: w.nodes[name].UID, BootID: w.nodes[name].BootID})
	}
}

func TestANodeThatCarriesNoTrafficIsUnhealthy(t *testing.T) {
	scenario(t, 9, func(_ *testing.T, w *world) {
		w.Advance(round)
		w.reach(events.OutcomeFail, "PodNetworkDown", "n1")
		w.Settle()
		w.want("n1", "unhealthy PodNetworkDown PodNetworkDown:critical")
		w.Advance(conditionGrace + round)
		w.wantConditions("n1 NodeNetworkFailing=True/PodNetworkDown")

		w.reach(events.OutcomePass, "Reachable", "n1")
		w.Advance(round)
		w.want("n1", "healthy KubeletServing")
		w.wantConditions("n1 NodeNetworkFailing=False/Reachable")
	}, writing)
}

func TestTheBrakeHoldsTheNetworksCondition(t *testing.T) {
	scenario(t, 6, func(_ *testing.T, w *world) {
		w.reach(events.OutcomeFail, "ServiceRulesBroken", "n1", "n2", "n3")
		w.Advance(2 * conditionGrace)
		w.wantConditions()
		w.wantCluster("ConditionsHeld:warning")
	}, writing)
}

func TestAReachThatBlamesNobodyChangesNoVerdict(t *testing.T) {
	scenario(t, 3, func(_ *testing.T, w *world) {
		w.Advance(round)
		w.wantQuiet(func() {
			for _, outcome := range []events.Outcome{events.OutcomePass, events.OutcomeUnknown, events.OutcomePass} {
				w.reach(outcome, "Any", "n1")
				w.Advance(round)
			}
		})
	}, writing)
}

func TestADeadNodeFailsForOneReason(t *testing.T) {
	for name, c := range map[string]struct {
		then events.Outcome
		want string
	}{
		"its network returns too": {events.OutcomePass, "healthy KubeletServing"},
		"its network stays down":  {events.OutcomeFail, "unhealthy HostNetworkDown HostNetworkDown:critical"},
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, 9, func(_ *testing.T, w *world) {
				w.Advance(round)
				w.kubelet("n1", frozen)
				w.reach(events.OutcomeFail, "HostNetworkDown", "n1")
				w.Advance(conditionGrace + time.Minute)
				w.want("n1", "unreachable KubeletUnreachable KubeletUnreachable:critical")
				w.wantConditions("n1 KubeletUnreachable=True/KubeletUnreachable")

				w.kubelet("n1", serving)
				w.Advance(10 * time.Second)
				w.want("n1", "unknown NodeReturning")
				w.reach(c.then, map[events.Outcome]string{events.OutcomeFail: "HostNetworkDown"}[c.then], "n1")
				w.Advance(20 * time.Second)
				w.want("n1", c.want)
			}, writing)
		})
	}
}

func TestAnOutdatedReachCountsForNothing(t *testing.T) {
	for name, outdate := range map[string]func(*world){
		"a reboot":            func(w *world) { w.edit("n1", rebooted) },
		"the beacons removed": func(w *world) { w.Put(events.Self, events.Cluster{}) },
	} {
		t.Run(name, func(t *testing.T) {
			scenario(t, 3, func(_ *testing.T, w *world) {
				w.reach(events.OutcomeFail, "CannotSend", "n1")
				w.Advance(round)
				outdate(w)
				w.Advance(round)
				w.want("n1", "healthy KubeletServing")
			})
		})
	}
}

func TestPlannedWorkExcusesTheNetwork(t *testing.T) {
	scenario(t, 3, func(_ *testing.T, w *world) {
		w.edit("n1", cordoned)
		w.Advance(round)
		w.reach(events.OutcomeFail, "PodNetworkDown", "n1")
		w.Advance(round)
		w.want("n1", "unhealthy PodNetworkDown PodNetworkDown:info")
	})
}

func TestABeaconThatCannotStartIsExcusedForAFewTries(t *testing.T) {
	scenario(t, 9, func(t *testing.T, w *world) {
		w.Advance(round)
		began := time.Now()
		w.reach(events.OutcomeFail, "BeaconCannotStart", "n1", "n2", "n3")
		w.Settle()
		w.want("n1", "unhealthy BeaconCannotStart BeaconCannotStart:info")
		w.wantPlanned("n1", "beacon start")

		w.Advance(45 * time.Second)
		w.wantNothingAbove(events.SeverityInfo)
		w.reach(events.OutcomePass, "Reachable", "n2")
		w.kubelet("n3", killed)
		w.Advance(10 * time.Second)
		w.want("n1", "unhealthy BeaconCannotStart BeaconCannotStart:critical")
		w.want("n2", "healthy KubeletServing")
		w.want("n3", down)
		if since := w.probe("n1").Findings[0].Since; since.Sub(began) > time.Second {
			t.Errorf("the failure began at %s; want %s", since, began)
		}
	})
}

// Deleting the beacon's pod is what someone does about a node that has paged.
func TestABeaconsStartDoesNotExcuseAnOlderFailure(t *testing.T) {
	scenario(t, 9, func(_ *testing.T, w *world) {
		w.reach(events.OutcomeFail, "PodNetworkDown", "n1")
		w.Advance(time.Minute)
		w.reach(events.OutcomeFail, "BeaconCannotStart", "n1")
		w.Advance(round)
		w.want("n1", "unhealthy BeaconCannotStart BeaconCannotStart:critical")
	})
}

func TestANodeThatFailsInTwoWaysByTurnsIsExcusedOnce(t *testing.T) {
	scenario(t, 9, func(t *testing.T, w *world) {
		w.Advance(round)
		w.reach(events.OutcomeFail, "BeaconCannotStart", "n1")
		for range 4 {
			w.Advance(20 * time.Second)
			w.kubelet("n1", killed)
			w.Advance(10 * time.Second)
			w.kubelet("n1", serving)
		}
		w.Advance(round)
		w.want("n1", "unhealthy BeaconCannotStart BeaconCannotStart:critical")
		if age := time.Since(w.probe("n1").Findings[0].Since); age < time.Minute {
			t.Errorf("the failure is %s old", age)
		}
	})
}
