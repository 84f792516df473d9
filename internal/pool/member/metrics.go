package member

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Metrics are the metrics of a process's members.
type Metrics struct {
	factory  promauto.Factory
	duration *prometheus.HistogramVec
	errors   *prometheus.CounterVec
	writes   *prometheus.CounterVec
}

// NewMetrics registers the metrics. A nil registerer discards them.
func NewMetrics(registerer prometheus.Registerer) *Metrics {
	factory := promauto.With(registerer)
	return &Metrics{
		factory: factory,
		duration: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name: "rollcall_reconcile_duration_seconds", Help: "Time taken to reconcile one key.",
			Buckets: prometheus.ExponentialBuckets(0.001, 4, 9),
		}, []string{"role"}),
		errors: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "rollcall_reconcile_errors_total", Help: "Reconciles that failed.",
		}, []string{"role"}),
		writes: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "rollcall_outside_writes_total", Help: "Writes to a cloud or a cluster, by outcome: done, failed or withdrawn.",
		}, []string{"role", "outcome"}),
	}
}

type roleMetrics struct {
	duration prometheus.Observer
	errors   prometheus.Counter
	writes   *prometheus.CounterVec
}

func (all *Metrics) of(m *Member) roleMetrics {
	if all == nil {
		all = NewMetrics(nil)
	}
	role := prometheus.Labels{"role": m.role.Name}
	all.factory.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "rollcall_queue_depth", Help: "Keys waiting to be reconciled.", ConstLabels: role,
	}, func() float64 { return float64(m.queued.Load()) })
	all.factory.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "rollcall_owned_partitions", Help: "Partitions of clusters that this member is working on.", ConstLabels: role,
	}, func() float64 { return float64(m.lease.Owned()) })
	return roleMetrics{duration: all.duration.With(role), errors: all.errors.With(role), writes: all.writes.MustCurryWith(role)}
}
