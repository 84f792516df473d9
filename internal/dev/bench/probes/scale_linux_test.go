package probes

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/netip"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/dev/e2e/binary"
	"github.com/rollcall/rollcall/internal/dev/e2e/proc"
	"github.com/rollcall/rollcall/internal/dev/eventually"
	"github.com/rollcall/rollcall/internal/sim/kubelet"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/stream/streamtest"
	"github.com/rollcall/rollcall/internal/stream/view"
	"github.com/rollcall/rollcall/workers"
)

const (
	// A simulated node takes four descriptors, so they are spread over processes.
	nodesPerHost = 500
	hostVariable = "PROBES_BENCH_HOST"
	interval     = 3 * time.Second
	window       = 15 * time.Second
)

func TestMain(m *testing.M) {
	if number, err := strconv.Atoi(os.Getenv(hostVariable)); err == nil {
		if err := serveHost(number); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	os.Exit(m.Run())
}

// serveHost prints its nodes. A line of input makes them "freeze" or be "slow". It ends
// with the input.
func serveHost(number int) error {
	fleet := kubelet.Fleet{ProxyPort: 10256, First: netip.AddrFrom4([4]byte{127, 251, byte(4 * number), 1})}
	var nodes []*kubelet.Node
	for i := range nodesPerHost {
		node, err := fleet.Add(fmt.Sprintf("node-%d-%d", number, i))
		if err != nil {
			return err
		}
		nodes = append(nodes, node)
		if err := json.NewEncoder(os.Stdout).Encode(events.Changed("bench", "bench", node.Name, node.Event())); err != nil {
			return err
		}
	}
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		for _, node := range nodes {
			if input.Text() == "slow" {
				node.Delay(300 * time.Millisecond)
			} else {
				node.Freeze()
			}
		}
	}
	return nil
}

// fleet is simulated nodes on a stream, with one nodeprobe process.
type fleet struct {
	prober
	hosts []io.Writer
	view  view.Cluster
}

func startFleet(b *testing.B, nodes, fileLimit int, flags ...string) fleet {
	var f fleet
	url := streamtest.Server(b)
	s := streamtest.Connect(b, stream.Options{URL: url})
	for number := range max(1, nodes/nodesPerHost) {
		cmd := exec.Command(os.Args[0])
		cmd.Env, cmd.Stderr = []string{fmt.Sprint(hostVariable, "=", number), "GOMAXPROCS=1"}, os.Stderr
		input, _ := cmd.StdinPipe() // these fail only after Start
		output, _ := cmd.StdoutPipe()
		if err := cmd.Start(); err != nil {
			b.Fatal(err)
		}
		b.Cleanup(func() { _, _ = input.Close(), cmd.Wait() })
		f.hosts = append(f.hosts, input)
		decoder := json.NewDecoder(output)
		for i := range nodesPerHost {
			var event events.Event
			if err := decoder.Decode(&event); err != nil {
				b.Fatal(err)
			}
			if i < nodes {
				streamtest.Publish(b, s, event)
			}
		}
	}
	f.view = streamtest.Mirror(b, s).View().Cluster("bench")

	cmd := proc.Command(b, "sh", "-c", fmt.Sprintf(`ulimit -n %d && exec "$@"`, fileLimit), "-", binary.Path(b),
		"run", "nodeprobe", "--nats-url", url, "--listen", "127.0.0.1:0", "--probe-allow-cidr", kubelet.Loopback)
	cmd.Args = append(cmd.Args, flags...)
	f.prober = observe(proc.Start(b, cmd), nil)
	return f
}

// await returns how long it took until so many nodes had a verdict.
func (f fleet) await(b *testing.B, verdict events.Verdict, count int) time.Duration {
	start := time.Now()
	eventually.NoError(b, func() error {
		counts := map[events.Verdict]int{}
		for _, probe := range workers.List[events.Probe](f.view) {
			counts[probe.Value.Verdict]++
		}
		if counts[verdict] != count {
			return fmt.Errorf("verdicts: %v", counts)
		}
		return nil
	})
	return time.Since(start)
}

