package api

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/pool/roster"
	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/stream/streamtest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fixture serves a real stream that holds something of every kind.
type fixture struct {
	t      *testing.T
	url    string
	stream *stream.Stream
	mirror *stream.Mirror
}

func serve(t *testing.T, clusters ...string) *fixture {
	t.Parallel()
	f := &fixture{t: t, stream: streamtest.New(t)}
	f.mirror = streamtest.Mirror(t, f.stream)
	mux := http.NewServeMux()
	Register(mux, Options{
		Mirror: f.mirror, Clusters: clusters,
		Present: func() *report.State {
			all := map[string]uint64{"prod": 1, "dev": 1}
			roster := roster.Roster{Now: time.Now(), Members: []roster.Entry{{Name: "m", Role: "nodeprobe", Fresh: all, Seen: time.Now()}}}
			return &report.State{View: f.mirror.View(), Roster: &roster, Now: time.Now()}
		},
		Past: func(ctx context.Context, at time.Time, clusters []string) (*report.State, error) {
			past, err := f.stream.SnapshotAt(ctx, stream.Scope{Clusters: clusters}, at)
			return &report.State{View: past.View, Now: at, Past: true}, err
		},
	})
	server := httptest.NewServer(mux)
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	f.url = server.URL

	broken := events.Result{Findings: []events.Finding{{Kind: events.KindNode, Reason: "KubeletDown", Severity: events.SeverityCritical}}}
	f.put(time.Hour, "prod", "a", events.Node{Pool: "web", Labels: map[string]string{"tier": "front"}}, events.Probe{Verdict: events.VerdictHealthy})
	f.put(time.Hour, "prod", "b", events.Node{Pool: "db"}, events.Probe{Verdict: events.VerdictHealthy})
	f.put(time.Hour, "dev", "a", events.Node{})
	f.put(time.Hour, "prod", events.Self, events.Cluster{Version: "v1.34.3"}, events.Capabilities{}, events.Pause{})
	f.put(time.Hour, "prod", "shop/web", events.Service{}, events.Group{Status: events.GroupReady}, events.Instance{Status: "UpToDate"},
		events.HealthCheck{State: events.CheckDrifted, Diff: []events.FieldDiff{{Field: "port"}}}, events.Failure{Role: "r", Key: "k"},
		events.Balancer{State: events.BalancerServing, Checks: []events.CheckValues{{Type: "TCP"}}, TargetGroups: []events.TargetGroup{{Name: "web"}}},
		events.Silence{Reason: "Other", Until: time.Now().Add(time.Hour)}, events.Opaque{Kind: "widget", JSON: []byte(`{"size":1}`)})
	f.put(time.Minute, "prod", "b", events.Probe{Verdict: events.VerdictUnhealthy, Result: broken})
	return f
}

// put publishes payloads as of some time ago, and waits until they are served.
func (f *fixture) put(ago time.Duration, cluster, name string, payloads ...events.Payload) {
	f.t.Helper()
	for _, payload := range payloads {
		event := events.Changed("test", cluster, name, payload)
		event.Time = time.Now().Add(-ago)
		streamtest.Publish(f.t, f.stream, event)
	}
	must(f.t, f.mirror.CatchUp(f.t.Context()))
}

