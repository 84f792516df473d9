package beacon

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"time"

	"github.com/rollcall/rollcall/internal/adapters/probe"
	"github.com/rollcall/rollcall/internal/ports/beacons"
)

const (
	// smallEcho has room for the longest name of a node.
	smallEcho = 253
	// serviceTries is how many connections one check of the Service may make.
	serviceTries = 4
)

// tries makes single checks. Each dials afresh, since an open connection
// outlives a change to a firewall or to a Service's rules.
type tries struct {
	guard probe.Guard
	dial  dialFunc
	// timeout is for each step: a connection, an echo or a query.
	timeout time.Duration
}

// connect returns a connection, or why there is none.
func (t tries) connect(ctx context.Context, address netip.AddrPort) (net.Conn, beacons.Cause) {
	if t.guard.Allow(address) != nil {
		return nil, beacons.Guarded
	}
	ctx, cancel := context.WithTimeout(ctx, t.timeout)
	defer cancel()
	conn, err := t.dial(ctx, "tcp", address.String())
	return conn, causeOf(err)
}

// port passes if a connection is made. It sends nothing.
func (t tries) port(ctx context.Context, address netip.AddrPort) beacons.Cause {
	conn, cause := t.connect(ctx, address)
	if cause == beacons.Passed {
		conn.Close()
	}
	return cause
}

// host also passes on a refusal, which has come from the host.
func (t tries) host(ctx context.Context, address netip.AddrPort) beacons.Cause {
	if cause := t.port(ctx, address); cause != beacons.Refused {
		return cause
	}
	return beacons.Passed
}

// peer exchanges a small echo with a node's beacon, and if that passes, one that
// fills a packet. It is TCP, so that it fails only where applications would: not
// where the path's size is discovered, or a router lowers it in the handshake.
func (t tries) peer(ctx context.Context, address netip.AddrPort, node string) (small, large beacons.Cause) {
	conn, cause := t.connect(ctx, address)
	if cause != beacons.Passed {
		return cause, cause
	}
	defer conn.Close()
	answered, cause := t.greet(conn)
	if cause == beacons.Passed && answered != node {
		cause = beacons.Stranger
	}
	if cause != beacons.Passed {
		return cause, cause
	}
	// One segment and no more: the kernel passes several along as one, past every check of size.
	_, err := t.echo(conn, min(segmentSize(conn)-headerBytes, maxPayload))
	return beacons.Passed, causeOf(err)
}

// service passes if any beacon answers through the Service. Each connection may
// be sent to another, and those on a broken node are not this node's fault.
func (t tries) service(ctx context.Context, address netip.AddrPort) (cause beacons.Cause) {
	t.timeout = t.timeout * 2 / (serviceTries + 1) // so that all fit in a round
	for range serviceTries {
		var conn net.Conn
		conn, cause = t.connect(ctx, address)
		if cause == beacons.Passed {
			_, cause = t.greet(conn)
			conn.Close()
		}
		if cause == beacons.Passed {
			break
		}
	}
	return cause
}

// greet returns the name of the node whose beacon is at the other end.
func (t tries) greet(conn net.Conn) (node string, cause beacons.Cause) {
	answer, err := t.echo(conn, smallEcho)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return "", beacons.Silent
	}
	return string(bytes.TrimRight(answer, "\x00")), causeOf(err)
}

func (t tries) echo(conn net.Conn, size int) ([]byte, error) {
	_ = conn.SetDeadline(time.Now().Add(t.timeout))
	if err := writeFrame(conn, frameEcho, make([]byte, size)); err != nil {
		return nil, err
	}
	_, answer, err := readFrame(conn, frameEcho)
	return answer, err
}

func causeOf(err error) beacons.Cause {
	switch {
	case err == nil:
		return beacons.Passed
	case errors.Is(err, os.ErrDeadlineExceeded), errors.Is(err, context.DeadlineExceeded):
		return beacons.Timeout
	case errors.Is(err, errProtocol):
		return beacons.Stranger
	case errors.Is(err, errConnRefused), errors.Is(err, errConnReset), errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return beacons.Refused
	default:
		return beacons.Unreachable
	}
}
