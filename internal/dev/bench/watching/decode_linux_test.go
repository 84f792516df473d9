package watching

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"runtime"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/rollcall/rollcall/internal/adapters/kube"
	"github.com/rollcall/rollcall/internal/producers/projection"
)

// BenchmarkListing compares the processor time of listing and trimming Nodes with
// that of client-go's dynamic client, which here only lists them.
func BenchmarkListing(b *testing.B) {
	const size = 1000
	var list corev1.NodeList
	list.APIVersion, list.Kind, list.ResourceVersion = "v1", "NodeList", "1"
	for i := range size {
		list.Items = append(list.Items, *cloudNode(i, 25))
	}
	reply, err := json.Marshal(list)
	if err != nil {
		b.Fatal(err)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(reply) // the client reports a reply that is cut short
	}))
	defer server.Close()

	config := &rest.Config{Host: server.URL, QPS: -1}
	client, err := kube.New(config)
	if err != nil {
		b.Fatal(err)
	}
	nodes := projection.Resources()[0]
	nodes.Poll = true // so that it is listed, and not watched
	stock := dynamic.NewForConfigOrDie(config).Resource(corev1.SchemeGroupVersion.WithResource("nodes"))

	var ours, theirs time.Duration
	for b.Loop() {
		ours += processorTime(b, func() error {
			ctx, stop := context.WithCancel(b.Context())
			defer stop()
			sink := &firstListing{stop: stop}
			kube.Informer{Client: client, API: nodes.API, Trim: nodes.Trim, Sink: sink}.Run(ctx)
			return sink.err
		})
		theirs += processorTime(b, func() error {
			_, err := stock.List(b.Context(), metav1.ListOptions{})
			return err
		})
	}
	b.ReportMetric(float64(ours.Microseconds())/float64(b.N*size), "watch-µs/node")
	b.ReportMetric(float64(theirs.Microseconds())/float64(b.N*size), "dynamic-µs/node")
}

// firstListing is a sink that stops its informer at the first outcome.
type firstListing struct {
	stop func()
	err  error
}

func (f *firstListing) Put(projection.Item)       {}
func (f *firstListing) Replace([]projection.Item) { f.stop() }

func (f *firstListing) Fail(err error) {
	f.err = err
	f.stop()
}

func processorTime(b *testing.B, do func() error) time.Duration {
	used := func() time.Duration {
		var usage syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
			b.Fatal(err)
		}
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	runtime.GC()
	before := used()
	if err := do(); err != nil {
		b.Fatal(err)
	}
	return used() - before
}