func (f *fixture) do(method, path string, header ...string) *http.Response {
	f.t.Helper()
	request, err := http.NewRequestWithContext(f.t.Context(), method, f.url+prefix+path, nil)
	must(f.t, err)
	for pair := range slices.Chunk(header, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := http.DefaultClient.Do(request)
	must(f.t, err)
	f.t.Cleanup(func() { response.Body.Close() })
	return response
}

func (f *fixture) get(path string) (int, []byte) {
	f.t.Helper()
	response := f.do(http.MethodGet, path)
	body, err := io.ReadAll(response.Body)
	must(f.t, err)
	return response.StatusCode, body
}

// names returns a listing's items as cluster/name, and its continue value.
func (f *fixture) names(path string) (names, next string) {
	f.t.Helper()
	code, body := f.get(path)
	var listing struct {
		Items    []report.Meta
		Continue string
	}
	if err := json.Unmarshal(body, &listing); err != nil || code != http.StatusOK || listing.Items == nil {
		f.t.Fatalf("%s: %d %s", path, code, body)
	}
	for _, item := range listing.Items {
		names += " " + item.Cluster + "/" + item.Name
	}
	return strings.TrimSpace(names), listing.Continue
}

func TestListings(t *testing.T) {
	f := serve(t)
	for path, want := range map[string]string{
		"nodes":                              "dev/a prod/a prod/b",
		"no/?cluster=prod":                   "prod/a prod/b",
		"nodes?name=a":                       "dev/a prod/a",
		"nodes?verdict=healthy":              "prod/a",
		"nodes?verdict=Unknown,unhealthy":    "dev/a prod/b",
		"node?pool=db&pool=web":              "prod/a prod/b",
		"nodes?selector=tier%3Dfront":        "prod/a",
		"nodes?cluster=prod&sort-by=pool":    "prod/b prod/a",
		"nodes?verdict=healthy&at=30m":       "prod/a prod/b",
		"nodes?at=2000-01-01T00:00:00+01:00": "",
		"findings?reason=KubeletDown&all":    "prod/b",
		"widgets":                            "prod/shop/web",
		"nodemap?cluster=dev":                "dev/a",
		"changes?kind=probe&since=30m":       "prod/b",
		"changes?kind=nodes&limit=2":         "prod/b dev/a",
		"changes?before=4&limit=2":           "prod/a prod/b",
		"changes?before=1":                   "",
		"changes?after=3&limit=2":            "prod/b dev/a",
		"changes?after=0&since=30m&limit=1":  "prod/b",
		"changes?kind=probe&until=30m":       "prod/a prod/b",
	} {
		if got, _ := f.names(path); got != want {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
	}
	if _, body := f.get("changes?limit=1"); !bytes.Contains(body, []byte(`{"path":"verdict","old":"healthy","new":"unhealthy"}`)) {
		t.Errorf("the last change is %s", body)
	}

	for path, more := range map[string]bool{"before=4&limit=2": true, "before=4&limit=3": false, "after=1&kind=node&limit=1": true, "after=1&kind=node": false} {
		if _, body := f.get("changes?" + path); bytes.Contains(body, []byte(`"more":true`)) != more {
			t.Errorf("%s: got %s", path, body)
		}
	}

	first, next := f.names("nodes?limit=2")
	f.put(0, "dev", "0", events.Node{}) // sorts before the second page, and must not shift it
	second, end := f.names("nodes?limit=2&continue=" + url.QueryEscape(next))
	if first != "dev/a prod/a" || second != "prod/b" || end != "" {
		t.Errorf("the pages are %q and %q, then %q", first, second, end)
	}
}

func TestEveryRouteSelectsClustersByLabel(t *testing.T) {
	f := serve(t)
	f.put(0, "dev", events.Self, events.ClusterConfig{Labels: map[string]string{"env": "test"}})
	for path, want := range map[string]string{
		"nodes?cluster-selector=env%3Dtest":           "dev/a",
		"nodes?cluster-selector=env%3Dtest&at=30m":    "dev/a",
		"nodes/?cluster-selector=!env":                "prod/a prod/b",
		"nodemap?cluster-selector=env":                "dev/a",
		"changes?kind=node&cluster-selector=env":      "dev/a",
		"clusters?selector=env%3Dtest":                "dev/dev",
		"nodes?cluster=prod,dev&cluster-selector=env": "dev/a",
	} {
		if got, _ := f.names(path); got != want {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
	}
	for path, want := range map[string]int{
		"explain/node/a?cluster-selector=env":     http.StatusOK,
		"status?cluster-selector=env%3Dprod":      http.StatusNotFound,
		"nodes?cluster=prod&cluster-selector=env": http.StatusNotFound,
		"live?cluster-selector=env+in":            http.StatusBadRequest,
	} {
		if got, body := f.get(path); got != want {
			t.Errorf("%s: got %d %s, want %d", path, got, body, want)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	f := serve(t)
	for path, want := range map[string]string{
		"nodez":                 "404 nodes",
		"nodes/zz":              "404 not found",
		"explain/node/zz":       "404 not found",
		"explain/node/a":        "400 ambiguous",
		"nodes?verdit=healthy":  "400 verdict",
		"nodes?verdict=fine":    "400 use one of",
		"ig?verdict=healthy":    "400 cannot be filtered",
		"nodes?limit=-1":        "400 not a count",
		"nodes?limit=1&limit=2": "400 only once",
		"nodes?at=2999-01-01":   "400 at: that is in the future",
		"nodes?verdict=":        "400 bad query",
		"nodes?at=soon":         "400 at:",
		"nodes?selector=%3D%3D": "400 selector",
		"nodes?continue=x":      "400 continue",
		"nodes?a=%zz":           "400 malformed",
		"events?after=x":        "400 not the ID",
		"events?kind=a.b":       "400 not a kind",
		"":                      "404 openapi.json",
	} {
		code, body := f.get(path)
		var problem Problem
		must(t, json.Unmarshal(body, &problem))
		if status, text, _ := strings.Cut(want, " "); fmt.Sprint(code) != status || !strings.Contains(problem.Message, text) {
			t.Errorf("%s: got %d %s, want %s", path, code, body, want)
		}
	}
	for _, method := range []string{http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		if code := f.do(method, "nodes/a").StatusCode; code != http.StatusMethodNotAllowed {
			t.Errorf("%s: got %d", method, code)
		}
	}
}

func TestAProcessServesOnlyItsClusters(t *testing.T) {
	f := serve(t, "dev")
	for _, path := range []string{"nodes", "changes", "nodes?at=1s"} {
		if got, _ := f.names(path); got != "dev/a" {
			t.Errorf("%s: got %q", path, got)
		}
	}
	if code, _ := f.get("events?cluster=prod"); code != http.StatusNotFound {
		t.Errorf("another cluster's events: got %d", code)
	}
}

// sse reads server-sent events.
type sse struct {
	t     *testing.T
	lines *bufio.Scanner
}

func (f *fixture) follow(path string, header ...string) sse {
	response := f.do(http.MethodGet, path, header...)
	if got := response.Header.Get("Content-Type"); got != "text/event-stream" {
		f.t.Fatalf("%s: got %s of type %s", path, response.Status, got)
	}
	return sse{f.t, bufio.NewScanner(response.Body)}
}

// until returns the fields of the next event whose data holds text.
func (s sse) until(text string) map[string]string {
	s.t.Helper()
	fields := map[string]string{}
	for s.lines.Scan() {
		if name, value, ok := strings.Cut(s.lines.Text(), ": "); ok {
			fields[name] = value
		} else if data := fields["data"]; data != "" && strings.Contains(data, text) {
			return fields
		} else {
			clear(fields)
		}
	}
	s.t.Fatalf("the stream ended before %q: %v", text, s.lines.Err())
	return nil
}

func (s sse) next() (id string, event events.Event) {
	s.t.Helper()
	fields := s.until("")
	must(s.t, json.Unmarshal([]byte(fields["data"]), &event))
	return fields["id"], event
}

func TestEventsResume(t *testing.T) {
	f := serve(t)
	const path = "events?cluster=prod&kind=node"
	want := func(s sse, name string) string {
		t.Helper()
		id, event := s.next()
		if event.Name != name {
			t.Fatalf("got %s, want node %s", event.Ref, name)
		}
		return id
	}
	id := want(f.follow(path), "a")
	resumed, fresh := f.follow(path, "Last-Event-ID", id), f.follow(path+"&since=0s")
	want(resumed, "b")
	f.put(0, "prod", "c", events.Node{})
	id = want(resumed, "c")
	want(fresh, "c")

	err := f.stream.Append(t.Context(), &nats.Msg{Subject: "rollcall.v1.prod.node.d", Data: []byte("\n\nid: forged\n")})
	must(t, err)
	if got := resumed.until(""); got["event"] != "invalid" || got["id"] == "forged" {
		t.Errorf("an invalid event came as %v", got)
	}

	// The new stream grows past the old ID's sequence.
	streamtest.Wipe(t, f.stream)
	must(t, f.stream.Ensure(t.Context()))
	for i := range 40 {
		streamtest.Publish(t, f.stream, events.Changed("test", "prod", fmt.Sprint("n", i), events.Node{}))
	}
	want(f.follow(path+"&after="+id), "n0")
}

func TestASlowClientHoldsUpNobody(t *testing.T) {
	f := serve(t)
	f.follow("events")
	slow := f.follow("live")
	bulk := strings.Repeat("x", 32<<10) // in all, more than sockets buffer
	for i := range 4 * liveBacklog {
		streamtest.Publish(t, f.stream, events.Changed("test", "dev", "a", events.Node{OSImage: fmt.Sprint(i, bulk)}))
	}
	f.put(0, "dev", "z", events.Node{})
	if got, _ := f.names("nodemap?cluster=dev"); got != "dev/a dev/z" {
		t.Errorf("others are served %q", got)
	}
	slow.lines.Buffer(nil, 1<<20)
	slow.until(`"missed":true`)
}

func TestLiveTellsOfChangesAndDeletes(t *testing.T) {
	f := serve(t)
	live := f.follow("live?cluster=prod")
	live.until(`"following":true`)
	f.put(0, "prod", "a", events.Probe{Verdict: events.VerdictDraining})
	live.until(`"old":"healthy","new":"draining"`)
	streamtest.Publish(t, f.stream, events.Deleted("test", events.Ref{Cluster: "prod", Kind: events.KindNode, Name: "a"}))
	live.until(`"action":"deleted"`)
}

// Every path of the document is asked, with each of its parameters, and every
// reply must fit its schema and hold no field that the schema lacks.
func TestOpenAPIIsTrue(t *testing.T) {
	f := serve(t)
	f.put(0, "prod", events.Self, events.Cluster{Beacons: &events.Beacons{Namespace: "rollcall"}})
	_, body := f.get("openapi.json")
	var doc struct {
		Paths map[string]struct {
			Get struct {
				Parameters []struct {
					Name, In string
					Schema   struct{ Items struct{ Enum []string } }
				}
				Responses map[string]struct{ Content map[string]any }
			}
		}
	}
	must(t, json.Unmarshal(body, &doc))
	strict, err := jsonschema.UnmarshalJSON(bytes.NewReader(bytes.ReplaceAll(body, []byte(`{"properties":`), []byte(`{"additionalProperties":false,"properties":`))))
	must(t, err)
	delete(strict.(object)["components"].(object)["schemas"].(object)["report.Meta"].(object), "additionalProperties") // stands for any item
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	must(t, compiler.AddResource("openapi.json", strict))
	check := func(route, status, path string, body []byte) {
		t.Helper()
		schema, err := compiler.Compile("openapi.json#/paths/" + url.PathEscape(strings.ReplaceAll(route, "/", "~1")) + "/get/responses/" + status + "/content/application~1json/schema")
		must(t, err)
		value, err := jsonschema.UnmarshalJSON(bytes.NewReader(body))
		must(t, err)
		if err := schema.Validate(value); err != nil {
			t.Errorf("%s: %v", path, err)
		}
	}

	for _, kind := range report.Kinds() {
		if _, ok := doc.Paths[prefix+kind.Plural]; !ok {
			t.Errorf("%s are not documented", kind.Plural)
		} else if got, _ := f.names(kind.Plural); got == "" {
			t.Errorf("the fixture has no %s, so their schema goes untested", kind.Plural)
		}
	}
	delete(doc.Paths, prefix+"postmortem") // it needs an incident's id, and has a test of its own
	for route, item := range doc.Paths {
		path := strings.NewReplacer(prefix, "", "{kind}", "node", "{name}", "b").Replace(route) + "?"
		if route == prefix+"reachmatrix" {
			path += "cluster=prod&"
		}
		response := f.do(http.MethodGet, path)
		media := response.Header.Get("Content-Type")
		if response.StatusCode != http.StatusOK || item.Get.Responses["200"].Content[media] == nil {
			t.Errorf("%s: got %s of type %s", path, response.Status, media)
		} else if media == "application/json" {
			_, body := f.get(path)
			check(route, "200", path, body)
		}
		_, body := f.get(path + "undocumented=1")
		check(route, "default", path, body)

		for _, p := range item.Get.Parameters {
			values := p.Schema.Items.Enum
			if len(values) == 0 {
				values = []string{""}
			}
			for _, value := range values {
				if p.In != "query" || route == prefix+"{kind}" {
					continue
				}
				if got := f.do(http.MethodHead, path+p.Name+"="+value); got.StatusCode != http.StatusOK {
					t.Errorf("%s%s=%s: got %s", path, p.Name, value, got.Status)
				}
			}
		}
	}
}

func FuzzResume(f *testing.F) {
	f.Add("12-1700000000000000000")
	f.Add("-")
	f.Fuzz(func(t *testing.T, id string) {
		query, stored, err := resume(stream.Query{}, id)
		if err != nil || stored.IsZero() {
			return
		}
		again, storedAgain, err := resume(stream.Query{}, fmt.Sprintf("%d-%d", query.After, stored.UnixNano()))
		if err != nil || again != query || !storedAgain.Equal(stored) {
			t.Errorf("%q does not survive a round trip: %v", id, err)
		}
	})
}

func TestClusterMayBeADisplayName(t *testing.T) {
	f := serve(t)
	f.put(0, "dev", events.Self, events.Cluster{DisplayName: "sandbox"})
	if got, _ := f.names("nodes?cluster=sandbox"); got != "dev/a" {
		t.Errorf("got %q, want dev/a", got)
	}
}

func TestChangesTakeTheNamesThatTheCLIDoes(t *testing.T) {
	f := serve(t)
	for _, path := range []string{"changes?kind=group&name=web", "changes?kind=widgets"} {
		if got, _ := f.names(path); got != "prod/shop/web" {
			t.Errorf("%s: got %q, want prod/shop/web", path, got)
		}
	}
}
