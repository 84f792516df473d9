//go:build e2e

package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/dev/e2e/browser"
	"github.com/rollcall/rollcall/internal/dev/e2e/pki"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/stream/streamtest"
)

const pagePrefix = "/ops/rollcall/"

// A morning is a browser on the morning after an incident. It reaches rollcall as
// in production: over TLS, with a token, and through a proxy that adds a path prefix.
type morning struct {
	*browser.Page
	home  string
	now   time.Time
	proxy *httptest.Server
	// away makes the proxy drop every connection.
	away atomic.Bool
}

func newMorning(t *testing.T) *morning {
	m := &morning{now: time.Now().Truncate(time.Second)}
	natsURL := streamtest.Server(t)
	m.publishNight(t, streamtest.Connect(t, stream.Options{URL: natsURL}))
	idleWorkers(t, natsURL, "nodeprobe", "healthcheck", "capability", "network", "triage")

	ca, roots := pki.New(), x509.NewCertPool()
	roots.AppendCertsFromPEM(ca.Cert)
	pair := ca.Server("127.0.0.1")
	server := startRun(t, "api", "--nats-url", natsURL, "--api-token-file", tempFile(t, "s3cret"),
		"--api-tls-cert", tempFile(t, string(pair.Cert)), "--api-tls-key", tempFile(t, string(pair.Key)))
	backend := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "https", Host: server.WaitFor(`https://([\d.:]+)`)[1]})
	backend.Transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}
	backend.ErrorLog = log.New(t.Output(), "proxy: ", 0)
	m.proxy = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if m.away.Load() {
			panic(http.ErrAbortHandler)
		}
		http.StripPrefix(strings.TrimSuffix(pagePrefix, "/"), backend).ServeHTTP(w, r)
	}))
	m.proxy.EnableHTTP2 = true
	m.proxy.StartTLS()
	t.Cleanup(m.proxy.Close)

	m.home = strings.Replace(m.proxy.URL, "://", "://anyone:s3cret@", 1) + pagePrefix
	m.Page = browser.Open(t, m.proxy.Certificate())
	m.Zone("Asia/Tokyo")
	return m
}

func (m *morning) ago(minutes int) time.Time { return m.now.Add(-time.Duration(minutes) * time.Minute) }

// at returns the part of a URL that names a moment.
func (m *morning) at(minutes int) string { return "at=" + m.ago(minutes).UTC().Format(time.RFC3339) }

