package probe

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/rollcall/rollcall/internal/ports/nodes"
)

// DefaultTimeout outlasts a stall of one second, and a lost SYN, which is sent
// again after one second.
const DefaultTimeout = 1500 * time.Millisecond

// DefaultRedial costs one handshake in forty probes.
const DefaultRedial = 2 * time.Minute

// Direct is a [nodes.Network] that dials one cluster's nodes itself.
type Direct struct {
	*Dialer
	Guard
	// Cluster labels the metrics.
	Cluster string
	// Timeout limits a request with its dial and handshake. Zero means
	// [DefaultTimeout]. Waiting for a descriptor or for other handshakes does not count.
	Timeout time.Duration
	// Redial is how long a connection is kept on average: one that lasts hides
	// a broken listener or a new firewall rule. Zero means [DefaultRedial].
	Redial time.Duration
	// Credential, if set, is shown to kubelets that prove who they are.
	Credential *Credential
}

// Link implements [nodes.Network].
func (d *Direct) Link(endpoint nodes.Endpoint, closed func()) nodes.Link {
	endpoint.Addr = netip.AddrPortFrom(endpoint.Addr.Addr().Unmap(), endpoint.Addr.Port())
	if closed == nil {
		closed = func() {}
	}
	return &link{
		network: d, endpoint: endpoint, closed: closed,
		refusal: d.Allow(endpoint.Addr),
		meter:   d.meter(d.Cluster, endpoint),
	}
}

type link struct {
	network  *Direct
	endpoint nodes.Endpoint
	closed   func()
	refusal  error // why the guard forbids the address, if it does

	mu    sync.Mutex
	kept  *conn // counts toward the dialer's limit
	meter meter
}

func (l *link) Get(ctx context.Context, path string) (nodes.Reply, error) {
	if !strings.HasPrefix(path, "/") || !visible(path) {
		return nodes.Reply{}, fmt.Errorf("%w: %.80q is not a path", nodes.ErrNotSent, path)
	}
	if l.refusal != nil {
		return nodes.Reply{}, fmt.Errorf("%w: %w", nodes.ErrNotSent, l.refusal)
	}
	l.mu.Lock()
	defer l.mu.Unlock()

	start, timeout := time.Now(), cmp.Or(l.network.Timeout, DefaultTimeout)
	reply, err := l.network.stalls.patiently(timeout, func(limit time.Duration) (nodes.Reply, error) {
		reply, err := l.get(ctx, path, limit)
		if isAny(err, syscall.EMFILE, syscall.ENFILE) {
			l.network.noteShortage(ctx)
		}
		if err != nil {
			err = classify(err, timeout)
		}
		return reply, err
	})
	if err != nil && ctx.Err() != nil {
		return reply, fmt.Errorf("%w: %w", nodes.ErrNotSent, ctx.Err())
	}
	l.meter.observe(start, err)
	return reply, err
}

func (l *link) get(ctx context.Context, path string, timeout time.Duration) (nodes.Reply, error) {
	if l.resumeKept() {
		reply, reusable, err := l.exchange(ctx, l.kept, path, time.Now().Add(timeout))
		if reusable {
			l.kept.idle(l.closed)
			return reply, nil
		}
		l.release()
		// Any server may close an idle connection; only a new one shows whether it is down.
		if !hungUp(err) {
			return reply, err
		}
	}
	l.release()
	return l.getAfresh(ctx, path, timeout)
}

// resumeKept readies the kept connection for a request, if there is one that is still good.
func (l *link) resumeKept() bool {
	if l.kept == nil || !time.Now().Before(l.kept.expires) {
		return false
	}
	return l.kept.resume()
}

// getAfresh asks over a new connection, and keeps it if it can.
func (l *link) getAfresh(ctx context.Context, path string, timeout time.Duration) (nodes.Reply, error) {
	if err := l.network.fresh.Acquire(ctx, 1); err != nil {
		return nodes.Reply{}, err
	}
	defer l.network.fresh.Release(1)
	c, deadline, err := l.dial(ctx, time.Now().Add(timeout))
	if err != nil {
		return nodes.Reply{}, err
	}
	if l.endpoint.ConnectOnly {
		c.drop()
		return nodes.Reply{}, nil
	}
	reply, reusable, err := l.exchange(ctx, c, path, deadline)
	if !reusable {
		c.drop()
		return reply, err
	}
	room := l.network.keep()
	if !room {
		c.drop()
		l.network.noteShortage(ctx)
		return reply, nil
	}
	l.kept = c
	c.idle(l.closed)
	return reply, nil
}

// dial returns a connection, and the deadline moved by the time spent waiting.
func (l *link) dial(ctx context.Context, deadline time.Time) (*conn, time.Time, error) {
	l.network.dials.WithLabelValues(l.network.Cluster).Inc()
	connecting, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	socket, err := l.network.connect(connecting, l.endpoint.Addr)
	if err != nil {
		return nil, deadline, err
	}
	redial := cmp.Or(l.network.Redial, DefaultRedial)
	c := newConn(socket, time.Now().Add(redial/2+rand.N(redial)))
	if l.endpoint.TLS {
		deadline, err = l.handshake(ctx, c, deadline)
		if err != nil {
			c.drop()
			return nil, deadline, err
		}
	}
	return c, deadline, nil
}

func (l *link) handshake(ctx context.Context, c *conn, deadline time.Time) (time.Time, error) {
	left := time.Until(deadline)
	done, err := l.network.awaitHandshake(ctx)
	if err != nil {
		return deadline, err
	}
	defer done()
	deadline = time.Now().Add(left)
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()

	stream := tls.Client(c.socket, &tls.Config{
		// Most kubelets sign their own certificate. It is verified below, before a token is sent.
		InsecureSkipVerify: true,
		MinVersion:         tls.VersionTLS12,
		// Without the hybrid key exchange, the hello is cheaper and fits one packet.
		CurvePreferences: []tls.CurveID{tls.X25519, tls.CurveP256, tls.CurveP384, tls.CurveP521},
	})
	if err := stream.HandshakeContext(ctx); err != nil {
		return deadline, err
	}
	chain := stream.ConnectionState().PeerCertificates
	if len(chain) == 0 {
		return deadline, errors.New("no certificate")
	}
	c.stream = stream
	leaf := chain[0]
	c.peer.Certificate = nodes.Certificate{
		CommonName: leaf.Subject.CommonName, DNSNames: leaf.DNSNames, NotBefore: leaf.NotBefore, NotAfter: leaf.NotAfter,
		SelfSigned: bytes.Equal(leaf.RawIssuer, leaf.RawSubject), Seen: time.Now(),
	}
	if credential := l.network.Credential; credential != nil && l.endpoint.Kubelet {
		c.peer.Withheld = credential.whyWithheld(chain, l.endpoint.Node)
		c.peer.Authenticated = c.peer.Withheld == ""
	}
	return deadline, nil
}

func (l *link) exchange(ctx context.Context, c *conn, path string, deadline time.Time) (reply nodes.Reply, reusable bool, err error) {
	var token string
	if c.peer.Authenticated {
		token = l.network.Credential.current(ctx)
	}
	r, err := c.exchange(ctx, request{l.endpoint.Addr, path, token}, deadline)
	if err != nil {
		return nodes.Reply{}, false, err
	}
	reply = c.peer
	reply.Status, reply.Body, reply.Date = r.status, r.body, r.date
	return reply, !r.last, nil
}

func (l *link) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.release()
}

func (l *link) release() {
	if l.kept != nil {
		l.kept.drop()
		l.kept = nil
		l.network.unkeep()
	}
}
