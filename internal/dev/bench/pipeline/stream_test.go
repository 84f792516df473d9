package pipeline

import (
	"context"
	"maps"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/pool/lease"
	"github.com/rollcall/rollcall/internal/producers/publish"
	"github.com/rollcall/rollcall/internal/retry"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/workers"
	"github.com/rollcall/rollcall/workers/capability"
)

func timed(do func()) float64 {
	runtime.GC() // nothing pays for the garbage of what came before
	began := time.Now()
	do()
	return time.Since(began).Seconds()
}

// BenchmarkThroughput changes 20,000 nodes. The raw baseline
// publishes the same bytes asynchronously and consumes them, on a server of its own.
// The JSON baseline also encodes and decodes each event, and does nothing else.
func BenchmarkThroughput(b *testing.B) {
	const size, count = 40, 40 * nodesPerCluster
	raw, _ := newStream(b)
	s, url := newStream(b)
	fill(b, raw, size)
	fill(b, s, size)
	bare, err := jetstream.New(raw.Conn()) // with none of our options
	must(b, err)
	var seen sync.WaitGroup
	var counting atomic.Bool
	p := start(b, url, readerRole(1, 1, func(context.Context, *events.Node) {
		if counting.Load() {
			seen.Done()
		}
	}))
	until(b, 10*time.Millisecond, func() bool { total, _ := freshPartitions(b, s, "reader"); return total == size && p.member.Idle() })
	counting.Store(true)

	var ours, theirs, withJSON float64
	for b.Loop() {
		var changed []events.Event
		var msgs []*nats.Msg
		batches := make([]publish.Batch, size)
		for c := range batches {
			changes := map[workers.Key][]events.Event{}
			batches[c] = publish.Batch{Cluster: clusterName(c), Source: "bench", Versions: func(key workers.Key) []events.Event { return changes[key] }}
			for n := range nodesPerCluster {
				event := node(c, n)
				key := workers.Key{Kind: event.Kind, Name: event.Name}
				batches[c].Keys, changes[key] = append(batches[c].Keys, key), []events.Event{event}
				changed, msgs = append(changed, event), append(msgs, message(b, event))
			}
		}

		baseline := func(encode func(i int) *nats.Msg, decode func(jetstream.Msg)) float64 {
			done, stop := consume(b, raw, jetstream.DeliverNewPolicy, count, decode)
			defer stop()
			return timed(func() {
				for i := range count {
					_, err := bare.PublishMsgAsync(encode(i), jetstream.WithStallWait(time.Minute))
					must(b, err)
				}
				<-done
			})
		}
		theirs += baseline(func(i int) *nats.Msg { return msgs[i] }, func(jetstream.Msg) {})
		withJSON += baseline(func(i int) *nats.Msg { return message(b, changed[i]) }, func(msg jetstream.Msg) {
			if _, err := (stream.Message{Subject: msg.Subject(), Body: msg.Data()}).Record().Event(); err != nil {
				b.Error(err)
			}
		})

		seen.Add(count)
		ours += timed(func() {
			for _, batch := range batches {
				_, err := batch.Publish(b.Context(), p.mirror, func() {})
				must(b, err)
			}
			seen.Wait()
		})
	}
	b.ReportMetric(float64(b.N*count)/ours, "events/s")
	b.ReportMetric(float64(b.N*count)/theirs, "raw-events/s")
	b.ReportMetric(theirs/ours, "of-raw")
	b.ReportMetric(theirs/withJSON, "json-of-raw")
}

// BenchmarkColdStart times a capability worker from its connection until it has
// reconciled every cluster of the usual fleet and reports them as fresh.
func BenchmarkColdStart(b *testing.B) {
	s, url := newStream(b)
	objects := fill(b, s, clusters)
	must(b, s.Checkpoint(b.Context())) // as the janitor does within seconds
	var ours, theirs float64
	for b.Loop() {
		theirs += timed(func() {
			done, stop := consume(b, s, jetstream.DeliverLastPerSubjectPolicy, objects, func(jetstream.Msg) {})
			defer stop()
			<-done
		})
		var p process
		ours += timed(func() {
			p = start(b, url, capability.New(func(string) capability.Config { return capability.Config{} }))
			<-p.mirror.Ready()
			until(b, 5*time.Millisecond, p.member.Idle)
		})
		if n := len(p.mirror.View().Clusters(events.KindCapabilities)); n != clusters {
			b.Fatalf("%d clusters have capabilities", n)
		}
		p.stop()
	}
	b.ReportMetric(1000*ours/float64(b.N), "ready-ms")
	b.ReportMetric(1000*theirs/float64(b.N), "raw-ms")
	b.ReportMetric(ours/theirs, "times-raw")
}

// BenchmarkReplicas has pools of 1, 2 and 4 work through changed nodes, each of
// which takes 20 ms of waiting, eight at a time in each member.
func BenchmarkReplicas(b *testing.B) {
	const nodes = 2000
	var seen sync.WaitGroup
	var counting atomic.Bool
	role := readerRole(16, 8, func(ctx context.Context, _ *events.Node) {
		if counting.Load() {
			retry.Sleep(ctx, 20*time.Millisecond)
			seen.Done()
		}
	})
	change := func(s *stream.Stream) {
		msgs := make([]*nats.Msg, nodes)
		for n := range msgs {
			msgs[n] = message(b, node(0, n))
		}
		must(b, s.Append(b.Context(), msgs...))
	}

	took := map[int]float64{}
	var moved, due int
	for b.Loop() {
		s, url := newStream(b)
		change(s)
		var pool []process
		for size := 1; size <= 4; size++ {
			before := owners(b, s)
			pool = append(pool, start(b, url, role))
			until(b, 10*time.Millisecond, func() bool {
				total, shares := freshPartitions(b, s, "reader")
				return total == 16 && len(shares) == size && slices.Min(slices.Collect(maps.Values(shares))) >= 16/size
			})
			for partition, owner := range owners(b, s) {
				if size > 1 && before[partition] != owner {
					moved++
				}
			}
			due += 16 / size * min(size-1, 1)
			if size != 3 {
				counting.Store(true)
				seen.Add(nodes)
				took[size] += timed(func() { change(s); seen.Wait() })
				counting.Store(false)
			}
		}
		for _, p := range pool {
			p.stop()
		}
	}
	b.ReportMetric(took[1]/took[2]/2, "of-linear-2")
	b.ReportMetric(took[1]/took[4]/4, "of-linear-4")
	b.ReportMetric(float64(moved)/float64(due), "moved/fair")
}

// owners returns who reports as fresh each partition of the first cluster.
func owners(b *testing.B, s *stream.Stream) (names [16]string) {
	roster, err := lease.ReadRoster(b.Context(), s, nil)
	must(b, err)
	for _, m := range roster.Live() {
		for partition := range names {
			if m.Fresh[clusterName(0)]>>partition&1 == 1 {
				names[partition] = m.Name
			}
		}
	}
	return names
}
