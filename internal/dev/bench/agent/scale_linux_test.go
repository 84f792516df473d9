package agent

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/adapters/cri"
	"github.com/rollcall/rollcall/internal/dev/e2e/binary"
	"github.com/rollcall/rollcall/internal/dev/e2e/proc"
	"github.com/rollcall/rollcall/internal/dev/eventually"
	"github.com/rollcall/rollcall/internal/producers/agent"
	simcri "github.com/rollcall/rollcall/internal/sim/cri"
	"github.com/rollcall/rollcall/internal/sim/kube"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/stream/embedded"
	"github.com/rollcall/rollcall/internal/stream/streamtest"
	"github.com/rollcall/rollcall/workers"
)

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func cpuTime(b *testing.B, p *proc.Process) (cpu time.Duration) {
	threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", p.Pid()))
	must(b, err)
	for _, thread := range threads {
		var ran time.Duration
		stat, err := os.ReadFile(thread)
		must(b, err)
		_, err = fmt.Sscan(string(stat), &ran)
		must(b, err)
		cpu += ran
	}
	return cpu
}

// memory returns a line of a process's status, such as VmHWM, in MiB.
func memory(b *testing.B, p *proc.Process, name string) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Pid()))
	must(b, err)
	var kib float64
	_, value, _ := strings.Cut(string(status), name+":")
	_, err = fmt.Sscan(value, &kib)
	must(b, err)
	return kib / 1024
}

// percentOfACore watches a process for a while.
func percentOfACore(b *testing.B, p *proc.Process, period time.Duration) float64 {
	before := cpuTime(b, p)
	time.Sleep(period)
	return 100 * float64(cpuTime(b, p)-before) / float64(period)
}

// BenchmarkFootprint runs the built agent on a node of pods with two containers,
// a hook, a port and 2 KiB of annotations each. The empty node is the baseline.
func BenchmarkFootprint(b *testing.B) {
	for _, pods := range []int{0, 250} {
		b.Run(fmt.Sprint(pods, "pods"), func(b *testing.B) {
			dir, url := b.TempDir(), streamtest.Server(b)
			mirror := streamtest.Mirror(b, streamtest.Connect(b, stream.Options{URL: url}))
			server, err := kube.Start()
			must(b, err)
			defer server.Close()
			var runtime simcri.Runtime
			for i := range pods {
				pod := simcri.Pod("shop", fmt.Sprint("cart-", i), "web", "proxy")
				pod.Spec.NodeName, pod.Annotations = "n", map[string]string{corev1.LastAppliedConfigAnnotation: strings.Repeat("x", 2<<10)}
				pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{Name: "http", ContainerPort: 8080, Protocol: corev1.ProtocolTCP}}
				pod.Spec.Containers[0].Lifecycle = &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: 5}}}
				must(b, server.Apply(pod))
				runtime.Run(pod)
			}
			must(b, runtime.Start(b.Context(), dir+"/s"))
			defer runtime.Stop()
			must(b, kube.WriteKubeconfig(dir+"/config", map[string]*kube.Server{"c": server}))

			process := binary.Start(b, "agent", "--nats-url", url, "--kubeconfig", dir+"/config", "--cri-endpoint", dir+"/s", "--node-name", "n")
			eventually.True(b, "the pods are compared", func() bool {
				summary := workers.Get[events.Runtime](mirror.View().Cluster("c"), "n").Value
				return summary != nil && summary.Counts != nil && summary.Counts.Pods == pods && summary.Uncompared == ""
			})
			b.ReportMetric(percentOfACore(b, process, time.Minute), "%core")
			b.ReportMetric(memory(b, process, "VmRSS"), "resident-MiB")
			b.ReportMetric(memory(b, process, "VmHWM"), "peak-MiB")
			b.ReportMetric(memory(b, process, "RssAnon"), "private-MiB")
		})
	}
}

type emptyRuntime struct{}

func (emptyRuntime) Version(context.Context) (string, error)   { return "simulated://1", nil }
func (emptyRuntime) List(context.Context) (cri.Listing, error) { return cri.Listing{}, nil }
func (emptyRuntime) AwaitClose(ctx context.Context)            { <-ctx.Done() }

// BenchmarkFleet runs 5,000 agents with default timers in this process, each on
// a connection of its own, against the embedded server of a built rollcall.
func BenchmarkFleet(b *testing.B) {
	const agents = 5000
	dir := b.TempDir()
	server := binary.Start(b, "run", "capability", "--data-dir", dir, "--listen", "127.0.0.1:0")
	server.WaitFor("running")
	url, err := embedded.ReadURL(dir)
	must(b, err)
	admin := streamtest.Connect(b, stream.Options{URL: url})
	stored := func() (subjects, messages, consumers float64) {
		info, err := admin.Info(b.Context(), stream.Events)
		if err != nil {
			return 0, 0, 0 // it is being created again
		}
		return float64(info.State.NumSubjects), float64(info.State.Msgs), float64(info.State.Consumers)
	}
	awaitAll := func() {
		eventually.NoError(b, func() error {
			if subjects, _, _ := stored(); subjects < agents {
				return fmt.Errorf("%v summaries", subjects)
			}
			return nil
		})
	}
	_, _, consumersBefore := stored()

	ctx, stop := context.WithCancel(b.Context())
	var running errgroup.Group
	for i := range agents {
		s, err := stream.Connect(ctx, stream.Options{URL: url})
		must(b, err)
		running.Go(func() error {
			defer s.Close()
			return agent.New(agent.Options{Cluster: "c", Node: fmt.Sprint("n", i), Runtime: emptyRuntime{}}).Run(ctx, s)
		})
	}
	defer func() { stop(); must(b, running.Wait()) }()
	awaitAll()

	_, before, consumers := stored()
	b.ReportMetric(percentOfACore(b, server, 30*time.Second), "server-%core")
	_, after, _ := stored()
	b.ReportMetric(after-before, "quiet-writes")
	b.ReportMetric(consumers-consumersBefore, "consumers")

	var asking errgroup.Group
	var answered atomic.Int64
	asking.SetLimit(50)
	for i := range agents {
		asking.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, 1500*time.Millisecond)
			defer cancel()
			if reply, _ := (agent.Asker{Conn: admin.Conn()}).Runtime(ctx, "c", fmt.Sprint("n", i)); reply.State == events.RuntimeUp {
				answered.Add(1)
			}
			return nil
		})
	}
	must(b, asking.Wait())
	b.ReportMetric(float64(answered.Load()), "answered")

	streamtest.Wipe(b, admin)
	wiped := time.Now()
	awaitAll()
	b.ReportMetric(time.Since(wiped).Seconds(), "refill-s")
	b.ReportMetric(memory(b, server, "VmHWM"), "server-peak-MiB")
}
