package cli_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/cli"
	"github.com/rollcall/rollcall/internal/dev/eventually"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/stream/streamtest"
	"github.com/rollcall/rollcall/workers"
)

// feeding runs publish and delete against a stream of its own.
type feeding struct {
	*testing.T
	url    string
	stream *stream.Stream
	mirror *stream.Mirror
}

func newFeeding(t *testing.T) *feeding {
	t.Parallel()
	return feed(t)
}

func feed(t *testing.T) *feeding {
	f := &feeding{T: t, url: streamtest.Server(t)}
	f.stream = streamtest.Connect(t, stream.Options{URL: f.url})
	f.mirror = streamtest.Mirror(t, f.stream)
	return f
}

func (f *feeding) exec(ctx context.Context, stdin io.Reader, line string) (code int, output string) {
	var stdout, stderr bytes.Buffer
	code = cli.Main(ctx, slices.Concat([]string{"rollcall"}, strings.Fields(line), []string{"--nats-url", f.url}), stdin, &stdout, &stderr)
	return code, stdout.String() + stderr.String()
}

// run checks a command's exit code, and that its output has each of want.
func (f *feeding) run(stdin, line string, code int, want ...string) {
	f.Helper()
	got, output := f.exec(f.Context(), strings.NewReader(stdin), line)
	if got != code || slices.ContainsFunc(want, func(w string) bool { return !strings.Contains(output, w) }) {
		f.Fatalf("%s: exit %d with\n%s\nwant exit %d with %q", line, got, output, code, want)
	}
	if err := f.mirror.CatchUp(f.Context()); err != nil {
		f.Fatal(err)
	}
}

func (f *feeding) objects(cluster string) string {
	var names []string
	state := f.mirror.View().Cluster(cluster)
	for _, kind := range state.Kinds() {
		for _, record := range state.List(kind) {
			names = append(names, string(kind)+"/"+record.Name)
		}
	}
	return strings.Join(names, " ")
}

func (f *feeding) holds(cluster, want string) {
	f.Helper()
	if got := f.objects(cluster); got != want {
		f.Fatalf("%s holds %q, want %q", cluster, got, want)
	}
}

func (f *feeding) node(cluster, name string) events.Node {
	return *cmp.Or(workers.Get[events.Node](f.mirror.View().Cluster(cluster), name).Value, new(events.Node))
}

func (f *feeding) history() []*events.Record { return streamtest.History(f, f.stream, stream.Query{}) }

func nodeDocs(names ...string) (text string) {
	for _, name := range names {
		name, uid, _ := strings.Cut(name, "#")
		text += fmt.Sprintf(`{"apiVersion":"v1","kind":"Node","metadata":{"name":%q,"uid":%q}}`+"\n", name, cmp.Or(uid, name))
	}
	return text
}

func eventLines(list ...events.Event) (text string) {
	for _, event := range list {
		line, _ := json.Marshal(event)
		text += string(line) + "\n"
	}
	return text
}

const (
	publishProd = "publish -f - --cluster prod"
	serviceDoc  = `{"apiVersion":"v1","kind":"Service","metadata":{"name":"web"}}`
	podDoc      = `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"p"}}`
)

func TestPublishWritesOnlyTheDifference(t *testing.T) {
	f := newFeeding(t)
	f.run(nodeDocs("a", "b")+serviceDoc+podDoc+podDoc, publishProd, 0, "prod: 3 created", "2 Pod")
	f.holds("prod", "cluster/self node/a node/b service/default/web")
	stored := len(f.history())
	f.run(nodeDocs("a", "b"), publishProd, 0, "prod: 2 unchanged")
	f.run(nodeDocs("a#new"), publishProd, 0, "1 replaced")
	if added := f.history()[stored:]; len(added) != 2 || !added[0].Deleted() || added[1].Deleted() {
		t.Errorf("a new UID wrote %d events, want a delete and an add", len(added))
	}
	if !f.node("prod", "b").NoProbe {
		t.Error("a node from a file may be probed")
	}
	f.run(nodeDocs("b"), publishProd+" --probe", 0, "1 changed")
	if f.node("prod", "b").NoProbe {
		t.Error("--probe had no effect")
	}
}

