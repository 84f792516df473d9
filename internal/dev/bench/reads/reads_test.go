//go:build unix

// Package reads times the read commands against a whole-fleet replay.
//
//	go test -run '^$' -bench . -benchtime 5x ./internal/dev/bench/reads
//
// The stream holds 170,700 objects, one version each. docs/performance.md has the main
// figures. The trial "status" asks triage for a summary of each cluster. The trial
// "gather" reads and decodes everything, as status does while triage is down. As medians
// of three runs, the bare read took 0.87 s, status 0.13 s and gather 2.4 s.
package reads

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/adapters/providerid"
	"github.com/rollcall/rollcall/internal/cli"
	"github.com/rollcall/rollcall/internal/dev/e2e/binary"
	"github.com/rollcall/rollcall/internal/dev/eventually"
	"github.com/rollcall/rollcall/internal/pool/lease"
	"github.com/rollcall/rollcall/internal/pool/roster"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/stream/streamtest"
)

const (
	clusters           = 100
	nodesPerCluster    = 500
	servicesPerCluster = 100
	groupsPerCluster   = 5
)

// BenchmarkReads runs each command, from parsing its flags to its last byte of
// output, in turn with two baselines: a replay into a view that decodes every
// event, as a process with all roles does at its start, and the bare reading of
// the same messages. It reports medians and their ratios.
func BenchmarkReads(b *testing.B) {
	url := streamtest.Server(b)
	s := streamtest.Connect(b, stream.Options{URL: url})
	fill(b, s)
	holdLeases(b, s)
	binary.Start(b, "run", "triage", "--nats-url", url, "--listen", "127.0.0.1:0")
	eventually.True(b, "triage to publish a finding in every cluster", func() bool {
		v, err := s.Snapshot(b.Context(), stream.Scope{Kinds: []events.Kind{events.KindFinding}})
		return err == nil && len(v.Clusters()) == clusters
	})

	replay := func(decode bool) func() {
		return func() {
			v, err := s.Snapshot(b.Context(), stream.Scope{})
			if err != nil {
				b.Fatal(err)
			}
			for _, name := range v.Clusters() {
				for _, kind := range v.Cluster(name).Kinds() {
					for _, record := range v.Cluster(name).List(kind) {
						if decode && record.Source() == "" {
							b.Fatalf("%s is invalid", record.Ref)
						}
					}
				}
			}
		}
	}
	command := func(line, want string) func() {
		return func() {
			var out strings.Builder
			args := append(strings.Fields("rollcall "+line), "--nats-url", url)
			if code := cli.Main(b.Context(), args, nil, &out, io.Discard); code != 0 || !strings.Contains(out.String(), want) {
				b.Fatalf("%s gave exit code %d and no %q:\n%.2000s", line, code, want, &out)
			}
		}
	}
	trials := []struct {
		name  string
		run   func()
		times []time.Duration
	}{
		{name: "replay", run: replay(true)},
		{name: "read", run: replay(false)},
		{name: "get", run: command("get nodes --cluster c42", "c42-node-499")},
		{name: "explain", run: command("explain node c42-node-7", "KubeletDown")},
		{name: "status", run: command("status", "100 clusters, 50000 nodes (49900 healthy, 100 unhealthy), 100 findings")},
		{name: "gather", run: command("get clusters", "c99")}, // what status does while triage is down
	}
	for b.Loop() {
		for i := range trials {
			runtime.GC() // no trial pays for the garbage of the one before
			began := time.Now()
			trials[i].run()
			trials[i].times = append(trials[i].times, time.Since(began))
		}
	}

	median := func(i int) float64 {
		slices.Sort(trials[i].times)
		return trials[i].times[len(trials[i].times)/2].Seconds()
	}
	for i, trial := range trials {
		b.ReportMetric(1000*median(i), trial.name+"-ms")
		if i > 1 {
			b.ReportMetric(median(i)/median(0), trial.name+"/replay")
			b.ReportMetric(median(i)/median(1), trial.name+"/read")
		}
	}
}

func clusterName(i int) string { return fmt.Sprint("c", i) }

