// Package notify delivers findings to webhooks, Slack and Alertmanager.
//
// Each destination has a durable consumer of the finding events that hands out
// one event at a time, so any number of replicas deliver in order. What an
// event means to a destination is decided against a ledger of what it was last
// told. The consumer's position is therefore never the only memory, and losing
// it repeats nothing.
package notify

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/retry"
	"github.com/rollcall/rollcall/internal/stream"
)

// Role is the name of the role, and the source of its failure records.
const Role = "notify"

// Options say what to deliver, and where.
type Options struct {
	Destinations []Destination
	// MinSeverity is the least severity that is announced. Zero means warning.
	MinSeverity events.Severity
	// Clusters are the only clusters whose findings are delivered, besides
	// [events.Fleet]. Empty means all.
	Clusters []string
	// Round is how often firing alerts are sent again, and findings that have
	// vanished are looked for. Zero means 30 s.
	Round time.Duration
	// Metrics, if set, is where the role's metrics are registered.
	Metrics prometheus.Registerer
}

// Run delivers until ctx ends. It retries every failure, and one destination
// never waits for another. mirror must hold findings and failures.
func Run(ctx context.Context, mirror *stream.Mirror, options Options) error {
	options.MinSeverity = cmp.Or(options.MinSeverity, events.SeverityWarning)
	options.Round = cmp.Or(options.Round, 30*time.Second)
	options.Clusters = slices.Compact(slices.Sorted(slices.Values(options.Clusters)))

	attempts := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "rollcall_notifications_total",
		Help: "Requests to each destination, by outcome: delivered, retried or refused.",
	}, []string{"destination", "outcome"})
	// A redirect would turn the POST into a GET and count as delivered.
	client := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	defer client.CloseIdleConnections()

	collectors := []prometheus.Collector{attempts}
	senders := map[string]*sender{}
	for _, d := range options.Destinations {
		s := &sender{Options: options, destination: d, name: d.name, mirror: mirror, client: client, attempts: attempts}
		s.retries = make(chan retryRequest, maxRetries)
		s.delays = retry.Forever(500*time.Millisecond, 30*time.Second)
		// Processes that serve other clusters must not share a consumer.
		if len(options.Clusters) > 0 {
			s.name += "-" + digest(3, options.Clusters...)
		}
		if senders[s.name] == nil {
			senders[s.name], collectors = s, append(collectors, s.outageGauge())
		}
	}
	if options.Metrics != nil {
		for _, collector := range collectors {
			if err := options.Metrics.Register(collector); err != nil {
				return err
			}
		}
	}

	var running sync.WaitGroup
	for name, s := range senders {
		log := zerolog.Ctx(ctx).With().Str("destination", name).Logger()
		running.Go(func() { s.run(log.WithContext(ctx)) })
	}
	running.Wait()
	return nil
}
