package beacon

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/net/dns/dnsmessage"

	"github.com/rollcall/rollcall/internal/adapters/probe"
	"github.com/rollcall/rollcall/internal/ports/beacons"
)

const token = "a token of the test"

var passed = beacons.Check{Tries: 1}

func failed(cause beacons.Cause) beacons.Check { return beacons.Check{}.With(cause) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func loopback(t *testing.T) probe.Guard {
	guard, err := probe.ParseGuard([]string{"127.0.0.0/8"}, nil)
	check(t, err)
	return guard
}

func listen(t *testing.T) (net.Listener, netip.AddrPort) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener, netip.MustParseAddrPort(listener.Addr().String())
}

// start serves a beacon that makes a round only when the test tells it to.
func start(t *testing.T, opts Options) (*Beacon, netip.AddrPort) {
	opts.Token, opts.Guard = token, loopback(t)
	b := New(opts)
	b.tries.timeout = time.Minute
	listener, address := listen(t)
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() { b.accept(t.Context(), listener) })
	return b, address
}

// play makes a round, and counts its timeouts however busy the machine is.
func play(t *testing.T, b *Beacon, number int) {
	r := &round{causes: map[target]beacons.Cause{}}
	b.start(t.Context(), r, number)
	r.Wait()
	b.conclude(r.causes, false)
}

func newClient(t *testing.T, token string) *Client {
	client := NewClient(token, loopback(t))
	t.Cleanup(client.Close)
	return client
}

// resolver answers every query with a code, and counts them.
func resolver(t *testing.T, code dnsmessage.RCode, queries *atomic.Int32) Resolver {
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	go func() {
		for packet := make([]byte, 512); ; {
			n, from, err := conn.ReadFrom(packet)
			var m dnsmessage.Message
			if err != nil || m.Unpack(packet[:n]) != nil || m.Questions[0].Name.String() != "kubernetes.default.svc.example.test." {
				return
			}
			queries.Add(1)
			m.Response, m.RCode = true, code
			reply, _ := m.Pack()
			_, _ = conn.WriteTo(reply, from)
		}
	}()
	return Resolver{Address: netip.MustParseAddrPort(conn.LocalAddr().String()), Domain: "example.test"}
}

func TestBeaconTriesWhatItIsTold(t *testing.T) {
	var queries atomic.Int32
	_, open := listen(t)
	_, peer := start(t, Options{Node: "b"})
	a, address := start(t, Options{Node: "a", APIServer: open, Resolver: resolver(t, dnsmessage.RCodeSuccess, &queries)})
	plan := beacons.Plan{Node: "a", Service: peer, Peers: []beacons.Peer{
		{Node: "b", Pod: peer, Host: open},
		{Node: "once-at-this-address", Pod: peer},
		{Node: "no-pod", Host: open},
	}}
	client := newClient(t, token)

	play(t, a, 1)
	if queries.Load() != 0 {
		t.Error("a beacon without a plan sent a query")
	}
	_, err := client.Ask(t.Context(), address, plan)
	check(t, err)
	play(t, a, 1)
	got, err := client.Ask(t.Context(), address, plan)
	check(t, err)
	want := beacons.Report{Node: "a", Service: passed, APIServer: passed, DNS: passed, Peers: []beacons.PeerReport{
		{Node: "b", Pod: passed, Large: passed, Host: passed},
		{Node: "once-at-this-address", Pod: failed(beacons.Stranger)},
		{Node: "no-pod", Host: passed},
	}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the report (-want +got):\n%s", diff)
	}

	for number := 2; number <= 2*slowRounds; number++ {
		play(t, a, number)
	}
	got = a.follow(plan)
	if b := got.Peers[0]; b.Pod.Tries != 10 || b.Host.Tries != 3 || got.APIServer.Tries != 3 || queries.Load() != 10 {
		t.Errorf("ten rounds made %d queries and %+v", queries.Load(), got)
	}

	plan.Peers[0].Pod = open
	if b := a.follow(plan).Peers[0]; b.Pod.Tries != 0 || b.Host.Tries == 0 {
		t.Errorf("a peer whose pod has a new address has %+v", b)
	}
	a.planned = a.planned.Add(-2 * beacons.PlanLife)
	play(t, a, 1)
	if got := a.follow(plan); got.DNS.Tries != 0 || queries.Load() != 10 {
		t.Errorf("a lapsed plan was followed, or its results were kept: %+v", got)
	}
}

