package network

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/ports/beacons"
	"github.com/rollcall/rollcall/internal/sim/fabric"
)

// nodeFaults has the conclusion that each fault of a node must lead to.
var nodeFaults = []struct {
	fault fabric.Fault
	want  conclusion
}{
	{fabric.BridgeDown, podNetworkDown},
	{fabric.DropsPeers, hostNetworkDown},
	{fabric.DropsIncoming, podsCannotReceive},
	{fabric.DropsOutgoing, cannotSend},
	{fabric.NoServiceRules, serviceRulesBroken},
	{fabric.DropsDNS, nodeDNSFailing},
	{fabric.SmallMTU, largePacketsDropped},
}

func TestANodeAtFaultIsNamedWithItsLayer(t *testing.T) {
	for _, size := range []int{3, 4, 24} {
		for _, c := range nodeFaults {
			t.Run(fmt.Sprint(c.want.reason, "/", size), func(t *testing.T) {
				onCluster(t, size, func(r *rig) {
					blame := fmt.Sprint("n1 ", c.want.layer, " ", c.want.reason)
					r.network.Break("n1", c.fault)
					r.Advance(deadline)
					r.wantSaid(blame)
					r.wantReason("n0", events.OutcomePass, "Reachable")

					r.Advance(pathKept)
					r.Restart()
					r.wantNoWrites(10 * time.Minute)
					r.wantRecovery(func() { r.network.Break("n1", fabric.Well) }, blame)
				})
			})
		}
	}
}

func TestAFirewallBeforeHostAndPodsIsTheHosts(t *testing.T) {
	onCluster(t, 9, func(r *rig) {
		r.network.Set(fabric.Conditions{Cut: func(_, to fabric.Place) bool { return to.Name == "n1" }})
		r.Advance(deadline)
		r.wantSaid("n1 host CannotReceive")
	})
}

func TestThreeFaultsAtOnce(t *testing.T) {
	onCluster(t, 9, func(r *rig) {
		r.network.Break("n0", fabric.DropsPeers)
		r.network.Break("n1", fabric.BridgeDown)
		r.network.Break("n2", fabric.NoServiceRules)
		r.Advance(deadline)
		r.wantSaid("n0 host HostNetworkDown", "n1 pod PodNetworkDown", "n2 service ServiceRulesBroken")
	})
}

func TestFaultsThatAreNoNodes(t *testing.T) {
	oneWay := func(from, to fabric.Place) bool { return from.Zone == "c" && to.Zone == "a" }
	for name, c := range map[string]struct {
		size       int
		conditions fabric.Conditions
		said, text string
	}{
		"zones":          {24, fabric.Conditions{Cut: between(zoneOf, "a", "b")}, "critical ZoneLinkDown", "between zone a and zone b."},
		"small zones":    {6, fabric.Conditions{Cut: between(zoneOf, "a", "b")}, "critical ZoneLinkDown", "between zone a and zone b."},
		"one way":        {24, fabric.Conditions{Cut: oneWay}, "critical ZoneLinkDown", "from zone c to zone a."},
		"pools":          {24, fabric.Conditions{Cut: between(poolOf, "gpu", "web")}, "critical PoolLinkDown", "between pool gpu and pool web."},
		"one pair":       {5, fabric.Conditions{Cut: between(nameOf, "n1", "n2")}, "warning PathsFailing", "from n1 to n2, from n2 to n1."},
		"MTU of a link":  {24, fabric.Conditions{DropsLarge: between(zoneOf, "a", "c")}, "warning PathDropsLargePackets", "between zone a and zone c,"},
		"MTU of a pair":  {5, fabric.Conditions{DropsLarge: between(nameOf, "n1", "n2")}, "warning PathDropsLargePackets", "from n1 to n2"},
		"MTU everywhere": {24, fabric.Conditions{DropsLarge: always}, "warning PathDropsLargePackets", "between any two nodes"},
		"DNS":            {24, fabric.Conditions{DNSDown: true}, "critical ClusterDNSDown", "on every node"},
		"DNS of three":   {3, fabric.Conditions{DNSDown: true}, "critical ClusterDNSDown", "on every node"},
		"Services":       {24, fabric.Conditions{ServicesDown: true}, "critical ServicesDown", "kube-proxy"},
	} {
		t.Run(name, func(t *testing.T) {
			onCluster(t, c.size, func(r *rig) {
				r.network.Set(c.conditions)
				r.Advance(deadline)
				if open := r.findings(); len(open) != 1 {
					t.Fatalf("open: %+v", open)
				}
				r.Advance(5 * time.Minute)
				r.wantSaid(c.said)
				if message := r.findings()[0].Message; !strings.Contains(message, c.text) {
					t.Errorf("%q lacks %q", message, c.text)
				}
				r.Restart()
				r.wantNoWrites(5 * time.Minute)
				r.wantRecovery(func() { r.network.Set(fabric.Conditions{}) })
			})
		})
	}
}

