package cli

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/sim/kube"
	"github.com/rollcall/rollcall/internal/sim/kubelet"
)

// TestStatusOnceAsAGate runs the whole pipeline, with nothing installed, on a
// cluster of two zones with three nodes each.
func TestStatusOnceAsAGate(t *testing.T) {
	server, err := kube.Start()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	var fleet kubelet.Fleet
	t.Cleanup(fleet.Close)
	var zoneB []*kubelet.Node
	for i, zone := range []string{"a", "a", "a", "b", "b", "b"} {
		name := fmt.Sprint("node-", i)
		machine, err := fleet.Add(name)
		if err != nil {
			t.Fatal(err)
		}
		node := kube.Node(name, machine.Address())
		node.Labels[corev1.LabelTopologyZone] = zone
		node.Status.DaemonEndpoints.KubeletEndpoint.Port = int32(machine.Kubelet.Port())
		if err := server.Apply(node); err != nil {
			t.Fatal(err)
		}
		if zone == "b" {
			zoneB = append(zoneB, machine)
		}
	}
	other, err := kube.Start()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(other.Close)
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	if err := kube.WriteKubeconfig(kubeconfig, map[string]*kube.Server{"prod": server, "staging": other}); err != nil {
		t.Fatal(err)
	}

	gate := func(code int, want string, flags ...string) {
		t.Helper()
		args := slices.Concat(strings.Fields("rollcall status --once --timeout 2m --fail-on warning --probe-allow-cidr "+kubelet.Loopback),
			[]string{"--kubeconfig", kubeconfig, "--context", "prod", "--proxy-port", fmt.Sprint(fleet.ProxyPort)}, flags)
		var out background
		if got := Main(t.Context(), args, nil, &out, &out); got != code || !regexp.MustCompile(want).MatchString(out.String()) {
			t.Fatalf("exit code %d, want %d and a match of %q in:\n%s", got, code, want, &out)
		}
	}
	gate(0, `6 nodes \(6 healthy\)`)

	for _, machine := range zoneB {
		machine.Kubelet.Kill()
	}
	gate(1, `(?s)\(1 critical.*ZoneDown +zone/b .*Next: rollcall get nodes --zone b --cluster prod `+
		`--once --probe-allow-cidr \S+ --kubeconfig \S+ --context prod --proxy-port \d+\n`, "--beacon-token", "s3cret")

	// With no cluster read there is no answer. With one of two, the other is a finding.
	server.Freeze()
	gate(2, `no cluster answered within --timeout|cannot read cluster "prod"`, "--timeout", "300ms")
	server.Close()
	gate(2, `cannot read cluster "prod"`)
	gate(1, `(?s)critical +WatchBroken.*Next: rollcall doctor .*--kubeconfig \S+ --context prod --context staging`, "--context", "staging")
}
