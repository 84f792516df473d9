//go:build lab

package drills

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/dev/e2e/binary"
	"github.com/rollcall/rollcall/internal/dev/e2e/lab"
	"github.com/rollcall/rollcall/internal/dev/e2e/proc"
	"github.com/rollcall/rollcall/internal/ports/beacons"
)

const (
	beaconNamespace = "beacons"
	beaconImage     = "lab.invalid/rollcall:1"
	beaconToken     = "the token of the drills"
	// namingLimit is the longest from a fault of the network to its finding.
	namingLimit = 15 * time.Second
)

const beaconsHome = `
apiVersion: v1
kind: Namespace
metadata:
  name: ` + beaconNamespace + `
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
apiVersion: v1
kind: Secret
metadata: {name: token, namespace: ` + beaconNamespace + `}
stringData: {token: ` + beaconToken + `}
`

// dnsNodes run the cluster's two DNS pods.
var dnsNodes = []string{"node2", "node3"}

// startWithBeacons is [stage.start] in a cluster that has CoreDNS and the chart's
// beacons. The clock starts once every node passes.
func (c *realCluster) startWithBeacons() {
	c.t.Helper()
	c.importPrograms()
	c.t.Cleanup(c.removeBeacons)
	c.placeDNS("true", dnsNodes...)
	c.api.Apply(lab.DNS + "---" + beaconsHome)
	c.api.Apply(proc.Output(c.t, proc.Command(c.t, "helm", "template", "rollcall", filepath.Join(binary.Root(c.t), "deploy", "chart"),
		"--namespace="+beaconNamespace, "--show-only=templates/beacon.yaml",
		"--set=network.enabled=true,network.tokenSecret=token,image.repository="+beaconImage)))
	c.api.Kubectl("rollout", "status", "--timeout=3m", "--namespace=kube-system", "daemonset/coredns")

	c.launch("--beacon-namespace", beaconNamespace, "--beacon-token", beaconToken)
	c.awaitHealthy()
	c.awaitReachable()
	time.Sleep(2 * beacons.Interval) // a new node's failures are excused until a round has passed every check
	c.startClock()
}

func (c *realCluster) importPrograms() {
	c.t.Helper()
	if c.shared.hasPrograms {
		return
	}
	for _, node := range c.lab.Nodes() {
		c.revive(node.Name, containerd)
	}
	c.must(c.lab.ImportProgram(lab.DNSImage, "coredns"))
	c.must(c.lab.ImportProgram(beaconImage, binary.Path(c.t)))
	c.shared.hasPrograms = true
}

// removeBeacons waits for no kubelet. One that is down ends its pods when it next starts.
func (c *realCluster) removeBeacons() {
	for _, namespace := range []string{beaconNamespace, "kube-system"} {
		c.api.Kubectl("delete", "daemonsets", "--all", "--namespace="+namespace)
		c.api.Kubectl("delete", "pods", "--all", "--force", "--namespace="+namespace)
	}
}

// placeDNS starts a DNS pod on some nodes, or ends it if value is nil.
func (c *realCluster) placeDNS(value any, nodes ...string) {
	c.t.Helper()
	for _, node := range nodes {
		c.label(node, "dns", value)
	}
}

// awaitReachable waits until the network of every Node passes.
func (c *realCluster) awaitReachable() {
	c.t.Helper()
	var nodes struct{ Items []struct{} }
	c.api.Get(nodesPath, &nodes)
	c.await("reach", func(items []item) bool {
		return len(items) == len(nodes.Items) && !slices.ContainsFunc(items, func(i item) bool { return i.Outcome != "pass" })
	})
}

// awaitNamed waits for a finding of each reason, and holds them to the time limit.
func (c *realCluster) awaitNamed(reasons ...string) {
	c.t.Helper()
	c.awaitNamedWithin(namingLimit, reasons...)
}

func (c *realCluster) awaitNamedWithin(limit time.Duration, reasons ...string) {
	c.t.Helper()
	for _, reason := range reasons {
		c.await("findings", func(items []item) bool {
			return slices.ContainsFunc(items, func(i item) bool { return i.Reason == reason })
		})
	}
	c.named = time.Since(c.fault)
	if *full && c.named > limit {
		c.t.Errorf("naming the fault took %s, and may take %s", c.named, limit)
	}
}