func TestPublishComplete(t *testing.T) {
	f := newFeeding(t)
	f.run(nodeDocs("a", "b")+serviceDoc, publishProd, 0)
	f.run(nodeDocs("other"), publishProd+" --source inventory", 0)
	const before = "cluster/self node/a node/b node/other service/default/web"

	f.run(nodeDocs("a", "c"), publishProd+" --complete --dry-run", 0, "node/b would be deleted", "node/c would be created")
	f.run(nodeDocs("a")+"{\"kind\":\n", publishProd+" --complete --keep-going", 2, "stdin:2", "deleted nothing")
	f.run(`{"kind":"NodeList","metadata":{"continue":"x"},"items":[]}`, publishProd+" --complete", 2, "one page")
	f.run(`{"kind":"List","items":[]}`, publishProd+" --complete", 2, "only empty lists")
	f.holds("prod", before)

	f.run(nodeDocs("a"), publishProd+" --complete", 0, "1 deleted")
	f.holds("prod", "cluster/self node/a node/other service/default/web sync/file")
	f.run(`{"kind":"ServiceList","apiVersion":"v1","items":[]}`, publishProd+" --complete", 0, "1 deleted")
	for _, kind := range []events.Kind{events.KindNode, events.KindService} {
		if err := f.mirror.View().Cluster("prod").Complete(kind, false); err != nil {
			t.Error(err)
		}
	}
}

func TestPublishRefusals(t *testing.T) {
	f := newFeeding(t)
	for input, want := range map[string]string{
		"":                                  "the input is empty",
		"NAME  STATUS\na  Ready\n":          `begins "NAME  STATUS"`,
		`{"apiVersion":"v1","kind":"node"}`: `should be "Node"`,
		podDoc:                              "only 1 Pod",
		nodeDocs("a") + nodeDocs(""):        "stdin:2: Node: metadata.name is missing",
		nodeDocs(strings.Repeat("n", 513)):  "the limit is 512",
		nodeDocs("a#" + strings.Repeat("u", 3e5)): "the limit is 256 KiB",
		nodeDocs("a") + `{"specversion":"1.0"}`:   "stdin:2: invalid event",
		`{"kind":"Node","spec":{"taints":5}}`:     "spec.taints cannot be a JSON number",
	} {
		f.run(input, publishProd, 2, want)
	}
	f.run(nodeDocs("a"), "publish -f -", 2, "--cluster")
	f.run(nodeDocs("a"), "publish -f - --cluster _fleet", 2, "reserved")
	f.run(nodeDocs("a"), publishProd+" --source watch", 2, "choose another")
	if stored := len(f.history()); stored > 0 {
		t.Errorf("%d events were published", stored)
	}
	f.run(nodeDocs("a", "", "c"), publishProd+" --keep-going", 2, "2 created", "1 broken document left out")
}

func TestPublishKnowsAClusterByItsUID(t *testing.T) {
	f := newFeeding(t)
	system := func(uid string) string {
		return `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"kube-system","uid":"` + uid + `"}}`
	}
	f.run(system("one")+nodeDocs("a"), publishProd, 0)
	f.run(`{"apiVersion":"networking.k8s.io/v1","kind":"IngressClass","metadata":{"name":"nginx"}}`, publishProd, 0)
	f.run(system("two")+nodeDocs("b"), publishProd, 2, "belongs to another cluster")
	f.run(system("one")+nodeDocs("b"), "publish -f - --cluster twin", 0, `already known as "prod"`)
	f.holds("prod", "cluster/self node/a")
	f.holds("twin", "")
}

