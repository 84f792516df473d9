//go:build lab

package drills

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/dev/e2e/lab"
	"github.com/rollcall/rollcall/internal/dev/e2e/proc"
	"github.com/rollcall/rollcall/internal/dev/eventually"
)

// The components of the lab's hosts.
const (
	kubelet           = "kubelet"
	kubeProxy         = "kube-proxy"
	containerd        = "containerd"
	etcd              = "etcd"
	apiServer         = "kube-apiserver"
	scheduler         = "kube-scheduler"
	controllerManager = "kube-controller-manager"
)

// The lab's nodes. A drill with three has zone a alone.
var (
	zoneA = []string{"node1", "node2", "node3"}
	zoneB = []string{"node4", "node5", "node6"}
)

// A sharedLab serves one drill after another, and starts with the first.
type sharedLab struct {
	parent string
	lab    *lab.Lab
	// hasPrograms says that its nodes have the images of the beacon and of CoreDNS.
	hasPrograms bool
}

func (s *sharedLab) up(t *testing.T) *lab.Lab {
	if s.lab != nil {
		return s.lab
	}
	var err error
	s.parent, err = os.MkdirTemp("", "lab") //nolint:usetesting // a test's own folder is too deep for sockets
	if err != nil {
		t.Fatal(err)
	}
	s.lab, err = lab.Up(t.Context(), filepath.Join(s.parent, "lab"), lab.Options{Nodes: len(zoneA) + len(zoneB), LeaderElection: true})
	if err != nil {
		t.Fatal(err, os.Remove(s.parent))
	}
	return s.lab
}

func (s *sharedLab) down(t *testing.T) {
	if s.lab == nil {
		return
	}
	if err := s.lab.Down(); err != nil {
		t.Fatal(err)
	}
	if err := os.Remove(s.parent); err != nil {
		t.Error(err)
	}
}

// A realCluster is a lab during one drill. rollcall runs on the control plane's network.
type realCluster struct {
	*stage

	shared *sharedLab
	lab    *lab.Lab
}

// newRealCluster undoes whatever the last drill did: it mends the control
// plane, deletes every Node, and lets as many as are wanted register afresh.
func newRealCluster(s *stage, shared *sharedLab, nodes int) *realCluster {
	l := shared.up(s.t)
	cluster, cp := lab.Attach(s.t, l), l.Host(lab.ControlPlane)
	s.api, s.kubeconfig, s.dial = cluster.Client, l.Kubeconfig(), cp.DialContext
	s.listen = func() (net.Listener, error) { return cp.ListenOn("127.0.0.1:0") }
	s.command = func(args ...string) *exec.Cmd { return cluster.Rollcall(lab.ControlPlane, args...) }
	c := &realCluster{stage: s, shared: shared, lab: l}

	for _, node := range l.Nodes() {
		c.must(node.PowerOff())
	}
	c.mendControlPlane()
	c.api.Delete(nodesPath)
	c.api.Delete("/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases")

	joining := l.Nodes()[:max(nodes, len(zoneA))]
	for _, node := range joining {
		c.join(node.Name)
	}
	for _, node := range joining {
		c.awaitCondition(node.Name, corev1.NodeReady, corev1.ConditionTrue)
		c.revive(node.Name, kubeProxy)
	}
	for _, node := range joining {
		c.awaitNode(node.Name, "has no taint", func(n *corev1.Node) bool { return len(n.Spec.Taints) == 0 })
	}
	return c
}

// mendControlPlane starts what has ended, as a kubelet does with static pods.
// The scheduler and the controller manager end when they cannot renew their Leases.
func (c *realCluster) mendControlPlane() {
	c.t.Helper()
	c.revive(lab.ControlPlane, etcd)
	eventually.NoError(c.t, func() error {
		c.revive(lab.ControlPlane, apiServer)
		return c.api.Do(http.MethodGet, "/readyz", nil, nil)
	})
	for _, leader := range []string{scheduler, controllerManager} {
		c.revive(lab.ControlPlane, leader)
	}
	mended := time.Now()
	for _, leader := range []string{scheduler, controllerManager} {
		eventually.True(c.t, leader+" leads", func() bool {
			c.revive(lab.ControlPlane, leader)
			var lease coordinationv1.Lease
			err := c.api.Do(http.MethodGet, "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/"+leader, nil, &lease)
			return err == nil && lease.Spec.RenewTime.After(mended)
		})
	}
}