// fakeNetwork returns a beacon that opens no socket: each dial is recorded, and handed to dial.
func fakeNetwork(opts Options, dial func(ctx context.Context) (net.Conn, error)) (b *Beacon, dialled *[]string) {
	var mu sync.Mutex
	b, dialled = New(opts), new([]string)
	b.tries.dial = func(ctx context.Context, _, address string) (net.Conn, error) {
		mu.Lock()
		*dialled = append(*dialled, address)
		mu.Unlock()
		return dial(ctx)
	}
	return b, dialled
}

func failing(err error) func(context.Context) (net.Conn, error) {
	return func(context.Context) (net.Conn, error) { return nil, err }
}

func dropping(ctx context.Context) (net.Conn, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

// answering connects to a peer that does as serve does, and then hangs.
func answering(serve func(net.Conn)) func(context.Context) (net.Conn, error) {
	return func(context.Context) (net.Conn, error) {
		ours, theirs := net.Pipe()
		go func() {
			serve(theirs)
			_, _ = io.Copy(io.Discard, theirs)
		}()
		return ours, nil
	}
}

func answerWith(kind byte) func(net.Conn) {
	return func(conn net.Conn) {
		_, _, _ = readFrame(conn, frameEcho)
		_ = writeFrame(conn, kind, []byte("b"))
	}
}

var onePeer = beacons.Plan{Node: "a", Peers: []beacons.Peer{
	{Node: "b", Pod: netip.MustParseAddrPort("192.0.2.1:8481"), Host: netip.MustParseAddrPort("192.0.2.2:10256")},
}}

func TestFailuresHaveCauses(t *testing.T) {
	for name, c := range map[string]struct {
		dial             func(context.Context) (net.Conn, error)
		pod, large, host beacons.Check
	}{
		"dropped":               {dial: dropping, pod: failed(beacons.Timeout), host: failed(beacons.Timeout)},
		"no route":              {dial: failing(syscall.EHOSTUNREACH), pod: failed(beacons.Unreachable), host: failed(beacons.Unreachable)},
		"refused":               {dial: failing(errConnRefused), pod: failed(beacons.Refused), host: passed},
		"frozen peer":           {dial: answering(func(net.Conn) {}), pod: failed(beacons.Silent), host: passed},
		"another protocol":      {dial: answering(answerWith('H')), pod: failed(beacons.Stranger), host: passed},
		"large packets dropped": {dial: answering(answerWith(frameEcho)), pod: passed, large: failed(beacons.Timeout), host: passed},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b, _ := fakeNetwork(Options{Node: "a"}, c.dial)
				b.follow(onePeer)
				b.makeRound(t.Context(), 1)
				want := beacons.Report{Node: "a", Peers: []beacons.PeerReport{{Node: "b", Pod: c.pod, Large: c.large, Host: c.host}}}
				if diff := cmp.Diff(want, b.follow(onePeer)); diff != "" {
					t.Errorf("the report (-want +got):\n%s", diff)
				}
			})
		})
	}
}

func TestHostIsTriedInTheRoundInWhichItsPodFails(t *testing.T) {
	b, _ := fakeNetwork(Options{Node: "a"}, failing(os.ErrDeadlineExceeded))
	b.follow(onePeer)
	b.conclude(map[target]beacons.Cause{podOf(onePeer.Peers[0]): beacons.Passed, hostOf(onePeer.Peers[0]): beacons.Passed}, false)
	play(t, b, 2)
	if got := b.follow(onePeer).Peers[0]; got.Pod.FailedInARow() != 1 || got.Host.FailedInARow() != 1 {
		t.Errorf("the peer has %+v", got)
	}
}

