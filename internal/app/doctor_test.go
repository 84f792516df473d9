package app_test

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/adapters/beacon"
	"github.com/rollcall/rollcall/internal/app"
	"github.com/rollcall/rollcall/internal/app/config"
	"github.com/rollcall/rollcall/internal/app/doctor"
	"github.com/rollcall/rollcall/internal/ports/beacons"
	"github.com/rollcall/rollcall/internal/sim/aws"
	"github.com/rollcall/rollcall/internal/sim/gce"
	"github.com/rollcall/rollcall/internal/sim/kube"
	"github.com/rollcall/rollcall/internal/sim/kubelet"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/stream/streamtest"
)

type outcomes = map[string]doctor.Result

// examine runs the doctor, and compares some of its checks. Whatever is not well
// must come with a fix.
func examine(t *testing.T, want outcomes, flags ...string) {
	t.Helper()
	cfg := config.New()
	defaults := []string{"--data-dir", t.TempDir(), "--kubeconfig", filepath.Join(t.TempDir(), "absent")}
	if err := cfg.Flags().Parse(append(defaults, flags...)); err != nil {
		t.Fatal(err)
	}
	got := map[string]doctor.Check{}
	for _, check := range app.Doctor(t.Context(), cfg) {
		got[check.Name] = check
		if unwell := check.Result == doctor.Failed || check.Result == doctor.Warning; unwell != (check.Fix != "") || strings.Contains(check.Message, "s3cret") {
			t.Errorf("%v: %+v", flags, check)
		}
	}
	for name, result := range want {
		if got[name].Result != result {
			t.Errorf("%v: %s is %+v, want %s", flags, name, got[name], result)
		}
	}
}

func TestDoctorOnTheStream(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	examine(t, outcomes{"data folder": doctor.Failed, "kubeconfig": doctor.Failed, "notifications": doctor.Failed},
		"--data-dir", filepath.Join(file, "below"), "--notify-slack", "hooks/s3cret")

	plain, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: -1, NoLog: true, NoSigs: true, Authorization: "right"})
	if err != nil {
		t.Fatal(err)
	}
	go plain.Start()
	t.Cleanup(plain.Shutdown)
	if !plain.ReadyForConnections(time.Minute) {
		t.Fatal("the server did not start")
	}
	examine(t, outcomes{"NATS": doctor.Failed}, "--nats-url", plain.ClientURL(), "--nats-token", "s3cret")
	examine(t, outcomes{"NATS": doctor.OK, "JetStream": doctor.Failed}, "--nats-url", plain.ClientURL(), "--nats-token", "right")

	url := streamtest.Server(t)
	examine(t, outcomes{"JetStream": doctor.OK, "stream space": doctor.OK, "stream replicas": doctor.Failed}, "--nats-url", url, "--stream-replicas", "3")
	s := streamtest.Connect(t, stream.Options{URL: url, MaxBytes: 100_000})
	streamtest.Publish(t, s, events.Changed("test", "prod", events.Self, events.Cluster{DisplayName: strings.Repeat("x", 97_000)}))
	examine(t, outcomes{"stream space": doctor.Failed, "stream replicas": doctor.OK, "consumers": doctor.OK, "heartbeats": doctor.OK}, "--nats-url", url)
}

