//go:build lab

package probes

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/dev/e2e/lab"
	"github.com/rollcall/rollcall/internal/dev/e2e/proc"
	"github.com/rollcall/rollcall/internal/dev/eventually"
)

// deploy runs watch, with the embedded NATS server, and returns its URL.
func deploy(b *testing.B, c *lab.Cluster) (hub *proc.Process, natsURL string) {
	dir := b.TempDir()
	hub = proc.Start(b, c.Rollcall(lab.ControlPlane, "run", "watch", "--data-dir", dir, "--listen", "127.0.0.1:0"))
	hub.WaitFor(`"running"`)
	url, err := os.ReadFile(filepath.Join(dir, "nats.url"))
	if err != nil {
		b.Fatal(err)
	}
	return hub, strings.TrimSpace(string(url))
}

// startProber runs nodeprobe alone, and returns once it has settled down.
func startProber(b *testing.B, c *lab.Cluster, natsURL string, flags ...string) prober {
	cmd := c.Rollcall(lab.ControlPlane, append([]string{"run", "nodeprobe", "--nats-url", natsURL, "--listen", "127.0.0.1:0"}, flags...)...)
	p := observe(proc.Start(b, cmd), c.Host(lab.ControlPlane).DialContext)
	eventually.NoError(b, func() error {
		if answers := p.answers(b); answers < 6 {
			return fmt.Errorf("%v answers so far", answers)
		}
		return nil
	})
	return p
}

// race polls conditions until all have held, and returns when each first did.
func race(b *testing.B, conditions ...func() bool) []time.Duration {
	start, took := time.Now(), make([]time.Duration, len(conditions))
	for ; slices.Contains(took, 0); time.Sleep(50 * time.Millisecond) {
		if time.Since(start) > eventually.Timeout {
			b.Fatalf("not all conditions came to hold: %v", took)
		}
		for i, holds := range conditions {
			if took[i] == 0 && holds() {
				took[i] = time.Since(start)
			}
		}
	}
	return took
}

func (p prober) says(node, verdict string) func() bool {
	return func() bool {
		last := change{Verdict: "healthy"}
		for _, c := range p.changes() {
			if c.Node == node {
				last = c
			}
		}
		return last.Verdict == verdict
	}
}

// BenchmarkDetection kills a daemon on one node and freezes it on the other, and
// times rollcall against Kubernetes. It reports the worst of its trials, whose
// number -benchtime gives, as 3x.
func BenchmarkDetection(b *testing.B) {
	c := lab.Start(b, lab.Options{})
	_, natsURL := deploy(b, c)
	p := startProber(b, c, natsURL)
	notReady := func(node string) func() bool { return func() bool { return !c.Ready(node) } }
	trial := func(daemon string, conditions ...func() bool) []time.Duration {
		time.Sleep(rand.N(10 * time.Second)) // any phase of the probes and the Lease
		c.Signal("node1", daemon, syscall.SIGKILL)
		c.Signal("node2", daemon, syscall.SIGSTOP)
		took := race(b, conditions...)
		b.Logf("%s: %v", daemon, took)
		c.Restart("node1", daemon)
		c.Signal("node2", daemon, syscall.SIGCONT)
		race(b, p.says("node1", "healthy"), p.says("node2", "healthy"), func() bool { return c.Ready("node1") && c.Ready("node2") })
		return took
	}

	figures := map[string][]float64{}
	for b.Loop() {
		kubelet := trial("kubelet", p.says("node1", "unhealthy"), p.says("node2", "unreachable"), notReady("node1"), notReady("node2"))
		proxy := trial("kube-proxy", p.says("node1", "unhealthy"), p.says("node2", "unhealthy"))
		for i, fault := range []string{"killed", "frozen"} {
			for unit, figure := range map[string]float64{
				"s-" + fault + "-kubelet": kubelet[i].Seconds(),
				"x-sooner-" + fault:       float64(kubelet[i+2]) / float64(kubelet[i]),
				"s-" + fault + "-proxy":   proxy[i].Seconds(),
			} {
				figures[unit] = append(figures[unit], figure)
			}
		}
	}
	for unit, trials := range figures {
		if strings.HasPrefix(unit, "x-") {
			b.ReportMetric(slices.Min(trials), unit)
		} else {
			b.ReportMetric(slices.Max(trials), unit)
		}
	}
	b.ReportMetric(0, "ns/op")
}

