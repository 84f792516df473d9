package member_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/dev/eventually"
	"github.com/rollcall/rollcall/internal/pool/control"
	"github.com/rollcall/rollcall/internal/pool/lease"
	"github.com/rollcall/rollcall/internal/pool/member"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/stream/streamtest"
	"github.com/rollcall/rollcall/workers"
)

// echo is the result of the test's role: a copy of a node's pool.
type echo struct {
	Pool string `json:"pool"`
}

func (echo) EventKind() events.Kind { return "echo" }

// hook runs before each reconcile of the echo worker.
type hook func(ctx context.Context, env workers.Env, key workers.Key) error

type echoWorker struct {
	env  workers.Env
	hook hook
}

func echoRole(before hook) workers.Role {
	return workers.Role{
		Name: "echo", Reads: []events.Kind{events.KindNode}, Writes: []events.Kind{"echo"}, Partitions: 16, Concurrency: 8,
		New: func(env workers.Env) workers.Worker { return echoWorker{env, before} },
	}
}

func (echoWorker) Keys(change workers.Change) []workers.Key {
	if change.Kind == events.KindCluster || change.Own {
		return nil
	}
	return []workers.Key{{Kind: events.KindNode, Name: change.Name}}
}

func (w echoWorker) Reconcile(ctx context.Context, key workers.Key) error {
	if w.hook != nil {
		if err := w.hook(ctx, w.env, key); err != nil {
			return err
		}
	}
	workers.Step(ctx, "copying %s", key.Name)
	node := workers.Get[events.Node](w.env.View, key.Name)
	if node.Value == nil {
		return w.env.Results.Delete(ctx, "echo", key.Name)
	}
	return w.env.Results.Put(ctx, key.Name, echo{node.Value.Pool})
}

func (echoWorker) Answer(_ context.Context, key workers.Key, question json.RawMessage) (json.RawMessage, error) {
	return json.Marshal(key.Name + string(question))
}

// fleet is a stream, and a view of it from outside the pool.
type fleet struct {
	*testing.T
	url    string
	s      *stream.Stream
	mirror *stream.Mirror
	log    zerolog.Logger // the members'
}

func newFleet(t *testing.T) *fleet {
	t.Parallel()
	f := &fleet{T: t, url: streamtest.Server(t), log: zerolog.Nop()}
	f.s = streamtest.Connect(t, stream.Options{URL: f.url})
	f.mirror = streamtest.Mirror(t, f.s)
	return f
}

// join starts a member on s, as a process of its own would.
func (f *fleet) join(s *stream.Stream, role workers.Role, opts member.Options) (leave func()) {
	mirror := s.Mirror(stream.Scope{Clusters: opts.Clusters, Kinds: member.Kinds(role)})
	table := lease.NewTable(s, opts.Clusters)
	m, err := member.New(role, mirror, table, opts)
	if err != nil {
		f.Fatal(err)
	}
	streamtest.Go(f, mirror.Run)
	streamtest.Go(f, table.Run)
	return streamtest.Go(f, func(ctx context.Context) error { return m.Run(f.log.WithContext(ctx)) })
}

func (f *fleet) put(name, pool string) {
	streamtest.Publish(f, f.s, events.Changed("test", "prod", name, events.Node{Pool: pool}))
}

func (f *fleet) putMany(pool string) {
	for i := range 50 {
		f.put(fmt.Sprint("n", i), pool)
	}
}

// echoed waits for a node's result; "" is none.
func (f *fleet) echoed(name, pool string) {
	f.Helper()
	eventually.True(f, fmt.Sprintf("the echo of %s is %q", name, pool), func() bool {
		result := workers.Get[echo](f.mirror.View().Cluster("prod"), name)
		return pool == "" && !result.Exists() || result.Value != nil && result.Value.Pool == pool
	})
}

func (f *fleet) echoedMany(pool string) {
	f.Helper()
	for i := range 50 {
		f.echoed(fmt.Sprint("n", i), pool)
	}
}

// shares waits until the members report these numbers of prod's partitions as fresh.
func (f *fleet) shares(want string) {
	f.Helper()
	eventually.True(f, "the shares are "+want, func() bool {
		roster, err := lease.ReadRoster(f.Context(), f.s, nil)
		var got []string
		for _, m := range roster.Live() {
			if n := strings.Count(fmt.Sprintf("%b", m.Fresh["prod"]), "1"); n > 0 {
				got = append(got, fmt.Sprintf("%s=%d", m.Name, n))
			}
		}
		return err == nil && strings.Join(got, " ") == want
	})
}

func (f *fleet) send(request control.Request) control.Reply {
	f.Helper()
	reply, err := control.Send(f.Context(), f.s, "prod", "echo", request)
	if err != nil {
		f.Fatal(err)
	}
	return reply
}