// fill publishes the fleet with its clusters interleaved, as live ones are.
func fill(b *testing.B, s *stream.Stream) {
	put := func(cluster, name string, data events.Payload) {
		event := events.Changed("bench", cluster, name, data)
		body, err := event.MarshalJSON()
		if err == nil {
			_, err = s.JetStream().PublishAsync(event.Subject(), body, jetstream.WithStallWait(time.Minute))
		}
		if err != nil {
			b.Fatal(err)
		}
	}
	for n := range nodesPerCluster {
		for c := range clusters {
			cluster := clusterName(c)
			putNode(put, cluster, n)
			if n < servicesPerCluster {
				putService(put, cluster, n)
			}
			if n < groupsPerCluster {
				put(cluster, fmt.Sprint("us-east1-b/pool-", n), events.Group{Status: events.GroupReady, Target: 100, Max: 200, UpToDate: 100, Nodes: 100})
			}
			if n == 0 {
				put(cluster, events.Self, events.Cluster{UID: uuid.NewString(), Version: "v1.34.3"})
				put(cluster, "watch", events.Sync{Kinds: []events.Kind{events.KindNode, events.KindService}, State: events.SyncWatched})
			}
		}
	}
	<-s.JetStream().PublishAsyncComplete()
}

func putNode(put func(string, string, events.Payload), cluster string, n int) {
	name, pool := fmt.Sprint(cluster, "-node-", n), fmt.Sprint("pool-", n%groupsPerCluster)
	address, now := fmt.Sprintf("127.1.%d.%d", n/250, n%250+1), time.Now()
	node := events.Node{
		UID: uuid.NewString(), BootID: uuid.NewString(), Created: now, Pool: pool, Zone: "us-east1-b", ProviderID: "gce://shop/us-east1-b/" + name,
		Labels: map[string]string{
			"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64", "cloud.google.com/gke-nodepool": pool,
			"topology.kubernetes.io/zone": "us-east1-b", "topology.kubernetes.io/region": "us-east1", "node.kubernetes.io/instance-type": "n2-standard-8",
		},
		Addresses: []events.Address{{Type: "InternalIP", Address: address}, {Type: "Hostname", Address: name}},
		Ready:     events.StatusTrue, Lease: events.LeaseFresh, KubeletVersion: "v1.34.3", ContainerRuntime: "containerd://2.1.4",
		Conditions: []events.Condition{{Type: "Ready", Status: events.StatusTrue, Reason: "KubeletReady", Message: "kubelet is posting ready status", Since: now}},
	}
	probe := events.Probe{
		Verdict: events.VerdictHealthy, Reason: "Serving", Message: "The kubelet and kube-proxy answer.", Since: now,
		UID: node.UID, BootID: node.BootID, Address: address, Proxy: events.ProxyServing,
		Kubelet: events.ProbePart{Outcome: events.OutcomePass, Reason: "Serving"}, KubeProxy: events.ProbePart{Outcome: events.OutcomePass},
	}
	if n == 7 {
		probe.Verdict, probe.Reason = events.VerdictUnhealthy, "KubeletDown"
		probe.Findings = []events.Finding{{Kind: events.KindNode, Reason: probe.Reason, Severity: events.SeverityCritical}}
	}
	put(cluster, name, node)
	put(cluster, name, probe)
	put(cluster, providerid.Key(node.ProviderID), events.Instance{
		ID: name, Group: "us-east1-b/" + pool, Node: name, NodeUID: node.UID, Status: events.InstanceUpToDate, Reason: "Current",
		MachineType: "n2-standard-8", InternalIP: address, Zone: node.Zone, State: events.StateRunning, Verdict: probe.Verdict,
	})
}

func putService(put func(string, string, events.Payload), cluster string, n int) {
	name, check := fmt.Sprint("shop/web-", n), fmt.Sprint("rc-shop-web-", n)
	put(cluster, name, events.Service{UID: uuid.NewString(), Type: "LoadBalancer", Ports: []events.ServicePort{{Port: 443, NodePort: 30000 + n}}})
	put(cluster, "healthChecks/global/"+check, events.HealthCheck{
		Name: check, Collection: "healthChecks", Scope: "global", Services: []string{name}, Owner: events.OwnerRollcall, State: events.CheckInSync,
	})
}

// holdLeases runs a member of each role but triage, which only holds its leases.
func holdLeases(b *testing.B, s *stream.Stream) {
	var names []string
	for c := range clusters {
		names = append(names, clusterName(c))
	}
	slices.Sort(names)
	table := lease.NewTable(s, nil)
	streamtest.Go(b, table.Run)
	for _, role := range []string{"watch", "nodeprobe", "instancegroup", "healthcheck"} {
		streamtest.Go(b, lease.NewHolder(table, lease.Options{
			Role: role, Clusters: func() []string { return names },
			Serve: func(ctx context.Context, share *lease.Share) { share.SetFresh(true); <-ctx.Done() },
		}).Run)
	}
	eventually.True(b, "every role to be fresh in every cluster", func() bool {
		members := table.Roster()
		return len(members.Members) == 4 && !slices.ContainsFunc(members.Members, func(m roster.Entry) bool { return len(m.Fresh) < clusters })
	})
}
