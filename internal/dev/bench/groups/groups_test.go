//go:build unix

package groups

import (
	"errors"
	"fmt"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/api/compute/v1"
	"google.golang.org/api/option"

	"github.com/rollcall/rollcall/events"
	adapter "github.com/rollcall/rollcall/internal/adapters/gce"
	"github.com/rollcall/rollcall/internal/dev/e2e/binary"
	"github.com/rollcall/rollcall/internal/dev/eventually"
	"github.com/rollcall/rollcall/internal/pool/workertest"
	"github.com/rollcall/rollcall/internal/ports/groups"
	"github.com/rollcall/rollcall/internal/sim/gce"
	"github.com/rollcall/rollcall/internal/sim/kube"
	"github.com/rollcall/rollcall/workers/instancegroup"
)

const (
	zone      = "us-east1-b"
	groupSize = 100
)

// project returns a simulated project with groups of 100 VMs, and the VMs' names.
func project(groups int) (*gce.Server, []string) {
	cloud := gce.New()
	var names []string
	for i := range groups {
		g := gce.Group{Project: "p", Location: zone, Name: fmt.Sprint("pool", i), Cluster: "bench", Templates: []string{fmt.Sprint("template", i)}}
		for j := range groupSize {
			g.VMs = append(g.VMs, gce.VM{Name: fmt.Sprint(g.Name, "-", j)})
			names = append(names, g.VMs[j].Name)
		}
		cloud.PutGroup(g)
	}
	return cloud, names
}

func providerID(name string) string { return "gce://p/" + zone + "/" + name }

// firstPass runs a worker whose cluster has a Node for each name.
func firstPass(b *testing.B, cloud *gce.Server, names []string) {
	lister := adapter.New(adapter.Config{Endpoint: "http://127.0.0.1" + gce.Path, HTTPClient: cloud.Client()}).Groups()
	h := workertest.New(b, instancegroup.New(func(string) instancegroup.Config {
		return instancegroup.Config{Sources: []groups.Source{{Name: "gce", Cloud: lister}}, Resync: time.Hour}
	}))
	for _, name := range names {
		h.Put(name, events.Node{ProviderID: providerID(name)})
	}
	h.Sync(events.KindNode)
	h.Settle()
	if written := len(h.Published()); written != len(names)+len(names)/groupSize {
		b.Fatalf("%d VMs gave %d results", len(names), written)
	}
}

// BenchmarkListing counts the calls for 5,000 VMs in 50 groups. The baseline is
// only the part of kops' listing that gets each VM.
func BenchmarkListing(b *testing.B) {
	for b.Loop() {
		cloud, names := project(50)
		firstPass(b, cloud, names)
		ours := len(cloud.Calls())

		cloud.ResetCalls()
		service, err := compute.NewService(b.Context(), option.WithEndpoint("http://127.0.0.1"+gce.Path), option.WithHTTPClient(cloud.Client()))
		if err != nil {
			b.Fatal(err)
		}
		for _, name := range names {
			if _, err := service.Instances.Get("p", zone, name).Do(); err != nil {
				b.Fatal(err)
			}
		}
		baseline := len(cloud.Calls())
		b.ReportMetric(float64(ours), "calls")
		b.ReportMetric(float64(baseline), "baseline-calls")
		b.ReportMetric(float64(baseline)/float64(ours), "x-fewer")
	}
}

// BenchmarkSharedProject counts the calls of one quiet resync of 20 clusters in one
// project, each a group of 100 VMs. In the baseline each cluster has a client of its own.
func BenchmarkSharedProject(b *testing.B) {
	for b.Loop() {
		b.ReportMetric(float64(resyncProject(b, true)), "calls")
		b.ReportMetric(float64(resyncProject(b, false)), "baseline-calls")
	}
}