func TestPoolSharesWorkAndWritesEachResultOnce(t *testing.T) {
	f := newFleet(t)
	f.putMany("A")
	f.join(f.s, echoRole(nil), member.Options{Name: "a"})
	// With this TTL only a clean handover can free b's partitions in time.
	leave := f.join(f.s, echoRole(nil), member.Options{Name: "b", LeaseTTL: 5 * time.Minute})
	f.echoedMany("A")
	eventually.True(t, "both have work", func() bool {
		roster, _ := lease.ReadRoster(t.Context(), f.s, nil)
		return len(roster.Members) == 2 && roster.Members[0].Fresh["prod"] != 0 && roster.Members[1].Fresh["prod"] != 0
	})

	leave()
	f.shares("a=16")
	f.putMany("B")
	f.echoedMany("B")
	if n := len(streamtest.History(t, f.s, stream.Query{Kind: "echo"})); n != 100 {
		t.Errorf("100 changes gave %d results", n)
	}
}

func TestCutOffMemberLosesItsWorkAndDoesNoStaleWork(t *testing.T) {
	f := newFleet(t)
	f.put("n", "A")
	s, link := streamtest.Linked(t, f.url)

	// The first member reads the node, and goes on only after its lease has gone.
	var once sync.Once
	blocked, resume, stale := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	f.join(s, echoRole(func(ctx context.Context, env workers.Env, _ workers.Key) (err error) {
		once.Do(func() {
			close(blocked)
			<-resume
			stale <- env.Results.Put(context.WithoutCancel(ctx), "n", echo{"stale"})
		})
		return nil
	}), member.Options{Name: "a", LeaseTTL: time.Second})
	<-blocked
	link.Stall()
	f.join(f.s, echoRole(nil), member.Options{Name: "b", LeaseTTL: time.Second})
	f.put("n", "B")
	f.echoed("n", "B")

	link.Heal()
	close(resume)
	if err := <-stale; err == nil {
		t.Error("a member published after its lease had lapsed")
	}
	f.shares("a=8 b=8")
	if n := len(streamtest.History(t, f.s, stream.Query{Kind: "echo"})); n != 1 {
		t.Errorf("the node has %d results, want 1", n)
	}
}

func TestOwnerRemovesLeftoversAndCorrectsOthers(t *testing.T) {
	f := newFleet(t)
	streamtest.Publish(t, f.s, events.Changed("old", "prod", "gone", echo{"A"}))
	f.echoed("gone", "A")
	f.put("n", "A")
	f.join(f.s, echoRole(nil), member.Options{})
	f.echoed("gone", "")
	f.echoed("n", "A")

	streamtest.Publish(t, f.s, events.Changed("rollcall/echo", "prod", "n", echo{"forged"}))
	eventually.True(t, "the result is corrected", func() bool {
		return len(streamtest.History(t, f.s, stream.Query{Kind: "echo", Name: "n"})) == 3
	})
	f.echoed("n", "A")
}

func TestPoolRefillsAWipedStream(t *testing.T) {
	f := newFleet(t)
	f.put("n", "A")
	f.join(f.s, echoRole(nil), member.Options{Name: "a"})
	f.echoed("n", "A")
	streamtest.Wipe(t, f.s)
	f.echoed("n", "")
	f.put("n", "A")
	f.echoed("n", "A")
	f.shares("a=16")
}

func TestFailingKeyIsRecordedAndBlocksNoOther(t *testing.T) {
	f := newFleet(t)
	var mended atomic.Bool
	f.join(f.s, echoRole(func(_ context.Context, _ workers.Env, key workers.Key) error {
		switch {
		case mended.Load():
		case key.Name == "panics":
			panic("boom")
		case key.Name == "fails":
			return errors.New("no luck")
		}
		return nil
	}), member.Options{})
	for _, name := range []string{"panics", "fails", "fine"} {
		f.put(name, "A")
	}
	f.echoed("fine", "A")

	prod := f.mirror.View().Cluster("prod")
	for name, want := range map[string]string{"echo/node/panics": "panic: boom", "echo/node/fails": "no luck"} {
		eventually.True(t, name+" is recorded", func() bool {
			failure := workers.Get[events.Failure](prod, name).Value
			return failure != nil && failure.Error == want && failure.Attempts >= 4
		})
	}
	mended.Store(true)
	f.send(control.Request{Op: control.OpRetry, Key: workers.Key{Kind: events.KindNode, Name: "fails"}})
	eventually.True(t, "the failures end", func() bool { return len(prod.List(events.KindFailure)) == 0 })
	f.echoed("panics", "A")
}

// fragile is a worker whose background work panics if it is the first.
type fragile struct {
	echoWorker
	runs *atomic.Int32
}

func (w fragile) Run(ctx context.Context) {
	if w.runs.Add(1) == 1 {
		panic("boom")
	}
	<-ctx.Done()
}

func TestWorkerWhoseRunPanicsIsReplaced(t *testing.T) {
	f := newFleet(t)
	var runs atomic.Int32
	role := echoRole(nil)
	role.New = func(env workers.Env) workers.Worker { return fragile{echoWorker{env: env}, &runs} }
	f.put("n", "A")
	f.join(f.s, role, member.Options{LeaseTTL: 5 * time.Minute})
	eventually.True(t, "a second worker runs", func() bool { return runs.Load() > 1 })
	f.echoed("n", "A")
}

