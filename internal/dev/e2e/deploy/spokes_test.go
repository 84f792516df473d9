//go:build e2e

package deploy

import (
	"context"
	"flag"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/dev/e2e/binary"
	"github.com/rollcall/rollcall/internal/retry"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/stream/streamtest"
)

var (
	spokeCount = flag.Int("spokes", 1000, "how many spokes BenchmarkSpokes tries to reach")
	spokeTTL   = flag.Duration("spoke-lease-ttl", 30*time.Second, "their --lease-ttl")
)

// BenchmarkSpokes adds spokes to the three servers of deploy/nats, beside a hub, and
// then watches them work for a minute. The package's comment describes it.
func BenchmarkSpokes(b *testing.B) {
	// One heap holds what would be thousands, and to collect it stalls them all.
	defer debug.SetGCPercent(debug.SetGCPercent(400))
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(14 << 30))

	names := make([]string, *spokeCount)
	for i := range names {
		names[i] = fmt.Sprint("s", i)
	}
	h := startHubWith(b, names)
	workers := binary.Start(b, h.as("hub", "run", "nodeprobe", "capability", "triage", "--listen=127.0.0.1:0")...)
	hubURL := workers.WaitFor(`url\W+(http://[\d.:]+)`)[1]

	ctx, stop := context.WithCancel(b.Context())
	f := &spokeFleet{hub: h}
	defer f.running.Wait()
	defer stop()
	began := time.Now()
	f.grow(ctx, names)
	b.ReportMetric(float64(len(f.spokes)), "spokes")
	b.ReportMetric(time.Since(began).Seconds(), "start-s")
	b.ReportMetric(0, "ns/op")

	hubCPU := func() float64 { return must(binary.Metrics(hubURL))["process_cpu_seconds_total"] }
	began = time.Now()
	own, hubs, shares, replays := ownCPU(), hubCPU(), f.shares.Load(), f.replays.Load()
	working, broken := f.observe(ctx)
	window := time.Since(began).Seconds()
	b.ReportMetric((ownCPU()-own)/window, "cores")
	b.ReportMetric((hubCPU()-hubs)/window, "hub-cores")
	b.ReportMetric(must(binary.Metrics(hubURL))["process_resident_memory_bytes"]/(1<<20), "hub-MiB")
	b.ReportMetric(float64(f.shares.Load()-shares), "lapses")
	b.ReportMetric(float64(f.replays.Load()-replays), "replays")
	b.ReportMetric(working, "pods-working")
	reader := h.connect("hub")
	reportDelays(b, reader, broken, events.KindProbe, nodeNames[0])
	reportDelays(b, reader, broken, events.KindFinding, "node/"+nodeNames[0]+"/KubeletDown")

	began = time.Now()
	status := binary.Run(b, h.as("hub", "status")...)
	b.ReportMetric(time.Since(began).Seconds(), "status-s")
	headline, _, _ := strings.Cut(status.Stdout, "\n")
	b.Logf("%s%s\n%s", headline, status.Stderr, binary.Run(b, h.as("hub", "doctor")...).Stdout)
}

// grow starts spokes, a few at a time, until all work or one has not come to work in a minute.
func (f *spokeFleet) grow(ctx context.Context, names []string) {
	const atOnce = 25
	var starting []*benchSpoke
	for began := time.Now(); retry.Sleep(ctx, 100*time.Millisecond); {
		starting = slices.DeleteFunc(starting, func(s *benchSpoke) bool { return s.working() == podsPerSpoke })
		for len(starting) < atOnce && len(f.spokes) < len(names) {
			starting = append(starting, f.start(ctx, names[len(f.spokes)]))
			if len(f.spokes)%100 == 0 {
				f.hub.t.Logf("%d spokes after %.0f s", len(f.spokes), time.Since(began).Seconds())
			}
		}
		if len(starting) == 0 {
			return
		}
		if time.Since(starting[0].started) > time.Minute {
			f.hub.t.Errorf("spoke %s has not come to work", starting[0].name)
			return
		}
	}
}

// working returns the share of all pods that are at work.
func (f *spokeFleet) working() float64 {
	pods := 0
	for _, s := range f.spokes {
		pods += s.working()
	}
	return float64(pods) / float64(podsPerSpoke*len(f.spokes))
}

// faults is how many spokes have a kubelet fail.
const faults = 50

// observe breaks a kubelet in another spoke each second, and then waits for the last finding.
// It returns the smallest share of pods that was seen at work, and when each spoke broke.
func (f *spokeFleet) observe(ctx context.Context) (working float64, broken map[string]time.Time) {
	const seconds = faults + 21
	working, broken = 1, map[string]time.Time{}
	for second := range seconds {
		if second < faults {
			s := f.spokes[second*len(f.spokes)/faults]
			already := s.broken.Swap(true)
			if !already {
				broken[s.name] = time.Now()
			}
		}
		if second%5 == 0 {
			working = min(working, f.working())
		}
		retry.Sleep(ctx, time.Second)
	}
	return working, broken
}

// reportDelays reports how long after each fault the first event of an object was stored.
func reportDelays(b *testing.B, s *stream.Stream, broken map[string]time.Time, kind events.Kind, name string) {
	var delays []time.Duration
	for cluster, at := range broken {
		versions := streamtest.History(b, s, stream.Query{Cluster: cluster, Kind: kind, Name: name})
		first := slices.IndexFunc(versions, func(r *events.Record) bool { return r.Stored.After(at) })
		if first < 0 {
			b.Errorf("the fault in %s has led to no %s", cluster, kind)
			return
		}
		delays = append(delays, versions[first].Stored.Sub(at))
	}
	slices.Sort(delays)
	b.ReportMetric(delays[len(delays)/2].Seconds(), string(kind)+"-s")
	b.ReportMetric(slices.Max(delays).Seconds(), "slowest-"+string(kind)+"-s")
}

// ownCPU is the processor time of this process, in seconds: the three servers and all pods.
func ownCPU() float64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only on a bad argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
}