// BenchmarkFalseAlarms counts the verdicts that change under faults that are no
// node's death.
func BenchmarkFalseAlarms(b *testing.B) {
	c := lab.Start(b, lab.Options{})
	hub, natsURL := deploy(b, c)
	count := func(name string, fault func(*testing.B), flags ...string) {
		b.Run(name, func(b *testing.B) {
			p := startProber(b, c, natsURL, flags...)
			before := p.answers(b)
			fault(b)
			time.Sleep(10 * time.Second)
			b.ReportMetric(float64(len(p.changes())), "changes")
			b.ReportMetric(p.answers(b)-before, "probes")
			b.ReportMetric(p.metric(b, "rollcall_probe_misses_total"), "misses")
			b.ReportMetric(0, "ns/op")
			p.Stop()
		})
	}

	count("stalls", func(*testing.B) {
		for range 20 {
			for _, signal := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGCONT} {
				c.Signal("node1", "kubelet", signal)
				c.Signal("node1", "kube-proxy", signal)
				time.Sleep(time.Second)
			}
		}
	})
	// The short interval and fresh connections only give the loss more to hit.
	count("loss", func(b *testing.B) {
		for _, node := range c.Lab.Nodes() {
			proc.Output(b, node.Enter("nft", `table inet loss {
				chain in { type filter hook input priority 0; numgen random mod 100 0 drop; }
				chain out { type filter hook postrouting priority 0; numgen random mod 100 0 drop; }
			}`))
			defer proc.Output(b, node.Enter("nft", "delete table inet loss"))
		}
		time.Sleep(40 * time.Second)
	}, "--probe-interval", "50ms", "--probe-redial", "200ms")
	count("nats-outage", func(*testing.B) {
		hub.Freeze()
		time.Sleep(10 * time.Second)
		hub.Thaw()
	})
}

// BenchmarkCPU compares whole processes that probe one real kubelet. It stands
// in for many nodes, since most of a lone probe's cost is waking the process.
func BenchmarkCPU(b *testing.B) {
	const length = 12 * time.Second
	c := lab.Start(b, lab.Options{})
	_, natsURL := deploy(b, c)
	address := c.Host("node1").IP()
	// Nodes come a hundred at a time: one kubelet cannot take all their handshakes at once.
	start := func(cluster string, nodes int, flags ...string) (p prober) {
		for added := 100; added <= nodes; added += 100 {
			var lines bytes.Buffer
			for i := added - 100; i < added; i++ {
				node := events.Node{Addresses: []events.Address{{Type: "InternalIP", Address: address}, {Type: "Hostname", Address: "node1"}}}
				if err := json.NewEncoder(&lines).Encode(events.Changed("bench", cluster, fmt.Sprint("alias-", i), node)); err != nil {
					b.Fatal(err)
				}
			}
			publish := c.Rollcall(lab.ControlPlane, "publish", "-f", "-", "--probe", "--nats-url", natsURL)
			publish.Stdin = &lines
			proc.Output(b, publish)
			if p.Process == nil {
				p = startProber(b, c, natsURL, append(flags, "--cluster", cluster, "--proxy-port", "0")...)
			}
			race(b, func() bool { return p.metric(b, "rollcall_probe_connections ") >= 0.95*float64(added) })
		}
		return p
	}
	// meter returns a function that stops p, and gives its microseconds a probe.
	meter := func(p prober) func() float64 {
		probes := p.answers(b)
		cpu := proc.CPUTime(b, p.Pid())
		return func() float64 {
			defer p.Stop()
			return float64((proc.CPUTime(b, p.Pid()) - cpu).Microseconds()) / (p.answers(b) - probes)
		}
	}
	large, few := start("large", 3000), start("small", 100)
	time.Sleep(70 * time.Second) // redials begin after a minute, at their lasting rate
	readLarge, readFew := meter(large), meter(few)
	time.Sleep(2 * length)
	kept, small := readLarge(), readFew()

	redialling := start("fresh", 100, "--probe-redial", "1ns")
	time.Sleep(interval)
	readFresh := meter(redialling)
	time.Sleep(length)
	fresh := readFresh()

	config := filepath.Join(b.TempDir(), "blackbox.yml")
	const module = `modules: {kubelet: {prober: http, http: {valid_status_codes: [401], preferred_ip_protocol: ip4, tls_config: {insecure_skip_verify: true}}}}`
	if err := os.WriteFile(config, []byte(module), 0o600); err != nil {
		b.Fatal(err)
	}
	host := c.Host(lab.ControlPlane)
	blackbox := proc.Start(b, host.Command("prometheus-blackbox-exporter", "--config.file", config, "--web.listen-address", "127.0.0.1:9115"))
	client := &http.Client{Transport: &http.Transport{DialContext: host.DialContext, DisableCompression: true}}
	scrape := func() error {
		text, err := fetch(client, "http://127.0.0.1:9115/probe?module=kubelet&target=https://"+address+":10250/healthz")
		if err == nil && !strings.Contains(text, "probe_success 1") {
			err = fmt.Errorf("the probe failed: %s", text)
		}
		return err
	}
	eventually.NoError(b, scrape)
	probes, cpu := 0, proc.CPUTime(b, blackbox.Pid())
	for start := time.Now(); time.Since(start) < length; probes++ { // back to back, which is its cheapest
		if err := scrape(); err != nil {
			b.Fatal(err)
		}
	}
	theirs := float64((proc.CPUTime(b, blackbox.Pid()) - cpu).Microseconds()) / float64(probes)

	b.ReportMetric(kept, "us/probe")
	b.ReportMetric(small, "us/probe-at-100-nodes")
	b.ReportMetric(fresh, "us/fresh-probe")
	b.ReportMetric(theirs, "us/blackbox-probe")
	b.ReportMetric(theirs/kept, "x-cheaper")
	b.ReportMetric(theirs/fresh, "x-cheaper-fresh")
	b.ReportMetric(0, "ns/op")
}