// lastLine keeps what was last written to it.
type lastLine struct{ atomic.Value }

func (l *lastLine) Write(line []byte) (int, error) {
	l.Store(string(line))
	return len(line), nil
}

func TestWorkerThatIgnoresItsContextBlocksNoHandover(t *testing.T) {
	f := newFleet(t)
	var warning lastLine
	f.log = zerolog.New(&warning).Level(zerolog.WarnLevel)
	f.put("n", "A")
	stuck, resume := make(chan workers.Env, 1), make(chan struct{})
	defer close(resume)
	var first atomic.Bool
	f.join(f.s, echoRole(func(_ context.Context, env workers.Env, _ workers.Key) error {
		if first.CompareAndSwap(false, true) {
			stuck <- env
			<-resume
		}
		return nil
	}), member.Options{Name: "a", LeaseTTL: time.Minute})
	abandoned := <-stuck

	f.join(f.s, echoRole(nil), member.Options{Name: "b", LeaseTTL: time.Minute})
	f.shares("a=8 b=8")
	f.echoed("n", "A")
	if line := fmt.Sprint(warning.Load()); !strings.Contains(line, `"role":"echo","cluster":"prod","keys":["node/n"]`) {
		t.Errorf("the log does not name the key: %s", line)
	}
	if err := abandoned.Results.Put(t.Context(), "n", echo{"stale"}); err == nil {
		t.Error("the abandoned worker could publish")
	}
	if made, err := f.pass(abandoned.Gate, workers.Write{}); made || err == nil {
		t.Errorf("the abandoned worker passed the gate: made %v, error %v", made, err)
	}
}

func TestTwoRolesThatWriteOneResultStopAndSaySo(t *testing.T) {
	f := newFleet(t)
	f.put("n", "A")
	rival := echoRole(nil)
	rival.Name = "rival"
	for _, role := range []workers.Role{echoRole(nil), rival} {
		f.join(f.s, role, member.Options{LeaseTTL: time.Minute})
	}
	versions := func() int { return len(streamtest.History(t, f.s, stream.Query{Kind: "echo"})) }
	var failures []workers.Object[events.Failure]
	eventually.True(t, "one gives way, or the history is lost", func() bool {
		failures = workers.List[events.Failure](f.mirror.View().Cluster("prod"))
		return len(failures) > 0 || versions() >= 100
	})
	if n := versions(); n > 12 {
		t.Fatalf("the result has %d versions", n)
	}
	if said := failures[0].Value.Error; !strings.Contains(said, "keeps writing echo n too") {
		t.Errorf("the failure says %q", said)
	}
}

func TestNamedClusterStaysReservedUntilLifted(t *testing.T) {
	f := newFleet(t)
	f.put("n", "A")
	leave := f.join(f.s, echoRole(nil), member.Options{Name: "spoke", Clusters: []string{"prod"}})
	f.shares("spoke=16")
	leave()

	// The hub takes the other cluster in the very step in which it would take prod.
	streamtest.Publish(t, f.s, events.Changed("test", "other", "n", events.Node{}))
	f.join(f.s, echoRole(nil), member.Options{Name: "hub"})
	eventually.True(t, "the hub is at work", func() bool { return f.mirror.View().Cluster("other").Get("echo", "n") != nil })
	if _, err := control.Send(t.Context(), f.s, "prod", "echo", control.Request{Op: control.OpReplay}); !errors.Is(err, control.ErrNoOwner) {
		t.Fatalf("asking for the reserved cluster's owner gave %v", err)
	}

	if roles, err := lease.Unreserve(t.Context(), f.s, "prod"); err != nil || len(roles) != 1 {
		t.Fatalf("Unreserve = %v, %v", roles, err)
	}
	f.shares("hub=16")
}

func TestRequestsReachTheOwner(t *testing.T) {
	f := newFleet(t)
	f.putMany("A")
	for _, name := range []string{"a", "b"} {
		// A long TTL: a slow machine must not reshuffle the shares under the requests.
		f.join(streamtest.Connect(t, stream.Options{URL: f.url}), echoRole(nil), member.Options{Name: name, LeaseTTL: 15 * time.Second})
	}
	f.shares("a=8 b=8")
	f.echoedMany("A")
	key := workers.Key{Kind: events.KindNode, Name: "n7"}

	if reply := f.send(control.Request{Op: control.OpReconcile, Key: key}); fmt.Sprint(reply.Keys, reply.Changed, reply.Steps) != "1 0 [copying n7]" {
		t.Errorf("reconcile gave %+v", reply)
	}
	if answer, err := control.Ask[string](t.Context(), f.s, "prod", "echo", key, 42); answer != "n742" || err != nil {
		t.Errorf("Ask = %q, %v", answer, err)
	}
	if reply := f.send(control.Request{Op: control.OpReplay, ID: "1"}); reply.Keys != 50 || reply.Changed != 0 {
		t.Errorf("replay gave %+v", reply)
	}
}
