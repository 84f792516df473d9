// Package capability measures what node events cost the capability worker.
//
//	go test ./internal/dev/bench/capability -bench Storm -benchtime 3x -count 3
//
// In three runs on a busy machine no storm wrote an event, and an event among 5,000
// took 41 to 88 µs. The ratio of 5,000 to 500 was 0.60 to 1.14, and of 50,000 to 5,000
// 0.67 to 0.95. A worker that rereads the cluster for each event was 11 to 13 times
// slower in a storm of 500.
//
// The test CapabilitiesFollow in internal/dev/e2e logs how soon a change on a real API
// server shows. In one run that took 0.08 to 0.15 s, and 1.1 s for a removed CRD.
package capability

import (
	"fmt"
	"testing"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/pool/workertest"
	"github.com/rollcall/rollcall/workers/capability"
)

// storm adds nodes that change no answer, reconciling after each so that no
// queue merges them. With afresh, each is met by a new worker, which has to read
// the whole cluster. It returns the time that an event took.
func storm(b *testing.B, nodes int, afresh bool) time.Duration {
	h := workertest.New(b, capability.New(func(string) capability.Config { return capability.Config{} }))
	node := events.Node{KubeletVersion: "v1.34.1", Architecture: "amd64", ContainerRuntime: "containerd://2.1.0", Pool: "web"}
	h.Put(events.Self, events.Cluster{Version: "v1.34.3"})
	h.Put("first", node)
	h.Settle()
	h.Published()

	began := time.Now()
	for i := range nodes {
		node.UID = fmt.Sprint("node-", i)
		h.Put(node.UID, node)
		if afresh {
			h.Restart()
		}
		h.Settle()
	}
	took := time.Since(began)
	if writes := len(h.Published()); writes > 0 {
		b.Fatalf("a storm that changes no answer wrote %d events", writes)
	}
	return took / time.Duration(nodes)
}

// BenchmarkStorm reports the cost of an event in storms of three sizes. Linear
// time makes the ratios between them 1.
func BenchmarkStorm(b *testing.B) {
	var small, usual, large, afresh time.Duration
	for b.Loop() {
		small += storm(b, 500, false)
		usual += storm(b, 5_000, false)
		large += storm(b, 50_000, false)
		afresh += storm(b, 500, true)
	}
	b.ReportMetric(float64(usual.Microseconds())/float64(b.N), "µs/event")
	b.ReportMetric(float64(usual)/float64(small), "5k/500")
	b.ReportMetric(float64(large)/float64(usual), "50k/5k")
	b.ReportMetric(float64(afresh)/float64(small), "afresh/tallied@500")
}
