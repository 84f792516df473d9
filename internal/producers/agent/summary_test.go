package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/adapters/cri"
	"github.com/rollcall/rollcall/internal/retry"
)

// api is an API server whose watch and fresh reads can disagree.
type api struct {
	watched, stored map[string]bool
	err             error
}

func (*api) Run(context.Context)   {}
func (a *api) Err() error          { return a.err }
func (a *api) Has(uid string) bool { return a.watched[uid] }

func (a *api) Gone(suspects []events.RuntimePod) map[string]bool {
	gone := map[string]bool{}
	for _, p := range suspects {
		gone[p.UID] = !a.stored[p.UID]
	}
	return gone
}

// node holds one running pod, with a grace period of 30 s, that the API lacks.
type node struct {
	*Agent
	api     *api
	listing cri.Listing
	now     time.Time
}

func newNode() *node {
	n := &node{api: &api{}, now: time.Unix(1700000000, 0).UTC()}
	n.Agent = New(Options{Pods: n.api})
	n.add("cart")
	return n
}

func (n *node) add(name string) {
	pod := cri.PodLabels{Namespace: new("shop"), Pod: &name, PodUID: &name}
	n.listing.Sandboxes = append(n.listing.Sandboxes, cri.Sandbox{PodLabels: pod, ID: "s-" + name, Ready: true, Created: n.now.Add(-time.Hour)})
	n.listing.Containers = append(n.listing.Containers, cri.Container{
		ContainerLabels:      cri.ContainerLabels{PodLabels: pod, Name: new("web")},
		ContainerAnnotations: cri.ContainerAnnotations{TerminationGrace: new(int64(30))},
		State:                cri.Running,
	})
}

// after looks now and again when d has passed.
func (n *node) after(d time.Duration) *events.Runtime {
	n.summarize(n.now, n.listing, nil)
	n.now = n.now.Add(d)
	return n.summarize(n.now, n.listing, nil)
}

func reasons(s *events.Runtime) string {
	var all []string
	for _, f := range s.Findings {
		all = append(all, f.Reason)
	}
	return strings.Join(all, " ")
}

