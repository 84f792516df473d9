//go:build e2e && linux

package pipeline

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/dev/e2e/apiserver"
	"github.com/rollcall/rollcall/internal/dev/e2e/binary"
	"github.com/rollcall/rollcall/internal/dev/eventually"
	"github.com/rollcall/rollcall/internal/retry"
	"github.com/rollcall/rollcall/internal/sim/kube"
	"github.com/rollcall/rollcall/internal/stream/streamtest"
	"github.com/rollcall/rollcall/workers"
)

// BenchmarkLeaseExpiry has 200 nodes renew their Leases on a real API server.
// One node stops, and later goes on.
func BenchmarkLeaseExpiry(b *testing.B) {
	const nodes, leases = 200, "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"
	server := apiserver.Start(b)
	for n := range nodes {
		name := fmt.Sprint("n", n)
		server.Create("/api/v1/nodes", kube.Node(name, fmt.Sprint("127.1.0.", n+1)))
		eventually.NoError(b, func() error { return server.Do(http.MethodPost, leases, kube.Lease(name, time.Now(), 40), nil) })
	}
	var stopped atomic.Bool
	var renewed atomic.Pointer[time.Time] // n0's last
	streamtest.Go(b, func(ctx context.Context) error {
		began := time.Now()
		for n := 0; retry.Sleep(ctx, time.Until(began.Add(time.Duration(n)*10*time.Second/nodes))); n++ {
			name, now := fmt.Sprint("n", n%nodes), time.Now()
			if name == "n0" {
				if stopped.Load() {
					continue
				}
				renewed.Store(&now)
			}
			if err := server.Do(http.MethodPatch, leases+"/"+name, kube.Lease(name, now, 40), nil); err != nil {
				return err
			}
		}
		return nil
	})

	s, url := newStream(b)
	state := streamtest.Mirror(b, s).View().Cluster("c")
	binary.Start(b, "run", "watch", "--nats-url", url, "--listen", "127.0.0.1:0", "--kubeconfig", server.Kubeconfig, "--cluster-name", "c")
	since := func(want events.LeaseState) time.Duration {
		until(b, 5*time.Millisecond, func() bool {
			node := workers.Get[events.Node](state, "n0").Value
			return node != nil && node.Lease == want
		})
		return time.Since(*renewed.Load())
	}
	until(b, 100*time.Millisecond, func() bool { return state.Complete(events.KindNode, true) == nil })
	for b.Loop() {
		since(events.LeaseFresh)
		before := lastSequence(b, s)
		stopped.Store(true)
		b.ReportMetric(since(events.LeaseStale).Seconds(), "stale-s")
		stopped.Store(false)
		b.ReportMetric(since(events.LeaseFresh).Seconds(), "fresh-s")
		b.ReportMetric(float64(lastSequence(b, s)-before), "stream-writes")
	}
}
