package beacon

import (
	"context"
	"math/rand/v2"
	"net/netip"
	"strings"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/rollcall/rollcall/internal/ports/beacons"
)

// Resolver is a DNS server, and the cluster's domain.
type Resolver struct {
	// Address is zero if there is no server to ask.
	Address netip.AddrPort
	Domain  string
}

// ParseResolver reads a pod's resolv.conf. The server is its first, and the
// domain is what follows "svc." in the search list, or else cluster.local.
func ParseResolver(conf string) Resolver {
	r := Resolver{Domain: "cluster.local"}
	for line := range strings.Lines(conf) {
		switch fields := strings.Fields(line); {
		case len(fields) < 2:
		case fields[0] == "nameserver" && !r.Address.IsValid():
			if addr, err := netip.ParseAddr(fields[1]); err == nil {
				r.Address = netip.AddrPortFrom(addr, 53)
			}
		case fields[0] == "search":
			for _, suffix := range fields[1:] {
				if domain, ok := strings.CutPrefix(suffix, "svc."); ok {
					r.Domain = strings.TrimSuffix(domain, ".")
				}
			}
		}
	}
	return r
}

// dns asks once for the API server's Service. Go's resolver would try again, and
// so hide the loss. "No such name" passes: the server was reached, and it works.
func (t tries) dns(ctx context.Context, r Resolver) beacons.Cause {
	name, err := dnsmessage.NewName("kubernetes.default.svc." + r.Domain + ".")
	if err != nil {
		return beacons.ServerFailure
	}
	query := dnsmessage.Message{
		Header:    dnsmessage.Header{ID: uint16(rand.Uint32()), RecursionDesired: true},
		Questions: []dnsmessage.Question{{Name: name, Type: dnsmessage.TypeA, Class: dnsmessage.ClassINET}},
	}
	packet, err := query.Pack()
	if err != nil {
		return beacons.ServerFailure
	}
	reply, err := t.exchangeDatagram(ctx, r.Address, packet)
	if err != nil {
		return causeOf(err)
	}
	header, err := new(dnsmessage.Parser).Start(reply)
	answered := err == nil && header.Response && header.ID == query.ID
	if !answered || header.RCode != dnsmessage.RCodeSuccess && header.RCode != dnsmessage.RCodeNameError {
		return beacons.ServerFailure
	}
	return beacons.Passed
}

func (t tries) exchangeDatagram(ctx context.Context, address netip.AddrPort, packet []byte) ([]byte, error) {
	conn, err := t.dial(ctx, "udp", address.String())
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(t.timeout))
	if _, err := conn.Write(packet); err != nil {
		return nil, err
	}
	reply := make([]byte, 512) // the most that a query without EDNS gets
	n, err := conn.Read(reply)
	return reply[:n], err
}