// publishNight tells the story. An incident comes and goes, nobody watches for a
// while, a second node fails for good, and 400 new nodes bury it all.
func (m *morning) publishNight(t *testing.T, s *stream.Stream) {
	var all []events.Event
	add := func(minutes int, event events.Event) {
		event.Time = m.ago(minutes)
		all = append(all, event)
	}
	put := func(minutes int, name string, payloads ...events.Payload) {
		for _, payload := range payloads {
			add(minutes, events.Changed("test", "prod", name, payload))
		}
	}
	healthy := events.Probe{Verdict: events.VerdictHealthy}
	fail := func(minutes int, name string) {
		// The first symptom comes a minute before the verdict.
		f := events.Finding{Kind: events.KindNode, Name: name, Reason: "KubeletDown", Severity: events.SeverityCritical, Message: "The kubelet refuses connections.", Since: m.ago(minutes + 1)}
		put(minutes, name, events.Probe{Verdict: events.VerdictUnhealthy, Reason: f.Reason, Message: f.Message, Result: events.Result{Findings: []events.Finding{f}}})
		put(minutes, "node/"+name+"/KubeletDown", events.OpenFinding{Finding: f})
	}

	put(300, events.Self, events.Cluster{Version: "v1.34.3", Beacons: &events.Beacons{}}, events.Capabilities{
		Capabilities: events.CapabilitySet{NodePortRange: "30000-32767"},
		Evidence:     map[string]events.Evidence{"nodePortRange": {Basis: events.BasisObserved, Message: "The API server's flags say so."}},
	})
	for _, name := range []string{"web-1", "web-2", "web-20", "old-1"} {
		put(300, name, events.Node{NoProbe: true, Pool: "web", Zone: "zone-" + name[len(name)-1:]}, healthy)
	}
	put(300, "web-1", events.Reach{Outcome: events.OutcomePass, Paths: []events.Path{{To: "web-20", Outcome: events.OutcomeFail, Layer: "pod"}}})
	put(300, "web-20", events.Reach{Outcome: events.OutcomePass, Paths: []events.Path{{To: "web-1", Outcome: events.OutcomePass}}})
	put(300, "shop/checkout", events.Service{})
	put(300, "web", events.Group{Status: events.GroupReady})
	put(300, "vm-20", events.Instance{Group: "web", Node: "web-20", Status: events.InstanceUpToDate, Cordoned: true})

	incident := events.Incident{
		Key: "node/web-1", Kind: events.KindNode, Object: "web-1", Reason: "KubeletDown", Severity: events.SeverityCritical, Summary: pageMarkup,
		Opened: m.ago(241), Confirmed: true, Nodes: []string{"web-1"},
	}
	fail(240, "web-1")
	put(240, "first", incident)
	put(220, "web-1", healthy)
	add(220, events.Deleted("test", events.Ref{Cluster: "prod", Kind: events.KindFinding, Name: "node/web-1/KubeletDown"}))
	incident.Closed, incident.Spells = m.ago(220), []events.Spell{{Node: "web-1", From: m.ago(241), Until: m.ago(220)}}
	put(220, "first", incident)
	add(200, events.Deleted("test", events.Ref{Cluster: "prod", Kind: events.KindNode, Name: "old-1"}))
	add(200, events.Deleted("test", events.Ref{Cluster: "prod", Kind: events.KindProbe, Name: "old-1"}))
	put(120, "nodeprobe", events.Gap{Role: "nodeprobe", From: m.ago(140), To: m.ago(120)})
	fail(60, "web-2")
	put(50, "quiet", events.Silence{Reason: "DiskPressure", Until: m.ago(-60), By: "kim", Comment: "new disks on Friday"})
	for i := range 400 {
		put(10, fmt.Sprint("batch-", i), events.Node{NoProbe: true, Pool: "batch"}, healthy)
	}
	streamtest.Publish(t, s, all...)
}

// open loads the page afresh.
func (m *morning) open(hash string) {
	m.Go("about:blank")
	m.Go(m.home + hash)
	m.Await(`String(document.querySelector("main h1, #alerts .bad") !== null)`, "true")
}

func (m *morning) search(text string) {
	m.Press("/")
	m.Paste(text)
	m.Press("Enter")
}