func TestOrphans(t *testing.T) {
	exit := func(n *node) { n.listing.Containers[0].State = cri.Exited }
	for _, test := range []struct {
		name   string
		change func(*node)
		wait   time.Duration
		want   string
	}{
		{"a ghost", func(*node) {}, 40 * time.Second, reasonGhost},
		{"a leak", exit, 3 * time.Minute, reasonLeak},
		{"one sighting", func(n *node) { n.listing.Containers[0].TerminationGrace = new(int64) }, 0, ""},
		{"within its grace period", func(*node) {}, 39 * time.Second, ""},
		{"with an endless grace period", func(n *node) { n.listing.Containers[0].TerminationGrace = new(int64(1) << 62) }, time.Hour, ""},
		{"awaiting garbage collection", exit, 2 * time.Minute, ""},
		{"a finished pod that the API has", func(n *node) { exit(n); n.api.watched = map[string]bool{"cart": true} }, time.Hour, ""},
		{"a watch that lags", func(n *node) { n.api.stored = map[string]bool{"cart": true} }, time.Hour, ""},
		{"a static pod without a mirror", func(n *node) { n.listing.Sandboxes[0].Static = true }, time.Hour, ""},
		{"removed between the two lists", func(n *node) { n.listing.Sandboxes = nil }, time.Hour, ""},
		{"not Kubernetes'", func(n *node) { n.listing.Containers[0].PodUID, n.listing.Sandboxes[0].PodUID = nil, nil }, time.Hour, ""},
		{"the API server is down", func(n *node) { n.api.err = errors.New("down") }, time.Hour, ""},
		{"no API server", func(n *node) { n.opts.Pods = nil }, time.Hour, ""},
	} {
		n := newNode()
		test.change(n)
		if got := reasons(n.after(test.wait)); got != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}

func TestAGhostEndsAsALeakOnlyAfterGarbageCollectionHadItsTurn(t *testing.T) {
	n := newNode()
	began := n.now
	n.after(time.Hour)
	n.listing.Containers[0].State = cri.Exited
	if got := reasons(n.after(time.Minute)); got != "" {
		t.Errorf("got %q a minute after it stopped", got)
	}
	leaks := n.after(2 * time.Minute).Leaks
	if len(leaks) != 1 || leaks[0].UID != "cart" || leaks[0].Sandbox != "s-cart" || !leaks[0].Missing.Equal(began) || !leaks[0].Created.Equal(began.Add(-time.Hour)) {
		t.Errorf("got leaks %+v", leaks)
	}
}

func TestAnOutageRestartsTheWait(t *testing.T) {
	n := newNode()
	n.after(time.Hour)
	n.api.err = errors.New("down")
	if s := n.after(0); s.Uncompared != "down" || len(s.Ghosts) > 0 || len(s.Pods) != 1 || s.Pods[0].Containers[0] != "web" {
		t.Errorf("during the outage: %+v", s)
	}
	n.api.err = nil
	if s := n.after(time.Second); len(s.Ghosts)+len(s.Pods) > 0 {
		t.Errorf("after it: %+v", s)
	}
}

func TestStorms(t *testing.T) {
	n := newNode()
	n.api.watched = map[string]bool{"cart": true}
	web := &n.listing.Containers[0]
	restart := func(count int, wait time.Duration) []events.RestartStorm {
		web.RestartCount, web.Created = &count, n.now
		return n.after(wait).Storms
	}
	if storms := restart(500, time.Hour); storms != nil {
		t.Errorf("an old count is a storm: %v", storms)
	}
	began := n.now
	for count := 501; count < 520; count++ { // at the kubelet's longest back-off
		storms := restart(count, 5*time.Minute+10*time.Second)
		if count < 503 != (storms == nil) || storms != nil && (storms[0].Restarts != count || !storms[0].Since.Equal(began)) {
			t.Fatalf("after restart %d: %v", count, storms)
		}
	}
	if storms := n.after(10 * time.Minute).Storms; storms != nil {
		t.Errorf("the storm outlasts its restarts: %v", storms)
	}
	n.after(time.Hour)
	restart(520, time.Second)
	if restart(522, time.Second) == nil {
		t.Error("a restart between two looks did not count")
	}
}

func TestASummaryAlwaysFitsAnEvent(t *testing.T) {
	n := newNode()
	for i := range 3000 {
		n.add(fmt.Sprintf("%0250d", i))
	}
	s := n.after(time.Hour)
	if _, err := json.Marshal(events.Changed(Source, "c", "n", s)); err != nil {
		t.Fatal(err)
	}
	if len(s.Ghosts)+s.Omitted != 3001 || !strings.Contains(s.Findings[0].Message, "and 2998 more") {
		t.Errorf("%d ghosts, %d omitted: %s", len(s.Ghosts), s.Omitted, s.Findings[0].Message)
	}
}

// faultyRuntime has a fault for a while.
type faultyRuntime struct {
	from, until time.Time
	fault       func(context.Context) error
	// listsOnly spares the call for the version, and hangsUp closes the connection as the fault begins.
	listsOnly, hangsUp bool
}

func (r faultyRuntime) call(ctx context.Context) error {
	if now := time.Now(); now.Before(r.from) || !now.Before(r.until) {
		return nil
	}
	return r.fault(ctx)
}

func (r faultyRuntime) Version(ctx context.Context) (string, error) {
	if r.listsOnly {
		return "test://1", nil
	}
	return "test://1", r.call(ctx)
}

func (r faultyRuntime) List(ctx context.Context) (cri.Listing, error) {
	return cri.Listing{}, r.call(ctx)
}

func (r faultyRuntime) AwaitClose(ctx context.Context) {
	if left := time.Until(r.from); r.hangsUp && left > 0 {
		retry.Sleep(ctx, left)
	} else {
		<-ctx.Done()
	}
}

func TestHowSoonARuntimeIsBlamed(t *testing.T) {
	const ever = time.Hour
	fail := func(err error) func(context.Context) error { return func(context.Context) error { return err } }
	take := func(length time.Duration) func(context.Context) error {
		return func(ctx context.Context) error {
			if !retry.Sleep(ctx, length) {
				return cri.ErrHung
			}
			return nil
		}
	}
	suspend := func(context.Context) error { time.Sleep(time.Minute); return cri.ErrHung }
	// Each fault begins just after a listing, which is when it takes longest to find.
	for _, test := range []struct {
		name          string
		runtime       faultyRuntime
		lasts, within time.Duration
		want          events.RuntimeState
	}{
		{"killed", faultyRuntime{fault: fail(cri.ErrDown), hangsUp: true}, ever, 2700 * time.Millisecond, events.RuntimeDown},
		{"stopped", faultyRuntime{fault: fail(cri.ErrNoSocket), hangsUp: true}, ever, 2700 * time.Millisecond, events.RuntimeDown},
		{"frozen", faultyRuntime{fault: take(ever)}, ever, 4500 * time.Millisecond, events.RuntimeHung},
		{"its lists hang", faultyRuntime{fault: take(ever), listsOnly: true}, ever, 7 * time.Second, events.RuntimeHung},
		{"its lists are slow", faultyRuntime{fault: take(4900 * time.Millisecond), listsOnly: true}, ever, 0, events.RuntimeUp},
		{"restarted in a second", faultyRuntime{fault: fail(cri.ErrDown), hangsUp: true}, time.Second, 0, events.RuntimeUp},
		{"no permission", faultyRuntime{fault: fail(errors.New("denied"))}, ever, 4500 * time.Millisecond, events.RuntimeUnknown},
		{"the agent was frozen", faultyRuntime{fault: suspend}, 5 * time.Second, 0, events.RuntimeUp},
		{"the agent was frozen in a list", faultyRuntime{fault: suspend, listsOnly: true}, 5 * time.Second, 0, events.RuntimeUp},
	} {
		synctest.Test(t, func(t *testing.T) {
			runtime := test.runtime
			runtime.from = time.Now().Add(time.Millisecond)
			runtime.until = runtime.from.Add(test.lasts)
			a := New(Options{Runtime: runtime})
			go a.poll(t.Context())
			time.Sleep(test.within)
			for range 1000 {
				synctest.Wait()
				if s := a.latest.Load(); s.State != test.want || (s.State == events.RuntimeUnknown) != (reasons(s) == reasonUnreadable) {
					t.Fatalf("%s: after %s got %+v, want %s", test.name, time.Since(runtime.from), s, test.want)
				}
				time.Sleep(100 * time.Millisecond)
			}
		})
	}
}

func TestASocketThatWasNeverThereIsNotBlamed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := New(Options{Runtime: faultyRuntime{until: time.Now().Add(time.Hour), fault: func(context.Context) error { return cri.ErrNoSocket }}})
		go a.poll(t.Context())
		time.Sleep(time.Minute)
		if s := a.latest.Load(); s.State != events.RuntimeUnknown || reasons(s) != reasonUnreadable {
			t.Errorf("got %+v", s)
		}
	})
}
