//go:build e2e

package deploy

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/common/model"

	"github.com/rollcall/rollcall/internal/dev/e2e/binary"
	"github.com/rollcall/rollcall/internal/dev/e2e/proc"
	"github.com/rollcall/rollcall/internal/dev/eventually"
)

// A panelQuery is one query of the Grafana dashboard.
type panelQuery struct {
	Expr   string `json:"expr"`
	Legend string `json:"legendFormat"`
}

// dashboardQueries returns the panels' queries, with Grafana's variables filled in.
func dashboardQueries(t *testing.T) (queries []panelQuery) {
	t.Helper()
	var dashboard struct {
		Panels []struct{ Targets []panelQuery }
	}
	check(t, json.Unmarshal([]byte(read(t, chart, "files/dashboard.json")), &dashboard))
	variables := strings.NewReplacer("$cluster", ".*", "$__rate_interval", "5m")
	for _, panel := range dashboard.Panels {
		for _, query := range panel.Targets {
			query.Expr = variables.Replace(query.Expr)
			queries = append(queries, query)
		}
	}
	if len(queries) == 0 {
		t.Fatal("found no query in the dashboard")
	}
	return queries
}

// Grafana does not run here, so this asks Prometheus what Grafana would.
func TestEveryPanelDrawsTheDemo(t *testing.T) {
	demo := binary.Start(t, "demo")
	prometheus := startPrometheus(t, demo.WaitFor(`http://(127\.0\.0\.1:\d+)`)[1])
	for _, query := range dashboardQueries(t) {
		eventually.NoError(t, func() error { return query.draws(prometheus) })
	}
}

// startPrometheus returns the URL of a Prometheus that scrapes one target.
func startPrometheus(t *testing.T, target string) string {
	dir, address := t.TempDir(), proc.FreeAddr(t)
	config := filepath.Join(dir, "prometheus.yaml")
	scrape := fmt.Sprintf("scrape_configs: [{job_name: rollcall, scrape_interval: 1s, static_configs: [{targets: [%q]}]}]", target)
	check(t, os.WriteFile(config, []byte(scrape), 0o600))
	proc.Start(t, proc.Command(t, "prometheus", "--config.file="+config, "--storage.tsdb.path="+dir, "--web.listen-address="+address))
	return "http://" + address
}

var legendLabel = regexp.MustCompile(`\{\{(\w+)\}\}`)

// draws checks that a query gives a number, and that every series has the labels of its legend.
func (q panelQuery) draws(prometheus string) error {
	reply, err := http.PostForm(prometheus+"/api/v1/query", url.Values{"query": {q.Expr}})
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	var answer struct {
		Error string
		Data  struct{ Result model.Vector }
	}
	if err := json.NewDecoder(reply.Body).Decode(&answer); err != nil {
		return err
	}
	isNumber := func(s *model.Sample) bool { return !math.IsNaN(float64(s.Value)) }
	if !slices.ContainsFunc(answer.Data.Result, isNumber) {
		return fmt.Errorf("%s gives no number. %s", q.Expr, answer.Error)
	}
	for _, series := range answer.Data.Result {
		for _, label := range legendLabel.FindAllStringSubmatch(q.Legend, -1) {
			if series.Metric[model.LabelName(label[1])] == "" {
				return fmt.Errorf("%s gives %s, whose legend would lack %s", q.Expr, series.Metric, label[1])
			}
		}
	}
	return nil
}
