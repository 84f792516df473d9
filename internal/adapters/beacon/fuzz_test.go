package beacon

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall/internal/ports/beacons"
)

// scripted is a connection whose other end says the same whatever it is told.
type scripted struct {
	net.Conn

	said     io.Reader
	received bytes.Buffer
}

func (s *scripted) Read(p []byte) (int, error)  { return s.said.Read(p) }
func (s *scripted) Write(p []byte) (int, error) { return s.received.Write(p) }
func (*scripted) SetDeadline(time.Time) error   { return nil }
func (*scripted) Close() error                  { return nil }

func frame(kind byte, size int) []byte {
	return append([]byte{kind, byte(size >> 8), byte(size)}, make([]byte, size)...)
}

// FuzzStranger gives the same bytes to a beacon and to the worker's end, from someone without the token.
func FuzzStranger(f *testing.F) {
	f.Add(slices.Concat(frame(frameEcho, smallEcho), frame(frameEcho, 1400)))
	f.Add(slices.Concat(frame(frameOpen, nonceBytes), frame(framePlan, 50)))
	f.Add(slices.Concat(frame(frameOpen, nonceBytes), frame(frameReport, 50)))
	f.Add(slices.Concat(frame(frameOpen, nonceBytes), frame(frameDenied, 0)))
	f.Fuzz(func(t *testing.T, sent []byte) {
		b, caller := New(Options{Node: "a", Token: token}), &scripted{said: bytes.NewReader(sent)}
		b.serve(t.Context(), caller)
		if caller.received.Len() > len(sent) || !b.planned.IsZero() {
			t.Errorf("%d bytes were answered with %d, and the plan is %+v", len(sent), caller.received.Len(), b.plan)
		}
		if report, err := exchange(&session{Conn: &scripted{said: bytes.NewReader(sent)}, token: token}, beacons.Plan{Node: "a"}); err == nil {
			t.Errorf("the worker believed %+v", report)
		}
	})
}

// FuzzResolver reads any resolv.conf, and then any reply to the query.
func FuzzResolver(f *testing.F) {
	f.Add("nameserver 127.0.0.1\nsearch a.svc.example.test svc.example.test\n", []byte("\x00\x01\x81\x80\x00\x00\x00\x00\x00\x00\x00\x00"))
	f.Add("search svc."+strings.Repeat("a", 300), []byte{})
	f.Fuzz(func(t *testing.T, conf string, reply []byte) {
		r := ParseResolver(conf)
		if r.Address != (netip.AddrPort{}) && r.Address.Port() != 53 {
			t.Errorf("the resolver is %s", r.Address)
		}
		b, _ := fakeNetwork(Options{}, func(context.Context) (net.Conn, error) { return &scripted{said: bytes.NewReader(reply)}, nil })
		const headerSize = 12
		if b.tries.dns(t.Context(), r) == beacons.Passed && len(reply) < headerSize {
			t.Errorf("the reply %q passed", reply)
		}
	})
}