func TestPublishEventLines(t *testing.T) {
	f := newFeeding(t)
	at := func(ago time.Duration, event events.Event) events.Event {
		event.Time = time.Now().Add(-ago).Truncate(time.Second)
		return event
	}
	first := at(time.Hour, events.Changed("watch", "prod", "a", events.Node{BootID: "1"}))
	lines := eventLines(first,
		at(time.Minute, events.Changed("watch", "prod", "a", events.Node{BootID: "2"})),
		events.Changed("watch", "prod", "watch", events.Sync{State: events.SyncWatched, Kinds: []events.Kind{events.KindNode}}))
	f.run(lines, "publish -f -", 0, "prod: 1 created", "1 sync event")
	f.run(lines, "publish -f -", 0, "prod: 1 unchanged")
	if history := f.history(); len(history) != 3 || !history[1].Time().Equal(first.Time) {
		t.Errorf("got %d events, want the cluster and two versions with their times", len(history))
	}
	if node := f.node("prod", "a"); node.BootID != "2" || !node.NoProbe {
		t.Errorf("node: %+v", node)
	}
	f.run(lines, "publish -f - --cluster copy", 0)
	f.holds("copy", "cluster/self node/a")

	two := lines + eventLines(events.Changed("x", "dev", "d", events.Node{}))
	f.run(two, "publish -f - --cluster third", 2, "[dev prod]")
	f.run(two, "publish -f - --cluster dev", 0, "dev: 1 created", `1 of cluster "prod"`)
}

func TestTimelineRoundTrips(t *testing.T) {
	f := newFeeding(t)
	f.run(nodeDocs("a", "b")+serviceDoc, publishProd, 0)
	f.run(nodeDocs("a#new"), publishProd, 0)
	f.run("", "delete node b", 0)
	f.run(nodeDocs("x"), "publish -f - --cluster old", 0)
	streamtest.Publish(t, f.stream, events.Changed("restore", "prod", events.Self, events.Pause{}))
	streamtest.Publish(t, f.stream, events.Changed("inventory", "old", "vms", events.CheckSpec{}))
	f.run("", "resume", 0, "Resumed")
	f.run("", "delete cluster old --yes", 0)

	for _, format := range []string{"json", "yaml"} {
		_, lines := f.exec(t.Context(), nil, "events -o "+format)
		to := feed(t)
		to.run(lines, "publish -f -", 0)
		to.holds("prod", "cluster/self node/a service/default/web")
		to.holds("old", "")
		if to.node("prod", "a").UID != "new" || to.mirror.View().Cluster("old").Deleted(events.KindCheckSpec, "vms") {
			t.Errorf("%s: a node lost its last version, or a retired check spec reads as unwanted", format)
		}
		stored := len(to.history())
		if to.run(lines, "publish -f -", 0); len(to.history()) != stored {
			t.Errorf("%s: publishing again wrote %d events", format, len(to.history())-stored)
		}
	}
}

func TestPublishFollowsALiveWatch(t *testing.T) {
	f := newFeeding(t)
	stdin, kubectl := io.Pipe()
	exit := make(chan int)
	go func() {
		code, _ := f.exec(t.Context(), stdin, publishProd)
		exit <- code
	}()
	for _, step := range [][3]string{{"ADDED", "a", "node/a"}, {"ADDED", "b", "node/a node/b"}, {"DELETED", "a", "node/b"}} {
		fmt.Fprintf(kubectl, "{\"type\":%q,\"object\":%s}\n", step[0], strings.TrimSpace(nodeDocs(step[1])))
		eventually.True(t, step[2], func() bool { return f.objects("prod") == "cluster/self "+step[2] })
	}
	_ = kubectl.Close()
	if code := <-exit; code != 0 {
		t.Errorf("exit %d", code)
	}
}

// The pipe never pauses, and is closed only once something has been stored.
func TestPublishFollowsABusyWatch(t *testing.T) {
	f := newFeeding(t)
	stdin, kubectl := io.Pipe()
	exit := make(chan int)
	go func() {
		code, _ := f.exec(t.Context(), stdin, publishProd)
		exit <- code
	}()
	eventually.True(t, "the node is stored", func() bool {
		fmt.Fprintf(kubectl, `{"type":"MODIFIED","object":%s}`, nodeDocs("a"))
		return f.objects("prod") == "cluster/self node/a"
	})
	_ = kubectl.Close()
	if code := <-exit; code != 0 {
		t.Errorf("exit %d", code)
	}
}