func TestStarvedBeaconCountsNoTimeout(t *testing.T) {
	b, _ := fakeNetwork(Options{Node: "a"}, failing(os.ErrDeadlineExceeded))
	b.follow(onePeer)
	r := &round{causes: map[target]beacons.Cause{}}
	b.start(t.Context(), r, 1)
	b.conclude(r.causes, r.finish(time.Now().Add(-2*stall)))
	if got := b.follow(onePeer); !got.Starved || got.Peers[0].Pod.Tries != 0 {
		t.Errorf("the report is %+v", got)
	}
}

func TestFrozenPeerStaysSilentOnceItsQueueIsFull(t *testing.T) {
	for silences, want := range map[int]beacons.Cause{1: beacons.Timeout, frozenAfter: beacons.Silent} {
		b := New(Options{Node: "a"})
		b.follow(onePeer)
		for _, cause := range append(slices.Repeat([]beacons.Cause{beacons.Silent}, silences), slices.Repeat([]beacons.Cause{beacons.Timeout}, 20)...) {
			b.conclude(map[target]beacons.Cause{podOf(onePeer.Peers[0]): cause}, false)
		}
		if got := b.follow(onePeer).Peers[0].Pod.Cause; got != want {
			t.Errorf("after %d silences, timeouts have the cause %s, want %s", silences, got, want)
		}
	}
}

func TestServiceOutlivesABrokenBackend(t *testing.T) {
	plan := beacons.Plan{Node: "a", Service: netip.MustParseAddrPort("192.0.2.9:8481")}
	for broken, want := range map[int]beacons.Check{serviceTries - 1: passed, serviceTries: failed(beacons.Timeout)} {
		synctest.Test(t, func(t *testing.T) {
			b, _ := fakeNetwork(Options{Node: "a"}, func(ctx context.Context) (net.Conn, error) {
				broken--
				if broken >= 0 {
					return dropping(ctx)
				}
				return answering(answerWith(frameEcho))(ctx)
			})
			b.follow(plan)
			began := time.Now()
			b.makeRound(t.Context(), 1)
			if got := b.follow(plan).Service; got != want || time.Since(began) > beacons.Interval {
				t.Errorf("after %s the Service has %+v, want %+v", time.Since(began), got, want)
			}
		})
	}
}

func TestRateIsTheBeaconsOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, dialled := fakeNetwork(Options{Node: "a"}, failing(errConnRefused))
		ctx, stop := context.WithCancel(t.Context())
		go b.makeRounds(ctx)
		for range 1000 {
			b.follow(onePeer)
		}
		time.Sleep(time.Hour + time.Second)
		stop()
		synctest.Wait()
		if want := 2 * int(beacons.PlanLife/beacons.Interval); len(*dialled) != want {
			t.Errorf("1,000 plans and an hour of silence made %d connections, want %d", len(*dialled), want)
		}
	})
}

func TestGuardedAddressesAreNotDialled(t *testing.T) {
	for _, text := range []string{"169.254.1.1:8481", "[::ffff:169.254.1.1]:8481", "127.0.0.1:8481", "192.0.2.1:22"} {
		address := netip.MustParseAddrPort(text)
		plan := beacons.Plan{Node: "a", Service: address, Peers: []beacons.Peer{{Node: "b", Pod: address, Host: address}}}
		b, dialled := fakeNetwork(Options{Node: "a", APIServer: address}, failing(errConnRefused))
		b.follow(plan)
		play(t, b, 1)
		client := NewClient(token, probe.Guard{})
		client.dial = b.tries.dial
		_, err := client.Ask(t.Context(), address, plan)
		if got := b.follow(plan); len(*dialled) > 0 || got.Peers[0].Pod != failed(beacons.Guarded) || !errors.Is(err, beacons.ErrGuarded) {
			t.Errorf("%s: dialled %v, with the report %+v and the error %v", text, *dialled, got, err)
		}
	}
}

// recorder keeps all that is written to a connection.
type recorder struct {
	net.Conn

	sent *bytes.Buffer
}

func (r recorder) Write(p []byte) (int, error) { return io.MultiWriter(r.sent, r.Conn).Write(p) }

// send returns all that a beacon answers to some bytes.
func send(t *testing.T, address netip.AddrPort, request []byte) []byte {
	conn, err := net.DialTCP("tcp", nil, net.TCPAddrFromAddrPort(address))
	check(t, err)
	defer conn.Close()
	_, _ = conn.Write(request) // the beacon may hang up first
	_ = conn.CloseWrite()
	answer, _ := io.ReadAll(conn)
	return answer
}

