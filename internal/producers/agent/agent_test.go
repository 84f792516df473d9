package agent

import (
	"bytes"
	"context"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/adapters/cri"
	"github.com/rollcall/rollcall/internal/adapters/kube"
	"github.com/rollcall/rollcall/internal/dev/eventually"
	simcri "github.com/rollcall/rollcall/internal/sim/cri"
	simkube "github.com/rollcall/rollcall/internal/sim/kube"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/stream/streamtest"
	"github.com/rollcall/rollcall/workers"
)

const testCluster, testNode = "prod.eu", "node-1.example"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// rig is an agent between a runtime on a socket and a real NATS server.
type rig struct {
	t       *testing.T
	runtime simcri.Runtime
	socket  string
	stream  *stream.Stream
	stop    func()
}

func start(t *testing.T, timeout time.Duration, pods ...*corev1.Pod) *rig {
	t.Parallel()
	dir, err := os.MkdirTemp("", "cri") //nolint:usetesting // t.TempDir can exceed a socket's 104 bytes
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	r := &rig{t: t, socket: filepath.Join(dir, "s"), stream: streamtest.New(t)}
	for _, pod := range pods {
		r.runtime.Run(pod)
	}
	must(t, r.runtime.Start(t.Context(), r.socket))
	t.Cleanup(r.runtime.Stop)
	runtime := cri.NewClient(r.socket)
	t.Cleanup(runtime.Close)
	a := New(Options{Cluster: testCluster, Node: testNode, Runtime: runtime, Interval: 10 * time.Millisecond, Timeout: timeout, Audit: 20 * time.Millisecond})
	r.stop = streamtest.Go(t, func(ctx context.Context) error { return a.Run(ctx, r.stream) })
	r.await(events.RuntimeUp)
	return r
}

func (r *rig) history() []*events.Record {
	return streamtest.History(r.t, r.stream, stream.Query{Kind: events.KindRuntime})
}

func (r *rig) await(state events.RuntimeState) (last *events.Runtime) {
	r.t.Helper()
	eventually.True(r.t, "the stream says "+string(state), func() bool {
		if records := r.history(); len(records) > 0 {
			last = workers.Decode[events.Runtime](records[len(records)-1]).Value
		}
		return last != nil && last.State == state
	})
	return last
}

func (r *rig) ask() (events.Runtime, error) {
	return Asker{r.stream.Conn()}.Runtime(r.t.Context(), testCluster, testNode)
}

func TestFailuresArePublishedAndAnswered(t *testing.T) {
	r := start(t, time.Second)
	resume := r.runtime.Hang()
	r.await(events.RuntimeHung)
	if reply, err := r.ask(); reply.State != events.RuntimeHung {
		t.Errorf("the agent answered %+v, %v", reply, err)
	}
	resume()
	r.await(events.RuntimeUp)
	r.runtime.Stop()
	r.await(events.RuntimeDown)
	must(t, r.runtime.Start(t.Context(), r.socket))
	r.await(events.RuntimeUp)

	r.stop()
	r.await(events.RuntimeUnknown)
	if reply, err := r.ask(); err == nil {
		t.Errorf("a stopped agent answered %+v", reply)
	}
}

func TestAClosedConnectionIsNoticedBetweenListings(t *testing.T) {
	r := start(t, time.Minute)
	client := cri.NewClient(r.socket)
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), eventually.Timeout)
	defer cancel()
	_, err := client.Version(ctx)
	must(t, err)

	brief, stop := context.WithTimeout(ctx, 10*time.Millisecond)
	defer stop()
	client.AwaitClose(brief)
	if brief.Err() == nil {
		t.Error("an open connection was taken for closed")
	}
	r.runtime.Stop()
	client.AwaitClose(ctx)
	must(t, ctx.Err())
}

func TestQuietAndDiscreet(t *testing.T) {
	pod := simcri.Pod("shop", "cart", "web")
	pod.Labels = map[string]string{"a": "hunter2"}
	pod.Annotations = map[string]string{"last-applied": "hunter2"}
	pod.Spec.Containers[0].Lifecycle = &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{Exec: &corev1.ExecAction{Command: []string{"hunter2"}}}}
	r := start(t, time.Minute, pod)
	eventually.True(t, "many looks", func() bool { return r.runtime.Calls()["ListContainers"] > 30 })
	records := r.history()
	if len(records) != 1 {
		t.Errorf("an unchanged runtime was published %d times", len(records))
	}
	if body := records[0].Body; bytes.Contains(body, []byte("hunter2")) || !bytes.Contains(body, []byte(`"cart"`)) {
		t.Errorf("published %s", body)
	}
}