func TestPublishRancherObjects(t *testing.T) {
	f := newFeeding(t)
	f.run(`
apiVersion: management.cattle.io/v3
kind: Cluster
metadata: {name: c-1}
spec: {displayName: shop, importedConfig: {kubeConfig: hunter2}}
---
apiVersion: management.cattle.io/v3
kind: Node
metadata: {namespace: c-1, name: m-1}
status: {nodeName: worker}`, "publish -f -", 0)
	f.holds("c-1", "cluster/self node/worker")
	for _, record := range f.history() {
		if bytes.Contains(record.Body, []byte("hunter2")) {
			t.Errorf("%s holds a credential", record.Ref)
		}
	}
}

func TestDelete(t *testing.T) {
	f := newFeeding(t)
	f.run(nodeDocs("a", "b")+serviceDoc, publishProd+" --complete", 0)
	f.run(nodeDocs("a"), "publish -f - --cluster dev", 0)

	f.run("", "delete node a", 2, "dev, prod")
	f.run("", "delete node b nope", 1, `no node "nope"`)
	f.run("", "delete no b", 0, "prod: node/b deleted")
	f.run("", "delete workers --cluster prod", 1, "not reserved")
	f.run("", "delete cluster nope --yes", 1)
	f.run("", "delete cluster prod", 2, "not confirmed")
	f.holds("prod", "cluster/self node/a service/default/web sync/file")

	stored := len(f.history())
	f.run("y\n", "delete cluster prod", 0, "4 objects deleted")
	f.holds("prod", "")
	f.holds("dev", "cluster/self node/a")
	if state := f.mirror.View().Cluster("prod"); state.Deleted(events.KindNode, "a") || !state.Deleted(events.KindNode, "b") {
		t.Error("workers cannot tell a retired object from one that was deleted")
	}
	order := f.history()[stored:]
	if order[0].Kind != events.KindPause || order[1].Kind != events.KindSync || order[len(order)-1].Kind != events.KindPause {
		t.Errorf("the cluster was not paused, and its listing withdrawn, while its objects were deleted")
	}
}

func TestAPauseKeepsTheRecordOfALoss(t *testing.T) {
	f := newFeeding(t)
	streamtest.Publish(t, f.stream, events.Changed("test", events.Fleet, events.Self, events.Pause{Lost: "1 event"}))
	f.run("", "pause --reason looking", 0)
	if lost, err := f.stream.Lost(t.Context()); lost != "1 event" {
		t.Errorf("after a pause, the loss is %q, %v", lost, err)
	}
}

func TestPublishWritesValidCloudEvents(t *testing.T) {
	f := newFeeding(t)
	streamtest.Publish(t, f.stream, events.Changed("my inventory", "prod", "old", events.Node{}))
	stdin, line := nodeDocs("a", "b"), []string{"rollcall", "publish", "-f-", "--cluster=prod", "--complete", "--source=my inventory", "--nats-url", f.url}
	for _, want := range []string{"2 created, 1 deleted", "2 unchanged"} {
		var out bytes.Buffer
		if code := cli.Main(t.Context(), line, strings.NewReader(stdin), &out, &out); code != 0 || !strings.Contains(out.String(), want) {
			t.Fatalf("exit %d with %q, want %q", code, &out, want)
		}
	}
	stored, err := f.stream.JetStream().Stream(t.Context(), stream.Events)
	if err != nil {
		t.Fatal(err)
	}
	for _, record := range f.history()[1:] {
		msg, err := stored.GetMsg(t.Context(), record.Sequence)
		if err != nil {
			t.Fatal(err)
		}
		if sent := msg.Header.Get("Content-Type"); record.Source() != "my%20inventory" || sent != "application/cloudevents+json" {
			t.Errorf("%s has the source %q and the type %q", record.Ref, record.Source(), sent)
		}
	}
}
