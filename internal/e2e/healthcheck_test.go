//go:build e2e

package e2e

import (
	"fmt"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/e2e/apiserver"
	"github.com/rollcall/rollcall/internal/e2e/binary"
	"github.com/rollcall/rollcall/internal/e2e/proc"
	"github.com/rollcall/rollcall/internal/sim/gce"
)

// An annotation on a real Service goes through the binary to a simulated project.
func TestHealthCheckOfAService(t *testing.T) {
	const check = "projects/p/global/healthChecks/web"
	cluster, cloud, dir := apiserver.Start(t), gce.New(), t.TempDir()
	server := httptest.NewServer(cloud)
	defer server.Close()
	settings := []string{"--kubeconfig", cluster.Kubeconfig, "--cloud", "gce", "--gce-endpoint", server.URL + gce.Path, "--gce-project", "p"}
	start := func(dir string, flags ...string) *proc.Process {
		return binary.Start(t, slices.Concat([]string{"run", "watch", "healthcheck", "--data-dir", dir, "--listen", "127.0.0.1:0",
			"--allow-write", "healthchecks", "--cloud-resync", "500ms", "--grace", "1s"}, settings, flags)...)
	}
	expect := func(code int, says string, args ...string) {
		t.Helper()
		proc.Eventually(t, func() error {
			if r := binary.Run(t, args...); r.Code != code || !strings.Contains(r.Stdout+r.Stderr, says) {
				return fmt.Errorf("%v gave %d, want %d and %q:\n%s%s", args, r.Code, code, says, r.Stdout, r.Stderr)
			}
			return nil
		})
	}
	state := func(want events.CheckState) {
		t.Helper()
		expect(0, string(want), "get", "healthcheck", "web", "--data-dir", dir)
	}
	writes := func(want int) {
		t.Helper()
		if got := cloud.Writes(); len(got) != want {
			t.Fatalf("writes are %v, want %d", got, want)
		}
	}

	cluster.Apply(`
apiVersion: v1
kind: Service
metadata:
  name: web
  namespace: default
  annotations: {rollcall.dev/health-check: "name: web"}
spec: {type: LoadBalancer, loadBalancerClass: example.com/other, ports: [{port: 80}]}
`)
	expect(1, "+ port: 10256", append([]string{"plan", "--once", "--allow-write", "healthchecks"}, settings...)...)
	run := start(dir, "--max-writes", "0")
	state(events.CheckMissing)
	run.Stop()
	writes(0)

	// Killed while Google is still at work on the insert.
	cloud.SetOperationDelay(3 * time.Second)
	run = start(dir)
	proc.Eventually(t, func() error {
		if !slices.ContainsFunc(cloud.Calls(), gce.Call.IsWrite) {
			return fmt.Errorf("no write among %d calls", len(cloud.Calls()))
		}
		return nil
	})
	run.Kill()
	cloud.SetOperationDelay(0)
	run = start(dir)
	state(events.CheckInSync)
	expect(0, "No writes", "plan", "--data-dir", dir)
	expect(0, "not GCE's", "explain", "service", "default/web", "--data-dir", dir)
	writes(1)

	expect(0, "", "pause", "--data-dir", dir)
	cluster.Kubectl("patch", "service", "web", "--patch", `{"spec":{"externalTrafficPolicy":"Local","healthCheckNodePort":31000}}`)
	expect(1, "- port: 10256\n+ port: 31000", "plan", "--data-dir", dir)
	writes(1)
	expect(0, "", "resume", "--data-dir", dir)
	state(events.CheckInSync)
	expect(0, `"before":{"type":"HTTP","port":10256`, "events", "--kind", "write", "-o", "json", "--data-dir", dir)
	writes(2)

	// On a stream that knows nothing of the check, it is not deleted unasked.
	run.Stop()
	cluster.Kubectl("delete", "service", "web")
	dir = t.TempDir()
	start(dir)
	expect(1, "rollcall resume", "plan", "--data-dir", dir)
	writes(2)
	expect(0, "", "resume", "--data-dir", dir)
	expect(1, "not found", "get", "healthcheck", "web", "--data-dir", dir)
	if cloud.Get(check) != nil {
		t.Error("the check outlived its Service")
	}
}
