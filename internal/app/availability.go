package app

import (
	"context"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/rollcall/rollcall/internal/report/availability"
	"github.com/rollcall/rollcall/internal/report/source"
)

const (
	// availabilityTimeout is how long a scrape waits for the archive.
	availabilityTimeout = 4 * time.Second
	// availabilityReuse is how many times longer an answer is reused than it took to
	// work out. However large the fleet, scrapes then cost little.
	availabilityReuse = 100
)

// availabilityGauges exports what rollcall availability --by pool prints. Only the
// process that keeps the archive does, so a sum over all replicas counts each pool once.
type availabilityGauges struct {
	app *App

	ratio, seconds, incidents *prometheus.Desc

	mu sync.Mutex
	// read is nil unless this process keeps the archive.
	read   func() []availability.Row
	rows   []availability.Row
	expiry time.Time
}

func newAvailabilityGauges(a *App) *availabilityGauges {
	return &availabilityGauges{
		app: a,
		ratio: prometheus.NewDesc("rollcall_availability_ratio", "Time up over the last 30 days, as a share of the time up or in unplanned failure.",
			[]string{"cluster", "pool"}, nil),
		seconds: prometheus.NewDesc("rollcall_availability_seconds", "Time of the pool's nodes over the last 30 days, by state: up, unplanned, planned or unknown.",
			[]string{"cluster", "pool", "state"}, nil),
		incidents: prometheus.NewDesc("rollcall_availability_incidents", "Incidents of the last 30 days in which the pool's nodes failed, unplanned.",
			[]string{"cluster", "pool"}, nil),
	}
}

// serve exports the gauges until ctx ends.
func (g *availabilityGauges) serve(ctx context.Context) {
	g.setReader(func() []availability.Row {
		ctx, cancel := context.WithTimeout(ctx, availabilityTimeout)
		defer cancel()
		answer, err := (&source.Source{Stream: g.app.Stream}).Availability(ctx, availability.Query{By: availability.ByPool})
		if err != nil {
			zerolog.Ctx(ctx).Debug().Err(err).Msg("cannot work out the metrics of availability")
			return nil // no number is better than a wrong one
		}
		return answer.Items
	})
	<-ctx.Done()
	g.setReader(nil)
}

func (g *availabilityGauges) setReader(read func() []availability.Row) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.read, g.rows, g.expiry = read, nil, time.Time{}
}

func (g *availabilityGauges) current() []availability.Row {
	g.mu.Lock()
	defer g.mu.Unlock()
	if start := time.Now(); g.read != nil && start.After(g.expiry) && g.app.Mirror.Live() {
		g.rows = g.read()
		g.expiry = start.Add(availabilityReuse * time.Since(start))
	}
	return g.rows
}

// Describe implements [prometheus.Collector].
func (g *availabilityGauges) Describe(ch chan<- *prometheus.Desc) {
	ch <- g.ratio
	ch <- g.seconds
	ch <- g.incidents
}

// Collect implements [prometheus.Collector].
func (g *availabilityGauges) Collect(ch chan<- prometheus.Metric) {
	for _, row := range g.current() {
		send := func(desc *prometheus.Desc, value float64, more ...string) {
			labels := append([]string{row.Cluster, row.Name}, more...)
			if metric, err := prometheus.NewConstMetric(desc, prometheus.GaugeValue, value, labels...); err == nil {
				ch <- metric
			}
		}
		if row.Availability != nil {
			send(g.ratio, *row.Availability)
		}
		send(g.seconds, row.Up, "up")
		send(g.seconds, row.Unplanned, "unplanned")
		send(g.seconds, row.Planned, "planned")
		send(g.seconds, row.Unknown, "unknown")
		send(g.incidents, float64(row.Incidents))
	}
}
