//go:build e2e

package deploy

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/internal/dev/e2e/apiserver"
	"github.com/rollcall/rollcall/internal/dev/e2e/binary"
	"github.com/rollcall/rollcall/internal/dev/e2e/proc"
	"github.com/rollcall/rollcall/internal/dev/eventually"
	"github.com/rollcall/rollcall/internal/sim/kube"
	"github.com/rollcall/rollcall/internal/sim/kubelet"
)

// allRights turns on every right that a pod on a simulated fleet can use.
const allRights = "--set=rbac.workloads=true,rbac.impact=true,network.enabled=true,allowWrite={node-conditions}"

// A cluster is a real API server that audits ServiceAccounts, with the Nodes
// a and b, whose kubelets are simulated.
type cluster struct {
	*apiserver.Server

	a     *kubelet.Node
	flags []string // lead a prober to the kubelets
}

// startCluster fails the test if the server ever forbids an account anything.
func startCluster(t *testing.T) *cluster {
	t.Helper()
	audit := filepath.Join(t.TempDir(), "audit.log")
	c := &cluster{Server: apiserver.Start(t, "--audit-log-path="+audit, "--audit-policy-file=testdata/audit.yaml")}
	t.Cleanup(func() {
		calls := 0
		for line := range strings.Lines(read(t, audit)) {
			var call struct {
				Verb, RequestURI string
				User             struct{ Username string }
				ResponseStatus   struct{ Code int }
			}
			if json.Unmarshal([]byte(line), &call) == nil && call.ResponseStatus.Code == http.StatusForbidden {
				t.Errorf("%s may not %s %s", call.User.Username, call.Verb, call.RequestURI)
			}
			calls++
		}
		if calls == 0 {
			t.Error("no ServiceAccount called the API server")
		}
	})

	var fleet kubelet.Fleet
	t.Cleanup(fleet.Close)
	for _, name := range []string{"b", "a"} {
		c.a = must(fleet.Add(name))
		node := kube.Node(name, c.a.Address())
		node.Status.DaemonEndpoints.KubeletEndpoint.Port = int32(c.a.Kubelet.Port())
		c.Create("/api/v1/nodes", node)
	}
	c.flags = []string{"--probe-allow-cidr=" + kubelet.Loopback, fmt.Sprint("--proxy-port=", fleet.ProxyPort), "--grace=1s"}
	return c
}

// seeNodeFail follows one failure from the kubelet to the stream and back into Kubernetes.
func (c *cluster) seeNodeFail(t *testing.T, name string, get func(...string) func() proc.Result) {
	t.Helper()
	awaitItems(t, get("nodes"), verdict, name+"/a healthy", name+"/b healthy")
	awaitItems(t, get("capabilities"), func(i item) string { return i.Cluster }, name)
	awaitItems(t, get("reach"), reason, name+"/a NoBeacon", name+"/b NoBeacon") // no controller makes their pods

	c.a.Kubelet.Kill()
	awaitItems(t, get("nodes"), verdict, name+"/a unhealthy", name+"/b healthy")
	eventually.NoError(t, func() error {
		if events := c.Kubectl("get", "events", "--field-selector=involvedObject.name=a", "--output=name"); events == "" {
			return fmt.Errorf("no Event tells of a condition: %s", c.Kubectl("get", "node/a", "--output=jsonpath={.status.conditions}"))
		}
		return nil
	})
}

func TestSingleShapeRunsOnItsOwnRights(t *testing.T) {
	c := startCluster(t)
	r := render(t, "single", allRights, "--set=rancher=true")
	r.apply(c.Server)
	dataDir := r.start(t, c.Server, "", c.flags...)
	c.seeNodeFail(t, "in-cluster", func(args ...string) func() proc.Result {
		return func() proc.Result {
			return binary.Run(t, append([]string{"get", "--output=json", dataDir}, args...)...)
		}
	})
}

func TestPooledShapeRunsOnItsOwnRights(t *testing.T) {
	c, h := startCluster(t), startHub(t)
	r := render(t, "pooled", pooled, allRights, "--set=nats.url="+h.url)
	r.apply(c.Server)
	r.start(t, c.Server, h.dir, c.flags...)
	c.seeNodeFail(t, "hub", h.get)
}

func TestSpokeDoesItsWholeJob(t *testing.T) {
	c, h := startCluster(t), startHub(t)
	binary.Start(t, h.as("hub", "run", "capability", "triage", "--listen=127.0.0.1:0", "--stream-replicas=3")...).WaitFor(`"running"`)
	r := render(t, "spoke", spoke, allRights, "--set=nats.url="+h.url)
	r.apply(c.Server)
	r.start(t, c.Server, h.dir, c.flags...)
	c.seeNodeFail(t, "edge", h.get)

	// The hub's requests reach the spoke, and its answers come back.
	binary.Await(t, 0, "Verdict: healthy", h.as("hub", "reconcile", "node", "b", "--cluster=edge")...)
	binary.Await(t, 0, `nodeprobe: [1-9]\d* keys reconciled`, h.as("hub", "replay", "nodeprobe", "--cluster=edge")...)

	c.Delete("/api/v1/nodes/a")
	awaitItems(t, h.get("nodes"), verdict, "edge/b healthy")
}
