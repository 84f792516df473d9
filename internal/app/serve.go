package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/rs/zerolog"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/app/config"
	"github.com/rollcall/rollcall/internal/app/version"
	"github.com/rollcall/rollcall/internal/pool/lease"
)

// Server is a long-running process that is set up but not yet running.
type Server struct {
	// App is the roles that it starts with.
	*App

	conn     *Conn
	listener *net.TCPListener
	roles    []string
	// latest is the roles of the last reload, which reloads passes to Run.
	latest  *App
	reloads chan *App
}

// NewServer takes the port and the stream, and sets up the named roles, or all.
// Most mistakes in the settings show here. The caller must call Close.
func NewServer(ctx context.Context, cfg *config.Config, names []string) (_ *Server, err error) {
	if err := checkRoles(names); err != nil {
		return nil, err
	}
	s := &Server{roles: names, reloads: make(chan *App)}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	// A second run finds both the data folder and the port taken. The stream comes
	// first, because the error about the folder is the more useful.
	if s.conn, err = Connect(ctx, cfg, Host); err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", cfg.Serve.Listen)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen, where port 0 picks a free one", err)
	}
	s.listener = listener.(*net.TCPListener)
	if s.App, err = s.setUp(ctx, cfg, nil); err != nil {
		return nil, err
	}
	s.latest = s.App
	return s, nil
}

// setUp makes the server's roles from cfg. previous is nil but for a reload.
func (s *Server) setUp(ctx context.Context, cfg *config.Config, previous *App) (*App, error) {
	a, names := newApp(cfg, s.conn.Stream), s.roles
	a.everything = len(names) == 0
	if a.everything {
		names = Roles()
	}
	if previous != nil {
		a.clustersBeforeReload = previous.clusters
	}
	if err := a.build(ctx, names); err != nil {
		return nil, err
	}
	a.clustersBeforeReload = nil
	// A member that names its clusters may be a spoke, which cannot read the others.
	// One that only serves the API may have a read-only NATS user.
	if cfg.NATS.URL == "" || len(cfg.Scope.Clusters) == 0 && !slices.Equal(names, []string{"api"}) {
		a.components = append(a.components, a.janitor(), component{run: a.Mirror.Guard(), kinds: []events.Kind{}})
	}
	// Serving fills in a TLSConfig for HTTP/2, so the scheme can only be told now.
	a.url = "http://" + s.listener.Addr().String()
	if a.HTTP.TLSConfig != nil {
		a.url = "https://" + s.listener.Addr().String()
	}
	a.monitor()
	serve := func(ctx context.Context) error { return a.serveHTTP(ctx, sharedListener{s.listener}) }
	a.components = append(a.components, component{run: serve, kinds: []events.Kind{}})
	if cfg.Serve.Pprof != "" {
		a.components = append(a.components, component{run: a.servePprof, kinds: []events.Kind{}})
	}
	a.Mirror.HoldOnly(a.kinds())
	a.holdOnlyWhatIsOwned()
	// With the embedded server, the process runs the janitor too.
	if cfg.NATS.URL != "" && !slices.ContainsFunc(names, func(role string) bool { return !lease.SpokeRole(role) }) {
		a.Leases.Spoke = names
	}
	if !slices.Contains(names, "watch") && !slices.Contains(names, "api") {
		// Workers read only what is decoded. These kinds are nearly all of a fleet.
		a.Mirror.Bodiless = []events.Kind{events.KindNode, events.KindProbe, events.KindInstance, events.KindService}
	}
	if slices.Equal(names, []string{"watch"}) {
		a.Mirror.View().Compressed = events.KindNode // no worker reads them
	}
	return a, nil
}

// URL returns the address of the page.
func (s *Server) URL() string { return s.url }

// Run runs the roles until ctx ends, and hands their leases over.
func (s *Server) Run(ctx context.Context) error {
	log := zerolog.Ctx(ctx)
	log.Info().Str("url", s.URL()).Msg("running")
	defer s.conn.keep(ctx)()
	for a := s.App; ; {
		next, err := s.runUntilReload(ctx, a)
		if err != nil {
			return err
		}
		if next == nil {
			log.Info().Msg("stopped")
			return nil
		}
		log.Info().Msg("reloaded the settings")
		a = next
	}
}

// Close releases the port and the stream.
func (s *Server) Close() {
	if s.listener != nil {
		_ = s.listener.Close()
	}
	if s.conn != nil {
		s.conn.Close()
	}
}

// monitor adds the routes and metrics that every process has.
func (a *App) monitor() {
	a.Metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	factory := promauto.With(a.Metrics)
	factory.NewGauge(prometheus.GaugeOpts{
		Name: "rollcall_build_info", Help: "Always 1; the label says which release runs.",
		ConstLabels: prometheus.Labels{"version": version.Get().Version},
	}).Set(1)
	factory.NewGaugeFunc(prometheus.GaugeOpts{Name: "rollcall_view_lag_messages", Help: "Messages that the view has yet to read."},
		func() float64 { return float64(a.Mirror.Lag()) })
	factory.NewCounterFunc(prometheus.CounterOpts{Name: "rollcall_view_rebuilds_total", Help: "Times that the view was replaced by a replay."},
		func() float64 { return float64(a.Mirror.Rebuilds()) })
	factory.NewGaugeFunc(prometheus.GaugeOpts{Name: "rollcall_stream_fill_ratio", Help: "Share of the stream's byte limit in use. Writers stop at 0.95."},
		func() float64 { return a.Mirror.Usage().Fill() })
	factory.NewGaugeFunc(prometheus.GaugeOpts{Name: "rollcall_storage_failing", Help: "1 while NATS can store nothing, as on a full disk."},
		func() float64 {
			if a.Stream.Fault() != nil {
				return 1
			}
			return 0
		})

	a.Mux.Handle("GET /metrics", promhttp.HandlerFor(a.Metrics, promhttp.HandlerOpts{}))
	a.Mux.HandleFunc("GET /livez", a.serveLive)
	a.Mux.HandleFunc("GET /readyz", a.serveReady)
}

func (a *App) serveHTTP(ctx context.Context, listener sharedListener) error {
	if err := listener.reopen(); err != nil {
		return err
	}
	a.HTTP.BaseContext = func(net.Listener) context.Context { return ctx }
	a.HTTP.ErrorLog = slog.NewLogLogger(zerolog.NewSlogHandler(*zerolog.Ctx(ctx)), slog.LevelDebug)
	defer context.AfterFunc(ctx, func() { _ = a.HTTP.Close() })()
	var err error
	if a.HTTP.TLSConfig != nil {
		err = a.HTTP.ServeTLS(listener, "", "")
	} else {
		err = a.HTTP.Serve(listener)
	}
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}
