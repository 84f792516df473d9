//go:build e2e

package e2e

import (
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/dev/e2e/apiserver"
	"github.com/rollcall/rollcall/internal/dev/e2e/binary"
	"github.com/rollcall/rollcall/internal/dev/e2e/proc"
	"github.com/rollcall/rollcall/internal/dev/eventually"
	"github.com/rollcall/rollcall/internal/report/availability"
	"github.com/rollcall/rollcall/internal/sim/kubelet"
)

// runPod creates a ready pod in the namespace default, as a controller and a kubelet would.
func (c probedCluster) runPod(node, ownerKind, owner string) {
	pod := corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: owner + "-" + node, Labels: map[string]string{"pod-template-hash": "5d8f"},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: ownerKind, Name: owner, UID: "1", Controller: new(true)}},
		},
		Spec: corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Name: "app", Image: "app", Env: []corev1.EnvVar{{Name: "KEY", Value: "s3cret"}}}}},
	}
	const pods = "/api/v1/namespaces/default/pods"
	c.Create(pods, pod)
	c.Patch(pods+"/"+pod.Name+"/status", map[string]any{"status": corev1.PodStatus{
		Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
	}})
}

func TestWhoWasHitAndThePostMortem(t *testing.T) {
	c := startProbedCluster(t, new(kubelet.Fleet), 6)
	c.runPod("n0", "ReplicaSet", "checkout-5d8f")
	c.runPod("n0", "ReplicaSet", "web-5d8f")
	c.runPod("n2", "ReplicaSet", "web-5d8f")
	c.runPod("n0", "DaemonSet", "logs")
	var notices sync.Map
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		notices.Store(string(body), true)
	}))
	t.Cleanup(receiver.Close)
	user := c.User("watcher", apiserver.Allow("list,watch", "", "nodes,services"))
	run := c.run("--kubeconfig", user, "--notify-webhook", receiver.URL, "--notify-after", "3s", "--retention", "4s")
	c.awaitReasons(strings.TrimSpace(strings.Repeat("KubeletServing ", 6)))

	// Without the right, the answer is unknown and nothing else suffers.
	c.nodes[1].Kubelet.Kill()
	c.await(0, "Who was hit is not fully known: rollcall lacks the right to list pods", "explain", "node", "n1")
	if out := binary.Run(t, c.with("doctor", "--kubeconfig", user)...).Stdout; !strings.Contains(out, "list pods") {
		t.Errorf("doctor does not ask for the right:\n%s", out)
	}
	revive(t, c.nodes[1])
	c.await(0, "closed", "get", "incidents")

	c.Grant("watcher", apiserver.Allow("list", "", "pods"))
	c.nodes[0].Kubelet.Kill()
	const hit = "Left with no ready replica: default/checkout. 2 other workloads had pods there."
	t.Log(c.await(0, `default/checkout +Deployment +1 +none\n +default/web +Deployment +1 +1\n +default/logs +DaemonSet +1 +-\n +`+hit, "explain", "node", "n0").Stdout)
	eventually.True(t, "a notice that says who was hit", func() (found bool) {
		for body := range notices.Range {
			found = found || strings.Contains(body.(string), hit)
		}
		return found
	})
	id := strings.TrimSpace(c.await(0, ".", "get", "incidents", "--open", "-o", "name").Stdout)
	if stream := c.await(0, "checkout", "events", "-o", "json").Stdout; strings.Contains(stream, "s3cret") {
		t.Error("a pod's environment reached the stream")
	}
	revive(t, c.nodes[0])

	// The draft needs nothing but the archive, and a backup has that.
	c.await(0, "deleted", "events", "--kind", "incident", "--name", id)
	eventually.True(t, "history to lose the incident", func() bool {
		return !strings.Contains(binary.Run(t, c.with("events", "--kind", "incident")...).Stdout, id)
	})
	run.Stop()
	file, restored := tempFile(t, ""), newFolder(t)
	c.await(0, "", "backup", file)
	restored.await(0, "", "restore", file)
	draft := restored.await(0, `(?s)default/checkout.*\*\*none\*\*.*Failed: .n0.*Told .webhook.*: opened.*Recovered.*First steps`, "explain", "incident", id, "-o", "markdown")
	t.Log(draft.Stdout)
}

func revive(t *testing.T, node *kubelet.Node) {
	t.Helper()
	if err := node.Kubelet.Revive(); err != nil {
		t.Fatal(err)
	}
}

// The drill has default timings. Its sleeps are the outages that are measured.
func TestAvailabilityAgreesWithADrill(t *testing.T) {
	fleet := new(kubelet.Fleet)
	c := startProbedCluster(t, fleet, 16)
	address := proc.FreeAddr(t)
	c.host("--kubeconfig", c.Kubeconfig, "--probe-allow-cidr", kubelet.Loopback, "--proxy-port", fmt.Sprint(fleet.ProxyPort), "--listen", address)
	healthy := strings.TrimSpace(strings.Repeat("KubeletServing ", 16))
	c.awaitReasons(healthy)

	truth := make([]float64, len(c.nodes))
	var outages sync.WaitGroup
	noticed := make(chan struct{})
	for i, node := range c.nodes[:6] {
		outages.Go(func() {
			time.Sleep(time.Duration(i) * 700 * time.Millisecond)
			began := time.Now()
			if i%2 == 0 {
				node.Kubelet.Kill()
			} else {
				node.Kubelet.Freeze()
			}
			<-noticed
			time.Sleep(time.Duration(i) * 1300 * time.Millisecond)
			if err := node.Kubelet.Revive(); err != nil {
				t.Error(err)
			}
			truth[i] = time.Since(began).Seconds()
		})
	}
	// However slow the machine, no outage ends before it is part of an incident.
	eventually.True(t, "each of the six nodes to be in an incident", func() bool {
		rows, err := binary.Decode[availability.Row](binary.Run(t, c.with("availability", "--by", "node", "-o", "json")...))
		return err == nil && len(slices.DeleteFunc(rows, func(row availability.Row) bool { return row.Incidents == 0 })) >= 6
	})
	close(noticed)
	outages.Wait()
	c.awaitReasons(healthy)

	rows, err := binary.Decode[availability.Row](c.await(0, "", "availability", "--by", "node", "-o", "json"))
	if err != nil || len(rows) != len(c.nodes) {
		t.Fatalf("%d rows, %v", len(rows), err)
	}
	for _, row := range rows {
		want := truth[slices.IndexFunc(c.nodes, func(n *kubelet.Node) bool { return n.Name == row.Name })]
		if want > 0 {
			t.Logf("%s was down for %.2f s, and %.2f s are reported", row.Name, want, row.Unplanned)
		}
		if math.Abs(row.Unplanned-want) > min(2, want) || row.Planned != 0 || (row.Incidents > 0) != (want > 0) {
			t.Errorf("down for %.2f s, and the row is %+v", want, row)
		}
	}
	eventually.True(t, "the metrics to count the incidents", func() bool {
		metrics, err := binary.Metrics("http://" + address)
		return err == nil && metrics["rollcall_availability_incidents"] > 0 && metrics["rollcall_availability_ratio"] < 1
	})
}
