// Package app wires workers to their adapters and to the stream. It alone knows
// all the components; each role has its file.
package app

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/adapters/gce"
	"github.com/rollcall/rollcall/internal/adapters/request"
	"github.com/rollcall/rollcall/internal/app/config"
	"github.com/rollcall/rollcall/internal/pool/lease"
	"github.com/rollcall/rollcall/internal/pool/member"
	"github.com/rollcall/rollcall/internal/producers/inventory"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/workers"
)

// App is one process's pipeline: a view, a lease table, and the roles on them.
type App struct {
	Config  *config.Config
	Stream  *stream.Stream
	Mirror  *stream.Mirror
	Leases  *lease.Table
	Metrics *prometheus.Registry
	// HTTP serves Mux on --listen.
	HTTP *http.Server
	Mux  *http.ServeMux
	url  string

	// oneOff is set for a run in memory that comes to rest, such as --once.
	oneOff bool
	// everything is set if no role was named. A role that lacks its settings is then
	// left out, where it would otherwise be an error.
	everything bool
	components []component
	// clusters is nil until a role asks for [App.inventory].
	clusters, clustersBeforeReload *inventory.Inventory

	memberMetrics *member.Metrics
	cloudMeter    *request.Meter
	gceLimits     *gce.Limits
	gceClients    sync.Map // gce.Config to *gce.Client
}

// component is a role or a server, ready to run. The zero value does nothing.
type component struct {
	// run blocks until ctx ends. An error stops the process. The mirror may not
	// be ready when it starts.
	run func(context.Context) error
	// kinds are those that it needs in the mirror. Nil means all.
	kinds []events.Kind
	// pool, if set, is the role in which it owns clusters. It needs its kinds only in those.
	pool string
	// idle, if set, reports whether it has nothing to do but wait.
	idle func() bool
	// clusters, set for a pool, returns those that it is working on.
	clusters func() []string
}

func newApp(cfg *config.Config, s *stream.Stream) *App {
	a := &App{
		Config: cfg, Stream: s,
		Mirror:  s.Mirror(stream.Scope{Clusters: cfg.Scope.Clusters}),
		Leases:  lease.NewTable(s, cfg.Scope.Clusters),
		Metrics: prometheus.NewRegistry(),
		Mux:     http.NewServeMux(),
	}
	a.HTTP = &http.Server{Handler: a.Mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	a.memberMetrics = member.NewMetrics(a.Metrics)
	a.cloudMeter, a.gceLimits = request.NewMeter(), gce.NewLimits(cfg.GCE.PerSecond)
	a.Metrics.MustRegister(a.cloudMeter)
	return a
}

// build makes the components of the named roles.
func (a *App) build(ctx context.Context, names []string) error {
	for _, role := range roles() {
		if !slices.Contains(names, role.name) {
			continue
		}
		c, err := role.build(a, ctx)
		if err != nil {
			return err
		}
		if c.run != nil {
			a.components = append(a.components, c)
		}
	}
	return nil
}

// pool returns the component that runs a worker as a member of its pool.
func (a *App) pool(role workers.Role) (component, error) {
	m, err := member.New(role, a.Mirror, a.Leases, member.Options{
		Name: a.Config.Serve.Member, Clusters: a.Config.Scope.Clusters, LeaseTTL: a.Config.Serve.LeaseTTL,
		MaxWrites: func(cluster string) int { return a.Config.For(cluster).Writes.PerMinute },
		OneOff:    a.oneOff, Metrics: a.memberMetrics,
	})
	if err != nil {
		return component{}, err
	}
	return component{run: m.Run, kinds: member.Kinds(role), pool: role.Name, idle: m.Idle, clusters: m.Clusters}, nil
}

// run runs the components until ctx ends or one fails. The mirror and the lease table
// outlast them, so that they can finish what they were publishing.
func (a *App) run(ctx context.Context) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	baseCtx, stopBase := context.WithCancel(context.WithoutCancel(ctx))
	defer stopBase()

	start := func(ctx context.Context, group *errgroup.Group, run func(context.Context) error) {
		group.Go(func() error {
			err := run(ctx)
			if err == nil || ctx.Err() != nil && errors.Is(err, context.Canceled) {
				return nil
			}
			fail(err)
			return err
		})
	}
	var base, components errgroup.Group
	start(baseCtx, &base, a.Mirror.Run)
	start(baseCtx, &base, a.Leases.Run)
	for _, c := range a.components {
		start(ctx, &components, c.run)
	}
	<-ctx.Done()
	componentsErr := components.Wait()
	stopBase()
	if err := base.Wait(); err != nil {
		return err
	}
	return componentsErr
}

// kinds returns those that any component needs. Nil means all.
func (a *App) kinds() []events.Kind {
	kinds := []events.Kind{events.KindSync}
	for _, c := range a.components {
		if c.kinds == nil {
			return nil
		}
		kinds = append(kinds, c.kinds...)
	}
	slices.Sort(kinds)
	return slices.Compact(kinds)
}

// holdOnlyWhatIsOwned lets the mirror do without the clusters that other replicas
// work on, unless a component reads all of every cluster, as the API does.
func (a *App) holdOnlyWhatIsOwned() {
	var pools []string
	var everywhere []events.Kind
	for _, c := range a.components {
		switch {
		case c.pool != "":
			pools = append(pools, c.pool)
		case c.kinds == nil:
			return
		default:
			everywhere = append(everywhere, c.kinds...)
		}
	}
	alone := func(ctx context.Context) bool { return len(pools) > 0 && lease.Vacant(ctx, a.Stream, pools...) }
	a.Mirror.OnDemand(stream.Demand{Everywhere: everywhere, Alone: alone})
}

// Roles returns the names of the roles that run takes.
func Roles() []string {
	var names []string
	for _, role := range roles() {
		names = append(names, role.name)
	}
	return names
}

func checkRoles(names []string) error {
	for _, name := range names {
		if !slices.Contains(Roles(), name) {
			return fmt.Errorf("there is no role %q; the roles are %s", name, strings.Join(Roles(), ", "))
		}
	}
	return nil
}
