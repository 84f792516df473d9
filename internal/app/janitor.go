package app

import (
	"context"
	"sync"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/pool/lease"
	"github.com/rollcall/rollcall/internal/stream/archive"
	"github.com/rollcall/rollcall/internal/stream/janitor"
)

// janitor is no role of its own: every process that may read the whole stream
// competes for its lease, and the one that holds it does the work.
func (a *App) janitor() component {
	keeper := &archive.Keeper{Archive: archive.Archive{Stream: a.Stream}, Retention: a.Config.Stream.IncidentRetention}
	gauges := newAvailabilityGauges(a)
	a.Metrics.MustRegister(gauges)
	j := janitor.Janitor{Mirror: a.Mirror, Retention: a.Config.Stream.Retention, BeforeSweep: keeper.Try}
	m := lease.NewHolder(a.Leases, lease.Options{
		Name: a.Config.Serve.Member, Role: janitor.Role, TTL: a.Config.Serve.LeaseTTL,
		Clusters: func() []string { return []string{events.Fleet} },
		Serve: func(ctx context.Context, share *lease.Share) {
			share.SetFresh(true)
			var running sync.WaitGroup
			running.Go(func() { keeper.Run(ctx) })
			running.Go(func() { gauges.serve(ctx) })
			j.Run(ctx)
			running.Wait()
		},
	})
	return component{run: m.Run, kinds: []events.Kind{events.KindHorizon}}
}
