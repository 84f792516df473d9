package probe

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/rollcall/rollcall/internal/ports/nodes"
)

// relayed are the only paths asked through the API server, which shows a
// kubelet its own credential: with that, a GET can run commands.
var relayed = []string{"/", "/healthz", "/livez", "/readyz"}

// nodeName keeps a name from adding a port or a path to the proxy's URL.
var nodeName = regexp.MustCompile(`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`)

// Relay is a [nodes.Network] that asks through the API server's node proxy.
// The API server picks the address; the guard still decides who is asked.
type Relay struct {
	Guard
	dialer  *Dialer
	cluster string
	timeout time.Duration
	client  http.Client
	server  *url.URL
	// inFlight keeps a large cluster within one HTTP/2 connection or two.
	inFlight *semaphore.Weighted
}

// Via returns the network that reaches d's nodes through an API server, with a
// transport that authenticates to it.
func (d *Direct) Via(server *url.URL, transport http.RoundTripper) *Relay {
	return &Relay{
		Guard: d.Guard, dialer: d.Dialer, cluster: d.Cluster, timeout: cmp.Or(d.Timeout, DefaultTimeout),
		server: server, inFlight: semaphore.NewWeighted(200),
		client: http.Client{
			Transport:     transport,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}
}

// Shortage implements [nodes.Network].
func (*Relay) Shortage() string { return "" }

// Link implements [nodes.Network]. The connection to the node is the API
// server's, so its closing goes unseen.
func (r *Relay) Link(endpoint nodes.Endpoint, _ func()) nodes.Link {
	return &relayLink{r, endpoint, r.dialer.meter(r.cluster, endpoint)}
}

type relayLink struct {
	*Relay
	endpoint nodes.Endpoint
	meter    meter
}

func (*relayLink) Close() {}

func (l *relayLink) Get(ctx context.Context, path string) (nodes.Reply, error) {
	address, err := l.url(path)
	if err == nil {
		err = l.inFlight.Acquire(ctx, 1)
	}
	if err != nil {
		return nodes.Reply{}, fmt.Errorf("%w: %w", nodes.ErrNotSent, err)
	}
	defer l.inFlight.Release(1)

	start := time.Now()
	reply, err := l.dialer.stalls.patiently(l.timeout, func(limit time.Duration) (nodes.Reply, error) {
		return l.ask(ctx, address, limit)
	})
	if err != nil && ctx.Err() != nil {
		return reply, fmt.Errorf("%w: %w", nodes.ErrNotSent, ctx.Err())
	}
	l.meter.observe(start, err)
	return reply, err
}

// ask makes one request, and turns its error into one of the prober's.
func (l *relayLink) ask(ctx context.Context, address string, limit time.Duration) (nodes.Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	reply, err := l.get(ctx, address)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		err = l.silence()
	case err == nil:
		err = l.refusal(reply)
	case !errors.Is(err, errTooLarge):
		err = fmt.Errorf("%w: the API server cannot be reached", nodes.ErrNotSent)
	}
	return reply, err
}

func (l *relayLink) url(path string) (string, error) {
	target := l.endpoint.Node
	switch {
	case !nodeName.MatchString(target):
		return "", errors.New("the node's name is not one that Kubernetes allows")
	case l.endpoint.ConnectOnly:
		return "", errors.New("the API server relays only HTTP")
	case !slices.Contains(relayed, path):
		return "", fmt.Errorf("only %s are asked through the API server", strings.Join(relayed, " "))
	case l.endpoint.Kubelet:
	case l.endpoint.TLS:
		target = fmt.Sprintf("https:%s:%d", target, l.endpoint.Addr.Port())
	default:
		target = fmt.Sprintf("%s:%d", target, l.endpoint.Addr.Port())
	}
	return l.server.JoinPath("api/v1/nodes", target, "proxy", path).String(), l.Allow(l.endpoint.Addr)
}

func (l *relayLink) get(ctx context.Context, address string) (nodes.Reply, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nodes.Reply{}, err
	}
	request.Header.Set("User-Agent", userAgent)
	response, err := l.client.Do(request)
	if err != nil {
		return nodes.Reply{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes+1))
	if len(body) > maxReplyBytes {
		return nodes.Reply{}, errTooLarge
	}
	return nodes.Reply{Status: response.StatusCode, Body: body, Authenticated: true}, err
}

func (l *relayLink) silence() error {
	return fmt.Errorf("%w within %s through the API server", nodes.ErrSilent, l.timeout)
}

// refusal returns an error if reply is the API server's own, not the node's.
func (l *relayLink) refusal(reply nodes.Reply) error {
	var status struct{ Kind, Message string }
	if reply.Status == http.StatusOK {
		return nil
	}
	if reply.Status == http.StatusTooManyRequests {
		return fmt.Errorf("%w: the API server is throttling probes; raise --probe-interval", nodes.ErrNotSent)
	}
	_ = json.Unmarshal(reply.Body, &status) // a node's own reply need not be JSON
	if status.Kind != "Status" {
		return nil
	}
	_, cause, proxied := strings.Cut(status.Message, "error trying to reach service: ")
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(cause, phrase) })
	}
	switch {
	case says("connection refused"):
		return nodes.ErrRefused
	case says("timeout", "timed out", "deadline exceeded", "no route to host", "unreachable"):
		return l.silence()
	case proxied:
		return errors.New("the API server cannot talk to the node")
	case status.Message == "address not allowed":
		return fmt.Errorf("%w: the API server does not proxy to the node's address", nodes.ErrNotSent)
	case reply.Status == http.StatusForbidden:
		return fmt.Errorf("%w: the API server denies it; --probe-via apiserver needs get on nodes/proxy", nodes.ErrNotSent)
	}
	return fmt.Errorf("%w: the API server answers %d %s", nodes.ErrNotSent, reply.Status, http.StatusText(reply.Status))
}
