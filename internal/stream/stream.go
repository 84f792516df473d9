// Package stream is rollcall's use of NATS JetStream: setting up the stream,
// publishing with an expected sequence, mirroring it into a view, and reading
// its history.
package stream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/rollcall/rollcall/internal/retry"
)

// callTimeout bounds each request to the server.
const callTimeout = 5 * time.Second

// Options say where NATS is and how to create the stream there.
type Options struct {
	// URL is one or more server URLs, separated by commas. It may hold a secret.
	URL string
	// Locate, if set, is asked for the URL before each connection, in place of
	// URL: an embedded server has a new port and token each time it starts.
	Locate func() (string, error)
	// InProcess, if set, is a server in this process, and URL is not used.
	InProcess nats.InProcessConnProvider
	// Store, if set, is that server's word on its files.
	Store Store

	// Creds and NKey are paths of a credentials file and an NKey seed file.
	Creds, NKey string
	// Token, or User and Password, are plain credentials.
	Token, User, Password string
	// CA, Cert and Key are paths of PEM files.
	CA, Cert, Key string
	// InboxPrefix begins the subjects of replies. Empty means _INBOX.
	InboxPrefix string

	// Replicas is how many copies a new stream has. Zero means 1, and accepts
	// whatever an existing stream has.
	Replicas int
	// MaxBytes limits a new stream. Zero means 1 GiB, and accepts whatever an
	// existing stream has.
	MaxBytes int64
	// Memory keeps the stream off the disk.
	Memory bool

	// PutBack has mirrors put their pauses and silences back after a wipe, as they
	// do in any process that calls [Stream.Ensure].
	PutBack bool
	// Restores admits the connection to a stream whose restore has not finished. See [Restore].
	Restores bool
	// AllDeletes has readers do without checkpoints, which leave out the delete events
	// that no built-in worker needs.
	AllDeletes bool
}

// Stream is a connection to the NATS account that holds rollcall's stream. It
// reconnects forever. It is safe for concurrent use.
type Stream struct {
	opts     Options
	conn     *nats.Conn
	js       jetstream.JetStream
	refusals refusals
	faults   faults
	losses   losses
	// writer is set by Ensure: only such a process creates a stream that has gone.
	writer atomic.Bool
	// spoke is set once a mirror runs that names its clusters. consumers is how many
	// the stream [Events] had at the last look.
	spoke     atomic.Bool
	consumers atomic.Int64
	// unindexed is set once the checkpoints have turned out to be forbidden or unreadable.
	unindexed atomic.Bool
	// suspect is set when a reading has come up short, for the next audit to look into.
	suspect atomic.Bool
	// skippedReplays counts such replays in a row.
	skippedReplays atomic.Uint32
	// restores is set by [Options.Restores] and [Stream.BeginRestore].
	restores atomic.Bool
}

// Connect connects to NATS. It creates nothing: a writer calls [Stream.Ensure].
// Connection changes are logged to ctx's logger.
func Connect(ctx context.Context, opts Options) (*Stream, error) {
	s := &Stream{opts: opts}
	s.restores.Store(opts.Restores)
	options, err := s.natsOptions(zerolog.Ctx(ctx))
	if err != nil {
		return nil, err
	}
	if s.conn, err = nats.Connect(opts.URL, options...); err != nil {
		// A parse error quotes the URL, password and all.
		if _, ok := errors.AsType[*url.Error](err); ok {
			return nil, errors.New("the NATS URL is not valid: it should look like nats://HOST:4222")
		}
		return nil, fmt.Errorf("connecting to NATS at %s: %w", Redact(opts.URL), err)
	}
	if err = checkVersion(s.conn.ConnectedServerVersion()); err == nil {
		// The library keeps each unanswered message of a batch, by default for good, and
		// stalls at 4,000. One cluster's refused batches must not hold up the others.
		s.js, err = jetstream.New(s.conn, jetstream.WithPublishAsyncTimeout(2*callTimeout), jetstream.WithPublishAsyncMaxPending(math.MaxInt))
	}
	if err != nil {
		s.conn.Close()
		return nil, err
	}
	return s, nil
}

func (s *Stream) natsOptions(log *zerolog.Logger) ([]nats.Option, error) {
	o := s.opts
	delays := retry.Forever(100*time.Millisecond, time.Second)
	options := []nats.Option{
		nats.Name("rollcall"),
		nats.Timeout(2 * time.Second),
		nats.MaxReconnects(-1),
		nats.IgnoreAuthErrorAbort(),
		nats.CustomReconnectDelay(func(attempts int) time.Duration {
			if attempts <= 1 {
				delays.Reset()
			}
			return delays.NextBackOff()
		}),
		// A buffered publish would land long after its caller had given up on it.
		nats.ReconnectBufSize(-1),
		// Leave a frozen server within seconds, not the default four minutes.
		nats.PingInterval(2 * time.Second),
		nats.MaxPingsOutstanding(2),
		nats.FlusherTimeout(callTimeout),
		nats.NoCallbacksAfterClientClose(),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { log.Warn().Err(err).Msg("lost the connection to NATS") }),
		nats.ReconnectHandler(func(*nats.Conn) {
			s.refusals.reset()
			log.Info().Msg("reconnected to NATS")
		}),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			if !s.refusals.report(err) {
				log.Warn().Err(err).Msg("NATS reported an error")
			}
		}),
	}
	for _, row := range []struct {
		set    bool
		option nats.Option
	}{
		{o.InProcess != nil, nats.InProcessServer(o.InProcess)},
		{o.Locate != nil, locator(o.Locate).option},
		{o.Creds != "", nats.UserCredentials(o.Creds)},
		{o.Token != "", nats.Token(o.Token)},
		{o.User != "", nats.UserInfo(o.User, o.Password)},
		{o.CA != "", nats.RootCAs(o.CA)},
		{o.Cert != "" || o.Key != "", nats.ClientCert(o.Cert, o.Key)},
		{o.InboxPrefix != "", nats.CustomInboxPrefix(o.InboxPrefix)},
	} {
		if row.set {
			options = append(options, row.option)
		}
	}
	if o.NKey != "" {
		option, err := nats.NkeyOptionFromSeed(o.NKey)
		if err != nil {
			return nil, fmt.Errorf("reading the NKey seed: %w", err)
		}
		options = append(options, option)
	}
	return options, nil
}

// Close closes the connection.
func (s *Stream) Close() { s.conn.Close() }

// Conn returns the connection, for core requests and replies.
func (s *Stream) Conn() *nats.Conn { return s.conn }

// JetStream returns the JetStream client, for a durable consumer of [Events].
func (s *Stream) JetStream() jetstream.JetStream { return s.js }

// Redact returns server URLs without their credentials.
func Redact(urls string) string {
	servers := strings.Split(urls, ",")
	// A password may hold a comma, so what lacks an "@" before the last one that
	// has it is not shown either.
	var shown []string
	for _, server := range servers {
		at := strings.LastIndex(server, "@")
		if at < 0 {
			shown = append(shown, server)
			continue
		}
		scheme, _, ok := strings.Cut(server[:at], "://")
		if !ok {
			shown, scheme = nil, ""
		}
		shown = append(shown, cmp.Or(scheme, "nats")+"://"+server[at+1:])
	}
	return strings.Join(shown, ",")
}
