package main

import (
	"encoding/json"
	"time"

	"github.com/rollcall/rollcall/events"
)

// examples returns an event of each kind. Addresses are from a range that is
// reserved for documentation.
func examples() map[events.Kind]events.Event {
	since := time.Date(2026, 1, 31, 14, 0, 0, 0, time.UTC)
	down := events.Finding{Reason: "KubeletDown", Severity: events.SeverityCritical, Message: "The kubelet refuses connections.", Since: since}
	open := down
	open.Kind, open.Name = events.KindNode, "web-1"
	const check, machine = "healthChecks/global/web", "gce://shop/europe-west1-b/web-1"

	all := map[events.Kind]events.Event{}
	add := func(source, name string, data events.Payload) {
		cluster := "prod"
		if data.EventKind() == events.KindHorizon {
			cluster = events.Fleet
		}
		all[data.EventKind()] = events.Changed(source, cluster, name, data)
	}
	add("inventory", "web-1", events.Node{
		UID: "0b6f1d0e-6c1b-4f0a-9d55-3a1c2b7e8f90", Labels: map[string]string{"kubernetes.io/os": "linux"},
		Pool: "web", Zone: "europe-west1-b", ProviderID: machine, Ready: events.StatusTrue, KubeletVersion: "v1.34.3",
		Addresses: []events.Address{{Type: "InternalIP", Address: "192.0.2.11"}}, NoProbe: true,
	})
	add("inventory", "shop/web", events.Service{
		UID: "5d0c7a52-1e34-4b6d-8a7f-c2e9f1b04d63", Type: "NodePort",
		Ports: []events.ServicePort{{Protocol: "TCP", Port: 80, NodePort: 30080}},
	})
	add("inventory", "web", events.CheckSpec{Name: "web"})
	add("inventory", events.Self, events.Cluster{UID: "9e2a4c16-7b83-4d50-a1f6-0c5d8e3b7a24", Version: "v1.34.3"})
	add("inventory", "inventory", events.Sync{Kinds: []events.Kind{events.KindNode, events.KindService}, State: events.SyncSnapshot})
	add("rollcall/agent", "web-1", events.Runtime{State: events.RuntimeUp})
	add("rollcall/nodeprobe", "web-1", events.Probe{
		Verdict: events.VerdictUnhealthy, Reason: down.Reason, Message: down.Message, Since: since,
		UID: "0b6f1d0e-6c1b-4f0a-9d55-3a1c2b7e8f90", Address: "192.0.2.11", Result: events.Result{Findings: []events.Finding{down}},
	})
	add("rollcall/nodeprobe", events.Self, events.Prober{})
	add("rollcall/network", "web-1", events.Reach{
		Outcome: events.OutcomePass, Reason: "Reachable", Since: since, UID: "0b6f1d0e-6c1b-4f0a-9d55-3a1c2b7e8f90",
		Paths: []events.Path{{To: "web-2", Outcome: events.OutcomePass}, {To: "web-3", Outcome: events.OutcomeFail, Layer: events.LayerPod}},
	})
	add("rollcall/network", events.Self, events.Mesh{Worked: []string{"dns", "pod"}})
	add("rollcall/capability", events.Self, events.Capabilities{Capabilities: events.CapabilitySet{Version: "v1.34.3", Cloud: "gce", NodesHealthCheck: new(true)}})
	add("rollcall/healthcheck", check, events.HealthCheck{
		Name: "web", Collection: "healthChecks", Scope: "global", Owner: events.OwnerRollcall, State: events.CheckDrifted,
		Diff: []events.FieldDiff{{Field: "checkIntervalSec", Current: "30", Wanted: "8"}},
	})
	add("rollcall/instancegroup", "europe-west1-b/web", events.Group{Status: events.GroupReady, Min: 1, Target: 1, Max: 3, UpToDate: 1, Nodes: 1})
	add("rollcall/instancegroup", machine, events.Instance{Group: "europe-west1-b/web", Node: "web-1", Status: events.InstanceUpToDate})
	add("rollcall/triage", "node/web-1/KubeletDown", events.OpenFinding{Finding: open})
	add("rollcall/triage", "20260131-140000-5e1f0a", events.Incident{
		Kind: events.KindNode, Object: "web-1", Reason: down.Reason, Severity: down.Severity, Summary: down.Message,
		Opened: since, Wait: events.Wait{From: since}, Nodes: []string{"web-1"}, Pool: "web", Zone: "europe-west1-b",
	})
	add("rollcall/healthcheck", "healthcheck/"+check, events.Write{
		Action: "update", State: events.WriteDone,
		Before: json.RawMessage(`{"checkIntervalSec":30}`), After: json.RawMessage(`{"checkIntervalSec":8}`),
	})
	add("rollcall/instancegroup", "instancegroup/cluster/self", events.Failure{
		Role: "instancegroup", Key: "cluster/self", Attempts: 4, Error: "listing groups: permission denied", Since: since,
	})
	add("rollcall/cli", "healthcheck", events.Pause{Reason: "moving to a new load balancer"})
	add("rollcall/balancer", "shop/web", events.Balancer{State: events.BalancerServing, Message: "3 of 3 nodes pass its health check."})
	add("rollcall/cli", "maintenance", events.Silence{Name: "web-1", Until: since.Add(2 * time.Hour)})
	add("rollcall/triage", events.Self, events.ClusterConfig{
		Labels: map[string]string{"env": "prod"},
		Windows: []events.RecurringWindow{
			{Name: "patch-night", Days: []string{"Tue"}, Start: "02:00", Seconds: 7200, TimeZone: "Europe/Berlin"},
		},
	})
	add("rollcall/nodeprobe", "nodeprobe", events.Gap{Role: "nodeprobe", From: since.Add(-5 * time.Minute), To: since})
	add("rollcall/janitor", events.Self, events.Horizon{Time: since.AddDate(0, 0, -7)})
	return all
}
