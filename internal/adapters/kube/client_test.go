package kube_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/adapters/kube"
	"github.com/rollcall/rollcall/internal/dev/eventually"
	"github.com/rollcall/rollcall/internal/producers/projection"
	simkube "github.com/rollcall/rollcall/internal/sim/kube"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// sink keeps items in a table, and the last failure beside it.
type sink struct {
	*projection.Table
	mu     sync.Mutex
	failed error
}

func (s *sink) Fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failed = err
}

func (s *sink) failure() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.failed
}

func informNodes(t *testing.T, config *rest.Config) (*projection.State, *sink) {
	t.Helper()
	return inform(t, config, projection.Resources()[0])
}

func inform(t *testing.T, config *rest.Config, resource *projection.Resource) (*projection.State, *sink) {
	t.Helper()
	c, err := kube.New(config)
	must(t, err)
	state := projection.NewState([]*projection.Resource{resource}, nil)
	s := &sink{Table: state.Tables()[0]}
	var running sync.WaitGroup
	running.Go(func() {
		kube.Informer{Client: c, API: s.API, Trim: s.Trim, Sink: s, Poll: 50 * time.Millisecond}.Run(t.Context())
	})
	t.Cleanup(running.Wait)
	return state, s
}

func TestInformerFollowsPagesChangesAndOutages(t *testing.T) {
	server, err := simkube.Start()
	must(t, err)
	defer server.Close()
	for i := range 600 {
		must(t, server.Apply(simkube.Node(fmt.Sprint("n", i), "127.0.0.1")))
	}
	state, sink := informNodes(t, server.Config())
	count := func(n int) func() bool { return func() bool { return len(state.Names(events.KindNode)) == n } }
	eventually.True(t, "the list", count(600))
	if pages := server.Requests("list", "nodes"); pages != 3 {
		t.Errorf("listed in %d pages, want 3", pages)
	}
	must(t, server.Delete("nodes", "n1"))
	eventually.True(t, "a delete", count(599))

	server.Expire()
	must(t, server.Delete("nodes", "n2"))
	eventually.True(t, "a list after the watch expired", count(598))
	if err := sink.failure(); err != nil {
		t.Errorf("an expired watch was reported as a failure: %v", err)
	}

	server.Close()
	eventually.True(t, "the refused connection to be reported", func() bool { return sink.failure() != nil })
	must(t, server.Delete("nodes", "n3"))
	must(t, server.Restart())
	eventually.True(t, "the delete made meanwhile", count(597))

	server.Fail("nodes", http.StatusForbidden)
	eventually.True(t, "the denial", func() bool { return errors.Is(kube.Unlisted(sink.failure()), projection.ErrDenied) })
}

func TestAnAbsentGroupIsFoundThroughTheListOfGroups(t *testing.T) {
	for _, listed := range []bool{true, false} {
		server, err := simkube.Start()
		must(t, err)
		t.Cleanup(server.Close)
		if !listed {
			server.Fail("/apis", http.StatusForbidden)
		}
		resources := projection.Resources()
		pools := slices.IndexFunc(resources, func(r *projection.Resource) bool { return r.Group == "metallb.io" })
		_, sink := inform(t, server.Config(), resources[pools])
		eventually.True(t, "some polls", func() bool { return server.Requests("get", "/apis") > 3 })
		if lists := server.Requests("list", "ipaddresspools.metallb.io"); listed != (lists == 1) {
			t.Errorf("groups listed: %v, but the resource was asked for %d times", listed, lists)
		}
		must(t, server.Apply(`{apiVersion: metallb.io/v1beta1, kind: IPAddressPool, metadata: {name: one}}`))
		eventually.True(t, "the listing", func() bool { return sink.Err() == nil })
	}
}

func TestEachClientKeepsItsOwnConnection(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprintf(w, "%q", r.RemoteAddr) }))
	defer server.Close()
	connect := func() (*kube.Client, string) {
		c, err := kube.New(&rest.Config{Host: server.URL})
		must(t, err)
		var from string
		must(t, c.Get(t.Context(), "/", &from))
		return c, from
	}
	one, first := connect()
	other, _ := connect()
	other.CloseIdle()
	var second string
	must(t, one.Get(t.Context(), "/", &second))
	if first != second {
		t.Errorf("its requests came from %s and then %s", first, second)
	}
}

func TestAReplyThatIsNoListIsNotAnEmptyOne(t *testing.T) {
	for _, body := range []string{`{}`, `<html>Sign in</html>`, `{"items":[{"metadata":5}]}`} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) }))
		t.Cleanup(server.Close)
		_, sink := informNodes(t, &rest.Config{Host: server.URL})
		eventually.True(t, "a failure", func() bool { return sink.failure() != nil })
		if sink.Err() == nil {
			t.Errorf("%s was taken for a listing", body)
		}
	}
}

