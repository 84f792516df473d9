package probe

import (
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

	"github.com/rollcall/rollcall/workers/nodeprobe"
)

// userAgent tells whoever reads a node's logs what all those 401s are.
const userAgent = "rollcall-nodeprobe (health probe)"

// DefaultTimeout outlasts a stall of one second, and a lost SYN, which is sent
// again after one second.
const DefaultTimeout = 1500 * time.Millisecond

// DefaultRedial costs one handshake in forty probes.
const DefaultRedial = 2 * time.Minute

// Direct is a [nodeprobe.Network] that dials one cluster's nodes itself.
type Direct struct {
	*Dialer
	Guard
	// Cluster labels the metrics.
	Cluster string
	// Timeout limits a request with its dial and handshake. Zero means
	// [DefaultTimeout]. Waiting for a descriptor or for a turn does not count.
	Timeout time.Duration
	// Redial is how long a connection is kept on average: one that lasts hides
	// a broken listener or a new firewall rule. Zero means [DefaultRedial].
	Redial time.Duration
	// Credential, if set, is shown to kubelets that prove who they are.
	Credential *Credential
}

// Link implements [nodeprobe.Network].
func (d *Direct) Link(endpoint nodeprobe.Endpoint, closed func()) nodeprobe.Link {
	endpoint.Addr = netip.AddrPortFrom(endpoint.Addr.Addr().Unmap(), endpoint.Addr.Port())
	return &link{network: d, endpoint: endpoint, closed: closed}
}

type link struct {
	network  *Direct
	endpoint nodeprobe.Endpoint
	closed   func()

	mu   sync.Mutex
	kept *conn // holds one of the dialer's kept slots
}

func (l *link) Get(ctx context.Context, path string) (nodeprobe.Reply, error) {
	if !strings.HasPrefix(path, "/") || !visible(path) {
		return nodeprobe.Reply{}, fmt.Errorf("%w: %.80q is not a path", nodeprobe.ErrNotSent, path)
	}
	if err := l.network.Allow(l.endpoint.Addr); err != nil {
		return nodeprobe.Reply{}, fmt.Errorf("%w: %w", nodeprobe.ErrNotSent, err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()

	start, timeout := time.Now(), cmp.Or(l.network.Timeout, DefaultTimeout)
	reply, err := l.get(ctx, path, timeout)
	switch {
	case err != nil && ctx.Err() != nil:
		return reply, fmt.Errorf("%w: %w", nodeprobe.ErrNotSent, ctx.Err())
	case isAny(err, syscall.EMFILE, syscall.ENFILE):
		l.network.runShort(ctx)
		fallthrough
	case err != nil:
		err = classify(err, timeout)
	}
	l.network.observe(l.network.Cluster, l.endpoint, start, err)
	return reply, err
}

func (l *link) get(ctx context.Context, path string, timeout time.Duration) (nodeprobe.Reply, error) {
	if now := time.Now(); l.kept != nil && now.Before(l.kept.expires) {
		reply, reusable, err := l.exchange(ctx, l.kept, path, now.Add(timeout))
		if !reusable {
			l.release()
		}
		// Any server may close an idle connection; only a new one tells.
		if !hungUp(err) {
			return reply, err
		}
	}
	l.release()

	if err := l.network.fresh.take(ctx); err != nil {
		return nodeprobe.Reply{}, err
	}
	defer l.network.fresh.release()
	c, deadline, err := l.dial(ctx, time.Now().Add(timeout))
	if err != nil {
		return nodeprobe.Reply{}, err
	}
	reply, reusable, err := l.exchange(ctx, c, path, deadline)
	switch {
	case !reusable:
		c.drop()
	case l.network.kept.tryTake():
		l.kept = c
	default:
		c.drop()
		l.network.runShort(ctx)
	}
	return reply, err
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
	c := &conn{
		socket: socket, stream: socket, responses: make(chan response, 1),
		expires: time.Now().Add(redial/2 + rand.N(redial)),
	}
	if l.endpoint.TLS {
		if deadline, err = l.handshake(ctx, c, deadline); err != nil {
			c.drop()
			return nil, deadline, err
		}
	}
	go func() {
		if c.read() && l.closed != nil {
			l.closed()
		}
	}()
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
		InsecureSkipVerify: true, //nolint:gosec // most kubelets sign their own; it is verified below before a token is sent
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
	c.stream, c.peer.CommonName, c.peer.DNSNames = stream, chain[0].Subject.CommonName, chain[0].DNSNames
	if credential := l.network.Credential; credential != nil && l.endpoint.Kubelet {
		c.peer.Withheld = credential.objection(chain, l.endpoint.Node)
		c.peer.Authenticated = c.peer.Withheld == ""
	}
	return deadline, nil
}

func (l *link) exchange(ctx context.Context, c *conn, path string, deadline time.Time) (reply nodeprobe.Reply, reusable bool, err error) {
	request := append(make([]byte, 0, 160), "GET "+path+" HTTP/1.1\r\nUser-Agent: "+userAgent+"\r\nHost: "...)
	request = l.endpoint.Addr.AppendTo(request)
	if c.peer.Authenticated {
		request = append(request, "\r\nAuthorization: Bearer "+l.network.Credential.current(ctx)...)
	}
	r := c.exchange(ctx, append(request, "\r\n\r\n"...), deadline)
	if r.err != nil {
		return nodeprobe.Reply{}, false, r.err
	}
	reply = c.peer
	reply.Status, reply.Body = r.status, r.body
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
		l.network.kept.release()
	}
}

// visible reports whether text can stand in a request without changing its shape.
func visible(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' })
}
