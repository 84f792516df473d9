package pipeline

import (
	"context"
	"encoding/pem"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/app"
	"github.com/rollcall/rollcall/internal/dev/e2e/binary"
	"github.com/rollcall/rollcall/internal/dev/e2e/proc"
	"github.com/rollcall/rollcall/internal/dev/eventually"
	"github.com/rollcall/rollcall/internal/producers/controlplane"
	"github.com/rollcall/rollcall/internal/retry"
	"github.com/rollcall/rollcall/internal/sim/gce"
	"github.com/rollcall/rollcall/internal/sim/kube"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/stream/streamtest"
)

var (
	// The runtime collects garbage every two minutes, so a multiple of that is fair.
	quietFor      = flag.Duration("quiet", 4*time.Minute, "how long a quiet fleet is watched")
	quietClusters = flag.Int("quiet-clusters", clusters, "how many clusters a quiet fleet has")
	quietProfiles = flag.String("quiet-pprof", "", "the address on which a quiet fleet's process serves profiles")
)

// quietCluster is the shape of each cluster in a quiet fleet.
type quietCluster struct {
	// The first dead of the nodes have a stale Lease. The others renew theirs.
	nodes, dead int
	// reports says that each living node also repeats its status every five minutes.
	reports bool
	// beacons says that each node has a beacon, and that the role network runs.
	beacons bool
}

// BenchmarkQuiet runs every role on simulated API servers in which nothing
// changes, but for the Leases that nodes and leaders renew. Each cluster has a
// health check of ours in a simulated cloud. Probing is off: the default guard
// refuses the nodes' and the beacons' loopback addresses.
func BenchmarkQuiet(b *testing.B) {
	b.Run("stale", quietCluster{nodes: nodesPerCluster, dead: 1}.run)
	b.Run("zone", quietCluster{nodes: nodesPerCluster, dead: nodesPerCluster / 3}.run)
	b.Run("small", quietCluster{nodes: 99, dead: 1}.run)
	b.Run("reports", quietCluster{nodes: nodesPerCluster, dead: 1, reports: true}.run)
	b.Run("beacons", quietCluster{nodes: nodesPerCluster, dead: 1, beacons: true}.run)
}

func (shape quietCluster) run(b *testing.B) {
	cloud := gce.New()
	cloudAPI := httptest.NewServer(cloud)
	b.Cleanup(cloudAPI.Close)
	servers := make([]*kube.Server, *quietClusters)
	for c := range servers {
		servers[c] = shape.simulate(b)
	}
	shape.keepAlive(b, servers)

	s, url := newStream(b)
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	b.Cleanup(receiver.Close)
	args := []string{
		"run", "--nats-url", url, "--listen", "127.0.0.1:0", "--kubeconfig", serveSecurely(b, servers), "--all-contexts",
		"--cloud", "gce", "--gce-endpoint", cloudAPI.URL + gce.Path, "--gce-project", "shop", "--gce-qps", "200", "--allow-write", "healthchecks",
		"--notify-webhook", receiver.URL, "--pprof-listen", *quietProfiles,
	}
	if shape.beacons {
		args = append(args, "--beacon-namespace", "rollcall", "--beacon-token", "a token that no beacon is ever sent")
	}
	p := binary.Start(b, args...)
	eventually.NoError(b, func() error {
		if n := len(cloud.Checks()); n < len(servers) {
			return fmt.Errorf("%d checks exist", n)
		}
		return nil
	})
	if shape.beacons {
		retry.Sleep(b.Context(), 2*time.Minute) // the role watches new nodes more closely
	}
	writes := len(cloud.Writes())
	idle(b, s, p, len(servers), *quietFor)
	b.ReportMetric(float64(len(cloud.Writes())-writes), "cloud-writes")

	stale, err := binary.Items[events.Node](b, "nodes", "--nats-url", url, "--cluster", clusterName(0))
	must(b, err)
	stale = slices.DeleteFunc(stale, func(n events.Node) bool { return n.Lease == events.LeaseFresh })
	if len(stale) != shape.dead {
		b.Fatalf("%d Leases are not fresh, want %d", len(stale), shape.dead)
	}
}

// BenchmarkQuietWorkers is the same fleet with only the workers, and no cloud.
func BenchmarkQuietWorkers(b *testing.B) {
	s, url := newStream(b)
	fill(b, s, clusters)
	p := binary.Start(b, slices.Concat([]string{"run", "--nats-url", url, "--listen", "127.0.0.1:0"}, app.ComputingRoles())...)
	idle(b, s, p, clusters, *quietFor)
}

func nodeName(n int) string { return fmt.Sprint("node-", n) }

const beaconPod = `{"kind": "Pod", "apiVersion": "v1",
"metadata": {"namespace": "rollcall", "name": "beacon-%[1]s", "labels": {"rollcall.dev/beacon": "true"}},
"spec": {"nodeName": %[1]q}, "status": {"podIP": %[2]q, "conditions": [{"type": "Ready", "status": "True"}]}}`

