package app

import (
	"github.com/prometheus/client_golang/prometheus"
)

// fleetGauges exports the state of the clusters that this process triages.
// Each cluster has one such owner, so a sum over all replicas counts it once.
type fleetGauges struct {
	app   *App
	owned func() []string

	findings, nodes, reach, paths, syncAge *prometheus.Desc
}

func newFleetGauges(a *App, owned func() []string) *fleetGauges {
	return &fleetGauges{
		app: a, owned: owned,
		findings: prometheus.NewDesc("rollcall_findings", "Open findings that are not silenced.",
			[]string{"cluster", "reason", "severity"}, nil),
		nodes: prometheus.NewDesc("rollcall_nodes", "Nodes, by verdict.",
			[]string{"cluster", "verdict"}, nil),
		reach: prometheus.NewDesc("rollcall_network_nodes", "Nodes of a cluster with beacons, by the outcome of their reach.",
			[]string{"cluster", "outcome"}, nil),
		paths: prometheus.NewDesc("rollcall_network_paths", "Paths that the beacons try between nodes, by outcome.",
			[]string{"cluster", "outcome"}, nil),
		syncAge: prometheus.NewDesc("rollcall_sync_age_seconds", "Time since the cluster's objects were last known to be current.",
			[]string{"cluster"}, nil),
	}
}

// Describe implements [prometheus.Collector].
func (f *fleetGauges) Describe(ch chan<- *prometheus.Desc) {
	ch <- f.findings
	ch <- f.nodes
	ch <- f.reach
	ch <- f.paths
	ch <- f.syncAge
}

// Collect implements [prometheus.Collector].
func (f *fleetGauges) Collect(ch chan<- prometheus.Metric) {
	if !f.app.Mirror.Live() {
		return // no number is better than an old one
	}
	send := func(desc *prometheus.Desc, value float64, labels ...string) {
		// A name that is not UTF-8 loses its own series, and spoils no other.
		if metric, err := prometheus.NewConstMetric(desc, prometheus.GaugeValue, value, labels...); err == nil {
			ch <- metric
		}
	}
	state := f.app.State()
	state.Now = state.Roster.Now
	for _, cluster := range f.owned() {
		if !state.View.Whole(cluster) {
			continue // it is still being read
		}
		gauges := state.Gauges(cluster)
		for class, count := range gauges.Findings {
			send(f.findings, float64(count), cluster, class.Reason, string(class.Severity))
		}
		for verdict, count := range gauges.Nodes {
			send(f.nodes, float64(count), cluster, string(verdict))
		}
		for outcome, count := range gauges.Reach {
			send(f.reach, float64(count), cluster, string(outcome))
			send(f.paths, float64(gauges.Paths[outcome]), cluster, string(outcome))
		}
		if !gauges.Synced.IsZero() {
			send(f.syncAge, max(0, state.Now.Sub(gauges.Synced).Seconds()), cluster)
		}
	}
}
