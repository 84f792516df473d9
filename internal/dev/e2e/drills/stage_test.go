//go:build lab

package drills

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall/internal/dev/e2e/apiserver"
	"github.com/rollcall/rollcall/internal/dev/e2e/proc"
	"github.com/rollcall/rollcall/internal/dev/eventually"
)

// The lengths in a drill are those of a full run. Quick runs halve them, and the wait too.
const (
	// wait is the default of --notify-after.
	wait = 30 * time.Second
	// longEnough outlasts the wait, and the 55 s in which Kubernetes marks a silent node.
	longEnough = 60 * time.Second
)

// A stage is one drill's rollcall and destinations, whatever cluster they watch.
type stage struct {
	t *testing.T
	// api is the cluster's administrator.
	api *apiserver.Client
	// kubeconfig is what rollcall is given.
	kubeconfig string
	// command, dial and listen work on the network that rollcall runs in.
	command func(args ...string) *exec.Cmd
	dial    func(ctx context.Context, network, addr string) (net.Conn, error)
	listen  func() (net.Listener, error)

	want     bar
	dir      string
	receiver *receiver
	flags    []string
	rollcall *proc.Process
	url      string

	fault, repaired time.Time
	// named is how long a fault of the network took to become a finding.
	named time.Duration
}

func newStage(t *testing.T, want bar) *stage {
	s := &stage{t: t, want: want, dir: t.TempDir(), receiver: &receiver{alerts: map[string]bool{}}}
	t.Cleanup(func() { t.Logf("the fault began at %s. Notices:\n%s", s.fault.Format("15:04:05.0"), s.receiver) })
	return s
}

// start runs rollcall until it finds every node healthy, and starts the clock.
func (s *stage) start(flags ...string) {
	s.t.Helper()
	s.launch(flags...)
	s.awaitHealthy()
	s.startClock()
}

// launch runs rollcall, and waits for no node.
func (s *stage) launch(flags ...string) {
	s.t.Helper()
	destinations := s.serve(s.receiver)
	config := s.writeFile("config.yaml", fmt.Sprintf(routes, destinations.URL))
	s.flags = append(s.flags, "--config", config, "--kubeconfig", s.kubeconfig, "--listen", "127.0.0.1:0")
	if !*full {
		s.flags = append(s.flags, "--notify-after", scaled(wait).String(), "--probe-interval", "1s")
	}
	s.flags = slices.Concat(s.flags, flags, strings.Fields(*settings))
	s.run()
}

func (s *stage) run() {
	s.t.Helper()
	s.rollcall = proc.Start(s.t, s.onData("run", s.flags...))
	s.url = s.rollcall.WaitFor(`"url":"(http[^"]+)"`)[1]
}

// restartRollcall stops it as an upgrade would, and runs it again on its data.
func (s *stage) restartRollcall() {
	s.t.Helper()
	s.rollcall.Stop()
	s.run()
}

func (s *stage) onData(command string, args ...string) *exec.Cmd {
	return s.command(append([]string{command, "--data-dir", filepath.Join(s.dir, "data")}, args...)...)
}

// startClock marks the moment of the fault, from which the page is timed.
func (s *stage) startClock() { s.fault = time.Now() }

func scaled(length time.Duration) time.Duration {
	if *full {
		return length
	}
	return length / 2
}

// pause lets a part of the drill take its time.
func (s *stage) pause(length time.Duration) { time.Sleep(scaled(length)) }

// outlast keeps a real fault up until its notice has come, and then for one
// more wait, in which a second page could follow. What comes next is the repair.
func (s *stage) outlast() {
	s.t.Helper()
	// The score says what is missing if this gives up.
	_ = eventually.Poll(s.t.Context(), eventually.Holds("a notice has come", func() bool {
		got := s.receiver.score(s.fault, s.repaired)
		return got.pages > 0 || !s.want.pages() && len(s.want.misses(got, false)) == 0
	}))
	if s.want.pages() {
		s.pause(wait)
		time.Sleep(time.Until(s.fault.Add(scaled(longEnough))))
	}
	s.repaired = time.Now()
}

// finish waits until nothing more can come, and returns the score.
func (s *stage) finish() score {
	s.t.Helper()
	if s.want.outcome != outcomeWarning {
		s.awaitNone("findings?severity=critical")
		eventually.True(s.t, "every page is resolved", func() bool { return s.receiver.openAlerts() == 0 })
	}
	s.pause(4 * time.Second) // for notices that are on their way
	return s.receiver.score(s.fault, s.repaired)
}

// item is a node, a reach or a finding.
type item struct{ Name, Verdict, Outcome, Reason, Message string }

// items asks rollcall's API for a list, such as "nodes?verdict=healthy".
func (s *stage) items(query string) ([]item, error) {
	client := http.Client{Transport: &http.Transport{DialContext: s.dial, DisableKeepAlives: true}}
	response, err := client.Get(s.url + "/api/v1/" + query)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("GET %s: %s", query, response.Status)
	}
	var list struct{ Items []item }
	err = json.NewDecoder(response.Body).Decode(&list)
	return list.Items, err
}

// await waits until a list passes a check.
func (s *stage) await(query string, passes func([]item) bool) {
	s.t.Helper()
	eventually.NoError(s.t, func() error {
		began := time.Now()
		items, err := s.items(query)
		if err == nil && !passes(items) {
			time.Sleep(3 * time.Since(began)) // listing thousands of nodes without a break would starve the prober
			err = fmt.Errorf("%s has %d items, which begin with %+v", query, len(items), items[:min(len(items), 6)])
		}
		return err
	})
}

func (s *stage) awaitNone(query string) {
	s.t.Helper()
	s.await(query, func(items []item) bool { return len(items) == 0 })
}

// awaitHealthy waits until rollcall calls all the cluster's Nodes healthy, and knows no others.
func (s *stage) awaitHealthy() {
	s.t.Helper()
	var nodes struct{ Items []struct{} }
	s.api.Get("/api/v1/nodes", &nodes)
	s.await("nodes?limit=5000&cluster="+apiserver.Context, func(items []item) bool {
		return len(items) == len(nodes.Items) && !slices.ContainsFunc(items, func(i item) bool { return i.Verdict != "healthy" })
	})
}

// saw fails the drill unless rollcall's history matches a regular expression. A
// quiet pager proves nothing about an event that rollcall never noticed.
func (s *stage) saw(pattern string) {
	s.t.Helper()
	if !regexp.MustCompile(pattern).MatchString(proc.Output(s.t, s.onData("events", "--since", "1h", "-o", "json"))) {
		s.t.Errorf("rollcall's history has no %s", pattern)
	}
}

// serve serves on rollcall's network until the drill ends.
func (s *stage) serve(handler http.Handler) *httptest.Server {
	s.t.Helper()
	listener, err := s.listen()
	s.must(err)
	return s.serveOn(listener, handler)
}

func (s *stage) serveOn(listener net.Listener, handler http.Handler) *httptest.Server {
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler}}
	server.Start()
	s.t.Cleanup(server.Close)
	return server
}

// writeFile returns the path of a new file, which may be a script.
func (s *stage) writeFile(name, content string) string {
	s.t.Helper()
	path := filepath.Join(s.dir, name)
	s.must(os.WriteFile(path, []byte(content), 0o700))
	return path
}

func (s *stage) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}