func TestTheSummaryIsPutBack(t *testing.T) {
	r := start(t, time.Minute)
	streamtest.Wipe(t, r.stream)
	must(t, r.stream.Ensure(t.Context()))
	r.await(events.RuntimeUp)

	streamtest.Publish(t, r.stream, events.Changed("other", testCluster, testNode, events.Runtime{State: events.RuntimeDown}))
	r.await(events.RuntimeUp)
}

func TestPodWatch(t *testing.T) {
	t.Parallel()
	server, err := simkube.Start()
	must(t, err)
	defer server.Close()
	on := func(node, name string) *corev1.Pod {
		pod := simcri.Pod("shop", name, "web")
		pod.Spec.NodeName = node
		return pod
	}
	here, elsewhere, mirror, deleted := on(testNode, "here"), on("other", "elsewhere"), on(testNode, "mirror"), on(testNode, "deleted")
	mirror.Annotations = map[string]string{cri.KeyConfigHash: "static"}
	must(t, server.Apply(here, elsewhere, mirror, deleted))
	c, err := kube.New(server.Config())
	must(t, err)
	w := NewPodWatch(c, testNode)
	if w.Err() == nil {
		t.Error("a watch that has not listed is believed")
	}
	streamtest.Go(t, func(ctx context.Context) error { w.Run(ctx); return nil })
	eventually.True(t, "the list", func() bool { return w.Err() == nil })
	if !w.Has(string(here.UID)) || !w.Has("static") || w.Has(string(elsewhere.UID)) {
		t.Errorf("the watch has %v", w.uids)
	}
	must(t, server.Delete("pods", "shop/deleted"))
	eventually.True(t, "the delete", func() bool { return !w.Has(string(deleted.UID)) })

	suspects := []events.RuntimePod{
		{Namespace: "shop", Name: "deleted", UID: string(deleted.UID)},
		{Namespace: "shop", Name: "here", UID: "an earlier one"},
		{Namespace: "shop", Name: "elsewhere", UID: string(elsewhere.UID)}, // as under a wrong --node-name
	}
	eventually.True(t, "the fresh reads", func() bool { return len(w.Gone(suspects)) == len(suspects) })
	if gone := w.Gone(suspects); !gone[suspects[0].UID] || !gone[suspects[1].UID] || gone[suspects[2].UID] {
		t.Errorf("gone: %v", gone)
	}

	server.Freeze()
	eventually.True(t, "the freeze is noticed", func() bool { return w.Err() != nil })
	server.Thaw()
	server.Fail("pods", http.StatusForbidden)
	eventually.True(t, "the denial is explained", func() bool {
		w.Gone(suspects)
		err := w.Err()
		return err != nil && err.Error() == "the agent needs the rights to get, list and watch pods"
	})
}

func TestFreshReadsWhereOnlyListingIsServed(t *testing.T) {
	const pods = `{"kind": "PodList", "items": [{"metadata": {"namespace": "shop", "name": "here", "uid": "u1"}}]}`
	suspects := []events.RuntimePod{
		{Namespace: "shop", Name: "here", UID: "u1"},
		{Namespace: "shop", Name: "here", UID: "u0"},
		{Namespace: "other", Name: "here", UID: "u2"},
	}
	for _, test := range []struct {
		others int
		list   string
		want   map[string]bool // nil for an error
	}{
		{http.StatusForbidden, pods, map[string]bool{"u1": false, "u0": true, "u2": true}},
		{http.StatusNotFound, pods, map[string]bool{"u1": false, "u0": true, "u2": true}},
		{http.StatusNotFound, `{}`, nil},
		{http.StatusBadGateway, pods, nil},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/api/v1/pods" {
				_, _ = io.WriteString(w, test.list)
			} else {
				w.WriteHeader(test.others)
			}
		}))
		t.Cleanup(server.Close)
		c, err := kube.New(&rest.Config{Host: server.URL})
		must(t, err)
		gone, err := NewPodWatch(c, testNode).read(t.Context(), suspects, nil)
		if !maps.Equal(gone, test.want) || (err != nil) != (test.want == nil) {
			t.Errorf("with %d and %s: got %v, %v", test.others, test.list, gone, err)
		}
	}
}