// pace returns how often each of so many kubelets answers, and the CPU in use.
func (f fleet) pace(b *testing.B, kubelets int) (every time.Duration, cores float64) {
	answers, cpu, start := f.answers(b), proc.CPUTime(b, f.Pid()), time.Now()
	time.Sleep(window)
	answers, cpu = f.answers(b)-answers, proc.CPUTime(b, f.Pid())-cpu
	elapsed := time.Since(start)
	return time.Duration(float64(elapsed) * float64(kubelets) / answers), float64(cpu) / float64(elapsed)
}

// BenchmarkScale probes 5,000 nodes, each a TLS kubelet and a kube-proxy, and
// then freezes 500 of them.
func BenchmarkScale(b *testing.B) {
	const nodes = 5000
	f := startFleet(b, nodes, 16384)
	b.ReportMetric(f.await(b, events.VerdictHealthy, nodes).Seconds(), "s-to-all-healthy")
	time.Sleep(interval)
	calm, cores := f.pace(b, nodes)
	b.ReportMetric(calm.Seconds(), "s-between-probes")
	b.ReportMetric(cores, "cores")
	b.ReportMetric(f.metric(b, "process_resident_memory_bytes")/(1<<20), "MiB")

	fmt.Fprintln(f.hosts[0], "freeze")
	b.ReportMetric(f.await(b, events.VerdictUnreachable, nodesPerHost).Seconds(), "s-to-500-unreachable")
	hanging, _ := f.pace(b, nodes-nodesPerHost)
	b.ReportMetric(hanging.Seconds(), "s-between-probes-with-500-hanging")
	b.ReportMetric(float64(hanging)/float64(calm), "x-delay")
	b.ReportMetric(float64(len(f.changes())-nodesPerHost), "other-changes")
	b.ReportMetric(0, "ns/op")
}

// BenchmarkLowFileLimit probes 1,000 nodes, which want 2,000 descriptors, with 256.
func BenchmarkLowFileLimit(b *testing.B) {
	const nodes = 1000
	f := startFleet(b, nodes, 256)
	f.await(b, events.VerdictHealthy, nodes)
	f.WaitFor("open-file limit is too low")
	time.Sleep(interval)
	every, cores := f.pace(b, nodes)
	b.ReportMetric(every.Seconds(), "s-between-probes")
	b.ReportMetric(cores, "cores")
	b.ReportMetric(float64(len(f.changes())), "changes")
	b.ReportMetric(0, "ns/op")
	if findings := workers.Get[events.Prober](f.view, events.Self).Value.Findings; len(findings) != 1 || findings[0].Reason != "LowFileLimit" {
		b.Errorf("the cluster's findings are %v", findings)
	}
}

// BenchmarkStarved probes 50 healthy nodes that answer in 0.3 s, while the prober
// runs for only 0.2 s in every 1.8 s. It counts the verdicts that blame a node
// or the path to it.
func BenchmarkStarved(b *testing.B) {
	const nodes = 50                                      // few, so that it is not the simulated nodes that lack CPU
	f := startFleet(b, nodes, 16384, "--lease-ttl", "1m") // a prober without a lease probes nothing
	f.await(b, events.VerdictHealthy, nodes)
	fmt.Fprintln(f.hosts[0], "slow")
	for range 15 {
		_ = syscall.Kill(f.Pid(), syscall.SIGSTOP) // if it has died, the wait below fails
		time.Sleep(1600 * time.Millisecond)
		_ = syscall.Kill(f.Pid(), syscall.SIGCONT)
		time.Sleep(200 * time.Millisecond)
	}
	time.Sleep(2 * interval)
	f.await(b, events.VerdictHealthy, nodes)
	var alarms, unknown float64
	for _, c := range f.changes() {
		if events.Verdict(c.Verdict).Failing() || c.Reason == "ProberBlind" {
			alarms++
		} else if c.Reason == "ProbeNotSent" {
			unknown++
		}
	}
	b.ReportMetric(alarms, "false-alarms")
	b.ReportMetric(unknown, "not-sent")
	b.ReportMetric(0, "ns/op")
}
