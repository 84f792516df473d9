package watching

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	apiruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/kube/client"
	"github.com/rollcall/rollcall/internal/kube/watch"
	"github.com/rollcall/rollcall/internal/lease"
	"github.com/rollcall/rollcall/internal/sim/kube"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/stream/streamtest"
)

const (
	nodes = 5000
	// holderVariable makes the test binary a child that holds a cluster's nodes,
	// so that the servers' memory is not counted.
	holderVariable = "BENCH_NODE_HOLDER"
)

func TestMain(m *testing.M) {
	if holder := os.Getenv(holderVariable); holder != "" {
		if err := hold(holder, os.Args[1], os.Args[2]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	m.Run()
}

// hold prints how many nodes it holds once it has them all, and its live heap.
func hold(holder, apiServer, nats string) error {
	start := holdInInformer
	if holder == "watch" {
		start = holdInWatch
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	count, err := start(ctx, &rest.Config{Host: apiServer}, nats)
	if err != nil {
		return err
	}
	runtime.GC()
	runtime.GC() // empties the pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	fmt.Println(count(), stats.HeapAlloc)
	return nil
}

func holdInInformer(ctx context.Context, config *rest.Config, _ string) (func() int, error) {
	scheme := apiruntime.NewScheme()
	if err := corev1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	config.APIPath, config.GroupVersion = "/api", &corev1.SchemeGroupVersion
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	c, err := rest.RESTClientFor(config)
	if err != nil {
		return nil, err
	}
	informer := cache.NewSharedInformer(cache.NewListWatchFromClient(c, "nodes", "", fields.Everything()), &corev1.Node{}, 0)
	go informer.RunWithContext(ctx)
	cache.WaitForCacheSync(ctx.Done(), informer.HasSynced)
	return func() int { return len(informer.GetStore().ListKeys()) }, nil
}

func holdInWatch(ctx context.Context, config *rest.Config, nats string) (func() int, error) {
	s, err := stream.Connect(ctx, stream.Options{URL: nats})
	if err == nil {
		err = s.Ensure(ctx)
	}
	if err != nil {
		return nil, err
	}
	mirror, table := s.Mirror(stream.Scope{Kinds: watch.Kinds()}), lease.NewTable(s, nil)
	member := watch.New(mirror, table, watch.Options{Contexts: []client.Context{{Name: "prod", Config: config}}, LeaseTTL: time.Minute})
	failed := make(chan error)
	for _, run := range []func(context.Context) error{mirror.Run, table.Run, member.Run} {
		go func() { failed <- run(ctx) }()
	}
	for !member.Idle() {
		select {
		case err := <-failed:
			return nil, err
		case <-time.After(100 * time.Millisecond):
		}
	}
	return func() int { return len(mirror.View().Cluster("prod").List(events.KindNode)) }, nil
}

// heapPerNode returns a holder's live heap for each node, beyond what it takes
// for an empty cluster.
func heapPerNode(b *testing.B, holder string, empty, full *kube.Server) float64 {
	heap := func(server *kube.Server, want int) (bytes float64) {
		cmd := exec.CommandContext(b.Context(), os.Args[0], server.URL(), streamtest.Server(b))
		cmd.Env, cmd.Stderr = append(os.Environ(), holderVariable+"="+holder), os.Stderr
		out, err := cmd.Output()
		var held int
		if _, scanErr := fmt.Sscan(string(out), &held, &bytes); err != nil || scanErr != nil || held != want {
			b.Fatalf("%s printed %q, want %d nodes: %v", holder, out, want, err)
		}
		return bytes
	}
	return (heap(full, nodes) - heap(empty, 0)) / nodes
}

func cluster(b *testing.B, size, images int) *kube.Server {
	server, err := kube.Start()
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(server.Close)
	for i := range size {
		if err := server.Apply(cloudNode(i, images)); err != nil {
			b.Fatal(err)
		}
	}
	return server
}

// BenchmarkMemory compares all that the watch role holds, its view of the stream
// included, with a stock informer's cache of the same nodes.
func BenchmarkMemory(b *testing.B) {
	for _, images := range []int{0, 25} {
		b.Run(fmt.Sprint("images=", images), func(b *testing.B) {
			empty, full := cluster(b, 0, 0), cluster(b, nodes, images)
			var object json.RawMessage
			if err := full.Get("nodes", cloudNode(0, 0).Name, &object); err != nil {
				b.Fatal(err)
			}
			for b.Loop() {
				ours, stock := heapPerNode(b, "watch", empty, full), heapPerNode(b, "informer", empty, full)
				b.ReportMetric(float64(len(object)), "json-B/node")
				b.ReportMetric(ours, "watch-B/node")
				b.ReportMetric(stock, "informer-B/node")
				b.ReportMetric(ours/stock, "watch/informer")
			}
		})
	}
}
