// Package link simulates the network between two programs: a TCP proxy on
// loopback that can be cut, stalled and slowed.
package link

import (
	"context"
	"net"
	"sync"
	"time"
)

// Link forwards connections to one address.
type Link struct {
	listener net.Listener
	target   string
	running  sync.WaitGroup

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

func (l *Link) forward(ctx context.Context, near net.Conn) {
	defer near.Close()
	far, err := new(net.Dialer).DialContext(ctx, "tcp", l.target)
	if err != nil {
		return
	}
	defer far.Close()
	var cut bool
	l.set(func() { cut, l.conns[near], l.conns[far] = l.cut, struct{}{}, struct{}{} })
	defer l.set(func() { delete(l.conns, near); delete(l.conns, far) })
	if cut {
		return
	}
	var both sync.WaitGroup
	both.Go(func() { l.pipe(near, far) })
	l.pipe(far, near)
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
			chunks <- chunk{append([]byte(nil), buffer[:n]...), time.Now()}
		}
	}()
	defer to.Close()
	for c := range chunks {
		time.Sleep(time.Until(c.read.Add(l.admit())))
		if _, err := to.Write(c.data); err != nil {
			_ = from.Close()
		}
	}
}

// admit waits out a stall, and returns the delay.
func (l *Link) admit() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.stalled && !l.cut {
		l.changed.Wait()
	}
	return l.delay
}