// join boots a new machine as far as its kubelet, which registers the Node.
func (c *realCluster) join(node string, kubeletFlags ...string) {
	c.t.Helper()
	zone := "a"
	if node >= zoneB[0] {
		zone = "b"
	}
	c.must(c.lab.Host(node).PowerOn())
	c.must(c.lab.Host(node).Start(kubelet, append(kubeletFlags, fmt.Sprintf("--node-labels=%s=%s", corev1.LabelTopologyZone, zone))...))
}

func (c *realCluster) powerOff(nodes ...string) {
	c.t.Helper()
	for _, node := range nodes {
		c.must(c.lab.Host(node).PowerOff())
	}
}

// powerOn boots machines in a real one's order: the network, the kubelet, and kube-proxy last.
func (c *realCluster) powerOn(nodes ...string) {
	c.t.Helper()
	for _, node := range nodes {
		c.must(c.lab.Host(node).PowerOn())
	}
	for _, component := range []string{kubelet, kubeProxy} {
		c.pause(4 * time.Second)
		for _, node := range nodes {
			c.revive(node, component)
		}
	}
}

// reboot keeps a node off for longer than a page takes, and returns once it is Ready.
func (c *realCluster) reboot(node string) {
	c.t.Helper()
	c.powerOff(node)
	c.pause(longEnough)
	c.powerOn(node)
	c.awaitCondition(node, corev1.NodeReady, corev1.ConditionTrue)
}

// terminate ends machines, and deletes their Nodes as late as a slow cloud controller.
func (c *realCluster) terminate(nodes ...string) {
	c.t.Helper()
	c.powerOff(nodes...)
	c.pause(longEnough)
	for _, node := range nodes {
		c.api.Delete(nodesPath + node)
	}
}

// announceShutdown writes what a kubelet writes when systemd tells it of a
// shutdown. The lab has no systemd, and a live kubelet would overwrite it.
func (c *realCluster) announceShutdown(node string) {
	c.t.Helper()
	c.freeze(node, kubelet)
	c.setCondition(node, corev1.NodeCondition{
		Type: corev1.NodeReady, Status: corev1.ConditionFalse, LastTransitionTime: metav1.Now(),
		Reason: "KubeletNotReady", Message: "node is shutting down",
	})
}

func (c *realCluster) kill(host, component string) {
	c.t.Helper()
	c.must(c.lab.Host(host).Stop(component))
}

func (c *realCluster) freeze(host, component string) {
	c.t.Helper()
	c.must(c.lab.Host(host).Signal(component, syscall.SIGSTOP))
}

// revive undoes kill and freeze.
func (c *realCluster) revive(host, component string) {
	c.t.Helper()
	c.must(c.lab.Host(host).Start(component))
	_ = c.lab.Host(host).Signal(component, syscall.SIGCONT) // one that has just ended by itself needs no thaw
}

// startAgent returns once a node's agent has reached its runtime.
func (c *realCluster) startAgent(node string) {
	c.t.Helper()
	agent := c.onData("agent", "--kubeconfig", c.kubeconfig, "--node-name", node, "--cri-endpoint", c.lab.Host(node).CRISocket())
	proc.Start(c.t, agent).WaitFor("runtime is up")
}

// restart keeps a component down for a while.
func (c *realCluster) restart(host, component string, down time.Duration) {
	c.t.Helper()
	c.kill(host, component)
	c.pause(down)
	c.revive(host, component)
}

// restartKubelet gives the kubelet more flags, until its next start.
func (c *realCluster) restartKubelet(node string, flags ...string) {
	c.t.Helper()
	c.must(c.lab.Host(node).Restart(kubelet, flags...))
}

// drop loses those packets of the nodes that match an nftables expression.
func (c *realCluster) drop(match string, nodes ...string) {
	c.t.Helper()
	for _, node := range nodes {
		c.must(c.lab.Host(node).Drop(match))
	}
}

func (c *realCluster) reconnect(nodes ...string) {
	c.t.Helper()
	for _, node := range nodes {
		c.must(c.lab.Host(node).Reconnect())
	}
}