// blamed waits for the network to pass, and fails the drill unless these are all
// the nodes and layers that were ever called at fault, each as "node1 pod".
func (c *realCluster) blamed(want ...string) {
	c.t.Helper()
	c.awaitReachable()
	if got := c.everBlamed(); !slices.Equal(got, want) {
		c.t.Errorf("rollcall blamed %q, want %q", got, want)
	}
}

// blamedNoOther is [realCluster.blamed] for a node that was off, and may be blamed for any layer.
func (c *realCluster) blamedNoOther(node string) {
	c.t.Helper()
	c.awaitReachable()
	others := slices.DeleteFunc(c.everBlamed(), func(blamed string) bool { return strings.HasPrefix(blamed, node+" ") })
	if len(others) > 0 {
		c.t.Errorf("rollcall blamed %q besides %s", others, node)
	}
}

func (c *realCluster) everBlamed() (blamed []string) {
	c.t.Helper()
	for line := range strings.Lines(proc.Output(c.t, c.onData("events", "--kind", "reach", "--since", "1h", "-o", "json"))) {
		var event events.Event
		c.must(json.Unmarshal([]byte(line), &event))
		reach, ok := event.Data.(*events.Reach)
		if !ok {
			continue
		}
		c.t.Logf("%s %s: %s %s %s", event.Time.Format("15:04:05.0"), event.Name, reach.Outcome, reach.Layer, reach.Reason)
		if reach.Outcome == events.OutcomeFail {
			blamed = append(blamed, fmt.Sprint(event.Name, " ", reach.Layer))
		}
	}
	slices.Sort(blamed)
	return slices.Compact(blamed)
}

// dropArriving is [lab.Host.DropArriving] on some nodes.
func (c *realCluster) dropArriving(match string, nodes ...string) {
	c.t.Helper()
	for _, node := range nodes {
		c.must(c.lab.Host(node).DropArriving(match))
	}
}

// cut drops all that the pods of two groups of nodes send each other.
func (c *realCluster) cut(these, those []string) {
	c.t.Helper()
	from := func(nodes []string) string {
		var ranges []string
		for _, node := range nodes {
			ranges = append(ranges, c.lab.Host(node).PodRange(), c.lab.Host(node).IP())
		}
		return "ip saddr { " + strings.Join(ranges, ", ") + " }"
	}
	c.dropArriving(from(those), these...)
	c.dropArriving(from(these), those...)
}

// shell runs a script inside a node.
func (c *realCluster) shell(node, script string) {
	c.t.Helper()
	proc.Output(c.t, c.lab.Host(node).Enter("sh", "-ec", script))
}

// beaconPID is a shell's word for the process of a node's beacon. A node sees only its own processes.
const beaconPID = "$(busybox pidof rollcall)"

// throttleBeacon lets a node's beacon run for 1 ms in each second, far less than it needs.
func (c *realCluster) throttleBeacon(node string) {
	c.t.Helper()
	c.shell(node, `cd "/sys/fs/cgroup/$(grep -E ':cpu[,:]' "/proc/`+beaconPID+`/cgroup" | cut -d: -f2- | tr -d :)"
		echo 1000000 >cpu.cfs_period_us
		echo 1000 >cpu.cfs_quota_us`)
}

// inAddresses begins a script in the folder where the CNI plugin host-local keeps a file
// for each address that is taken.
const inAddresses = "cd /var/lib/cni/networks/lab; "

// breakCNI makes a node's CNI fail each new pod.
func (c *realCluster) breakCNI(node string) (repair func()) {
	c.t.Helper()
	repair = func() { c.shell(node, inAddresses+"rm -rf last_reserved_ip.0") }
	c.t.Cleanup(repair)
	c.shell(node, inAddresses+"rm last_reserved_ip.0; mkdir last_reserved_ip.0")
	return repair
}

// hangCNI holds the lock that every call of a node's CNI waits for.
func (c *realCluster) hangCNI(node string) (repair func()) {
	c.t.Helper()
	repair = func() { c.shell(node, inAddresses+"rm -f ../hang") }
	c.t.Cleanup(repair)
	c.shell(node, inAddresses+"touch ../hang; flock lock sh -c 'while [ -e ../hang ]; do sleep 0.2; done' >/dev/null 2>&1 &")
	return repair
}

// replaceBeacon has the DaemonSet make a node's pod anew. flags are those of kubectl delete.
func (c *realCluster) replaceBeacon(node string, flags ...string) {
	c.t.Helper()
	c.api.Kubectl(append([]string{"delete", "pods", "--namespace=" + beaconNamespace, "--field-selector=spec.nodeName=" + node}, flags...)...)
}