func TestRedirectsAreNotFollowed(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
	defer elsewhere.Close()
	server := httptest.NewServer(http.RedirectHandler(elsewhere.URL, http.StatusFound))
	defer server.Close()
	c, err := kube.New(&rest.Config{Host: server.URL, BearerToken: "secret"})
	must(t, err)
	if err := c.Get(context.Background(), "/version", new(any)); kube.Code(err) != http.StatusFound {
		t.Errorf("got %v, want status 302", err)
	}
}

func TestContexts(t *testing.T) {
	path := filepath.Join(t.TempDir(), "config")
	must(t, os.WriteFile(path, []byte(`
current-context: b
clusters: [{name: c, cluster: {server: "https://127.0.0.1:1"}}]
contexts: [{name: a, context: {cluster: c}}, {name: b, context: {cluster: c}}, {name: lost, context: {cluster: none}}]
`), 0o600))
	t.Setenv("KUBECONFIG", path+".absent")
	t.Setenv("KUBERNETES_SERVICE_HOST", "")

	for _, test := range []struct {
		selection kube.Selection
		want      string
	}{
		{kube.Selection{Kubeconfig: path}, "[b]"},
		{kube.Selection{Kubeconfig: path, ClusterName: "prod"}, "[prod]"},
		{kube.Selection{Kubeconfig: path, Contexts: []string{"a", "b", "a"}}, "[a b]"},
		{kube.Selection{Kubeconfig: path, AllContexts: true}, "[b a lost(unusable)]"},
		{kube.Selection{Kubeconfig: path, Contexts: []string{"lost"}}, `context "lost" in`},
		{kube.Selection{Kubeconfig: path, Contexts: []string{"x"}}, `which has "a", "b"`},
		{kube.Selection{Kubeconfig: path, AllContexts: true, ClusterName: "x"}, "3 contexts are selected"},
		{kube.Selection{Kubeconfig: path, ClusterName: "_fleet"}, "reserved"},
		{kube.Selection{Kubeconfig: path + ".absent"}, "config.absent"},
		{kube.Selection{Kubeconfig: path, Only: []string{"a"}}, "[a] <nil>"},
		{kube.Selection{Kubeconfig: path, Only: []string{"prod"}, ClusterName: "prod"}, "[prod] <nil>"},
		{kube.Selection{Kubeconfig: path, Only: []string{"prod"}}, "matches none"},
		{kube.Selection{}, "no kubeconfig"},
	} {
		contexts, err := contextsOf(test.selection)
		var names []string
		for _, c := range contexts {
			if c.Err != nil {
				c.Name += "(unusable)"
			}
			names = append(names, c.Name)
		}
		if got := fmt.Sprint(names, err); !strings.Contains(got, test.want) {
			t.Errorf("%+v gives %s, want %s", test.selection, got, test.want)
		}
	}
}

func TestOnlyTheWatchOfALongListingAsksForBookmarks(t *testing.T) {
	for length, want := range map[int]string{3: "false", 200: "true"} {
		asked := make(chan string, 1)
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.FormValue("watch") == "" {
				items := slices.Repeat([]string{`{"metadata": {"name": "n"}}`}, length)
				fmt.Fprintf(w, `{"metadata": {"resourceVersion": "1"}, "items": [%s]}`, strings.Join(items, ","))
				return
			}
			asked <- r.FormValue("allowWatchBookmarks")
			<-r.Context().Done()
		}))
		t.Cleanup(server.Close)
		inform(t, &rest.Config{Host: server.URL}, projection.Resources()[0])
		if got := <-asked; got != want {
			t.Errorf("after %d items, allowWatchBookmarks is %q, want %q", length, got, want)
		}
	}
}

func TestAWatchResumesFromABookmark(t *testing.T) {
	resumed := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch from := r.FormValue("resourceVersion"); from {
		case "":
			fmt.Fprint(w, `{"metadata": {"resourceVersion": "1"}, "items": []}`)
		case "1":
			fmt.Fprint(w, `{"type": "BOOKMARK", "object": {"metadata": {"resourceVersion": "7"}}}`)
		default:
			resumed <- from
			<-r.Context().Done()
		}
	}))
	t.Cleanup(server.Close)
	nodes := *projection.Resources()[0]
	nodes.Trim = func([]byte) (projection.Meta, projection.Item, error) {
		t.Error("a bookmark was taken for an object")
		return projection.Meta{}, projection.Item{}, nil
	}
	inform(t, &rest.Config{Host: server.URL}, &nodes)
	if from := <-resumed; from != "7" {
		t.Errorf("the watch was resumed from %s, want 7", from)
	}
}
