package pipeline

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/rollcall/rollcall/internal/app"
	"github.com/rollcall/rollcall/internal/dev/e2e/binary"
	"github.com/rollcall/rollcall/internal/dev/e2e/proc"
	"github.com/rollcall/rollcall/internal/stream"
)

func lastSequence(b *testing.B, s *stream.Stream) uint64 {
	info, err := s.Info(b.Context(), stream.Events)
	must(b, err)
	return info.State.LastSeq
}

// settle waits until every role is fresh in every cluster and the stream has
// stood still for a while. It returns when the stream last moved.
func settle(b *testing.B, s *stream.Stream, clusters int, still time.Duration) time.Time {
	var last uint64
	var moved time.Time
	until(b, 200*time.Millisecond, func() bool {
		if now := lastSequence(b, s); now != last {
			last, moved = now, time.Now()
		}
		return time.Since(moved) > still && !slices.ContainsFunc(app.ComputingRoles(), func(role string) bool {
			total, _ := freshPartitions(b, s, role)
			return total < clusters
		})
	})
	return moved
}

// startWorkers starts a process with every worker.
func startWorkers(b *testing.B, url string) *proc.Process {
	return binary.Start(b, slices.Concat([]string{"run", "--nats-url", url, "--listen", "127.0.0.1:0", "--log-level", "warn"}, app.ComputingRoles())...)
}

// memory returns a process's VmRSS, or its peak VmHWM, in MiB.
func memory(b *testing.B, p *proc.Process, field string) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Pid()))
	must(b, err)
	kibibytes, err := strconv.ParseFloat(string(regexp.MustCompile(field + `:\s+(\d+)`).FindSubmatch(status)[1]), 64)
	must(b, err)
	return kibibytes / 1024
}

// BenchmarkTenTimes starts one process with every worker on a stream that holds
// only inputs, and waits for all results: at the usual size, and at ten times that.
func BenchmarkTenTimes(b *testing.B) {
	measure := func(clusters int) (seconds, megabytes float64) {
		s, url := newStream(b)
		fill(b, s, clusters)
		began := time.Now()
		p := startWorkers(b, url)
		defer p.Kill()
		seconds = settle(b, s, clusters, 6*time.Second).Sub(began).Seconds()
		b.Logf("%d clusters: %d events, and this log:\n%.1000s", clusters, lastSequence(b, s), p.Stderr())
		return seconds, memory(b, p, "VmHWM")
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

// BenchmarkMemory has one process with every worker compute all results of the usual
// size, and then starts three more. It compares the largest of those, and the first
// once it has given up three quarters of its clusters, with the first while it was alone.
func BenchmarkMemory(b *testing.B) {
	const replicas = 4
	const shedding = 20 * time.Second // a process keeps a cluster for a while after it has lost it
	for b.Loop() {
		s, url := newStream(b)
		fill(b, s, clusters)
		pool := []*proc.Process{startWorkers(b, url)}
		settle(b, s, clusters, shedding)
		alone, peak := memory(b, pool[0], "VmRSS"), memory(b, pool[0], "VmHWM")

		written := lastSequence(b, s)
		for len(pool) < replicas {
			pool = append(pool, startWorkers(b, url))
		}
		until(b, 200*time.Millisecond, func() bool {
			return !slices.ContainsFunc(app.ComputingRoles(), func(role string) bool {
				_, shares := freshPartitions(b, s, role)
				return len(shares) < replicas
			})
		})
		settle(b, s, clusters, shedding)

		b.ReportMetric(memory(b, pool[0], "VmRSS")/alone, "shrunk/alone")
		var largest, joinerPeak float64
		for i, p := range pool {
			b.Logf("replica %d: %.0f MiB, and this log:\n%.600s", i, memory(b, p, "VmRSS"), p.Stderr())
			if i > 0 {
				largest = max(largest, memory(b, p, "VmRSS"))
				joinerPeak = max(joinerPeak, memory(b, p, "VmHWM"))
			}
			p.Kill()
		}
		b.ReportMetric(peak, "peak-MiB")
		b.ReportMetric(alone, "alone-MiB")
		b.ReportMetric(largest/alone, "replica/alone")
		b.ReportMetric(joinerPeak/peak, "joiner-peak/peak")
		b.ReportMetric(float64(lastSequence(b, s)-written), "handover-writes")
	}
}
