package app

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/rollcall/rollcall/internal/app/config"
	"github.com/rollcall/rollcall/internal/retry"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/stream/embedded"
)

// Access says what a command needs of the stream. It matters most without
// --nats-url, where the stream is in the data folder.
type Access int

// The sorts of access.
const (
	// Read joins the process that runs on the data folder, or else opens the
	// folder for as long as the command takes. It creates nothing.
	Read Access = iota
	// Write is like Read, but sets up the stream, and the folder, if need be.
	Write
	// Join only joins a running process, and gives it a moment to start. A
	// command that waits or follows must use it, or it would lock the folder against run.
	Join
	// Host serves the data folder to other commands, and sets up the stream.
	Host
	// Restore is like Write, but also takes a stream whose restore has not finished.
	Restore
)

const (
	// folderTimeout is how long a short command may keep others off the data folder.
	folderTimeout = 15 * time.Second
	// joinTimeout is how long a process that was just started may take to appear.
	joinTimeout = 5 * time.Second
)

// Conn is a connection to the stream, and the embedded server behind it if this
// process started one.
type Conn struct {
	*stream.Stream
	// URL is the embedded server's, with its token, if this process hosts one.
	URL string

	server *embedded.Server
}

// Close closes the connection and stops the server.
func (c *Conn) Close() {
	c.Stream.Close()
	if c.server != nil {
		c.server.Close()
	}
}

// keep looks after the embedded server, if there is one, until the returned function is called.
func (c *Conn) keep(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	if c.server != nil {
		running.Go(func() { c.server.Keep(ctx) })
	}
	return func() {
		cancel()
		running.Wait()
	}
}

// StreamOptions returns the options for the NATS servers that cfg names.
func StreamOptions(cfg *config.Config) stream.Options {
	n := cfg.NATS
	return stream.Options{
		URL: n.URL, Creds: n.Creds, NKey: n.NKey, Token: n.Token, User: n.User, Password: n.Password,
		CA: n.CA, Cert: n.Cert, Key: n.Key, InboxPrefix: n.InboxPrefix,
		Replicas: cfg.Stream.Replicas, MaxBytes: int64(cfg.Stream.MaxBytes),
	}
}

// Connect connects to the stream that cfg names.
func Connect(ctx context.Context, cfg *config.Config, access Access) (conn *Conn, err error) {
	if cfg.NATS.URL == "" {
		conn, err = connectFolder(ctx, cfg, access)
	} else {
		opts := StreamOptions(cfg)
		opts.Restores = access == Restore
		conn = new(Conn)
		conn.Stream, err = stream.Connect(ctx, opts)
	}
	if err != nil {
		return nil, err
	}
	if access == Write || access == Host || access == Restore {
		if err := conn.Ensure(ctx); err != nil {
			conn.Close()
			return nil, err
		}
	}
	if conn.server != nil {
		// What the server has found damaged must show in whatever is read next.
		if err := conn.Audit(ctx); err != nil {
			zerolog.Ctx(ctx).Debug().Err(err).Msg("could not audit the stream")
		}
	}
	return conn, nil
}

func connectFolder(ctx context.Context, cfg *config.Config, access Access) (*Conn, error) {
	dir, err := cfg.NATS.Dir()
	if err != nil {
		return nil, err
	}
	opts := stream.Options{MaxBytes: int64(cfg.Stream.MaxBytes), Restores: access == Restore}
	delays := retry.Forever(20*time.Millisecond, 250*time.Millisecond)
	for began := time.Now(); retry.Sleep(ctx, min(time.Since(began), delays.NextBackOff())); {
		joined, err := join(ctx, dir, opts)
		switch {
		case err == nil && access == Host:
			joined.Close()
			return nil, fmt.Errorf("the data folder %s %w; to add roles to that one, pass --nats-url \"$(cat %s)\" "+
				"and another --listen; for a separate one, pass another --data-dir",
				dir, embedded.ErrLocked, embedded.URLPath(dir))
		case err == nil:
			return joined, nil
		case access == Join && time.Since(began) < joinTimeout:
			continue
		case access == Join:
			return nil, fmt.Errorf("rollcall is not running on the data folder %s: start rollcall run, or pass its --data-dir or --nats-url", dir)
		case access == Read && !embedded.HasData(dir):
			return nil, fmt.Errorf("rollcall has not run on the data folder %s: "+
				"start rollcall run, pass its --data-dir or --nats-url, or look once with --once", dir)
		}
		conn, err := embed(ctx, embedded.Options{Dir: dir, Private: access != Host, SyncAlways: cfg.Stream.SyncAlways}, opts)
		if !errors.Is(err, embedded.ErrLocked) || time.Since(began) > folderTimeout {
			return conn, err
		}
	}
	return nil, ctx.Err()
}

// join connects to the process that hosts dir, once it has set up the stream.
func join(ctx context.Context, dir string, opts stream.Options) (*Conn, error) {
	opts.URL, opts.Locate = "nats://127.0.0.1", func() (string, error) { return embedded.ReadURL(dir) }
	s, err := stream.Connect(ctx, opts)
	if err != nil {
		return nil, err
	}
	if _, err := s.Info(ctx, stream.Leases); err != nil {
		s.Close()
		return nil, err
	}
	return &Conn{Stream: s}, nil
}

func embed(ctx context.Context, where embedded.Options, opts stream.Options) (*Conn, error) {
	server, err := embedded.Start(ctx, where)
	if err != nil {
		return nil, err
	}
	opts.InProcess, opts.Store, opts.Token = server, server, server.Token
	conn := &Conn{server: server}
	if conn.Stream, err = stream.Connect(ctx, opts); err != nil {
		server.Close()
		return nil, err
	}
	if !where.Private {
		conn.URL = server.URL()
	}
	return conn, nil
}
