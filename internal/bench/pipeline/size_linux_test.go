package pipeline

import (
	"flag"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/rollcall/rollcall/internal/app"
	"github.com/rollcall/rollcall/internal/e2e/binary"
	"github.com/rollcall/rollcall/internal/e2e/proc"
	"github.com/rollcall/rollcall/internal/retry"
	"github.com/rollcall/rollcall/internal/sim/gce"
	"github.com/rollcall/rollcall/internal/sim/kube"
	"github.com/rollcall/rollcall/internal/stream"
)

var quietFor = flag.Duration("quiet", 5*time.Minute, "how long BenchmarkQuiet watches")

func lastSequence(b *testing.B, s *stream.Stream) uint64 {
	info, err := s.Info(b.Context(), stream.Events)
	must(b, err)
	return info.State.LastSeq
}

// settle waits until every worker vouches for every cluster and the stream has
// stood still for a while. It returns when the stream last moved.
func settle(b *testing.B, s *stream.Stream, clusters int, still time.Duration) time.Time {
	var last uint64
	var moved time.Time
	until(b, 200*time.Millisecond, func() bool {
		if now := lastSequence(b, s); now != last {
			last, moved = now, time.Now()
		}
		return time.Since(moved) > still && !slices.ContainsFunc(app.ComputingRoles(), func(role string) bool {
			total, _ := vouched(b, s, role)
			return total < clusters
		})
	})
	return moved
}

// BenchmarkTenTimes starts one process with every worker on a stream that holds
// only inputs, and waits for all results: at the usual size, and at ten times that.
func BenchmarkTenTimes(b *testing.B) {
	measure := func(clusters int) (seconds, megabytes float64) {
		s, url := newStream(b)
		fill(b, s, clusters)
		began := time.Now()
		p := binary.Start(b, slices.Concat([]string{"run", "--nats-url", url, "--listen", "127.0.0.1:0", "--log-level", "warn"}, app.ComputingRoles())...)
		seconds = settle(b, s, clusters, 6*time.Second).Sub(began).Seconds()

		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Pid()))
		must(b, err)
		peak, err := strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s+(\d+)`).FindSubmatch(status)[1]), 64)
		must(b, err)
		b.Logf("%d clusters: %d events, and this log:\n%.1000s", clusters, lastSequence(b, s), p.Stderr())
		p.Kill()
		return seconds, peak / 1024
	}
	for b.Loop() {
		usualTime, usualMemory := measure(clusters)
		largeTime, largeMemory := measure(10 * clusters)
		b.ReportMetric(usualTime, "usual-s")
		b.ReportMetric(usualMemory, "usual-MiB")
		b.ReportMetric(largeTime/usualTime, "times-time")
		b.ReportMetric(largeMemory/usualMemory, "times-memory")
	}
}

// BenchmarkQuiet runs every role on simulated API servers of the usual size in
// which nothing changes. Each cluster has a health check of ours in a simulated
// cloud. Probing is off: the default guard refuses the nodes' loopback addresses.
func BenchmarkQuiet(b *testing.B) {
	cloud := gce.New()
	cloudAPI := httptest.NewServer(cloud)
	b.Cleanup(cloudAPI.Close)
	servers := map[string]*kube.Server{}
	for c := range clusters {
		server, err := kube.Start()
		must(b, err)
		b.Cleanup(server.Close)
		servers[clusterName(c)] = server
		for n := range nodesPerCluster {
			must(b, server.Apply(kube.Node(fmt.Sprint("node-", n), fmt.Sprintf("127.1.%d.%d", n/250, n%250+1))))
		}
		for n := range servicesPerCluster {
			service := kube.Service("shop", fmt.Sprint("s", n))
			if n == 0 {
				service.Annotations = map[string]string{"rollcall.dev/health-check": "{}"}
			}
			must(b, server.Apply(service))
		}
	}
	kubeconfig := filepath.Join(b.TempDir(), "kubeconfig")
	must(b, kube.WriteKubeconfig(kubeconfig, servers))

	s, url := newStream(b)
	page := binary.Start(b, "run", "--nats-url", url, "--listen", "127.0.0.1:0", "--kubeconfig", kubeconfig, "--all-contexts",
		"--cloud", "gce", "--gce-endpoint", cloudAPI.URL+gce.Path, "--gce-project", "shop", "--gce-qps", "200", "--allow-write", "healthchecks",
	).WaitFor(`"url":"(\S+?)"`)[1]
	proc.Eventually(b, func() error {
		if n := len(cloud.Checks()); n < clusters {
			return fmt.Errorf("%d checks exist", n)
		}
		return nil
	})
	writes := len(cloud.Writes())
	idle(b, s, page)
	b.ReportMetric(float64(len(cloud.Writes())-writes), "cloud-writes")
}

// BenchmarkQuietWorkers is the same fleet with only the workers, and no cloud.
func BenchmarkQuietWorkers(b *testing.B) {
	s, url := newStream(b)
	fill(b, s, clusters)
	p := binary.Start(b, slices.Concat([]string{"run", "--nats-url", url, "--listen", "127.0.0.1:0"}, app.ComputingRoles())...)
	idle(b, s, p.WaitFor(`"url":"(\S+?)"`)[1])
}

// idle measures what the process at page does once it has settled.
func idle(b *testing.B, s *stream.Stream, page string) {
	settle(b, s, clusters, 10*time.Second)
	cpu := func() float64 {
		metrics, err := binary.Metrics(page)
		must(b, err)
		return metrics["process_cpu_seconds_total"]
	}
	for b.Loop() {
		events, seconds := lastSequence(b, s), cpu()
		retry.Sleep(b.Context(), *quietFor)
		b.ReportMetric(100*(cpu()-seconds)/quietFor.Seconds(), "%-of-a-core")
		b.ReportMetric(float64(lastSequence(b, s)-events), "stream-writes")
	}
}
