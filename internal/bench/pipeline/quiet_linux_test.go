package pipeline

import (
	"context"
	"flag"
	"fmt"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/rollcall/rollcall/internal/app"
	"github.com/rollcall/rollcall/internal/e2e/binary"
	"github.com/rollcall/rollcall/internal/e2e/proc"
	"github.com/rollcall/rollcall/internal/retry"
	"github.com/rollcall/rollcall/internal/sim/gce"
	"github.com/rollcall/rollcall/internal/sim/kube"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/stream/streamtest"
)

var quietFor = flag.Duration("quiet", 5*time.Minute, "how long a quiet fleet is watched")

// BenchmarkQuiet runs every role on simulated API servers of the usual size in
// which nothing changes. Each cluster has a health check of ours in a simulated
// cloud. Probing is off: the default guard refuses the nodes' loopback addresses.
func BenchmarkQuiet(b *testing.B) {
	cloud := gce.New()
	cloudAPI := httptest.NewServer(cloud)
	b.Cleanup(cloudAPI.Close)
	servers := map[string]*kube.Server{}
	for c := range clusters {
		server := simulate(b, nodesPerCluster)
		servers[clusterName(c)] = server
		for n := range servicesPerCluster {
			service := kube.Service("shop", fmt.Sprint("s", n))
			if n == 0 {
				service.Annotations = map[string]string{"rollcall.dev/health-check": "{}"}
			}
			must(b, server.Apply(service))
		}
	}

	s, url := newStream(b)
	page := binary.Start(b, "run", "--nats-url", url, "--listen", "127.0.0.1:0", "--kubeconfig", kubeconfig(b, servers), "--all-contexts",
		"--cloud", "gce", "--gce-endpoint", cloudAPI.URL+gce.Path, "--gce-project", "shop", "--gce-qps", "200", "--allow-write", "healthchecks",
	).WaitFor(`"url":"(\S+?)"`)[1]
	proc.Eventually(b, func() error {
		if n := len(cloud.Checks()); n < clusters {
			return fmt.Errorf("%d checks exist", n)
		}
		return nil
	})
	writes := len(cloud.Writes())
	idle(b, s, page, clusters, *quietFor)
	b.ReportMetric(float64(len(cloud.Writes())-writes), "cloud-writes")
}

// BenchmarkQuietWorkers is the same fleet with only the workers, and no cloud.
func BenchmarkQuietWorkers(b *testing.B) {
	s, url := newStream(b)
	fill(b, s, clusters)
	p := binary.Start(b, slices.Concat([]string{"run", "--nats-url", url, "--listen", "127.0.0.1:0"}, app.ComputingRoles())...)
	idle(b, s, p.WaitFor(`"url":"(\S+?)"`)[1], clusters, *quietFor)
}

// BenchmarkRenewals runs every role on one cluster of 5,000 nodes, each of which
// renews its Lease every 10 s as a kubelet does.
func BenchmarkRenewals(b *testing.B) {
	const nodes = 5000
	server := simulate(b, nodes)
	renew := func(n int) error { return server.Apply(kube.Lease(fmt.Sprint("node-", n%nodes), time.Now(), 40)) }
	for n := range nodes {
		must(b, renew(n))
	}
	streamtest.Go(b, func(ctx context.Context) error {
		began := time.Now()
		for n := 0; retry.Sleep(ctx, time.Until(began.Add(time.Duration(n)*10*time.Second/nodes))); n++ {
			if err := renew(n); err != nil {
				return err
			}
		}
		return nil
	})
	s, url := newStream(b)
	p := binary.Start(b, "run", "--nats-url", url, "--listen", "127.0.0.1:0", "--kubeconfig", kubeconfig(b, map[string]*kube.Server{"c": server}), "--all-contexts")
	idle(b, s, p.WaitFor(`"url":"(\S+?)"`)[1], 1, 30*time.Second)
}

// simulate starts an API server with some Nodes.
func simulate(b *testing.B, nodes int) *kube.Server {
	server, err := kube.Start()
	must(b, err)
	b.Cleanup(server.Close)
	for n := range nodes {
		must(b, server.Apply(kube.Node(fmt.Sprint("node-", n), fmt.Sprintf("127.1.%d.%d", n/250, n%250+1))))
	}
	return server
}

func kubeconfig(b *testing.B, servers map[string]*kube.Server) string {
	path := filepath.Join(b.TempDir(), "kubeconfig")
	must(b, kube.WriteKubeconfig(path, servers))
	return path
}

// idle measures for a while what the process at page does once it has settled.
func idle(b *testing.B, s *stream.Stream, page string, clusters int, length time.Duration) {
	settle(b, s, clusters, 10*time.Second)
	cpu := func() float64 {
		metrics, err := binary.Metrics(page)
		must(b, err)
		return metrics["process_cpu_seconds_total"]
	}
	for b.Loop() {
		events, seconds := lastSequence(b, s), cpu()
		retry.Sleep(b.Context(), length)
		b.ReportMetric(100*(cpu()-seconds)/length.Seconds(), "%-of-a-core")
		b.ReportMetric(float64(lastSequence(b, s)-events), "stream-writes")
	}
}
