// Package notify tells chat and pagers of incidents, and webhooks and
// Alertmanager of findings.
//
// Each destination has a durable consumer that hands out one event at a time.
// What an event means to a destination is decided against a ledger of what it was
// last told (decide.go). The consumer's position is therefore never the only
// memory, and losing it repeats nothing. Of the replicas that have the same
// destinations, one holds a lease and delivers.
package notify

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/pool/lease"
	"github.com/rollcall/rollcall/internal/retry"
	"github.com/rollcall/rollcall/internal/stream"
)

// Role is the name of the role, and the source of its failure records.
const Role = "notify"

// Options say what to deliver, and where.
type Options struct {
	Routing
	Destinations []Destination
	// ExternalURL is where people reach the page. Empty means that notices have no link.
	ExternalURL string
	// Clusters are the only clusters that are served, besides [events.Fleet].
	// Empty means all.
	Clusters []string
	// Round is how often firing alerts are sent again, and findings that have
	// vanished are looked for. Zero means 30 s.
	Round time.Duration
	// Heartbeat may be nil.
	Heartbeat *Heartbeat
	// Unstorable returns the finding that nothing can be stored, or nil. It is sent
	// without the stream. The function may be nil.
	Unstorable func() *events.OpenFinding
	// Member and LeaseTTL are as in [lease.Options].
	Member   string
	LeaseTTL time.Duration
}

// Notifier is the notify role of one process.
type Notifier struct {
	Options
	mirror   *stream.Mirror
	client   *http.Client
	attempts *prometheus.CounterVec
	unrouted prometheus.Counter
	senders  map[string]*sender
}

// New returns a notifier. mirror must hold [Options.Kinds].
func New(mirror *stream.Mirror, options Options) *Notifier {
	options.Round = cmp.Or(options.Round, 30*time.Second)
	options.Clusters = slices.Compact(slices.Sorted(slices.Values(options.Clusters)))
	n := &Notifier{Options: options, mirror: mirror, client: newClient(), senders: map[string]*sender{}}
	n.attempts = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "rollcall_notifications_total",
		Help: "Requests to each destination, by outcome: delivered, retried or refused.",
	}, []string{"destination", "outcome"})
	n.unrouted = prometheus.NewCounter(prometheus.CounterOpts{
		Name: "rollcall_notifications_unrouted_total",
		Help: "Incidents that were due for a notice and matched no route.",
	})
	for _, d := range options.Destinations {
		name := d.id
		if len(options.Clusters) > 0 { // processes that serve other clusters must not share a consumer
			name += "-" + digest(3, options.Clusters...)
		}
		if n.senders[name] == nil {
			n.senders[name] = &sender{
				Notifier: n, destination: d, name: name,
				retries: make(chan retryRequest, maxRetries), delays: retry.Forever(500*time.Millisecond, 30*time.Second),
			}
		}
		n.senders[name].routeNames = append(n.senders[name].routeNames, d.Name)
	}
	return n
}

// Kinds returns the kinds that a notifier reads from its mirror.
func (o Options) Kinds() []events.Kind {
	kinds := []events.Kind{events.KindFinding, events.KindIncident, events.KindFailure, events.KindClusterConfig}
	if o.selectsByPlace() {
		kinds = append(kinds, events.KindNode)
	}
	if slices.ContainsFunc(o.Destinations, func(d Destination) bool { return d.kind == events.KindGroup }) {
		kinds = append(kinds, events.KindGroup)
	}
	if o.Heartbeat != nil {
		kinds = append(kinds, events.KindSync, events.KindCluster)
	}
	return kinds
}

// Collectors returns the role's metrics.
func (n *Notifier) Collectors() []prometheus.Collector {
	collectors := []prometheus.Collector{n.attempts, n.unrouted}
	for _, s := range n.senders {
		collectors = append(collectors, s.outageGauge())
	}
	return collectors
}

// Run delivers, whenever this replica holds the lease, until ctx ends. It retries
// every failure, and one destination never waits for another.
func (n *Notifier) Run(ctx context.Context, leases *lease.Table) error {
	defer n.client.CloseIdleConnections()
	ctx, stop := context.WithCancel(ctx)
	var alarms sync.WaitGroup
	defer alarms.Wait()
	defer stop()
	for _, s := range n.senders {
		if n.Unstorable != nil && s.destination.kind != events.KindGroup {
			alarms.Go(func() { s.runAlarm(ctx) })
		}
	}
	// A process with other destinations has work of its own, and so its own lease.
	role := Role + "-" + digest(3, slices.Sorted(maps.Keys(n.senders))...)
	return lease.NewHolder(leases, lease.Options{
		Role: role, Name: n.Member, TTL: n.LeaseTTL,
		Clusters: func() []string { return []string{events.Fleet} },
		Serve: func(ctx context.Context, share *lease.Share) {
			for _, s := range n.senders {
				s.mayHaveOrphan.Store(vanished(leases.Roster(), role))
			}
			n.serveAll(ctx, share)
		},
	}).Run(ctx)
}

// IsLease reports whether a role in the roster is the lease of some destinations.
func IsLease(role string) bool { return strings.HasPrefix(role, Role+"-") }

func (n *Notifier) serveAll(ctx context.Context, share *lease.Share) {
	share.SetFresh(true)
	var running sync.WaitGroup
	for name, s := range n.senders {
		log := zerolog.Ctx(ctx).With().Str("destination", name).Logger()
		if s.destination.Name != "" {
			log = log.With().Str("name", s.destination.Name).Logger()
		}
		running.Go(func() { s.run(log.WithContext(ctx)) })
	}
	if n.Heartbeat != nil {
		running.Go(func() { n.beat(ctx) })
	}
	n.countUnrouted(ctx)
	running.Wait()
}

// clusters returns the clusters that are served, with the fleet.
func (n *Notifier) clusters() []string {
	clusters := slices.Clone(n.Clusters)
	if len(clusters) == 0 {
		clusters = n.mirror.View().Clusters()
	}
	if !slices.Contains(clusters, events.Fleet) {
		clusters = append(clusters, events.Fleet)
	}
	return clusters
}
