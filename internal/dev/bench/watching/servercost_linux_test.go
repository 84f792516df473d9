//go:build e2e

package watching

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/dev/e2e/apiserver"
	"github.com/rollcall/rollcall/internal/dev/e2e/binary"
	"github.com/rollcall/rollcall/internal/dev/e2e/proc"
	"github.com/rollcall/rollcall/internal/dev/eventually"
	"github.com/rollcall/rollcall/internal/retry"
	"github.com/rollcall/rollcall/internal/sim/kube"
	"github.com/rollcall/rollcall/internal/sim/link"
	"github.com/rollcall/rollcall/internal/stream/streamtest"
)

// The servers collect garbage every two minutes at least, so a multiple of that is fair.
var costFor = flag.Duration("cost", 4*time.Minute, "how long the API servers' cost is measured")

const (
	costNodes  = 1000
	nodesPath  = "/api/v1/nodes"
	leasesPath = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"
)

// BenchmarkServerCost measures what rollcall costs a real API server, beside stock
// informers of Nodes and Leases. The kubelets' writes would drown both, so they go to one
// server, and three more share its etcd: one for each client, and one with none.
func BenchmarkServerCost(b *testing.B) {
	writer := apiserver.Start(b)
	unused, ours, theirs := newReader(b, writer), newReader(b, writer), newReader(b, writer)
	runKubelets(b, writer)

	data := b.TempDir()
	binary.Start(b, "run", "--data-dir", data, "--listen", "127.0.0.1:0", "--kubeconfig", ours.kubeconfig).WaitFor("watching the cluster")
	inform(b, theirs.kubeconfig, "/api", corev1.SchemeGroupVersion, "nodes", "", &corev1.Node{})
	inform(b, theirs.kubeconfig, "/apis", coordinationv1.SchemeGroupVersion, "leases", "kube-node-lease", &coordinationv1.Lease{})
	ourStart, theirStart := ours.link.Bytes(), theirs.link.Bytes()
	eventually.NoError(b, func() error { return oneIsStale(b, data) })

	for b.Loop() {
		idleBefore, oursBefore, theirsBefore := unused.use(b), ours.use(b), theirs.use(b)
		retry.Sleep(b.Context(), *costFor)
		idle := unused.use(b).cpu - idleBefore.cpu
		report := func(name string, before, after use) {
			b.ReportMetric((after.cpu-before.cpu-idle).Seconds()/costFor.Minutes(), name+"-cpu-s/min")
			b.ReportMetric(float64(after.bytes-before.bytes)/1e6/costFor.Minutes(), name+"-MB/min")
		}
		report("rollcall", oursBefore, ours.use(b))
		report("informers", theirsBefore, theirs.use(b))
		b.ReportMetric(idle.Seconds()/costFor.Minutes(), "unused-cpu-s/min")
		b.ReportMetric(float64(ourStart)/1e6, "rollcall-start-MB")
		b.ReportMetric(float64(theirStart)/1e6, "informers-start-MB")
	}
	must(b, oneIsStale(b, data))
}

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// oneIsStale fails unless rollcall has every Lease as fresh, but that of the dead node.
func oneIsStale(b *testing.B, data string) error {
	all, err := binary.Items[events.Node](b, "nodes", "--data-dir", data)
	count := map[events.LeaseState]int{}
	for _, node := range all {
		count[node.Lease]++
	}
	if count[events.LeaseStale] != 1 || count[events.LeaseFresh] != costNodes-1 {
		return errors.Join(err, fmt.Errorf("the Leases are %v", count))
	}
	return nil
}

// reader is an API server whose clients' bytes are counted.
type reader struct {
	server     *apiserver.Server
	link       *link.Link
	kubeconfig string
}

func newReader(b *testing.B, writer *apiserver.Server) reader {
	server := writer.Replica()
	l, err := link.Start(b.Context(), strings.TrimPrefix(server.URL, "https://"))
	must(b, err)
	b.Cleanup(l.Close)
	return reader{server, l, server.KubeconfigAt(b, "https://"+l.Addr())}
}

// use is what a server has spent so far.
type use struct {
	cpu   time.Duration
	bytes int64
}

func (r reader) use(b *testing.B) use {
	return use{cpu: proc.CPUTime(b, r.server.Pid()), bytes: r.link.Bytes()}
}

// runKubelets registers the nodes. All but the first then renew their Leases every
// 10 s, and repeat their status every five minutes.
func runKubelets(b *testing.B, server *apiserver.Server) {
	const renewEvery, renewalsPerReport = 10 * time.Second, 30
	nodes := make([]*corev1.Node, costNodes)
	for i := range nodes {
		nodes[i] = cloudNode(i, 25)
		server.Create(nodesPath, nodes[i])
	}
	for _, node := range nodes {
		server.Create(leasesPath, kubeletLease(node.Name))
	}
	renew := func(node *corev1.Node, report bool) error {
		renewal := map[string]any{"spec": map[string]any{"renewTime": metav1.NowMicro()}}
		err := server.Do(http.MethodPatch, leasesPath+"/"+node.Name, renewal, nil)
		if err != nil || !report {
			return err
		}
		for i := range node.Status.Conditions {
			node.Status.Conditions[i].LastHeartbeatTime = metav1.Now()
		}
		return server.Do(http.MethodPatch, nodesPath+"/"+node.Name+"/status", map[string]any{"status": node.Status}, nil)
	}
	streamtest.Go(b, func(ctx context.Context) error {
		kubelets, ctx := errgroup.WithContext(ctx)
		for i := 1; i < costNodes; i++ {
			kubelets.Go(func() error {
				due := time.Now().Add(time.Duration(i) * renewEvery / costNodes)
				for round := i; retry.Sleep(ctx, time.Until(due)); round++ {
					if err := renew(nodes[i], round%renewalsPerReport == 0); err != nil {
						return err
					}
					due = due.Add(renewEvery)
				}
				return nil
			})
		}
		return kubelets.Wait()
	})
}

// kubeletLease leaves it to the server to say who manages the Lease.
func kubeletLease(node string) map[string]any {
	lease := kube.KubeletLease(node, time.Now())
	delete(lease["metadata"].(map[string]any), "managedFields")
	return lease
}

// inform returns once a stock informer has synced. It speaks protobuf, as Kubernetes'
// own controllers do, which is its cheapest.
func inform(b *testing.B, kubeconfig, prefix string, version schema.GroupVersion, resource, namespace string, object runtime.Object) {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	must(b, err)
	scheme := runtime.NewScheme()
	must(b, errors.Join(corev1.AddToScheme(scheme), coordinationv1.AddToScheme(scheme)))
	config.APIPath, config.GroupVersion, config.ContentType = prefix, &version, runtime.ContentTypeProtobuf
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	client, err := rest.RESTClientFor(config)
	must(b, err)
	informer := cache.NewSharedInformer(cache.NewListWatchFromClient(client, resource, namespace, fields.Everything()), object, 0)
	go informer.RunWithContext(b.Context())
	eventually.True(b, "the informer has synced", informer.HasSynced)
}