func TestABrokenLinkDoesNotHideANodesFault(t *testing.T) {
	onCluster(t, 60, func(r *rig) {
		r.network.Set(fabric.Conditions{Cut: between(zoneOf, "a", "b"), DNSOn: []string{"n0", "n2"}})
		r.network.Break("n3", fabric.DropsDNS)
		r.Advance(5 * time.Minute)
		r.wantSaid("critical ZoneLinkDown", "n3 dns NodeDNSFailing")
		r.wantReason("n1", events.OutcomeUnknown, "ZoneLinkDown")
	})
}

func TestOneOfTwoDNSPodsIsLost(t *testing.T) {
	for _, size := range []int{3, 24} {
		onCluster(t, size, func(r *rig) {
			r.network.Set(fabric.Conditions{DNSOn: []string{"n0", "n1"}})
			r.network.Break("n1", fabric.DropsIncoming)
			r.Advance(time.Minute)
			r.wantSaid("n1 pod CannotReceive")
		})
	}
	onCluster(t, 24, func(r *rig) {
		r.network.Set(fabric.Conditions{DNSOn: []string{"n0", "n1"}})
		r.network.Break("n1", fabric.BridgeDown)
		r.Advance(10 * time.Minute)
		r.wantSaid("n1 pod PodNetworkDown", "warning ClusterDNSLossy")
	})
}

func TestABeaconWhoseSandboxFails(t *testing.T) {
	onCluster(t, 6, func(r *rig) {
		r.readEvents()
		r.setBeacon("n1", creating("an image that must be pulled"))
		r.setWaiting("n1", beacons.WaitingNoSandbox)
		r.Advance(deadline)
		r.wantSaid("n1 beacon BeaconCannotStart")
		r.Advance(placeKept + time.Minute)
		r.Restart()
		r.wantNoWrites(time.Minute)

		// Replacing the pod mends nothing, but a pull shows that it has its address.
		r.setBeacon("n1", creating("an image that must be pulled"))
		r.wantNoWrites(time.Minute)
		r.setWaiting("n1", beacons.WaitingPulling)
		r.Advance(deadline)
		r.wantReason("n1", events.OutcomeUnknown, "BeaconStarting")
		r.wantRecovery(func() { r.setBeacon("n1", r.startBeacon(1, time.Now())) })
	})
}

// A node may be out of addresses for one try in a rollout. Each second that the fault
// outlives that brings it nearer to a page.
func TestABeaconThatGetsItsAddressEndsTheFaultAtOnce(t *testing.T) {
	for name, goOn := range map[string]func(*rig){
		"it runs":           func(*rig) {},
		"it is not let in":  func(r *rig) { r.network.Break("n1", fabric.DropsIncoming) },
		"its pull fails":    func(r *rig) { r.setWaiting("n1", "ErrImagePull") },
		"it lacks a Secret": func(r *rig) { r.setWaiting("n1", "CreateContainerConfigError") },
	} {
		t.Run(name, func(t *testing.T) {
			onCluster(t, 6, func(r *rig) {
				r.readEvents()
				r.setBeacon("n1", creating("v2"))
				r.setWaiting("n1", beacons.WaitingNoSandbox)
				r.Advance(deadline)
				r.wantReason("n1", events.OutcomeFail, "BeaconCannotStart")

				r.setBeacon("n1", r.startBeacon(1, time.Now()))
				goOn(r)
				r.Advance(2 * beacons.Interval)
				if got := r.reach("n1"); got.Outcome == events.OutcomeFail {
					t.Errorf("n1 is still blamed for %s", got.Reason)
				}
			})
		})
	}
}

