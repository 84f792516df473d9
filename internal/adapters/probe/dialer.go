// Package probe carries the prober's requests to nodes: directly, behind an
// address guard, or through the API server. It shares no transport with the API
// client, resolves no name, reads no proxy variable and follows no redirect.
package probe

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"
	"golang.org/x/sync/semaphore"
)

// handshakeHold is the longest that one TLS handshake keeps others waiting, so
// that hanging nodes cannot hold up the handshakes with healthy ones.
const handshakeHold = 100 * time.Millisecond

// Dialer holds what all clusters of a process share: file descriptors, the CPU
// for handshakes, and metrics. It is a prometheus.Collector.
type Dialer struct {
	*metrics
	connect func(context.Context, netip.AddrPort) (net.Conn, error)

	fileLimit, keepLimit int
	// A connection takes one unit of fresh for its first request. Then it takes
	// one of kept, or is closed if there is none.
	fresh, kept *semaphore.Weighted
	keptCount   atomic.Int64
	handshakes  *semaphore.Weighted
	// short says that the process has lacked descriptors.
	short  atomic.Bool
	stalls stallMeter
}

// NewDialer returns a dialer that stays well within a limit on open files.
// Zero means the process's own.
func NewDialer(fileLimit int) *Dialer {
	if fileLimit == 0 {
		fileLimit = openFileLimit()
	}
	ours := fileLimit - min(fileLimit/2, 128+fileLimit/16)
	fresh := max(1, ours/4)
	d := &Dialer{
		connect:    connect,
		fileLimit:  fileLimit,
		keepLimit:  ours - fresh,
		fresh:      semaphore.NewWeighted(int64(fresh)),
		kept:       semaphore.NewWeighted(int64(ours - fresh)),
		handshakes: semaphore.NewWeighted(int64(16 * runtime.GOMAXPROCS(0))),
	}
	d.metrics = newMetrics(d)
	return d
}

var _ prometheus.Collector = (*Dialer)(nil)

func connect(ctx context.Context, addr netip.AddrPort) (net.Conn, error) {
	dialer := net.Dialer{KeepAlive: -1} // the probes keep it alive
	return dialer.DialContext(ctx, "tcp", addr.String())
}

// keep reserves a descriptor for a connection that stays open, if there is room.
func (d *Dialer) keep() bool {
	if !d.kept.TryAcquire(1) {
		return false
	}
	d.keptCount.Add(1)
	return true
}

// unkeep gives back what [Dialer.keep] reserved.
func (d *Dialer) unkeep() {
	d.keptCount.Add(-1)
	d.kept.Release(1)
}

// Shortage says that the process lacks descriptors, once that has happened.
func (d *Dialer) Shortage() string {
	if !d.short.Load() {
		return ""
	}
	return fmt.Sprintf("The open-file limit of %d leaves room to keep %d connections, and a node takes two. "+
		"The other nodes are dialled for each probe, which costs more CPU and notices failures later. "+
		"Raise the limit (ulimit -n), or run more nodeprobe replicas.", d.fileLimit, d.keepLimit)
}

func (d *Dialer) noteShortage(ctx context.Context) {
	known := d.short.Swap(true)
	if !known {
		zerolog.Ctx(ctx).Warn().Int("limit", d.fileLimit).Int("kept", d.keepLimit).
			Msg("the open-file limit is too low to keep a connection to every node; raise it with ulimit -n")
	}
}

// awaitHandshake limits how many TLS handshakes run at once. Thousands, as after
// a start or an outage, would starve each other into timeouts.
func (d *Dialer) awaitHandshake(ctx context.Context) (done func(), err error) {
	if err := d.handshakes.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	release := sync.OnceFunc(func() { d.handshakes.Release(1) })
	timer := time.AfterFunc(handshakeHold, release)
	return func() {
		timer.Stop()
		release()
	}, nil
}
