//go:build lab

package deploy

import (
	"fmt"
	"io"
	"net"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/dev/e2e/binary"
	"github.com/rollcall/rollcall/internal/dev/e2e/lab"
	"github.com/rollcall/rollcall/internal/dev/e2e/proc"
	"github.com/rollcall/rollcall/internal/dev/eventually"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/stream/streamtest"
)

const (
	labImage    = "lab.invalid/rollcall:test"
	withBeacons = "--set=network.enabled=true"
)

// The lab has no provisioner.
const labVolume = `
apiVersion: v1
kind: PersistentVolume
metadata: {name: rollcall}
spec:
  capacity: {storage: 2Gi}
  accessModes: [ReadWriteOnce]
  local: {path: /var/lib/volume}
  nodeAffinity:
    required:
      nodeSelectorTerms:
        - matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [node1]}]
`

func TestChartInTheLab(t *testing.T) {
	dist := t.TempDir()
	build := exec.CommandContext(t.Context(), deployDir+"/image.sh", "--name="+labImage, "--out="+dist)
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("building the image: %v\n%s", err, out)
	}
	c := lab.Start(t, lab.Options{})
	check(t, c.Lab.Import([]byte(read(t, dist, "rollcall_image_"+runtime.GOARCH+".tar"))))

	t.Run("single", func(t *testing.T) { singleInLab(t, newInstallation(t, c, "single", "restricted")) })
	t.Run("pooled", func(t *testing.T) { pooledInLab(t, newInstallation(t, c, "pooled", "privileged")) })
	t.Run("spoke", func(t *testing.T) { spokeInLab(t, newInstallation(t, c, "spoke", "restricted")) })
}

func singleInLab(t *testing.T, in installation) {
	proc.Output(t, in.Host("node1").Enter("mkdir", "/var/lib/volume"))
	in.Apply(labVolume)
	get := func(kind string) func() proc.Result {
		return func() proc.Result {
			return proc.Run(t, in.KubectlCommand("--namespace=single", "exec", "deploy/rollcall", "--", "rollcall", "get", kind, "--output=json"))
		}
	}
	in.upgrade()
	awaitItems(t, get("nodes"), verdict, "in-cluster/node1 healthy", "in-cluster/node2 healthy")

	token := func() string { return in.kubectl("get", "secret/rollcall-api", "--output=jsonpath={.data.token}") }
	history := func() string {
		return in.kubectl("exec", "deploy/rollcall", "--", "rollcall", "events", "--kind=probe", "--output=json")
	}
	oldToken, oldHistory := token(), history()
	in.upgrade("--set=config.grace=3m")
	if token() != oldToken || oldHistory == "" || !strings.HasPrefix(history(), oldHistory) {
		t.Error("an upgrade changed the API's token or lost history")
	}

	check(t, in.Host("node2").Signal("kubelet", syscall.SIGSTOP))
	awaitItems(t, get("nodes"), verdict, "in-cluster/node1 healthy", "in-cluster/node2 unreachable")
	check(t, in.Host("node2").Signal("kubelet", syscall.SIGCONT))
	awaitItems(t, get("nodes"), verdict, "in-cluster/node1 healthy", "in-cluster/node2 healthy")

	// The way that docs/operations.md gives.
	restore := in.KubectlCommand("--namespace=single", "exec", "-i", "deploy/rollcall", "--", "rollcall", "restore", "-", "--data-dir=/data/restored")
	oldHistory = history()
	restore.Stdin = strings.NewReader(in.kubectl("exec", "deploy/rollcall", "--", "rollcall", "backup", "-"))
	proc.Output(t, restore)
	in.upgrade("--reuse-values", "--set=persistence.folder=restored")
	if pauses := in.kubectl("exec", "deploy/rollcall", "--", "rollcall", "events", "--kind=pause", "--output=json"); pauses == "" {
		t.Error("the restored stream is not paused")
	}
	if got := history(); !strings.HasPrefix(got, oldHistory) {
		t.Errorf("the restored history is\n%s\nwant it to begin with\n%s", got, oldHistory)
	}

	// The way that docs/deploy.md gives.
	in.upgrade("--reset-then-reuse-values", withBeacons)
	awaitItems(t, get("reach"), reason, "in-cluster/node1 Reachable", "in-cluster/node2 Reachable")

	in.helm("uninstall", "rollcall", "--wait")
	in.kubectl("get", "persistentvolumeclaim/rollcall")
}

