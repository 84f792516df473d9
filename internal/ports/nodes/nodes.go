// Package nodes holds what the nodeprobe worker shares with the adapters that
// reach nodes, and with the reports that ask it about one.
package nodes

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/rollcall/rollcall/events"
)

var (
	// ErrRefused means that the host is up and nothing serves the port.
	ErrRefused = errors.New("connection refused")
	// ErrSilent means a timeout, or no route.
	ErrSilent = errors.New("no answer")
	// ErrNotSent means that the fault is on the prober's side.
	ErrNotSent = errors.New("probe not sent")
	// ErrStarved is an [ErrNotSent]: the prober got too little processor time to
	// tell whether an answer came.
	ErrStarved = fmt.Errorf("%w: the prober is too short of CPU to wait for an answer; give it more, or run more replicas", ErrNotSent)
)

// Network reaches one cluster's nodes.
type Network interface {
	// Allow returns why an address may not be dialled, or nil.
	Allow(netip.AddrPort) error
	// Link returns a link without dialling. closed, unless nil, is called when
	// the peer closes a connection that was being kept.
	Link(endpoint Endpoint, closed func()) Link
	// Shortage says, in a sentence, what keeps the network from holding a
	// connection to every node. It is empty if nothing does.
	Shortage() string
}

// Endpoint is one port of one node.
type Endpoint struct {
	Node string
	Addr netip.AddrPort
	TLS  bool
	// ConnectOnly makes Get connect and send nothing, as a TCP health check does.
	ConnectOnly bool
	// Kubelet says that the port is the kubelet's, the only one that may be
	// shown a credential.
	Kubelet bool
}

// Link makes requests to one endpoint, over a connection that it may keep.
type Link interface {
	// Get makes a request within the network's timeout. It follows no redirect.
	Get(ctx context.Context, path string) (Reply, error)
	// Close drops the connection, if there is one. The next Get dials again.
	Close()
}

// Reply is an answer to a request.
type Reply struct {
	Status int
	Body   []byte
	// Date is the server's Date header, or zero.
	Date time.Time
	// Certificate is the server's. It is zero without TLS, and through the API server.
	Certificate
	// Authenticated says that the request carried a credential.
	Authenticated bool
	// Withheld says why it carried none, although there is one.
	Withheld string
}

// Certificate is what a handshake showed of a server's certificate.
type Certificate struct {
	CommonName          string
	DNSNames            []string
	NotBefore, NotAfter time.Time
	// SelfSigned says that the certificate is its own issuer.
	SelfSigned bool
	// Seen is when the handshake was made.
	Seen time.Time
}

// Agents reaches the agents that run on nodes.
type Agents interface {
	// Runtime asks a node's agent for the State and Message of its container
	// runtime. The agent answers at once, from its latest check. Any error is
	// taken for silence. Only nodes that have a runtime event are asked.
	Runtime(ctx context.Context, cluster, node string) (events.Runtime, error)
}

// ConditionWriter reads and sets rollcall's own Node conditions.
type ConditionWriter interface {
	// Conditions returns them by Node UID, in a map that is not nil.
	Conditions(ctx context.Context) (map[string][]events.Condition, error)
	// SetConditions sets these and leaves all others alone. It ignores Since,
	// and does nothing if the Node is gone or has another UID.
	SetConditions(ctx context.Context, name, uid string, conditions []events.Condition) error
}
