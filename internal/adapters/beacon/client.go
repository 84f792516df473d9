package beacon

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/rollcall/rollcall/internal/adapters/probe"
	"github.com/rollcall/rollcall/internal/ports/beacons"
)

// Client is a [beacons.Asker]. It keeps its connection to each beacon, so that
// asking thousands does not fill the connection table of the node that it runs on.
type Client struct {
	token string
	guard probe.Guard
	dial  dialFunc

	mu   sync.Mutex
	idle map[netip.AddrPort]idleSession // nil once closed
}

type idleSession struct {
	*session

	// expiry closes the session of a beacon that is no longer asked.
	expiry *time.Timer
}

// NewClient returns a client that dials only what guard allows.
func NewClient(token string, guard probe.Guard) *Client {
	// Small packets get through a path that drops large ones, which is one of the things to be told of.
	dialer := net.Dialer{KeepAlive: -1, Control: useSmallSegments}
	return &Client{token: token, guard: guard, dial: dialer.DialContext, idle: map[netip.AddrPort]idleSession{}}
}

// Ask implements [beacons.Asker].
func (c *Client) Ask(ctx context.Context, beacon netip.AddrPort, plan beacons.Plan) (beacons.Report, error) {
	if len(plan.Peers) > beacons.MaxPeers {
		return beacons.Report{}, fmt.Errorf("the plan has %d peers; the limit is %d", len(plan.Peers), beacons.MaxPeers)
	}
	if err := c.guard.Allow(beacon); err != nil {
		return beacons.Report{}, fmt.Errorf("%w: %w", beacons.ErrGuarded, err)
	}
	if kept := c.take(beacon); kept != nil {
		report, err := c.askOn(ctx, kept, beacon, plan)
		if err == nil || ctx.Err() != nil {
			return report, err
		}
		// The beacon may have restarted since it was last asked.
	}

	conn, err := c.dial(ctx, "tcp", beacon.String())
	if errors.Is(err, errConnRefused) {
		return beacons.Report{}, beacons.ErrNotListening
	}
	if err != nil {
		return beacons.Report{}, err
	}
	report, err := c.askOn(ctx, &session{Conn: conn, token: c.token}, beacon, plan)
	switch {
	case err == nil, errors.Is(err, beacons.ErrToken):
		return report, err
	case errors.Is(err, os.ErrDeadlineExceeded):
		return report, beacons.ErrSilent
	default:
		return report, beacons.ErrStranger
	}
}

// askOn keeps the session if all goes well, and otherwise closes it.
func (c *Client) askOn(ctx context.Context, s *session, beacon netip.AddrPort, plan beacons.Plan) (beacons.Report, error) {
	stop := context.AfterFunc(ctx, func() { _ = s.SetDeadline(time.Now()) })
	report, err := exchange(s, plan)
	interrupted := !stop()
	if err != nil || interrupted {
		s.Close()
	} else {
		c.keep(beacon, s)
	}
	return report, err
}

func exchange(s *session, plan beacons.Plan) (beacons.Report, error) {
	if s.nonces == nil {
		ours := newNonce()
		if err := writeFrame(s, frameOpen, ours); err != nil {
			return beacons.Report{}, err
		}
		_, theirs, err := readFrame(s, frameOpen)
		if err != nil {
			return beacons.Report{}, err
		}
		if len(theirs) != nonceBytes {
			return beacons.Report{}, errProtocol // or a stranger would choose what is signed
		}
		s.nonces = slices.Concat(ours, theirs)
	}
	if err := s.send(framePlan, plan); err != nil {
		return beacons.Report{}, err
	}
	var report beacons.Report
	if err := s.receive(frameReport, &report); err != nil {
		return beacons.Report{}, err
	}
	if plan.Node != "" && report.Node != plan.Node {
		return beacons.Report{}, beacons.ErrStranger
	}
	return report, nil
}

func newNonce() []byte {
	nonce := make([]byte, nonceBytes)
	rand.Read(nonce)
	return nonce
}

// take returns the idle session with a beacon, or nil.
func (c *Client) take(beacon netip.AddrPort) *session {
	c.mu.Lock()
	defer c.mu.Unlock()
	idle, ok := c.idle[beacon]
	if !ok {
		return nil
	}
	delete(c.idle, beacon)
	idle.expiry.Stop()
	return idle.session
}

func (c *Client) keep(beacon netip.AddrPort, s *session) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, another := c.idle[beacon]; another || c.idle == nil {
		s.Close()
		return
	}
	c.idle[beacon] = idleSession{s, time.AfterFunc(beacons.PlanLife/2, func() {
		if expired := c.take(beacon); expired != nil {
			expired.Close()
		}
	})}
}

// Close closes every connection.
func (c *Client) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, idle := range c.idle {
		idle.expiry.Stop()
		idle.Close()
	}
	c.idle = nil
}
