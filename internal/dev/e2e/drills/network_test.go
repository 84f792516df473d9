//go:build lab

package drills

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/dev/e2e/lab"
)

// networkLimit is the longest that the page for a fault of the network may take.
const networkLimit = namingLimit + wait

// startLimit is [networkLimit] for a beacon that cannot start. The kubelet's retries get 50 s.
const startLimit = namingLimit + 50*time.Second

// hangLimit is how long a CNI that hangs may go unnamed. For a minute it looks like a slow node.
const hangLimit = time.Minute + namingLimit

// Matches of packets as they arrive at a node.
const (
	fromOutside = `iifname "eth0" `
	fromOwnPods = `iifname "cni0" `
	// fromPeers leaves out the control plane, where rollcall runs.
	fromPeers = fromOutside + "ip saddr != 198.18.0.1 "
)

// flushServiceRules removes what kube-proxy puts back only once an hour.
const flushServiceRules = "iptables --table nat --flush PREROUTING"

// threeFaults is for causes that begin together, and may share a page.
var threeFaults = bar{outcome: outcomeStorm, reason: "HostNetworkDown|PodNetworkDown|ServiceRulesBroken|NodesFailing"}

// droppingOnNode1 plays a fault that is one rule on node1.
func droppingOnNode1(layer, match string) func(*realCluster) {
	return func(c *realCluster) {
		c.startWithBeacons()
		c.dropArriving(match, "node1")
		c.awaitNamed(c.want.reason)
		c.outlast()
		c.reconnect("node1")
		c.blamed("node1 " + layer)
	}
}

func bridgeDown(node string) func(*realCluster) {
	return func(c *realCluster) {
		c.startWithBeacons()
		repair := func() { c.shell(node, "ip link set cni0 up") }
		c.t.Cleanup(repair)
		c.shell(node, "ip link set cni0 down")
		c.awaitNamed(c.want.reason)
		c.outlast()
		repair()
		c.blamed(node + " pod")
	}
}

// linkDown plays a broken link between two groups of nodes, which are no node's fault.
func (c *realCluster) linkDown(these, those []string) {
	c.startWithBeacons()
	c.cut(these, those)
	c.awaitNamed(c.want.reason)
	c.outlast()
	c.reconnect(slices.Concat(these, those)...)
	c.blamed()
}