func pooledInLab(t *testing.T, in installation) {
	cp := in.Host(lab.ControlPlane)
	h := startHub(t, cp.IP())
	in.kubectl("create", "secret", "generic", "rollcall-nats", "--from-file="+h.path("hub.nk"), "--from-file="+h.path("ca.crt"))
	values := []string{
		"--values=" + deployDir + "/chart/examples/pooled.yaml", "--set=nats.url=tls://" + relay(t, cp, strings.TrimPrefix(h.url, "tls://")),
		"--set=defaults.replicas=1,roles.nodeprobe.autoscaling.enabled=false,agent.enabled=true",
	}
	in.upgrade(values...)
	awaitItems(t, h.get("nodes"), verdict, "hub/node1 healthy", "hub/node2 healthy")
	s := h.connect("reader")
	recorded := func(kind events.Kind) []*events.Record { return streamtest.History(t, s, stream.Query{Kind: kind}) }
	eventually.NoError(t, func() error {
		if n := len(recorded(events.KindRuntime)); n < 2 {
			return fmt.Errorf("%d agents have reported", n)
		}
		return nil
	})
	share := func(i item) string {
		if i.Role != "nodeprobe" || i.Partitions == 0 {
			return ""
		}
		return fmt.Sprint(i.Partitions)
	}
	awaitItems(t, h.get("workers"), share, "16")
	findings := len(recorded(events.KindFinding))

	// Each live prober owns a part, and together they own all 16.
	awaitProbers := func(want int) (pods []string) {
		eventually.NoError(t, func() error {
			pods = strings.Fields(in.kubectl("get", "pods", "--selector=app.kubernetes.io/component=nodeprobe", "--output=jsonpath={.items[*].metadata.name}"))
			workers, err := binary.Decode[item](h.get("workers")())
			owners, owned := 0, 0
			for _, w := range workers {
				if share(w) != "" && slices.Contains(pods, strings.TrimSuffix(w.Name, "-1")) {
					owners, owned = owners+1, owned+w.Partitions
				}
			}
			if err == nil && (len(pods) != want || owners != want || owned != 16) {
				err = fmt.Errorf("of the pods %q, %d own %d partitions", pods, owners, owned)
			}
			return err
		})
		return pods
	}
	values = append(values, "--set=roles.nodeprobe.replicas=3")
	in.upgrade(values...)
	in.kubectl("delete", "pod", awaitProbers(3)[0])
	awaitProbers(3)

	// A change of config replaces every pod. Services appear for as long as that takes.
	rollout := proc.Start(t, in.upgradeCommand(append(values, "--set=config.grace=3m")...))
	want := []string{"hub/default/kubernetes"}
	for !rollout.Exited() && len(want) < 200 {
		service := fmt.Sprint("during-", len(want))
		in.kubectl("create", "service", "clusterip", service, "--tcp=80")
		want = append(want, "hub/pooled/"+service)
	}
	if r := rollout.Wait(); r.Code != 0 {
		t.Fatalf("helm upgrade: %s", r.Stderr)
	}
	awaitProbers(3)
	awaitItems(t, h.get("services"), func(i item) string { return i.Cluster + "/" + i.Name }, append(want, "hub/pooled/rollcall")...)
	awaitItems(t, h.get("nodes"), verdict, "hub/node1 healthy", "hub/node2 healthy")
	for _, record := range recorded(events.KindFinding)[findings:] {
		if !record.Deleted() {
			t.Errorf("scaling or upgrading raised the finding %s", record.Name)
		}
	}
	t.Logf("%d Services were made during the upgrade", len(want)-1)

	in.upgrade("--reuse-values", withBeacons)
	awaitItems(t, h.get("reach"), reason, "hub/node1 Reachable", "hub/node2 Reachable")
	in.helm("uninstall", "rollcall")
}

func spokeInLab(t *testing.T, in installation) {
	cp := in.Host(lab.ControlPlane)
	h := startHub(t, cp.IP())
	in.kubectl("create", "secret", "generic", "rollcall-nats", "--from-file="+h.path("edge.nk"), "--from-file="+h.path("ca.crt"))
	in.upgrade("--values="+deployDir+"/chart/examples/spoke.yaml", "--set=nats.url=tls://"+relay(t, cp, strings.TrimPrefix(h.url, "tls://")),
		"--set=defaults.replicas=1", withBeacons)
	awaitItems(t, h.get("nodes"), verdict, "edge/node1 healthy", "edge/node2 healthy")
	awaitItems(t, h.get("reach"), reason, "edge/node1 Reachable", "edge/node2 Reachable")
	in.helm("uninstall", "rollcall")
}

// An installation is a release named rollcall, in a namespace of its own.
type installation struct {
	*lab.Cluster

	t         *testing.T
	namespace string
}

func newInstallation(t *testing.T, c *lab.Cluster, namespace, securityLevel string) installation {
	in := installation{Cluster: c, t: t, namespace: namespace}
	in.kubectl("create", "namespace", namespace)
	in.kubectl("label", "namespace", namespace, "pod-security.kubernetes.io/enforce="+securityLevel)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(in.kubectl("get", "pods", "--output=wide"))
			t.Log(proc.Run(t, c.KubectlCommand("--namespace="+namespace, "logs", "--selector=app.kubernetes.io/name=rollcall", "--prefix")).Stdout)
		}
	})
	return in
}

func (in installation) kubectl(args ...string) string {
	in.t.Helper()
	return proc.Output(in.t, in.KubectlCommand(append([]string{"--namespace=" + in.namespace}, args...)...))
}

func (in installation) helmCommand(args ...string) *exec.Cmd {
	return in.Host(lab.ControlPlane).Command("helm", append(args, "--namespace="+in.namespace, "--timeout=150s")...)
}

func (in installation) helm(args ...string) {
	in.t.Helper()
	proc.Output(in.t, in.helmCommand(args...))
}

func (in installation) upgradeCommand(values ...string) *exec.Cmd {
	return in.helmCommand(append([]string{"upgrade", "--install", "--wait", "rollcall", deployDir + "/chart", "--set=image.repository=" + labImage}, values...)...)
}

func (in installation) upgrade(values ...string) {
	in.t.Helper()
	proc.Output(in.t, in.upgradeCommand(values...))
}

// relay returns an address in the lab that leads to a loopback address outside it.
func relay(t *testing.T, host *lab.Host, target string) string {
	t.Helper()
	listener, err := host.Listen()
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	pipe := func(to, from net.Conn) {
		defer to.Close()
		_, _ = io.Copy(to, from)
	}
	go func() {
		for {
			inside, err := listener.Accept()
			if err != nil {
				return
			}
			outside, err := net.Dial("tcp", target)
			if err != nil {
				inside.Close()
				continue
			}
			go pipe(inside, outside)
			go pipe(outside, inside)
		}
	}()
	return listener.Addr().String()
}