func TestDoctorOnNodesAndCloud(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	api, err := kube.Start()
	must(err)
	t.Cleanup(api.Close)
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	must(kube.WriteKubeconfig(kubeconfig, map[string]*kube.Server{"prod": api}))

	var fleet kubelet.Fleet
	t.Cleanup(fleet.Close)
	var machines []*kubelet.Node
	for _, name := range []string{"a", "b"} {
		machine, err := fleet.Add(name)
		must(err)
		node := kube.Node(name, machine.Address())
		node.Spec.ProviderID, node.Status.DaemonEndpoints.KubeletEndpoint.Port = "gce://shop/us-east1-b/"+name, int32(machine.Kubelet.Port())
		must(api.Apply(node))
		machines = append(machines, machine)
	}
	const route = "route to kubelets"
	examine(t, outcomes{"kubeconfig": doctor.OK, route: doctor.Failed, "gce writes": doctor.Failed}, "--kubeconfig", kubeconfig, "--allow-write", "repair")
	if machines[0].Kubelet.Connections() > 0 {
		t.Error("an address that the guard refuses was dialled")
	}

	compute := gce.New()
	endpoint := httptest.NewServer(compute)
	t.Cleanup(endpoint.Close)
	flags := []string{
		"--kubeconfig", kubeconfig, "--probe-allow-cidr", "127.0.0.0/8", "--probe-timeout", "1m", "--proxy-port", fmt.Sprint(fleet.ProxyPort),
		"--cloud", "gce", "--gce-endpoint", endpoint.URL + gce.Path,
	}
	examine(t, outcomes{route: doctor.OK, "route to kube-proxy": doctor.OK, "gce shop instance groups": doctor.OK, "gce shop firewall rules": doctor.OK}, flags...)

	machines[0].Kill()
	compute.Inject(gce.Always("firewalls", gce.Denied))
	examine(t, outcomes{route: doctor.Warning, "gce shop healthChecks": doctor.OK, "gce shop firewall rules": doctor.Failed}, flags...)
	machines[1].Kill()
	examine(t, outcomes{route: doctor.Failed}, flags...)

	// The worker lists groups without their templates, but then knows less of them.
	compute.PutGroup(gce.Group{Project: "shop", Name: "web", Location: "us-east1-b", Templates: []string{"web-v1"}})
	examine(t, outcomes{"gce shop instance groups": doctor.OK}, flags...)
	compute.Inject(gce.Always("instanceTemplates", gce.Denied))
	examine(t, outcomes{"gce shop instance groups": doctor.Failed}, flags...)

	must(errors.Join(api.Delete("nodes", "a"), api.Delete("nodes", "b")))
	t.Setenv("AWS_ACCESS_KEY_ID", "fake")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "fake")
	amazon := httptest.NewServer(new(aws.Server))
	t.Cleanup(amazon.Close)
	denying := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }))
	t.Cleanup(denying.Close)
	const subscription = "00000000-0000-0000-0000-000000000001"
	flags = []string{"--kubeconfig", kubeconfig, "--cloud", "aws,azure", "--aws-endpoint", amazon.URL, "--azure-endpoint", denying.URL}
	examine(t, outcomes{"aws": doctor.Skipped, "azure": doctor.Skipped}, flags...)
	examine(t, outcomes{"aws eu-west-1 instance groups": doctor.OK, "azure " + subscription + " instance groups": doctor.Failed},
		append(flags, "--aws-region", "eu-west-1", "--azure-subscription", subscription)...)

	if writes := compute.Writes(); len(writes) > 0 {
		t.Errorf("the doctor wrote %v", writes)
	}
}

func TestDoctorOnBeacons(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	api, err := kube.Start()
	must(err)
	t.Cleanup(api.Close)
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	must(kube.WriteKubeconfig(kubeconfig, map[string]*kube.Server{"prod": api}))
	flags := []string{"--kubeconfig", kubeconfig, "--beacon-namespace", "net", "--probe-allow-cidr", "127.0.0.0/8"}
	examine(t, outcomes{"beacons": doctor.Failed}, flags...)

	// The port is fixed, so the beacon takes an address of its own.
	address := netip.AddrFrom4([4]byte{127, 77, byte(os.Getpid() >> 8), byte(os.Getpid())})
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", netip.AddrPortFrom(address, beacons.Port).String())
	if err != nil {
		t.Skipf("this system has only one loopback address: %v", err)
	}
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() { beacon.New(beacon.Options{Node: "a", Token: "s3cret"}).Run(t.Context(), listener) })
	addPod := func(node string) {
		must(api.Apply(fmt.Sprintf(`{"apiVersion": "v1", "kind": "Pod", "spec": {"nodeName": %q}, "status": {"phase": "Running", "podIP": "%s"},
			"metadata": {"namespace": "net", "name": %[1]q, "labels": {"rollcall.dev/beacon": "true"}}}`, node, address)))
	}
	addPod("a")

	const route = "route to beacons"
	examine(t, outcomes{"beacons": doctor.OK, "beacons' Service": doctor.Warning, route: doctor.Failed}, flags...)
	examine(t, outcomes{route: doctor.Failed}, append(flags, "--beacon-token", "wrong")...)
	examine(t, outcomes{route: doctor.OK}, append(flags, "--beacon-token", "s3cret")...)
	addPod("b") // whose address has passed to a's beacon
	examine(t, outcomes{route: doctor.Warning}, append(flags, "--beacon-token", "s3cret")...)
}
