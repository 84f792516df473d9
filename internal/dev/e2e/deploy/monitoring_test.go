//go:build e2e

package deploy

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"sigs.k8s.io/yaml"

	"github.com/rollcall/rollcall/internal/dev/e2e/binary"
	"github.com/rollcall/rollcall/internal/dev/e2e/proc"
	"github.com/rollcall/rollcall/internal/dev/eventually"
	"github.com/rollcall/rollcall/internal/sim/gce"
	"github.com/rollcall/rollcall/internal/sim/kube"
	"github.com/rollcall/rollcall/internal/sim/kubelet"
	"github.com/rollcall/rollcall/internal/stream/streamtest"
)

type rule struct {
	Alert string `json:"alert"`
	Expr  string `json:"expr"`
}

func alertRules(t *testing.T) (rules []rule) {
	t.Helper()
	var file struct{ Groups []struct{ Rules []rule } }
	check(t, yaml.Unmarshal([]byte(read(t, chart, "files/alerts.yaml")), &file))
	for _, group := range file.Groups {
		rules = append(rules, group.Rules...)
	}
	if len(rules) == 0 {
		t.Fatal("found no alert")
	}
	return rules
}

func TestAlertRules(t *testing.T) {
	proc.Output(t, proc.Command(t, "promtool", "test", "rules", "testdata/alerts_test.yaml"))
	for _, r := range alertRules(t) {
		if !strings.Contains(read(t, "testdata/alerts_test.yaml"), "alertname: "+r.Alert+"\n") {
			t.Errorf("%s has no test", r.Alert)
		}
	}
}

// One process runs every role on a fleet with a dead kubelet and a cloud, so
// that every metric has a series.
func TestQueriesUseOnlyWhatIsExported(t *testing.T) {
	var fleet kubelet.Fleet
	defer fleet.Close()
	api := must(kube.Start())
	defer api.Close()
	cloud := httptest.NewServer(gce.New())
	defer cloud.Close()
	for _, name := range []string{"well", "dead"} {
		sim := must(fleet.Add(name))
		node := kube.Node(name, sim.Address())
		node.Spec.ProviderID = "gce://project/zone-a/" + name
		node.Status.DaemonEndpoints.KubeletEndpoint.Port = int32(sim.Kubelet.Port())
		check(t, api.Apply(node))
		if name == "dead" {
			sim.Kubelet.Kill()
		}
	}
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	check(t, kube.WriteKubeconfig(kubeconfig, map[string]*kube.Server{"sim": api}))
	credentials := filepath.Join(t.TempDir(), "google.json")
	check(t, os.WriteFile(credentials, fmt.Appendf(nil,
		`{"type": "authorized_user", "client_id": "fake", "client_secret": "fake", "refresh_token": "fake", "token_uri": %q}`, cloud.URL), 0o600))
	url := serve(t, []string{"GOOGLE_APPLICATION_CREDENTIALS=" + credentials}, "--kubeconfig="+kubeconfig, "--all-contexts", "--probe-allow-cidr="+kubelet.Loopback, fmt.Sprint("--proxy-port=", fleet.ProxyPort),
		"--cloud=gce", "--gce-project=project", "--gce-endpoint="+cloud.URL+gce.Path, "--notify-webhook="+cloud.URL).url

	rules := alertRules(t)
	for _, query := range dashboardQueries(t) {
		rules = append(rules, rule{Expr: query.Expr})
	}
	eventually.NoError(t, func() error {
		exported := labelsByMetric(scrape(t, url))
		for _, r := range rules {
			if err := usesOnly(r.Expr, exported); err != nil {
				return err
			}
		}
		return nil
	})

	for metric, labels := range labelsByMetric(scrape(t, url)) {
		if slices.Contains(labels, "node") || slices.Contains(labels, "name") {
			t.Errorf("%s has a series for each object: %v", metric, labels)
		}
	}
	lint := proc.Command(t, "promtool", "check", "metrics")
	lint.Stdin = strings.NewReader(fetch(t, url+"/metrics", http.StatusOK))
	proc.Output(t, lint)
}