// networkFaults leave every node Ready, and every kubelet answering.
var networkFaults = []drill{
	{name: "a node drops its peers' packets", want: onePage("HostNetworkDown", networkLimit), onLab: droppingOnNode1("host", fromPeers)},
	{
		name: "a node's pods cannot receive", want: onePage("CannotReceive", networkLimit),
		onLab: droppingOnNode1("pod", fromOutside+"ct state new ip daddr "+lab.PodRange),
	},
	{name: "a node's pods cannot send", want: onePage("CannotSend", networkLimit), onLab: droppingOnNode1("pod", fromOwnPods+"ct state new")},
	{name: "a node's pod bridge is down", want: onePage("PodNetworkDown", networkLimit), quick: true, onLab: bridgeDown("node1")},
	{name: "the bridge is down under one of two DNS pods", want: onePage("PodNetworkDown", networkLimit), onLab: bridgeDown(dnsNodes[0])},
	{name: "a node's Service rules are flushed", want: onePage("ServiceRulesBroken", networkLimit), onLab: func(c *realCluster) {
		c.startWithBeacons()
		c.shell("node1", flushServiceRules)
		c.awaitNamed(c.want.reason)
		c.outlast()
		c.restart("node1", kubeProxy, 0)
		c.blamed("node1 service")
	}},
	{name: "a node drops its pods' DNS queries", want: onePage("NodeDNSFailing", networkLimit), onLab: droppingOnNode1("dns", fromOwnPods+"udp dport 53")},
	{name: "a node drops large packets", want: onePage("LargePacketsDropped", networkLimit), onLab: droppingOnNode1("mtu", fromPeers+"meta length > 1400")},
	{name: "a node has no address left for a new beacon", want: onePage("BeaconCannotStart", startLimit), onLab: func(c *realCluster) {
		c.startWithBeacons()
		repair := func() { c.shell("node1", inAddresses+"grep -l leaked 198.* | xargs rm -f") }
		c.t.Cleanup(repair)
		c.shell("node1", inAddresses+"for n in $(seq 2 254); do echo leaked >198.19.1.$n; done")
		c.replaceBeacon("node1")
		c.startClock()
		c.awaitNamed(c.want.reason)
		c.outlast()
		repair()
		c.blamed("node1 beacon")
	}},
	{name: "a node's CNI keeps failing a new beacon", want: onePage("BeaconCannotStart", startLimit), onLab: func(c *realCluster) {
		c.startWithBeacons()
		repair := c.breakCNI("node1")
		c.replaceBeacon("node1")
		c.startClock()
		c.awaitNamed(c.want.reason)
		c.outlast()
		repair()
		c.blamed("node1 beacon")
	}},
	{name: "a node's CNI hangs", want: onePage("BeaconCannotStart", time.Minute+startLimit), onLab: func(c *realCluster) {
		c.startWithBeacons()
		repair := c.hangCNI("node1")
		c.replaceBeacon("node1", "--force") // the old pod cannot give its address back either
		c.startClock()
		c.awaitNamedWithin(hangLimit, c.want.reason)
		c.outlast()
		repair()
		c.blamed("node1 beacon")
	}},
	{name: "three nodes of six fail at once, each in another layer", want: threeFaults, nodes: 6, onLab: func(c *realCluster) {
		c.startWithBeacons()
		raiseBridge := func() { c.shell("node4", "ip link set cni0 up") }
		c.t.Cleanup(raiseBridge)
		c.dropArriving(fromPeers, "node1")
		c.shell("node4", "ip link set cni0 down")
		c.shell("node5", flushServiceRules)
		c.awaitNamed("HostNetworkDown", "PodNetworkDown", "ServiceRulesBroken")
		c.outlast()
		c.reconnect("node1")
		raiseBridge()
		c.restart("node5", kubeProxy, 0)
		c.blamed("node1 host", "node4 pod", "node5 service")
	}},
	{name: "the cluster's DNS pods are gone", want: onePage("ClusterDNSDown", networkLimit), onLab: func(c *realCluster) {
		c.startWithBeacons()
		c.placeDNS(nil, dnsNodes...)
		c.awaitNamed(c.want.reason)
		c.outlast()
		c.placeDNS("true", dnsNodes...)
		c.blamed()
	}},
	{name: "the link between two zones is cut", want: onePage("ZoneLinkDown", networkLimit), nodes: 6, onLab: func(c *realCluster) {
		c.linkDown(zoneA, zoneB)
	}},
	{name: "the link between two pools is cut", want: onePage("PoolLinkDown", networkLimit), nodes: 6, onLab: func(c *realCluster) {
		blue, green := []string{"node1", "node2", "node4"}, []string{"node3", "node5", "node6"}
		for i := range blue {
			c.label(blue[i], poolLabel, "blue")
			c.label(green[i], poolLabel, "green")
		}
		c.linkDown(blue, green)
	}},
	{name: "one pair of nodes is cut off", want: warning("PathsFailing"), nodes: 6, onLab: func(c *realCluster) {
		c.linkDown([]string{"node1"}, []string{"node4"})
	}},
	{name: "a node with a beacon and a DNS pod loses power", want: onePage("KubeletUnreachable", nodeLimit), onLab: func(c *realCluster) {
		c.startWithBeacons()
		c.outage(dnsNodes[0])
		c.blamedNoOther(dnsNodes[0])
	}},
}

