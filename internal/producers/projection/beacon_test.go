package projection

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/rollcall/rollcall/events"
)

const beaconMeta = `namespace: net, labels: {rollcall.dev/beacon: "true"}`

func TestNodeHasItsCurrentBeacon(t *testing.T) {
	const running = `
spec: {nodeName: one, containers: [{image: "r:1"}]}
status: {phase: Running, podIP: 192.0.2.1, conditions: [{type: Ready, status: "True"}]}`
	pod := func(name, meta, rest string) string {
		return "kind: Pod\nmetadata: {name: " + name + ", " + meta + "}" + rest
	}
	for name, c := range map[string]struct {
		pods []string
		want string
	}{
		"running":          {[]string{pod("a", beaconMeta, running)}, `{"beacon":{"pod":"a","image":"r:1","ip":"192.0.2.1","ready":true}}`},
		"without a label":  {[]string{pod("a", "namespace: net", running)}, `{}`},
		"in another place": {[]string{pod("a", `namespace: shop, labels: {rollcall.dev/beacon: "true"}`, running)}, `{}`},
		"being replaced": {[]string{
			pod("a", beaconMeta, "\nspec: {nodeName: one}\nstatus: {containerStatuses: [{state: {waiting: {reason: ContainerCreating}}}]}"),
			pod("b", beaconMeta+`, creationTimestamp: "2026-01-01T00:00:00Z", deletionTimestamp: "2026-01-02T00:00:00Z"`, running),
		}, `{"beacon":{"pod":"a","waiting":"ContainerCreating"}}`},
		"evicted": {
			[]string{pod("a", beaconMeta, "\nspec: {nodeName: one}\nstatus: {phase: Failed, reason: Evicted, podIP: 192.0.2.1}")},
			`{"beacon":{"pod":"a","waiting":"Evicted"}}`,
		},
		"on a full node": {[]string{pod("a", beaconMeta, `
spec: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchFields: [{values: [one]}]}]}}}}
status: {conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]}`)}, `{"beacon":{"pod":"a","waiting":"Unschedulable"}}`},
	} {
		state := NewState(Beacons("net"), nil)
		for _, object := range c.pods {
			putObject(t, state, object)
		}
		node := new(events.Node)
		pods := state.Tables()[0]
		pods.fold(node, pods.values("one"), nil)
		if got, _ := json.Marshal(node); string(got) != c.want {
			t.Errorf("%s: the node is %s, want %s", name, got, c.want)
		}
	}
}

func TestClusterSaysWhetherBeaconsAreListed(t *testing.T) {
	var changed []events.Kind
	state := NewState(Beacons("net"), func(kind events.Kind, _ string) { changed = append(changed, kind) })
	expect := func(want string) {
		t.Helper()
		if got := payloadJSON(state, events.KindCluster, events.Self); got != want || !slices.Contains(changed, events.KindCluster) {
			t.Errorf("after changes to %v the cluster is %s, want %s", changed, got, want)
		}
		changed = nil
	}
	service := func(spec string) string {
		return "kind: Service\nmetadata: {name: s, " + beaconMeta + "}\nspec: " + spec
	}

	state.Tables()[0].Fail(ErrDenied)
	expect(`{"beacons":{"namespace":"net","unlisted":"reading it is forbidden"}}`)
	state.Tables()[0].Replace(nil)
	expect(`{"beacons":{"namespace":"net"}}`)
	putObject(t, state, service(`{clusterIP: "2001:db8::1", ports: [{port: 53, protocol: UDP}, {port: 80}]}`))
	expect(`{"beacons":{"namespace":"net","service":"[2001:db8::1]:80"}}`)
	putObject(t, state, service(`{clusterIP: None, ports: [{port: 80}]}`))
	expect(`{"beacons":{"namespace":"net"}}`)
	state.Tables()[2].Replace(nil)
	expect(`{"beacons":{"namespace":"net","eventsListed":true}}`)
	state.Tables()[2].Fail(ErrDenied)
	expect(`{"beacons":{"namespace":"net"}}`)
}
