// Package link simulates the network between two programs: a TCP proxy on
// loopback that can be cut, stalled and slowed.
package link

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// Link forwards connections to one address.
type Link struct {
	listener net.Listener
	target   string
	running  sync.WaitGroup
	bytes    atomic.Int64

	mu      sync.Mutex
	changed *sync.Cond
	conns   map[net.Conn]struct{}
	cut     bool
	stalled bool
	delay   time.Duration
}

// Start opens a link to target. The caller must call Close.
func Start(ctx context.Context, target string) (*Link, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	l := &Link{listener: listener, target: target, conns: map[net.Conn]struct{}{}}
	l.changed = sync.NewCond(&l.mu)
	l.running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			l.running.Go(func() { l.forward(ctx, conn) })
		}
	})
	return l, nil
}

// Addr returns the address to connect to.
func (l *Link) Addr() string { return l.listener.Addr().String() }

// Bytes returns how much has been sent into the link, from both ends.
func (l *Link) Bytes() int64 { return l.bytes.Load() }

// Cut closes every connection, and each new one until Heal.
func (l *Link) Cut() {
	l.set(func() {
		l.cut = true
		for conn := range l.conns {
			_ = conn.Close()
		}
	})
}

// Stall holds all data back until Heal, and closes nothing.
func (l *Link) Stall() { l.set(func() { l.stalled = true }) }

// Slow gives the link a round-trip time until Heal.
func (l *Link) Slow(roundTrip time.Duration) { l.set(func() { l.delay = roundTrip / 2 }) }

// Heal ends every fault.
func (l *Link) Heal() { l.set(func() { l.cut, l.stalled, l.delay = false, false, 0 }) }

// Close ends the link and its connections.
func (l *Link) Close() {
	_ = l.listener.Close()
	l.Cut()
	l.running.Wait()
}

func (l *Link) set(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
	l.changed.Broadcast()
}

func (l *Link) forward(ctx context.Context, client net.Conn) {
	defer client.Close()
	server, err := new(net.Dialer).DialContext(ctx, "tcp", l.target)
	if err != nil {
		return
	}
	defer server.Close()
	var cut bool
	l.set(func() {
		cut = l.cut
		l.conns[client] = struct{}{}
		l.conns[server] = struct{}{}
	})
	defer l.set(func() {
		delete(l.conns, client)
		delete(l.conns, server)
	})
	if cut {
		return
	}
	var both sync.WaitGroup
	both.Go(func() { l.pipe(client, server) })
	l.pipe(server, client)
	both.Wait()
}

// pipe delays data without limiting how much is under way.
func (l *Link) pipe(from, to net.Conn) {
	type chunk struct {
		data []byte
		read time.Time
	}
	chunks := make(chan chunk, 1024)
	go func() {
		defer close(chunks)
		buffer := make([]byte, 64<<10)
		for {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			l.bytes.Add(int64(n))
			chunks <- chunk{append([]byte(nil), buffer[:n]...), time.Now()}
		}
	}()
	defer to.Close()
	for c := range chunks {
		delay := l.waitWhileStalled()
		time.Sleep(time.Until(c.read.Add(delay)))
		if _, err := to.Write(c.data); err != nil {
			_ = from.Close()
		}
	}
}

// waitWhileStalled returns the one-way delay, once data may flow.
func (l *Link) waitWhileStalled() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.stalled && !l.cut {
		l.changed.Wait()
	}
	return l.delay
}
