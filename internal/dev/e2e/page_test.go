//go:build e2e

package e2e

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/dev/e2e/browser"
	"github.com/rollcall/rollcall/internal/dev/e2e/pki"
	"github.com/rollcall/rollcall/internal/dev/e2e/proc"
	"github.com/rollcall/rollcall/internal/dev/eventually"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/stream/streamtest"
	"github.com/rollcall/rollcall/workers"
	"github.com/rollcall/rollcall/workers/pool"
)

const (
	pageMarkup = `<img src=x onerror="window.ran=1">`
	pageMain   = `document.querySelector("main").innerText`
	pageAlerts = `document.querySelector("#alerts").innerText`
	pageDetail = `document.querySelector("#detail").innerText`
	pageFocus  = `document.activeElement.ariaLabel`
)

// pageFleet publishes results of an hour ago, in place of the workers.
func pageFleet(t *testing.T, url string) (put func(ago time.Duration, cluster, name string, payload events.Payload)) {
	s := streamtest.Connect(t, stream.Options{URL: url})
	put = func(ago time.Duration, cluster, name string, payload events.Payload) {
		event := events.Changed("test", cluster, name, payload)
		event.Time = time.Now().Add(-ago)
		streamtest.Publish(t, s, event)
	}
	for cluster, nodes := range map[string]int{"calm": 3, "wide": 5000} {
		put(time.Hour, cluster, events.Self, events.Cluster{Version: "v1.34.3"})
		put(time.Hour, cluster, events.Self, events.Capabilities{Capabilities: events.CapabilitySet{NodePortRange: "30000-32767", TaintSupport: new(nodes > 3)}})
		for i := range nodes {
			name := fmt.Sprint("n", i)
			put(time.Hour, cluster, name, events.Node{NoProbe: true, Pool: fmt.Sprint("pool-", i/1000), Zone: fmt.Sprint("zone-", i%3)})
			put(time.Hour, cluster, name, events.Probe{Verdict: events.VerdictHealthy})
		}
	}
	put(time.Hour, "calm", events.Self, events.ClusterConfig{Labels: map[string]string{"env": "test"}})
	put(time.Hour, "calm", "pool/pool-0", events.Group{Status: events.GroupUnknown, Reason: "NoSignal"})
	put(time.Hour, "calm", "n0", events.Probe{Verdict: events.VerdictUnreachable, Planned: events.Planned{By: "kured"}})
	put(time.Hour, "wide", "zone-0/web", events.Group{Status: events.GroupNeedsUpdate, Members: 4, UpToDate: 1, NeedUpdate: 3})
	put(time.Hour, "wide", "healthChecks/global/hc", events.HealthCheck{
		Name: "hc", State: events.CheckDrifted, Diff: []events.FieldDiff{{Field: "requestPath", Current: pageMarkup, Wanted: "/healthz"}},
	})
	idleWorkers(t, url, "nodeprobe", "instancegroup", "healthcheck", "capability")
	return put
}

func idleWorkers(t *testing.T, url string, roles ...string) {
	for _, role := range roles {
		idle := workers.Role{Name: role, Reads: []events.Kind{events.KindNode}, New: func(workers.Env) workers.Worker { return pageWorker{} }}
		streamtest.Go(t, func(ctx context.Context) error { return pool.Run(ctx, idle, pool.Options{URL: url}) })
	}
}

// pageWorker does nothing but hold a lease, which keeps the results fresh.
type pageWorker struct{}

func (pageWorker) Keys(workers.Change) []workers.Key            { return nil }
func (pageWorker) Reconcile(context.Context, workers.Key) error { return nil }

