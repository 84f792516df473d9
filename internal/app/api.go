package app

import (
	"context"
	"crypto/tls"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/rs/zerolog"

	"github.com/rollcall/rollcall/internal/api"
	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/report/source"
)

// api adds the API and the page to the process's listener, and guards all of it.
func (a *App) api(ctx context.Context) (component, error) {
	cfg, listen := a.Config.API, a.Config.Serve.Listen
	guard := api.Guard{CheckHost: api.Loopback(listen), Hosts: cfg.Hosts}
	switch {
	case cfg.TokenFile != "":
		var err error
		if guard.Token, err = reloading(ctx, func() (string, error) { return readAPIToken(cfg.TokenFile) }); err != nil {
			return component{}, err
		}
	case !guard.CheckHost && !cfg.NoAuth:
		return component{}, fmt.Errorf("--listen %s would show the fleet to other machines: give --api-token-file, or --api-no-auth to allow that", listen)
	}
	if cfg.Cert != "" {
		certificate, err := reloading(ctx, func() (*tls.Certificate, error) {
			pair, err := tls.LoadX509KeyPair(cfg.Cert, cfg.Key)
			if err != nil {
				return nil, fmt.Errorf("--api-tls-cert and --api-tls-key: %w", err)
			}
			return &pair, nil
		})
		if err != nil {
			return component{}, err
		}
		a.HTTP.TLSConfig = &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return certificate(), nil }}
	}

	a.HTTP.Handler = guard.Wrap(a.HTTP.Handler)
	a.HTTP.ConnState = api.LimitSocket
	api.Register(a.Mux, api.Options{
		Mirror:   a.Mirror,
		Clusters: a.Config.Scope.Clusters,
		Present:  a.State,
		Past: func(ctx context.Context, at time.Time, clusters []string) (*report.State, error) {
			return (&source.Source{Stream: a.Stream, At: at}).State(ctx, source.Need{Clusters: clusters})
		},
	})
	// The listener does the serving. This component asks the mirror to hold every kind.
	return component{run: func(ctx context.Context) error { <-ctx.Done(); return nil }}, nil
}

func readAPIToken(path string) (string, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("--api-token-file: %w", err)
	}
	token := strings.TrimSpace(strings.TrimPrefix(string(content), "\ufeff"))
	if token == "" || strings.ContainsFunc(token, unicode.IsControl) {
		return "", fmt.Errorf("--api-token-file: %s must hold one line of text, the token", path)
	}
	return token, nil
}

// reloadEvery is how soon a rotated secret takes effect.
const reloadEvery = 5 * time.Second

// reloading returns a function that gives what load does, read again now and
// then. Only the first failure is an error: after a later one the last value holds.
func reloading[T any](ctx context.Context, load func() (T, error)) (func() T, error) {
	value, err := load()
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	loaded := time.Now()
	return func() T {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(loaded) >= reloadEvery {
			loaded = time.Now()
			if next, err := load(); err != nil {
				zerolog.Ctx(ctx).Warn().Err(err).Msg("cannot read a secret again; keeping the last one")
			} else {
				value = next
			}
		}
		return value
	}, nil
}