func TestANodeThatNeverGivesAnAddressIsNamedAfterItsGrace(t *testing.T) {
	for name, start := range map[string]func(*rig){
		"it joins": func(r *rig) { r.join(6, time.Now()) },
		"it reboots": func(r *rig) {
			r.join(6, time.Now().Add(-time.Hour))
			r.Advance(time.Minute)
			r.edit("n6", func(n *events.Node) { n.BootID = "next" })
		},
	} {
		t.Run(name, func(t *testing.T) {
			onCluster(t, 6, func(r *rig) {
				r.readEvents()
				start(r)
				r.setBeacon("n6", creating("v1"))
				r.setWaiting("n6", beacons.WaitingNoSandbox)
				r.Advance(nodeGrace - time.Second)
				r.wantSaid()
				r.Advance(deadline)
				r.wantSaid("n6 beacon BeaconCannotStart")
			})
		})
	}
}

func TestABeaconThatCannotStartWhereNoEventsAreRead(t *testing.T) {
	onCluster(t, 6, func(r *rig) {
		r.setBeacon("n1", creating("v1"))
		r.setBeacon("n2", creating("an image that must be pulled"))
		r.Advance(addressWait + 2*allRetried)
		r.wantSaid("n1 beacon BeaconCannotStart")
		r.wantReason("n2", events.OutcomeUnknown, "BeaconStarting")

		r.Restart()
		r.Advance(2 * pullWait)
		r.wantReason("n1", events.OutcomeFail, "BeaconCannotStart")
		r.wantReason("n2", events.OutcomeFail, "BeaconCannotStart")
		r.wantRecovery(func() {
			r.setBeacon("n1", r.startBeacon(1, time.Now()))
			r.setBeacon("n2", r.startBeacon(2, time.Now()))
		}, "n1 beacon BeaconCannotStart", "n2 beacon BeaconCannotStart")
	})
}

func TestAFaultOutlivesItsBeacon(t *testing.T) {
	onCluster(t, 6, func(r *rig) {
		r.network.Break("n1", fabric.NoServiceRules)
		r.Advance(deadline)
		since := r.reach("n1").Since
		r.setBeacon("n1", creating("v2"))
		r.Advance(time.Minute)
		r.setBeacon("n1", r.startBeacon(1, time.Now()))
		r.Advance(10 * time.Minute)
		if got := r.reach("n1"); got.Outcome != events.OutcomeFail || !got.Since.Equal(since) {
			t.Errorf("the fault was interrupted: %+v", got)
		}

		r.setBeacon("n1", nil)
		r.Advance(faultKept + deadline)
		r.wantReason("n1", events.OutcomeUnknown, "NoBeacon")
	})
}

func TestANodeThatNeverGetsItsRoutesIsNamedAfterItsGrace(t *testing.T) {
	onCluster(t, 6, func(r *rig) {
		r.join(6, time.Now())
		r.network.Break("n6", fabric.BridgeDown)
		r.Advance(nodeGrace - time.Second)
		r.wantSaid()
		r.Advance(deadline)
		r.wantSaid("n6 pod PodNetworkDown")
	})
}

func TestPathsSayWhoReachesWhom(t *testing.T) {
	onCluster(t, 3, func(r *rig) {
		r.network.Break("n1", fabric.BridgeDown)
		r.Advance(deadline)
		for name, want := range map[string]string{"n0": "[{n1 fail pod} {n2 pass }]", "n1": "[{n0 unknown } {n2 unknown }]"} {
			if got := fmt.Sprint(r.reach(name).Paths); got != want {
				t.Errorf("%s has %s, want %s", name, got, want)
			}
		}
	})
}