func TestOnlyAHolderOfTheTokenGivesAPlan(t *testing.T) {
	b, address := start(t, Options{Node: "a"})
	following := func() string {
		b.mu.Lock()
		defer b.mu.Unlock()
		node := b.plan.Node
		b.plan = beacons.Plan{}
		return node
	}
	if _, err := newClient(t, "another").Ask(t.Context(), address, beacons.Plan{Node: "a"}); !errors.Is(err, beacons.ErrToken) || following() != "" {
		t.Errorf("another token gave %v", err)
	}
	if _, err := newClient(t, token).Ask(t.Context(), address, beacons.Plan{Node: "b"}); !errors.Is(err, beacons.ErrStranger) || following() != "" {
		t.Errorf("another node's plan gave %v", err)
	}

	var sent bytes.Buffer
	dialled := func() *session {
		conn, err := net.Dial("tcp", address.String())
		check(t, err)
		t.Cleanup(func() { conn.Close() })
		return &session{Conn: recorder{conn, &sent}, token: token}
	}
	_, err := exchange(dialled(), beacons.Plan{Node: "a"})
	if err != nil || following() != "a" || strings.Contains(sent.String(), token) {
		t.Errorf("the right token gave %v, and sent %q", err, &sent)
	}
	if answer := send(t, address, sent.Bytes()); following() != "" {
		t.Errorf("a recorded plan was followed again, and answered with %q", answer)
	}
	if _, err := exchange(dialled(), beacons.Plan{Node: "a", Peers: make([]beacons.Peer, beacons.MaxPeers+1)}); err == nil || following() != "" {
		t.Error("a plan with too many peers was followed")
	}
}

func TestStrangersGetNoMoreThanTheySent(t *testing.T) {
	_, address := start(t, Options{Node: strings.Repeat("n", smallEcho)})
	for name, c := range map[string]struct {
		request []byte
		answer  int
	}{
		"HTTP":             {[]byte("GET / HTTP/1.0\r\n\r\n"), 0},
		"a tiny echo":      {frame(frameEcho, 1), 4},
		"an echo too long": {frame(frameEcho, maxPayload+1), 0},
		"a short nonce":    {frame(frameOpen, 1), 0},
		"no session":       {frame(framePlan, 100), 0},
		"no signature":     {slices.Concat(frame(frameOpen, nonceBytes), frame(framePlan, 0)), 22},
	} {
		if got := len(send(t, address, c.request)); got != c.answer {
			t.Errorf("%s: %d bytes were answered with %d, want %d", name, len(c.request), got, c.answer)
		}
	}
}

// callers is a listener that opens no socket.
type callers struct {
	net.Listener

	waiting chan net.Conn
}

func (c callers) Accept() (net.Conn, error) {
	if conn, ok := <-c.waiting; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (c callers) Close() error {
	close(c.waiting)
	return nil
}

func TestACrowdIsHeldBackAndReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, listener := New(Options{Node: "a"}), callers{waiting: make(chan net.Conn)}
		go b.accept(t.Context(), listener)
		call := func(times int) {
			for range times {
				conn, _ := net.Pipe()
				listener.waiting <- conn
			}
		}
		call(beacons.MaxPeers)
		if b.follow(onePeer).Crowded {
			t.Error("its peers are taken for a crowd")
		}
		began := time.Now()
		call(5 * acceptRate)
		if got := b.follow(onePeer); !got.Crowded || time.Since(began) < 4*time.Second {
			t.Errorf("a crowd was served in %s, with the report %+v", time.Since(began), got)
		}
		time.Sleep(crowdedFor + time.Second)
		if b.follow(onePeer).Crowded {
			t.Error("the crowd is reported after it has gone")
		}
	})
}