// networkRoutine looks like a fault to some beacon, and must page nobody.
var networkRoutine = []drill{
	{name: "the beacons are rolled out", want: noNotice, quick: true, onLab: func(c *realCluster) {
		c.startWithBeacons()
		for _, step := range []string{"restart", "status"} {
			c.api.Kubectl("rollout", step, "--namespace="+beaconNamespace, "daemonset/rollcall-beacon")
		}
		c.pause(wait)
		c.saw(`"deleting":true`)
		c.blamed()
	}},
	{name: "a node's CNI fails for 30 s while its beacon is replaced", want: noNotice, onLab: func(c *realCluster) {
		c.startWithBeacons()
		repair := c.breakCNI("node1")
		c.replaceBeacon("node1")
		c.pause(30 * time.Second)
		repair()
		pod := c.api.Kubectl("get", "pods", "--namespace="+beaconNamespace, "--field-selector=spec.nodeName=node1", "--output=name")
		if told := c.api.Kubectl("events", "--namespace="+beaconNamespace, "--for="+strings.TrimSpace(pod)); !strings.Contains(told, "FailedCreatePodSandBox") {
			c.t.Errorf("the beacon's sandbox did not fail:\n%s", told)
		}
		c.pause(wait)
		c.blamed("node1 beacon") // which was true while it lasted
	}},
	{name: "the DNS pods are rolled out", want: noNotice, onLab: func(c *realCluster) {
		c.startWithBeacons()
		for _, step := range []string{"restart", "status"} {
			c.api.Kubectl("rollout", step, "--namespace=kube-system", "daemonset/coredns")
		}
		c.pause(wait)
		c.blamed()
	}},
	{name: "a node joins, and its beacon starts 15 s before its kube-proxy", want: noNotice, onLab: func(c *realCluster) {
		c.startWithBeacons()
		c.shell("node4", "iptables --table nat --flush") // what its last boot left
		c.join("node4")
		c.awaitCondition("node4", corev1.NodeReady, corev1.ConditionTrue)
		c.pause(15 * time.Second)
		c.revive("node4", kubeProxy)
		c.pause(wait)
		c.blamed()
	}},
	{name: "a node with a beacon is drained and removed", want: noPage, nodes: 4, onLab: func(c *realCluster) {
		c.startWithBeacons()
		c.taint("node1", autoscalerTaint, "")
		c.api.Kubectl("drain", "node1", "--ignore-daemonsets")
		c.terminate("node1")
		c.blamed()
	}},
	{name: "every node loses 1% of its packets", want: noNotice, nodes: 6, onLab: func(c *realCluster) {
		c.startWithBeacons()
		c.dropArriving(fromOutside+"numgen random mod 100 == 0", slices.Concat(zoneA, zoneB)...)
		c.pause(2 * longEnough)
		c.blamed()
	}},
	{name: "a beacon is short of CPU", want: noNotice, onLab: func(c *realCluster) {
		c.startWithBeacons()
		c.throttleBeacon("node1")
		c.pause(longEnough)
		c.saw("BeaconStarved|BeaconSilent")
		c.replaceBeacon("node1")
		c.blamed()
	}},
	{name: "a beacon crashes twice, and then hangs", want: noNotice, onLab: func(c *realCluster) {
		c.startWithBeacons()
		for range 2 { // the second time, the kubelet waits before it restarts it
			c.shell("node1", "kill -KILL "+beaconPID)
			c.pause(4 * time.Second)
			c.shell("node1", "until busybox pidof rollcall; do sleep 1; done")
		}
		c.awaitReachable()
		c.shell("node1", "kill -STOP "+beaconPID)
		c.pause(longEnough)
		c.saw("BeaconSilent")
		c.shell("node1", "kill -CONT "+beaconPID)
		c.blamed()
	}},
	{name: "kured reboots a node with a beacon and a DNS pod", want: noPage, onLab: func(c *realCluster) {
		c.startWithBeacons()
		c.api.Kubectl("cordon", dnsNodes[0])
		c.reboot(dnsNodes[0])
		c.api.Kubectl("uncordon", dnsNodes[0])
		c.blamedNoOther(dnsNodes[0])
	}},
	{name: "rollcall restarts among beacons", want: noNotice, onLab: func(c *realCluster) {
		c.startWithBeacons()
		c.restartRollcall()
		c.pause(wait)
		c.blamed()
	}},
	{name: "a NetworkPolicy shuts the beacons off, node by node", want: noPage, onLab: func(c *realCluster) {
		c.startWithBeacons()
		for _, node := range zoneA {
			c.dropArriving("ct state new tcp dport 8481", node)
			c.pause(time.Second)
		}
		c.pause(longEnough)
		c.saw("BeaconsIsolated")
		c.reconnect(zoneA...)
		c.blamed()
	}},
	{name: "rollcall loses its own way to the pods", want: noPage, onLab: func(c *realCluster) {
		c.startWithBeacons()
		c.t.Cleanup(func() { c.reconnect(lab.ControlPlane) })
		c.drop("tcp dport 8481", lab.ControlPlane)
		c.pause(longEnough)
		c.saw("BeaconsUnreachable")
		c.reconnect(lab.ControlPlane)
		c.blamed()
	}},
}
