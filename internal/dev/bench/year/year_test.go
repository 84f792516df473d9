//go:build unix

// Package year times rollcall availability over a year of the usual fleet.
//
//	go test -run '^$' -bench . -benchtime 2x ./internal/dev/bench/year
//
// The year makes 2.7 million spans, which take 49 MiB of the archive. The figures in
// docs/performance.md are means of two runs, and include the NATS server's processor
// time.
package year

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rollcall/rollcall/internal/cli"
	"github.com/rollcall/rollcall/internal/report/availability"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/stream/archive"
	"github.com/rollcall/rollcall/internal/stream/streamtest"
)

const day = 24 * time.Hour

// BenchmarkAvailability runs the command, from parsing its flags to its last byte of
// output, on a year of 100 clusters of 500 nodes in a NATS server on disk. Each node
// is replaced after 30 days, and is rebooted once meanwhile. One in ten also fails.
func BenchmarkAvailability(b *testing.B) {
	url := streamtest.Server(b)
	s := streamtest.Connect(b, stream.Options{URL: url})
	random, count := rand.New(rand.NewPCG(1, 2)), 0
	for c := range 100 {
		cluster := fmt.Sprint("cluster-", c)
		spans := yearOf(cluster, time.Now(), random)
		count += len(spans)
		if err := (archive.Archive{Stream: s}).Import(b.Context(), cluster, spans); err != nil {
			b.Fatal(err)
		}
	}
	info, err := s.Info(b.Context(), stream.Archive)
	if err != nil {
		b.Fatal(err)
	}

	for _, by := range []string{availability.ByCluster, availability.ByPool, availability.ByNode} {
		b.Run(by, func(b *testing.B) {
			args := []string{"rollcall", "availability", "--since", "365d", "--by", by, "--limit", "500", "--nats-url", url}
			before := cpuTime(b)
			for b.Loop() {
				var out, notes strings.Builder
				code := cli.Main(b.Context(), args, nil, &out, &notes)
				if code != 0 || notes.Len() > 0 || strings.Count(out.String(), "%") < 100 {
					b.Fatalf("exit code %d, %s\n%.500s", code, &notes, &out)
				}
			}
			b.ReportMetric((cpuTime(b)-before).Seconds()/float64(b.N), "cpu-s/op")
			b.ReportMetric(float64(count), "spans")
			b.ReportMetric(float64(info.State.Bytes)/(1<<20), "MiB-stored")
		})
	}
}

// cpuTime is that of the whole process, and so of the NATS server too.
func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// yearOf returns a cluster's spans, in the order in which they ended.
func yearOf(cluster string, now time.Time, random *rand.Rand) (spans []availability.Span) {
	const life = 30 * day
	within := func(d time.Duration) time.Duration { return time.Duration(random.Int64N(int64(d))) }
	for slot := range 500 {
		for born := now.Add(-365*day - within(life)); born.Before(now); born = born.Add(life) {
			pool := fmt.Sprint("pool-", slot%5)
			node := availability.Span{Node: fmt.Sprintf("gke-%s-%s-%08x", cluster, pool, random.Uint32()), Pool: pool, Zone: fmt.Sprint("zone-", slot%3)}
			at := born
			spend := func(state availability.State, length time.Duration) {
				span := node
				span.State, span.From = state, at.UnixMilli()
				if state == availability.Unplanned {
					span.Incident = at.Format("20060102-150405") + "-abcdef"
				}
				begun := at.Before(now)
				at = at.Add(length)
				if at.Before(now) {
					span.Until = at.UnixMilli()
				}
				if begun {
					spans = append(spans, span)
				}
			}
			spend(availability.Planned, time.Minute)
			spend(availability.Up, day+within(10*day))
			spend(availability.Planned, 5*time.Minute)
			if random.IntN(10) == 0 {
				spend(availability.Up, day+within(10*day))
				spend(availability.Unplanned, time.Second+within(time.Hour))
			}
			spend(availability.Up, born.Add(life).Sub(at))
		}
	}
	slices.SortFunc(spans, func(a, b availability.Span) int { return int(a.Until - b.Until) })
	return spans
}