func resyncProject(b *testing.B, share bool) (calls int) {
	const clusters, resync = 20, 10 * time.Second
	cloud := gce.New()
	config := adapter.Config{Endpoint: "http://127.0.0.1" + gce.Path, HTTPClient: cloud.Client()}
	client := adapter.New(config)
	var fleet []*workertest.Harness
	for c := range clusters {
		if !share {
			client = adapter.New(config)
		}
		source := groups.Source{Name: "gce", Cloud: client.Groups()}
		h := workertest.New(b, instancegroup.New(func(string) instancegroup.Config {
			return instancegroup.Config{Sources: []groups.Source{source}, Resync: resync}
		}))
		name := fmt.Sprint("cluster", c)
		g := gce.Group{Project: "p", Location: zone, Name: name, Cluster: name, Templates: []string{name}}
		for n := range groupSize {
			g.VMs = append(g.VMs, gce.VM{Name: fmt.Sprint(name, "-", n)})
			h.Put(g.VMs[n].Name, events.Node{ProviderID: providerID(g.VMs[n].Name)})
		}
		cloud.PutGroup(g)
		h.Sync(events.KindNode)
		fleet = append(fleet, h)
	}
	for _, h := range fleet {
		h.Settle()
	}
	time.Sleep(resync)
	cloud.ResetCalls()
	for _, h := range fleet {
		h.Settle()
	}
	return len(cloud.Calls())
}

// BenchmarkBurst has 1,000 new VMs join a cluster of 1,000, through the binary.
// The first listing has not seen them.
func BenchmarkBurst(b *testing.B) {
	for b.Loop() {
		burst(b)
	}
}

func burst(b *testing.B) {
	const before = 1000
	cloud, names := project(before / groupSize)
	server := httptest.NewServer(cloud)
	defer server.Close()
	cluster, err := kube.Start()
	if err != nil {
		b.Fatal(err)
	}
	defer cluster.Close()
	join := func(names ...string) {
		for _, name := range names {
			node := kube.Node(name, "127.0.0.2")
			node.Spec.ProviderID = providerID(name)
			err = errors.Join(err, cluster.Apply(node))
		}
		if err != nil {
			b.Fatal(err)
		}
	}
	dir, kubeconfig := b.TempDir(), filepath.Join(b.TempDir(), "kubeconfig")
	err = kube.WriteKubeconfig(kubeconfig, map[string]*kube.Server{"bench": cluster})
	join(names...)
	defer binary.Start(b, "run", "watch", "instancegroup", "--data-dir", dir, "--listen", "127.0.0.1:0", "--kubeconfig", kubeconfig,
		"--cloud", "gce", "--gce-endpoint", server.URL+gce.Path).Stop()

	// settled returns how many results of a kind have been written, once all Nodes count.
	settled := func(nodes int, kind string) int {
		eventually.NoError(b, func() error {
			groups, err := binary.Items[events.Group](b, "groups", "--data-dir", dir)
			joined := 0
			for _, g := range groups {
				if g.Cloud != "" {
					joined += g.Nodes
				}
			}
			if joined != nodes {
				return errors.Join(err, fmt.Errorf("%d of %d have joined", joined, nodes))
			}
			return nil
		})
		return strings.Count(binary.Run(b, "events", "--kind", kind, "--since", "1h", "-o", "json", "--data-dir", dir).Stdout, "\n")
	}
	instances, groups := settled(before, "instance"), settled(before, "group")

	cloud.ResetCalls()
	surge := gce.Group{Project: "p", Location: zone, Name: "surge", Cluster: "bench", Templates: []string{"template0"}}
	for i := range 1000 {
		surge.VMs = append(surge.VMs, gce.VM{Name: fmt.Sprint("surge-", i)})
	}
	cloud.PutGroup(surge)
	for _, vm := range surge.VMs {
		join(vm.Name)
	}
	b.ReportMetric(float64(settled(before+1000, "instance")-instances), "instance-writes")
	b.ReportMetric(float64(settled(before+1000, "group")-groups), "group-writes")
	listings := 0
	for _, c := range cloud.Calls() {
		if c.Resource == "instanceGroupManagers" && c.Verb == "aggregatedList" {
			listings++
		}
	}
	b.ReportMetric(float64(listings), "listings")
}
