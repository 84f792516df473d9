package probe

import (
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/rollcall/rollcall/workers/nodeprobe"
)

type metrics struct {
	duration *prometheus.HistogramVec
	misses   *prometheus.CounterVec
	dials    *prometheus.CounterVec
	all      []prometheus.Collector
}

func newMetrics(d *Dialer) *metrics {
	m := &metrics{
		duration: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "rollcall_probe_duration_seconds",
			Help:    "Time that nodes took to answer a probe, with any status.",
			Buckets: []float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5},
		}, []string{"cluster", "target"}),
		misses: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "rollcall_probe_misses_total",
			Help: "Probes that got no HTTP response.",
		}, []string{"cluster", "target", "cause"}),
		dials: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "rollcall_probe_dials_total",
			Help: "Attempts to connect to a node.",
		}, []string{"cluster"}),
	}
	m.all = []prometheus.Collector{
		m.duration, m.misses, m.dials,
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "rollcall_probe_connections",
			Help: "Connections kept open to nodes.",
		}, func() float64 { return float64(len(d.kept)) }),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "rollcall_probe_connections_limit",
			Help: "Connections that the open-file limit leaves room to keep.",
		}, func() float64 { return float64(cap(d.kept)) }),
	}
	return m
}

// Describe implements prometheus.Collector.
func (m *metrics) Describe(descriptions chan<- *prometheus.Desc) {
	for _, collector := range m.all {
		collector.Describe(descriptions)
	}
}

// Collect implements prometheus.Collector.
func (m *metrics) Collect(samples chan<- prometheus.Metric) {
	for _, collector := range m.all {
		collector.Collect(samples)
	}
}

func (m *metrics) observe(cluster string, endpoint nodeprobe.Endpoint, start time.Time, err error) {
	target, cause := "proxy", "unexpected"
	if endpoint.Kubelet {
		target = "kubelet"
	}
	switch {
	case err == nil:
		m.duration.WithLabelValues(cluster, target).Observe(time.Since(start).Seconds())
		return
	case errors.Is(err, nodeprobe.ErrRefused):
		cause = "refused"
	case errors.Is(err, nodeprobe.ErrSilent):
		cause = "timeout"
	case errors.Is(err, nodeprobe.ErrNotSent):
		cause = "local"
	}
	m.misses.WithLabelValues(cluster, target, cause).Inc()
}