func TestLongestPlanAndReportFit(t *testing.T) {
	name, address := strings.Repeat("n", smallEcho), netip.MustParseAddrPort("[2001:db8:ffff:ffff:ffff:ffff:ffff:ffff]:65535")
	worst := beacons.Check{Tries: beacons.Window, Failures: 1<<beacons.Window - 1, Cause: beacons.ServerFailure}
	plan := beacons.Plan{Node: name, Service: address, Peers: slices.Repeat([]beacons.Peer{{Node: name, Pod: address, Host: address}}, beacons.MaxPeers)}
	b, at := start(t, Options{Node: name})
	b.follow(plan)
	for t := range b.results {
		b.results[t] = worst
	}
	if got, err := newClient(t, token).Ask(t.Context(), at, plan); err != nil || got.Peers[beacons.MaxPeers-1].Host != worst {
		t.Errorf("asking gave %v", err)
	}
}

func TestClientKeepsItsConnectionAndReplacesABrokenOne(t *testing.T) {
	_, address := start(t, Options{Node: "a"})
	client := newClient(t, token)
	var conns []net.Conn
	dial := client.dial
	client.dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		conns = append(conns, conn)
		return conn, err
	}
	for i := range 6 {
		if i == 3 {
			conns[0].Close()
		}
		_, err := client.Ask(t.Context(), address, beacons.Plan{Node: "a"})
		check(t, err)
	}
	if len(conns) != 2 {
		t.Errorf("it dialled %d times", len(conns))
	}
}

func TestClientSaysWhyThereIsNoReport(t *testing.T) {
	for want, dial := range map[error]func(context.Context) (net.Conn, error){
		beacons.ErrNotListening:  failing(errConnRefused),
		beacons.ErrSilent:        answering(func(net.Conn) {}),
		beacons.ErrStranger:      answering(func(conn net.Conn) { conn.Close() }),
		context.DeadlineExceeded: dropping,
	} {
		synctest.Test(t, func(t *testing.T) {
			client := NewClient(token, probe.Guard{})
			client.dial = func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) }
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			if _, err := client.Ask(ctx, onePeer.Peers[0].Pod, onePeer); !errors.Is(err, want) {
				t.Errorf("the error is %v, want %v", err, want)
			}
		})
	}
}

func TestClientSignsNothingAfterALongNonce(t *testing.T) {
	client, sent := NewClient(token, probe.Guard{}), make(chan error, 1)
	client.dial = func(ctx context.Context, _, _ string) (net.Conn, error) {
		return answering(func(conn net.Conn) {
			defer conn.Close()
			_, _, _ = readFrame(conn, frameOpen)
			_ = writeFrame(conn, frameOpen, make([]byte, 2*nonceBytes))
			_, _, err := readFrame(conn, framePlan)
			sent <- err
		})(ctx)
	}
	_, err := client.Ask(t.Context(), onePeer.Peers[0].Pod, onePeer)
	if read := <-sent; !errors.Is(err, beacons.ErrStranger) || read == nil {
		t.Errorf("asking gave %v, and reading a plan gave %v", err, read)
	}
}

func TestResolversAnswer(t *testing.T) {
	for code, want := range map[dnsmessage.RCode]beacons.Cause{
		dnsmessage.RCodeSuccess:       beacons.Passed,
		dnsmessage.RCodeNameError:     beacons.Passed,
		dnsmessage.RCodeServerFailure: beacons.ServerFailure,
		dnsmessage.RCodeRefused:       beacons.ServerFailure,
	} {
		var queries atomic.Int32
		b, _ := start(t, Options{})
		if got := b.tries.dns(t.Context(), resolver(t, code, &queries)); got != want || queries.Load() != 1 {
			t.Errorf("%s gave %q after %d queries", code, got, queries.Load())
		}
	}
}

func TestParseResolver(t *testing.T) {
	for conf, want := range map[string]string{
		"search shop.svc.corp.test svc.corp.test. corp.test\nnameserver 192.0.2.10\nnameserver 192.0.2.11\n": "192.0.2.10:53 corp.test",
		"# nameserver 192.0.2.1\r\nnameserver\t2001:db8::a\r\n":                                              "[2001:db8::a]:53 cluster.local",
		"nameserver\n": "invalid AddrPort cluster.local",
	} {
		if r := ParseResolver(conf); r.Address.String()+" "+r.Domain != want {
			t.Errorf("%q gave %v, want %s", conf, r, want)
		}
	}
}