var (
	metricName = regexp.MustCompile(`\b(?:rollcall|process)_\w+`)
	labelUse   = regexp.MustCompile(`\b(?:by|on) \(([^)]*)\)|(\w+)(?:=~?|!=)"`)
)

// usesOnly checks that each metric of a query is exported, and that each label
// is one of theirs or one that Prometheus adds.
func usesOnly(query string, exported map[string][]string) error {
	known := []string{"job", "instance"}
	for _, metric := range metricName.FindAllString(query, -1) {
		labels, ok := exported[metric]
		if !ok {
			return fmt.Errorf("%s is not exported: %s", metric, query)
		}
		known = append(known, labels...)
	}
	for _, match := range labelUse.FindAllStringSubmatch(query, -1) {
		for label := range strings.SplitSeq(match[1]+match[2], ", ") {
			if !slices.Contains(known, label) {
				return fmt.Errorf("no metric has the label %s: %s", label, query)
			}
		}
	}
	return nil
}

func labelsByMetric(families map[string]*dto.MetricFamily) map[string][]string {
	all := map[string][]string{}
	for name, family := range families {
		var labels []string
		for _, pair := range family.GetMetric()[0].GetLabel() {
			labels = append(labels, pair.GetName())
		}
		if family.GetType() == dto.MetricType_HISTOGRAM {
			all[name+"_bucket"], all[name+"_count"] = append(labels, "le"), labels
		} else {
			all[name] = labels
		}
	}
	return all
}

func TestFleetGaugesCountOnceAcrossReplicas(t *testing.T) {
	nats := "--nats-url=" + streamtest.Server(t)
	for _, cluster := range []string{"w", "x", "y", "z"} {
		proc.Output(t, binary.Command(t, "publish", nodes, "--cluster="+cluster, nats))
	}
	awaitShares := func(replicas ...served) {
		t.Helper()
		eventually.NoError(t, func() error {
			total := map[string]float64{}
			for _, replica := range replicas {
				series := scrape(t, replica.url)["rollcall_nodes"].GetMetric()
				if len(series) == 0 {
					return fmt.Errorf("%s reports no cluster", replica.url)
				}
				for _, s := range series {
					total[s.GetLabel()[0].GetValue()] += s.GetGauge().GetValue()
				}
			}
			if want := map[string]float64{"w": 2, "x": 2, "y": 2, "z": 2}; !maps.Equal(total, want) {
				return fmt.Errorf("the replicas add up to %v nodes, want %v", total, want)
			}
			return nil
		})
	}
	first, second := serve(t, nil, "triage", nats), serve(t, nil, "triage", nats)
	awaitShares(first, second)
	first.Kill()
	awaitShares(second)
}

func TestProfilesAreOptIn(t *testing.T) {
	s := serve(t, nil, "triage", "--pprof-listen=127.0.0.1:0")
	profiles := s.WaitFor(`"pprof":"([^"]+)"`)[1]
	if text := fetch(t, profiles+"goroutine?debug=1", http.StatusOK); !strings.Contains(text, "goroutine profile") {
		t.Errorf("not a profile: %.100s", text)
	}
	fetch(t, profiles+"cmdline", http.StatusNotFound)
	fetch(t, s.url+"/debug/pprof/", http.StatusNotFound)
}

type served struct {
	*proc.Process

	url string
}

func serve(t *testing.T, env []string, args ...string) served {
	t.Helper()
	cmd := binary.Command(t, append([]string{"run", "--listen=127.0.0.1:0"}, args...)...)
	cmd.Env = append(cmd.Env, env...)
	p := proc.Start(t, cmd)
	return served{p, p.WaitFor(`"url":"(http://[^"]+)"[^\n]*"running"`)[1]}
}

func scrape(t *testing.T, url string) map[string]*dto.MetricFamily {
	t.Helper()
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(fetch(t, url+"/metrics", http.StatusOK)))
	check(t, err)
	return families
}

func fetch(t *testing.T, url string, status int) string {
	t.Helper()
	resp, err := http.Get(url)
	check(t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	check(t, err)
	if resp.StatusCode != status {
		t.Fatalf("GET %s: %s, want %d", url, resp.Status, status)
	}
	return string(body)
}
