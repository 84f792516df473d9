package agent

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/rollcall/rollcall/internal/adapters/beacon"
	"github.com/rollcall/rollcall/internal/adapters/probe"
	"github.com/rollcall/rollcall/internal/dev/e2e/binary"
	"github.com/rollcall/rollcall/internal/dev/e2e/proc"
	"github.com/rollcall/rollcall/internal/ports/beacons"
)

// BenchmarkBeacon runs built beacons on loopback. Each tries all the others, which
// are as many as it has peers in a cluster of any size, and is asked as the role asks it.
func BenchmarkBeacon(b *testing.B) {
	const (
		peers    = 6
		token    = "the benchmark's"
		loopback = "127.0.0.0/8"
	)
	guard, err := probe.ParseGuard([]string{loopback}, nil)
	must(b, err)
	client := beacon.NewClient(token, guard)
	defer client.Close()
	resolver, open := startResolver(b), startHost(b)

	var all []beacons.Peer
	var processes []*proc.Process
	for i := range peers + 1 {
		node := fmt.Sprint("node-", i)
		cmd := binary.Command(b, "beacon", "--node-name", node, "--beacon-token", token,
			"--beacon-listen", "127.0.0.1:0", "--beacon-resolver", resolver, "--probe-allow-cidr", loopback)
		cmd.Env = append(cmd.Env, "KUBERNETES_SERVICE_HOST=127.0.0.1", fmt.Sprint("KUBERNETES_SERVICE_PORT=", open.Port()))
		process := proc.Start(b, cmd)
		address := netip.MustParseAddrPort(process.WaitFor(`"address":"([^"]+)"`)[1])
		all, processes = append(all, beacons.Peer{Node: node, Pod: address, Host: open}), append(processes, process)
	}
	// ask returns the first beacon's last report.
	ask := func(period time.Duration) (first beacons.Report) {
		for range period / beacons.Interval {
			for i, own := range slices.Backward(all) {
				plan := beacons.Plan{Node: own.Node, Peers: slices.Concat(all[:i], all[i+1:]), Service: all[(i+1)%len(all)].Pod}
				first, err = client.Ask(b.Context(), own.Pod, plan)
				must(b, err)
			}
			time.Sleep(beacons.Interval)
		}
		return first
	}

	ask(10 * time.Second)
	began, before := time.Now(), cpuTime(b, processes[0])
	report := ask(2 * time.Minute)
	b.ReportMetric(100*float64(cpuTime(b, processes[0])-before)/float64(time.Since(began)), "%core")
	b.ReportMetric(memory(b, processes[0], "VmRSS"), "resident-MiB")
	b.ReportMetric(memory(b, processes[0], "RssAnon"), "private-MiB")
	for _, check := range []beacons.Check{report.Service, report.APIServer, report.DNS, report.Peers[0].Large, report.Peers[0].Host} {
		if check.PassedInARow() == 0 {
			b.Fatalf("the beacon did not do all its work: %+v", report)
		}
	}
}

// startResolver answers every query with no record.
func startResolver(b *testing.B) (address string) {
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	must(b, err)
	b.Cleanup(func() { conn.Close() })
	go func() {
		for packet := make([]byte, 512); ; {
			n, from, err := conn.ReadFrom(packet)
			if err != nil {
				return
			}
			packet[2] |= 0x80 // the flag of a response
			_, _ = conn.WriteTo(packet[:n], from)
		}
	}()
	return conn.LocalAddr().String()
}

// startHost takes connections, as kube-proxy and the API server do.
func startHost(b *testing.B) netip.AddrPort {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(b, err)
	b.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			conn.Close()
		}
	}()
	return netip.MustParseAddrPort(listener.Addr().String())
}