// simulate starts one cluster's API server.
func (shape quietCluster) simulate(b *testing.B) *kube.Server {
	server, err := kube.Start()
	must(b, err)
	b.Cleanup(server.Close)
	for n := range shape.nodes {
		renewed := time.Now()
		if n < shape.dead {
			renewed = renewed.Add(-time.Hour)
		}
		host := fmt.Sprintf("%d.%d", n/250, n%250+1)
		must(b, server.Apply(kube.Node(nodeName(n), "127.1."+host), kube.KubeletLease(nodeName(n), renewed)))
		if shape.beacons {
			must(b, server.Apply(fmt.Sprintf(beaconPod, nodeName(n), "127.2."+host)))
		}
	}
	for n := range servicesPerCluster {
		service := kube.Service("shop", fmt.Sprint("s", n))
		if n == 0 {
			service.Annotations = map[string]string{"rollcall.dev/health-check": "{}"}
		}
		must(b, server.Apply(service))
	}
	for _, leader := range controlplane.Leaders() {
		lease := kube.Lease(leader.Lease, time.Now(), 15)
		lease["metadata"] = map[string]string{"namespace": "kube-system", "name": leader.Lease}
		must(b, server.Apply(lease))
	}
	return server
}

// keepAlive does what kubelets and leaders do, until the benchmark ends.
func (shape quietCluster) keepAlive(b *testing.B, servers []*kube.Server) {
	living := shape.nodes - shape.dead
	every := func(period time.Duration, each int, do func(server *kube.Server, n int) error) {
		inTurn(b, period, len(servers)*each, func(i int) error { return do(servers[i%len(servers)], i/len(servers)) })
	}
	every(10*time.Second, living, func(server *kube.Server, n int) error {
		return server.Renew("kube-node-lease/" + nodeName(shape.dead+n))
	})
	leaders := controlplane.Leaders()
	every(2*time.Second, len(leaders), func(server *kube.Server, n int) error { return server.Renew("kube-system/" + leaders[n].Lease) })
	if shape.reports {
		every(5*time.Minute, living, func(server *kube.Server, n int) error {
			report := fmt.Sprintf(`{"status": {"conditions": [{"type": "Ready", "lastHeartbeatTime": %q}]}}`, time.Now().UTC().Format(time.RFC3339))
			return server.Patch("nodes", nodeName(shape.dead+n), report)
		})
	}
}

// inTurn calls do with each number below count in every period, evenly spread. The
// benchmark fails if it cannot keep that pace.
func inTurn(b *testing.B, period time.Duration, count int, do func(int) error) {
	streamtest.Go(b, func(ctx context.Context) error {
		began, gap := time.Now(), period/time.Duration(count)
		for i := 0; ctx.Err() == nil; i++ {
			early := time.Until(began.Add(time.Duration(i) * gap))
			if early < -20*time.Second {
				return errors.New("the simulators have fallen behind")
			}
			if early > 0 {
				retry.Sleep(ctx, early)
			}
			if err := do(i % count); err != nil {
				return err
			}
		}
		return nil
	})
}

// serveSecurely serves the clusters over TLS and HTTP/2, as real ones are, and
// returns the path of their kubeconfig.
func serveSecurely(b *testing.B, servers []*kube.Server) string {
	config := clientcmdapi.NewConfig()
	for c, server := range servers {
		front := httptest.NewUnstartedServer(server)
		front.EnableHTTP2 = true
		front.StartTLS()
		b.Cleanup(front.Close)
		authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw})
		config.Clusters[clusterName(c)] = &clientcmdapi.Cluster{Server: front.URL, CertificateAuthorityData: authority}
		config.Contexts[clusterName(c)] = &clientcmdapi.Context{Cluster: clusterName(c)}
	}
	path := filepath.Join(b.TempDir(), "kubeconfig")
	must(b, clientcmd.WriteToFile(*config, path))
	return path
}

// idle measures for a while what a process does once it has settled, and then what a
// scrape of its metrics adds.
func idle(b *testing.B, s *stream.Stream, p *proc.Process, clusters int, length time.Duration) {
	settle(b, s, clusters, 35*time.Second) // an incident is confirmed 30 s after it opens
	cpu := func() float64 { return proc.CPUTime(b, p.Pid()).Seconds() }
	scrape := func() {
		_, err := binary.Metrics(p.WaitFor(`"url":"(\S+?)"`)[1])
		must(b, err)
	}
	for b.Loop() {
		written, seconds := lastSequence(b, s), cpu()
		retry.Sleep(b.Context(), length)
		b.ReportMetric(100*(cpu()-seconds)/length.Seconds(), "%-of-a-core")
		writes := lastSequence(b, s) - written
		b.ReportMetric(float64(writes), "stream-writes")
		if writes > 0 {
			all := streamtest.History(b, s, stream.Query{Cluster: clusterName(0)})
			b.Logf("the last write for one cluster: %s", all[len(all)-1].Body)
		}

		const scrapes = 5
		scrape() // the first reads the start's events, which the archive does not have yet
		seconds = cpu()
		for range scrapes {
			scrape()
		}
		b.ReportMetric((cpu()-seconds)/scrapes, "s/scrape")
	}
}
