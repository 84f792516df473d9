// Package beacon is the process that tries a cluster's network from one node,
// and the client by which the network worker asks it.
//
// A beacon answers its peers' echoes, and follows the plan that the worker last
// gave it. It judges nothing: one node's view cannot tell who is at fault.
package beacon

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/time/rate"

	"github.com/rollcall/rollcall/internal/adapters/probe"
	"github.com/rollcall/rollcall/internal/ports/beacons"
	"github.com/rollcall/rollcall/internal/retry"
)

// Together these bound the memory that callers without the token can take.
const (
	// acceptRate is how many connections a second are served. The rest wait in the kernel.
	acceptRate = 200
	// callerTime is how long a connection may last without a signed plan.
	callerTime = 3 * time.Second
)

type dialFunc func(ctx context.Context, network, address string) (net.Conn, error)

// Options describe a beacon.
type Options struct {
	// Node is the name of the node that it runs on.
	Node string
	// Token is what the worker holds too.
	Token string
	// Guard limits what is dialled, but for the resolver. That comes from the
	// pod's own settings, and a cache on the node has a link-local address.
	Guard probe.Guard
	// APIServer is the address of the API server's Service. Zero means not to try it.
	APIServer netip.AddrPort
	// Resolver is whom to ask, and for what.
	Resolver Resolver
}

// Beacon answers on one port, and makes a round of checks every [beacons.Interval].
type Beacon struct {
	opts  Options
	tries tries

	mu      sync.Mutex
	plan    beacons.Plan
	planned time.Time // when the plan was last given
	results map[target]beacons.Check
	starved bool
	crowded time.Time // when acceptRate was last reached
}

// New returns a beacon that sends nothing until it is given a plan.
func New(opts Options) *Beacon {
	dialer := net.Dialer{KeepAlive: -1}
	return &Beacon{opts: opts, tries: tries{guard: opts.Guard, dial: dialer.DialContext, timeout: time.Second}}
}

// Run works until ctx ends, and closes the listener.
func (b *Beacon) Run(ctx context.Context, listener net.Listener) {
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { b.makeRounds(ctx) })
	b.accept(ctx, listener)
}

func (b *Beacon) accept(ctx context.Context, listener net.Listener) {
	var serving sync.WaitGroup
	defer serving.Wait()
	context.AfterFunc(ctx, func() { listener.Close() })

	limit := rate.NewLimiter(acceptRate, acceptRate)
	for limit.Wait(ctx) == nil {
		if limit.Tokens() < 1 {
			b.noteCrowd()
		}
		conn, err := listener.Accept()
		if err == nil {
			serving.Go(func() { b.serve(ctx, conn) })
		} else if ctx.Err() == nil {
			zerolog.Ctx(ctx).Warn().Err(err).Msg("cannot accept a connection; retrying")
			retry.Sleep(ctx, time.Second)
		}
	}
}

func (b *Beacon) noteCrowd() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.crowded = time.Now()
}

// serve answers a peer or the worker. Whatever goes wrong ends the connection,
// and is the caller's to report: a log line for each would let anyone fill the log.
func (b *Beacon) serve(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	_ = conn.SetDeadline(time.Now().Add(callerTime))

	kind, payload, err := readFrame(conn, frameEcho, frameOpen)
	switch {
	case err != nil:
	case kind == frameEcho:
		b.serveEchoes(conn, payload)
	case len(payload) == nonceBytes:
		b.serveWorker(conn, payload)
	}
}

// serveEchoes answers a peer's small echo, and then its large one.
func (b *Beacon) serveEchoes(conn net.Conn, small []byte) {
	answer := func(payload []byte) error {
		clear(payload)
		copy(payload, b.opts.Node)
		return writeFrame(conn, frameEcho, payload)
	}
	if answer(small) != nil {
		return
	}
	if _, large, err := readFrame(conn, frameEcho); err == nil {
		_ = answer(large)
	}
}

// serveWorker answers each plan with a report.
func (b *Beacon) serveWorker(conn net.Conn, theirs []byte) {
	ours := newNonce()
	s := &session{Conn: conn, token: b.opts.Token, nonces: append(theirs, ours...)}
	err := writeFrame(conn, frameOpen, ours)
	for err == nil {
		var plan beacons.Plan
		err = s.receive(framePlan, &plan)
		if errors.Is(err, beacons.ErrToken) {
			_ = writeFrame(conn, frameDenied, nil)
		}
		if err != nil || len(plan.Peers) > beacons.MaxPeers {
			return
		}
		_ = conn.SetDeadline(time.Now().Add(beacons.PlanLife))
		err = s.send(frameReport, b.follow(plan))
	}
}
