//go:build e2e

package deploy

import (
	"context"
	"flag"
	"fmt"
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/dev/e2e/binary"
	"github.com/rollcall/rollcall/internal/pool/lease"
	"github.com/rollcall/rollcall/internal/pool/roster"
	"github.com/rollcall/rollcall/internal/retry"
	"github.com/rollcall/rollcall/internal/stream"
)

var (
	spokeCount = flag.Int("spokes", 1000, "how many spokes BenchmarkSpokes tries to reach")
	spokeTTL   = flag.Duration("spoke-lease-ttl", 5*time.Second, "their --lease-ttl")
)

// spokePods are the roles of a spoke's pods as the chart makes them, with their partitions.
var spokePods = []struct {
	role       string
	partitions int
}{{"watch", 1}, {"watch", 1}, {"nodeprobe", 16}, {"nodeprobe", 16}}

// BenchmarkSpokes adds spokes to the three servers of deploy/nats, beside a hub that
// runs triage, until there are enough or a batch fails to start. A pod is a connection
// with the spoke's own user, a view, a lease table and a member that does no work.
//
//	go test -tags e2e -run '^$' -bench Spokes -benchtime 1x -timeout 30m ./internal/dev/e2e/deploy -spokes 1000 -spoke-lease-ttl 30s
func BenchmarkSpokes(b *testing.B) {
	const batch, patience, window = 25, time.Minute, time.Minute
	names := make([]string, *spokeCount)
	for i := range names {
		names[i] = fmt.Sprint("s", i)
	}
	h := startHubWith(b, names)
	binary.Start(b, h.as("hub", "run", "triage", "--listen=127.0.0.1:0", "--lease-ttl="+spokeTTL.String())...)

	ctx, stop := context.WithCancel(b.Context())
	f := &spokeFleet{hub: h}
	defer f.running.Wait()
	defer stop()
	started, whole := 0, 0
	for began := time.Now(); whole < len(names) && time.Since(began) < patience; retry.Sleep(ctx, 100*time.Millisecond) {
		if !f.whole(started) {
			continue
		}
		b.Logf("%d spokes work; the last batch took %.1f s", started, time.Since(began).Seconds())
		whole, started, began = started, min(started+batch, len(names)), time.Now()
		for _, name := range names[whole:started] {
			f.start(ctx, name)
		}
	}

	cpu, lapses, replays := ownCPU(), f.lapses.Load(), f.replays.Load()
	retry.Sleep(ctx, window)
	b.ReportMetric(float64(ownCPU()-cpu)/float64(window), "cores")
	b.ReportMetric(float64(f.lapses.Load()-lapses), "lapses")
	b.ReportMetric(float64(f.replays.Load()-replays), "replays")
	b.ReportMetric(float64(whole), "spokes")
	b.ReportMetric(float64(f.working.Load())/float64(started*len(spokePods)), "pods-working")
	b.ReportMetric(0, "ns/op")

	members, err := lease.ReadRoster(ctx, h.connect("hub"), []string{events.Fleet})
	untriaged := slices.DeleteFunc(names[:started], func(name string) bool { return members.Fresh(roster.RoleTriage, name, events.Self) })
	b.ReportMetric(float64(len(untriaged)), "untriaged")
	b.Logf("reading the roster: %v\n%s", err, binary.Run(b, h.as("hub", "doctor")...).Stdout)
}

// spokeFleet is the pods of many spokes, in this process.
type spokeFleet struct {
	hub     *hub
	running sync.WaitGroup
	// working counts the pods whose view and lease table follow the stream, and owned
	// the partitions that they hold. lapses counts the shares that have ended, and replays
	// the views that were filled.
	working, owned, lapses, replays atomic.Int64
}

// whole reports whether so many spokes have all their pods and partitions at work.
func (f *spokeFleet) whole(spokes int) bool {
	return f.working.Load() == int64(spokes*len(spokePods)) && f.owned.Load() == int64(spokes*(1+16))
}

func (f *spokeFleet) start(ctx context.Context, cluster string) {
	for i, pod := range spokePods {
		options := f.hub.options(cluster)
		options.URL = f.hub.servers[i%len(f.hub.servers)].ClientURL()
		f.running.Go(func() {
			s, err := stream.Connect(ctx, options)
			for err != nil && retry.Sleep(ctx, time.Second) {
				s, err = stream.Connect(ctx, options)
			}
			if err == nil {
				defer s.Close()
				f.runPod(ctx, s, cluster, pod.role, pod.partitions)
			}
		})
	}
}

func (f *spokeFleet) runPod(ctx context.Context, s *stream.Stream, cluster, role string, partitions int) {
	only := []string{cluster}
	mirror, table := s.Mirror(stream.Scope{Clusters: only}), lease.NewTable(s, only)
	table.Spoke = true
	mirror.Subscribe(stream.Subscriber{Rebuilt: func() { f.replays.Add(1) }})
	holder := lease.NewHolder(table, lease.Options{
		Role: role, Partitions: partitions, TTL: *spokeTTL, Only: only, Reserve: true, Clusters: func() []string { return only },
		Serve: func(ctx context.Context, share *lease.Share) {
			held := int64(bits.OnesCount64(share.Partitions))
			f.owned.Add(held)
			share.SetFresh(true)
			if role == "watch" { // the hub's triage then takes the cluster on
				_, _ = mirror.Put(ctx, events.Changed("bench", cluster, events.Self, events.Cluster{UID: cluster}))
			}
			<-ctx.Done()
			f.owned.Add(-held)
			f.lapses.Add(1)
		},
	})
	var parts sync.WaitGroup
	defer parts.Wait()
	run := func(part func(context.Context) error) {
		parts.Go(func() {
			if err := part(ctx); err != nil {
				f.hub.t.Error(err)
			}
		})
	}
	run(mirror.Run)
	run(table.Run)
	select {
	case <-mirror.Ready():
	case <-ctx.Done():
		return
	}
	run(holder.Run)
	for counted := int64(0); retry.Sleep(ctx, time.Second); {
		var now int64
		if mirror.Live() && len(table.Roster().Live()) > 0 {
			now = 1
		}
		f.working.Add(now - counted)
		counted = now
	}
}

// ownCPU is the processor time of this process: the three servers and all pods.
func ownCPU() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only on a bad argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