// TestPage also logs the processor time of the page's main thread. With a map of 5,000
// nodes and no GPU, an update took 89 ms in one run on a busy machine, polling included.
func TestPage(t *testing.T) {
	url, listen := streamtest.Server(t), proc.FreeAddr(t)
	put := pageFleet(t, url)
	token := tempFile(t, "s3cret\n")
	start := func() *proc.Process {
		return startRun(t, "api", "--nats-url", url, "--listen", listen, "--api-token-file", token)
	}
	server, page, home := start(), browser.Open(t), "http://anyone:s3cret@"+listen+"/"
	// The prefix keeps "unhealthy" from passing for "healthy".
	verdictOf := func(name string) string {
		return `"is " + document.querySelector('[data-name="` + name + `"]').dataset.verdict`
	}

	t.Log("a failure arrives live, and puts its cluster first")
	page.Go(home)
	page.Await(`document.querySelector("#connection").innerText`, "Live")
	put(time.Minute, "wide", "n2500", events.Probe{Verdict: events.VerdictUnhealthy, Reason: "KubeletDown", Result: events.Result{
		Findings: []events.Finding{{Kind: events.KindNode, Reason: "KubeletDown", Severity: events.SeverityCritical, Message: pageMarkup}},
	}})
	page.Await(pageMain, pageMarkup)
	page.Await(`document.querySelector(".card header").innerText.replace(/\s+/g, " ")`, "wide ✕ critical")

	t.Log("the cluster has a tile for each node, a rollout and a diff")
	page.Eval(`document.querySelector(".card a").focus()`)
	page.Press("Enter")
	page.Await(`document.querySelectorAll(".map [data-verdict=healthy]").length`, "4999")
	page.Await(`document.querySelector("progress")?.position`, "0.25")
	page.Await(`document.querySelector("del")?.innerText`, pageMarkup)
	page.Await(`getComputedStyle(document.querySelector("[data-name=n2500]"), "::before").content`, "✕")

	t.Log("the keyboard reaches the failing node, explains it, and comes back")
	page.Press("/")
	page.Press("Tab")
	page.Await(pageFocus, "n2500: unhealthy")
	page.Press("ArrowRight")
	page.Await(pageFocus, "n2503: healthy")
	page.Press("n")
	page.Press("Enter")
	page.Await(pageDetail, "rollcall reconcile node n2500 --cluster wide")
	link := page.Eval("location.hash")
	page.Press("Escape")
	page.Await(pageFocus, "n2500")

	t.Log("an update changes only its own tile, and keeps the focus")
	page.Eval(`window.touched = new Set(); new MutationObserver((all) => all.forEach((m) => touched.add(m.target.dataset?.name)))
		.observe(document.querySelector(".map"), {subtree: true, attributeFilter: ["class", "title"], childList: true})`)
	const updates = 6
	busy := page.Busy()
	for i := range updates {
		verdict := []events.Verdict{events.VerdictUnknown, events.VerdictDraining}[i%2]
		put(0, "wide", "n4000", events.Probe{Verdict: verdict})
		page.Await(verdictOf("n4000"), "is "+string(verdict))
	}
	t.Logf("with 5,000 nodes an update takes the page's thread %s", (page.Busy()-busy)/updates)
	page.Await(`JSON.stringify([...touched])`, `["n4000"]`)
	page.Await(pageFocus, "n2500")

	t.Log("the slider shows the past")
	page.Eval(`document.querySelector("#slider").focus()`)
	for range 5 { // half of the hour, which is before the failure however long this test has taken
		page.Press("PageDown")
	}
	page.Await(verdictOf("n2500"), "is healthy")
	page.Await(`location.hash`, "at=")
	page.Await(`String(document.querySelectorAll(".map [data-verdict=healthy]").length)`, "5000")
	page.Await(pageAlerts, "Showing")
	page.Press("End")
	page.Await(verdictOf("n2500"), "is unhealthy")

	t.Log("a label chooses clusters, and one that none has is explained")
	const cards = `"[" + [...document.querySelectorAll(".card h2")].map((e) => e.innerText) + "]"`
	page.Go(home + "#/fleet?selector=env%3Dtset")
	page.Await(pageAlerts, "the labels in use are env=test")
	page.Eval(`document.querySelector("#selector").value = ""; document.querySelector("#selector").dispatchEvent(new Event("change"))`)
	page.Await(cards, "[wide,calm]")
	page.Eval(`document.querySelector(".labels a").click()`)
	page.Await(cards, "[calm]")
	page.Await(`document.querySelector("#connection").innerText`, "Live")

	t.Log("planned work is shown, and a group without a signal is not counted")
	page.Await(`document.querySelector("[data-name=n0]").ariaLabel`, "unreachable, planned: kured")
	page.Await(`String(document.querySelector(".figures").innerText.includes("groups"))`, "false")

	t.Log("links lead to every view")
	for hash, want := range map[string]string{"#/capabilities": "30000-32767", "#/workers": "nodeprobe", "#/timeline?fields=1": "verdict: unknown → draining"} {
		page.Go(home + hash)
		page.Await(pageMain, want)
	}
	page.Go("about:blank")
	page.Go(home + link)
	page.Await(pageDetail, pageMarkup)

	for scheme, dark := range map[string]string{"light": "false", "dark": "true"} {
		page.Prefer(scheme)
		page.Await(`getComputedStyle(document.body).backgroundColor.match(/\d+/)[0] < 128`, dark)
	}

	t.Log("it says when the server is frozen or gone, and catches up")
	server.Freeze()
	page.Await(pageAlerts, "Disconnected")
	server.Kill()
	put(0, "wide", "n1", events.Probe{Verdict: events.VerdictUnreachable})
	start()
	page.Await(verdictOf("n1"), "is unreachable")
	page.Await(`document.querySelector("#connection").innerText`, "Live")

	if got := page.Eval(`String(window.ran) + " " + document.querySelectorAll("img").length`); got != "undefined 1" {
		t.Errorf("a message was taken for markup: %s", got)
	}
	for _, request := range page.Requests() {
		if !strings.Contains(request, listen+"/") && !strings.HasPrefix(request, "data:") { // the browser draws its date picker from data
			t.Errorf("the page asked for %s", request)
		}
	}
}

func TestAPIOverTLSWithARotatedToken(t *testing.T) {
	ca, roots := pki.New(), x509.NewCertPool()
	pair := ca.Server("127.0.0.1")
	roots.AppendCertsFromPEM(ca.Cert)
	tokenFile := tempFile(t, "old")
	url := newFolder(t).host("api", "--api-token-file", tokenFile,
		"--api-tls-cert", tempFile(t, string(pair.Cert)), "--api-tls-key", tempFile(t, string(pair.Key))).WaitFor(`https://[\d.:]+`)[0]
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	await := func(path, host, token string, want int) {
		t.Helper()
		eventually.NoError(t, func() error {
			request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, url+path, nil)
			request.Host = host
			request.Header.Set("Authorization", "Bearer "+token)
			response, err := client.Do(request)
			if err != nil {
				return err
			}
			defer response.Body.Close()
			if response.StatusCode != want {
				return fmt.Errorf("%s: got %s, want %d", path, response.Status, want)
			}
			return nil
		})
	}
	await("/readyz", "other.invalid", "", http.StatusOK)
	await("/metrics", "localhost", "", http.StatusUnauthorized)
	await("/api/v1/nodes", "other.invalid", "old", http.StatusForbidden)
	await("/api/v1/nodes", "localhost", "old", http.StatusOK)
	writeFile(t, tokenFile, "new\r\n")
	await("/api/v1/nodes", "localhost", "new", http.StatusOK)
	await("/api/v1/nodes", "localhost", "old", http.StatusUnauthorized)
}
