package projection

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rollcall/rollcall/events"
)

func TestMachinesFoldIntoTheirNodes(t *testing.T) {
	const (
		node = `{kind: Node, metadata: {name: one, annotations: {cluster.x-k8s.io/owner-name: web-x7}}, spec: {providerID: "aws:///z/i-1"}}`
		capi = `{kind: Machine, metadata: {name: m, namespace: ns, labels: {cluster.x-k8s.io/deployment-name: web}}, spec: {clusterName: c, providerID: "aws:////%s"},
  status: {nodeRef: {name: one}, %s}}`
		claim = `{kind: NodeClaim, metadata: {name: m, labels: {karpenter.sh/nodepool: spot}}, status: {nodeName: one, providerID: "aws:///z/i-1", conditions: [%s]}}`
	)
	for want, object := range map[string]string{
		"spot True AMIDrift": fmt.Sprintf(claim, `{type: Drifted, status: "True", reason: AMIDrift}`),
		"spot False ":        fmt.Sprintf(claim, ``),
		"spot  ":             fmt.Sprintf(claim, `{type: Drifted, status: Unknown}`),
		"web True Old":       fmt.Sprintf(capi, "i-1", `conditions: [{type: UpToDate, status: "False", reason: Old}]`),
		"web False ":         fmt.Sprintf(capi, "i-1", `v1beta2: {conditions: [{type: UpToDate, status: "True"}]}`),
		"web  ":              fmt.Sprintf(capi, "i-1", `conditions: []`),
		"web-x7":             fmt.Sprintf(capi, "i-2", `conditions: []`), // another cluster's Node of the same name
	} {
		payload, _ := stateOf(t, nil, node, object).Payload(events.KindNode, "one")
		n := payload.(*events.Node)
		got := n.Pool
		if n.Machine != nil {
			got += fmt.Sprint(" ", n.Machine.Outdated, " ", n.Machine.Reason)
		}
		if got != want {
			t.Errorf("got %q, want %q, from %s", got, want, object)
		}
	}
}

func TestPendingMachinesAndBudgetsFoldIntoTheCluster(t *testing.T) {
	payload, _ := stateOf(t, nil,
		`{kind: NodeClaim, metadata: {name: stuck}, status: {conditions: [{type: Launched, status: Unknown, message: no capacity}]}}`,
		`{kind: NodeClaim, metadata: {name: joined}, status: {nodeName: one}}`,
		`{kind: NodeClaim, metadata: {name: leaving, deletionTimestamp: "2026-01-01T00:00:00Z"}}`,
		`{kind: PodDisruptionBudget, metadata: {name: db, namespace: shop}, status: {expectedPods: 1}}`,
		`{kind: PodDisruptionBudget, metadata: {name: web, namespace: shop}, status: {expectedPods: 3, disruptionsAllowed: 1}}`,
		`{kind: PodDisruptionBudget, metadata: {name: unused, namespace: shop}}`,
	).Payload(events.KindCluster, events.Self)
	c := payload.(*events.Cluster)
	if diff := cmp.Diff([]events.Machine{{Kind: "NodeClaim", Name: "stuck", Problem: "no capacity"}}, c.PendingMachines) +
		cmp.Diff([]string{"shop/db"}, c.BlockingBudgets); diff != "" {
		t.Error(diff)
	}
}

func TestMachinePoolSaysNothingOfCurrency(t *testing.T) {
	for _, status := range []string{"True", "False"} {
		payload, _ := stateOf(t, nil, `{kind: Node, metadata: {name: one}, spec: {providerID: "x://1"}}`,
			`{kind: Machine, metadata: {name: m, labels: {cluster.x-k8s.io/pool-name: batch}}, spec: {providerID: "x://1"},
  status: {nodeRef: {name: one}, conditions: [{type: UpToDate, status: "`+status+`"}]}}`).Payload(events.KindNode, "one")
		if n := payload.(*events.Node); n.Pool != "batch" || n.Machine.Outdated != "" {
			t.Errorf("UpToDate=%s gives pool %q and %+v", status, n.Pool, n.Machine)
		}
	}
}

func TestPoolsThatNoLabelNames(t *testing.T) {
	owned := func(kind, name string) map[string]string {
		return map[string]string{"cluster.x-k8s.io/owner-kind": kind, "cluster.x-k8s.io/owner-name": name}
	}
	for want, annotations := range map[string]map[string]string{
		"shop-md-1":    owned("MachineSet", "shop-md-1-q8z2w"),
		"shop-md-2":    owned("MachineSet", "shop-md-2-6d8b9f7c5cxk2p4"),
		"shop-workers": owned("MachineSet", "shop-workers"),
		"shop-b7k2q":   owned("KubeadmControlPlane", "shop-b7k2q"),
		"worker-gpu":   {"machineconfiguration.openshift.io/desiredConfig": "rendered-worker-gpu-0a1b2c3d4e5f60718293a4b5c6d7e8f9"},
	} {
		if got := poolOf(nil, annotations); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestMachineConfigPoolsFoldIntoTheCluster(t *testing.T) {
	payload, _ := stateOf(t, nil,
		`{kind: MachineConfigPool, metadata: {name: infra}, spec: {configuration: {name: rendered-infra-2}}}`,
		`{kind: MachineConfigPool, metadata: {name: unrendered}}`,
	).Payload(events.KindCluster, events.Self)
	if diff := cmp.Diff(map[string]string{"infra": "rendered-infra-2"}, payload.(*events.Cluster).MachineConfigs); diff != "" {
		t.Error(diff)
	}
}

func TestAMachineMovesFromTheClusterToItsNode(t *testing.T) {
	changed := map[string]bool{}
	state := NewState(rollouts(), func(kind events.Kind, name string) { changed[string(kind)+" "+name] = true })
	claims := state.Tables()[0]
	for _, step := range []struct {
		node    string
		pending int
		changed map[string]bool
	}{
		{"", 1, map[string]bool{"cluster self": true}},
		{"self", 0, map[string]bool{"cluster self": true, "node self": true}},
	} {
		clear(changed)
		_, item, err := claims.Trim(fmt.Appendf(nil, `{"metadata": {"name": "m"}, "status": {"nodeName": %q}}`, step.node))
		if err != nil {
			t.Fatal(err)
		}
		claims.Put(item)
		payload, _ := state.Payload(events.KindCluster, events.Self)
		if pending := payload.(*events.Cluster).PendingMachines; len(pending) != step.pending || !cmp.Equal(changed, step.changed) {
			t.Errorf("with the node %q, %v are pending and %v changed", step.node, pending, changed)
		}
	}
}

func TestNothingIsReadTwice(t *testing.T) {
	read := map[string]bool{}
	for _, r := range Resources() {
		request := fmt.Sprint(r.API, " ", r.Namespace, "/", r.Name, " ", r.LabelSelector)
		if read[request] {
			t.Errorf("%s is read twice", request)
		}
		read[request] = true
	}
}