func TestPageOnTheMorningAfter(t *testing.T) {
	m := newMorning(t)
	const hash = "location.hash"
	step := func(label string) { m.Click(`[aria-label="` + label + `"]`) }

	t.Log("the first screen finds a name as it is pasted, a gone one too")
	for pasted, want := range map[string]string{" web-2 ": "refuses connections", "node/web-1": "web-1", "checkout": "shop/checkout", "old-1": "Nothing is known to be wrong", "first": pageMarkup} { //nolint:gocritic // the spaces are pasted too
		m.open("")
		m.search(pasted)
		m.Await(pageDetail, want)
	}
	m.open("#/cluster?cluster=prod&open=node/old-1")
	m.Await(pageDetail, "It was deleted at")
	m.open("#/cluster?cluster=prod")
	m.search(" node/web-2 ")
	m.Await(pageDetail, "refuses connections")

	t.Log("a match that was chosen in an old list is not chosen in the next")
	m.open("")
	m.Press("/")
	m.Paste("web-2")
	m.Await(`document.querySelector("#matches").innerText`, "web-20")
	m.Eval(`{ const field = document.querySelector("#search"); field.value = "batch"; field.dispatchEvent(new Event("input")); field.dispatchEvent(new KeyboardEvent("keydown", {key: "ArrowDown"})) }`)
	m.Await(`document.querySelector("#match-0").innerText.split("-")[0] + " " + document.querySelector("#match-0").ariaSelected`, "batch false")

	t.Log("a moment that is found late does not take a person away from where they went")
	m.Await(`Boolean(document.querySelector(".finding .moment"))`, "true")
	m.Eval(`{ const found = document.querySelector(".finding .moment").onclick(new MouseEvent("click")); location.hash = "#/workers"; found }`)
	m.Await(`location.hash + "."`, "#/workers.")

	t.Log("it tells of a silence, and in sentences of changes")
	m.open("")
	m.Await(pageMain, "by kim: new disks on Friday")
	m.Await(pageMain, "The same for 149 more")

	t.Log("a finding leads to the first moment that shows it, and its panel says the cause once")
	m.Click(".finding .moment")
	m.Await(hash, m.at(60))
	m.Await(pageDetail, "Became unhealthy (KubeletDown).")
	m.Await(`"times " + (`+pageDetail+`.split("refuses connections").length - 1) + "."`, "times 1.")

	t.Log("times name their zone")
	m.Await(pageAlerts, m.ago(60).In(time.FixedZone("", 9*3600)).Format("15:04:05")+" GMT+9")
	m.Click("#zone")
	m.Await(pageAlerts, m.ago(60).UTC().Format("15:04:05")+" UTC")

	t.Log("a copied link holds the moment and the prefix, but not the token")
	m.open("#/cluster?cluster=prod")
	m.Click("#copy-link")
	m.AwaitClipboard(m.proxy.URL + pagePrefix + "#/cluster?cluster=prod&at=20")

	t.Log("the time bar marks and steps through what 800 later changes have buried")
	m.open("#/fleet?" + m.at(280))
	m.Await(`String(document.querySelectorAll(".ticks .bad").length + " " + document.querySelectorAll(".ticks .unknown").length)`, "2 1")
	step("The change after")
	step("The change after")
	m.Await(hash, m.at(220))
	step("The change before")
	m.Await(hash, m.at(240))
	step("Go live")
	m.Await(`document.querySelector("#connection").innerText`, "Live")
	m.open("#/fleet?" + m.at(100))
	m.Await(`document.querySelector('[aria-label="The incident before"]').ariaDisabled + ""`, "null")
	step("The incident before")
	m.Await(hash, m.at(240))

	t.Log("a step just after a drag starts from where the drag ended")
	m.open("")
	m.Await(`document.querySelectorAll(".ticks .bad").length`, "2")
	m.Drag("#slider", 0.995, 0.45)
	step("The change before")
	m.Await(hash, m.at(200))

	t.Log("a moment at which nobody watched is unknown, and one in the future shows nothing")
	m.Go(m.home + "#/cluster?cluster=prod&" + m.at(130))
	m.Await(`document.querySelector("[data-name=web-1]")?.dataset.verdict`, "unknown")
	m.Await(pageMain, "NotWatched")
	m.Go(m.home + "#/cluster?cluster=prod&" + m.at(-600))
	m.Await(pageAlerts, "in the future")
	m.Await(`"[" + `+pageMain+` + "]" + document.querySelector("#connection").innerText.includes("past")`, "[]false")

	t.Log("a link is not taken for the future because the browser's clock is behind")
	m.open("#/fleet?" + m.at(100))
	m.Eval(`{ const now = Date.now; Date.now = () => now() - 2 * 3600e3; location.hash = "#/cluster?cluster=prod&` + m.at(30) + `" }`)
	m.Await(`document.querySelector(".map [data-name=web-2]")?.dataset.verdict`, "unhealthy")

	t.Log("a slash in the time field stays there")
	m.Eval(`document.querySelector("#moment").focus()`)
	m.Press("/")
	m.Await("document.activeElement.id", "moment")

	t.Log("the Timeline keeps the cluster, pages, and filters")
	m.open("#/cluster?cluster=prod")
	m.Click(`nav [href^="#/timeline"]`)
	m.Await(pageMain, "Timeline of prod")
	for range 2 {
		m.Await(`document.querySelector("main").ariaBusy + " " + `+pageMain+`.includes("There are older ones")`, "false true")
		m.Click(".pager [rel=next]")
		m.Await(`document.querySelector("main").ariaBusy + " " + (document.querySelector(".pager [rel=next]")?.hash !== location.hash)`, "false true")
	}
	m.Await(pageMain, "History holds no older ones")
	m.Await(pageMain, "Nobody had done the work of nodeprobe for 20m")
	m.Click("#filter")
	m.Paste("kubeletdown")
	m.Await(pageMain, "3 changes from")

	t.Log("incidents and availability are bars over time")
	m.open("#/incidents?span=24h")
	m.Await(pageMain, "for 21m")
	m.Click(`a[href*="open=incident/first"]`)
	m.Await(`document.querySelector(".spells").innerText`, "web-1\n21m")
	m.Click("#copy-postmortem")
	m.AwaitClipboard("# Post-mortem")
	m.open("#/availability?cluster=prod&span=24h&by=node")
	m.Await(`document.querySelector(".barred .line").innerText`, "web-2")
	m.Await(pageMain, "20m unobserved")
	m.Click(".stack .bad")
	m.Await(pageMain, "KubeletDown on node web-2")

	t.Log("the network is a matrix, and evidence needs no tooltip")
	m.open("#/cluster?cluster=prod&open=node/web-1")
	m.Await(`[...document.querySelector(".reach").querySelectorAll("[data-state]")].map((cell) => cell.innerText.split("\n")[0]).join()`, "✓ 1 of 1,")
	m.Await(`document.querySelector("#detail table a[href*=web-20]").closest("section").innerText`, "fail")
	m.open("#/capabilities")
	m.Await(pageMain, "The API server's flags say so.")

	t.Log("a panel of the past that is opened while disconnected fills in afterwards")
	m.open("#/cluster?cluster=prod&" + m.at(30))
	m.away.Store(true)
	m.proxy.CloseClientConnections()
	m.Await(pageAlerts, "Disconnected")
	m.Click("[data-name=web-2]")
	m.Await(pageDetail, "rollcall cannot be reached")
	m.away.Store(false)
	m.Await(pageDetail, "refuses connections")

	t.Log("a request that is never answered does not freeze the view beyond a reconnection")
	m.open("#/fleet")
	m.Eval(`window.realFetch = fetch; window.hung = []; window.fetch = (url, options) => url.pathname.endsWith("/status") ? new Promise(() => hung.push(options.signal)) : realFetch(url, options)`)
	m.Await("hung.length > 0", "true")
	m.Eval("window.fetch = realFetch")
	m.proxy.CloseClientConnections()
	m.Await("hung[0].aborted", "true")

	t.Log("a table links to a node without the remark after its name")
	m.open("#/cluster?cluster=prod&open=group/web")
	m.Await(`"[" + document.querySelector("#detail table a").hash + "]"`, "open=node/web-20]")
	m.Await(pageDetail, "web-20 (cordoned)")

	t.Log("on a phone, tiles fit a finger and nothing is cut off")
	m.Resize(360, 740)
	for _, view := range []string{"fleet?", "incidents?", "availability?", "timeline?", "capabilities?", "workers?", "cluster?cluster=prod"} {
		m.open("#/" + view)
		m.Await(`"cut off: [" + [...document.querySelectorAll("html, nav a, #top input, #time *")].filter((e) => e.getBoundingClientRect().right > 360 || e.localName === "html" && e.scrollWidth > 360).map((e) => e.outerHTML.slice(0, 80)) + "]"`, "[]")
	}
	m.Await(`document.querySelector(".tile").offsetWidth`, "44")

	if ran := m.Eval("String(window.ran)"); ran != "undefined" {
		t.Error("a summary was taken for markup")
	}
	for _, request := range m.Requests() {
		if strings.HasPrefix(request, "http") && !strings.Contains(request, m.proxy.Listener.Addr().String()+pagePrefix) {
			t.Errorf("the page asked for %s", request)
		}
	}
}
