// Package embedded runs a NATS server inside the process, and keeps it going
// through a full disk and damaged files.
package embedded

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/rs/zerolog"
)

const (
	host     = "127.0.0.1"
	lockFile = "lock"
	urlFile  = "nats.url"
)

// ErrLocked says that another process has the data folder open.
var ErrLocked = errors.New("is in use by another rollcall process")

// Options configure the server.
type Options struct {
	// Dir is the data folder. Empty means a temporary one that Close removes.
	Dir string
	// Private keeps the server off the network: only this process can connect.
	Private bool
	// SyncAlways syncs each write to disk. Otherwise that is done every second.
	SyncAlways bool
}

// Server is a running server. It listens on a free loopback port, and asks
// clients for a generated token.
type Server struct {
	// Token is the token that clients must give.
	Token string

	opts    Options
	cleanup []func()
	losses  losses

	// These outlast a restart.
	port     atomic.Int64
	troubled chan struct{}
	fault    atomic.Pointer[error]

	// nats is nil during a restart. log is that of its latest run.
	nats atomic.Pointer[server.Server]
	log  atomic.Pointer[logger]
}

// Start locks the data folder, mends what is damaged in it, starts a server on it,
// and leaves the server's URL there for other commands. The server logs to ctx's logger.
func Start(ctx context.Context, opts Options) (_ *Server, err error) {
	s := &Server{Token: rand.Text(), opts: opts, troubled: make(chan struct{}, 1)}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	if s.opts.Dir, err = s.lockDir(opts.Dir); err != nil {
		return nil, err
	}
	s.losses.path = filepath.Join(s.opts.Dir, lossesFile)
	s.cleanup = append(s.cleanup, func() {
		_ = os.Remove(URLPath(s.opts.Dir))
		if s.stop() {
			leaveManifest(s.opts.Dir)
		}
	})
	err = s.start(ctx)
	if errors.Is(err, syscall.ENOSPC) && s.nats.Load() != nil {
		s.setFault(err) // only the URL is not written: a process that runs can tell people so
		return s, nil
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

// start starts the server, on the port that it had if that is still free.
func (s *Server) start(ctx context.Context) error {
	if err := s.repair(); err != nil {
		return fmt.Errorf("opening the data folder %s: %w", s.opts.Dir, err)
	}
	port := int(s.port.Load())
	err := s.listen(ctx, cmp.Or(port, server.RANDOM_PORT))
	if err != nil && port != 0 {
		err = s.listen(ctx, server.RANDOM_PORT)
	}
	if err != nil || s.opts.Private {
		return err
	}
	s.port.Store(int64(s.nats.Load().Addr().(*net.TCPAddr).Port))
	if err := replaceFile(URLPath(s.opts.Dir), []byte(s.URL()+"\n")); err != nil {
		return fmt.Errorf("leaving the server's URL in the data folder: %w", err)
	}
	return nil
}

func (s *Server) listen(ctx context.Context, port int) error {
	nats, err := server.NewServer(&server.Options{
		Host: host, Port: port, DontListen: s.opts.Private,
		Authorization: s.Token,
		NoSigs:        true,
		JetStream:     true, DisableJetStreamBanner: true, StoreDir: s.opts.Dir,
		// The stream has a limit of its own. The server's would only refuse to
		// reserve it on a small disk.
		JetStreamMaxStore: math.MaxInt64 / 2, JetStreamMaxMemory: math.MaxInt64 / 2,
		// The default of two minutes loses acknowledged writes in a power cut.
		SyncInterval: time.Second, SyncAlways: s.opts.SyncAlways,
	})
	if err != nil {
		return fmt.Errorf("configuring the embedded NATS server: %w", err)
	}
	log := &logger{log: zerolog.Ctx(ctx).With().Str("component", "nats").Logger(), troubled: s.troubled}
	nats.SetLogger(log, false, false)
	nats.Start()
	if fatal := log.fatal.Load(); fatal != nil {
		err = fmt.Errorf("starting the embedded NATS server in %s: %s", s.opts.Dir, *fatal)
	} else if !nats.ReadyForConnections(time.Minute) {
		err = errors.New("the embedded NATS server did not start within a minute")
	}
	if err != nil {
		nats.Shutdown()
		nats.WaitForShutdown()
		return err
	}
	s.log.Store(log)
	s.nats.Store(nats)
	return nil
}

// stop stops the server, and reports whether it has left its files in order.
func (s *Server) stop() (clean bool) {
	nats := s.nats.Swap(nil)
	if nats == nil {
		return false
	}
	nats.Shutdown()
	nats.WaitForShutdown()
	log := s.log.Load()
	trouble := log.troubles()
	for _, block := range trouble.cut {
		if err := s.losses.add(block.stream, "the events of block "+block.index+" were dropped from a damaged one on"); err != nil {
			log.log.Error().Err(err).Msg("cannot note that events were lost")
		}
	}
	return !trouble.any()
}

// NATS returns the server as it runs now, or nil during a restart.
func (s *Server) NATS() *server.Server { return s.nats.Load() }

// InProcessConn implements nats.InProcessConnProvider.
func (s *Server) InProcessConn() (net.Conn, error) {
	nats := s.nats.Load()
	if nats == nil {
		return nil, errors.New("the embedded NATS server is not running")
	}
	return nats.InProcessConn()
}

// lockDir makes and locks the data folder.
func (s *Server) lockDir(dir string) (_ string, err error) {
	if dir == "" {
		if dir, err = os.MkdirTemp("", "rollcall-"); err != nil {
			return "", fmt.Errorf("making a temporary data folder: %w", err)
		}
		s.cleanup = append(s.cleanup, func() { _ = os.RemoveAll(dir) })
	}
	lock := flock.New(filepath.Join(dir, lockFile), flock.SetFlag(os.O_CREATE|os.O_RDWR))
	locked := false
	if err = os.MkdirAll(dir, 0o700); err == nil {
		locked, err = lock.TryLock()
	}
	switch {
	case err != nil:
		return "", unwritable(dir, err)
	case !locked:
		return "", fmt.Errorf("the data folder %s %w", dir, ErrLocked)
	}
	s.cleanup = append(s.cleanup, func() { _ = lock.Unlock() })
	_ = os.Remove(filepath.Join(dir, urlFile)) // of a process that was killed
	return dir, nil
}

func unwritable(dir string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("cannot write to the data folder %s: %w; choose another with --data-dir", dir, err)
}

// URL returns the client URL, with the token.
func (s *Server) URL() string {
	address := net.JoinHostPort(host, strconv.FormatInt(s.port.Load(), 10))
	return (&url.URL{Scheme: "nats", User: url.User(s.Token), Host: address}).String()
}

// Close stops the server and unlocks the data folder.
func (s *Server) Close() {
	for _, undo := range slices.Backward(s.cleanup) {
		undo()
	}
	s.cleanup = nil
}

// URLPath returns the file in which a running server leaves its URL.
func URLPath(dir string) string { return filepath.Join(dir, urlFile) }

// ReadURL returns the URL of the server that runs on dir. It may be left from a
// process that was killed.
func ReadURL(dir string) (string, error) {
	text, err := os.ReadFile(URLPath(dir))
	return strings.TrimSpace(string(text)), err
}

// HasData reports whether a server has ever stored anything in dir.
func HasData(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, server.JetStreamStoreDir))
	return !errors.Is(err, fs.ErrNotExist)
}
