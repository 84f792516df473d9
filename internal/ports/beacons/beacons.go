// Package beacons holds what a beacon and the network worker say to each other.
// The worker sends a [Plan], and gets a [Report] in return.
package beacons

import (
	"context"
	"errors"
	"net/netip"
	"time"
)

const (
	// Port is where a beacon listens, on TCP.
	Port = 8481
	// HostPort is the port to try on a peer's host. It is kube-proxy's health
	// port, which unlike the kubelet's logs nothing of a connection that closes
	// at once. A refusal passes too, so nothing need listen there.
	HostPort = 10256
	// MaxPeers limits the peers in a plan.
	MaxPeers = 32
	// Interval is the time between a beacon's rounds of checks. No plan changes it.
	Interval = 2 * time.Second
	// PlanLife is how long a beacon follows a plan that nobody has repeated. It
	// then forgets its results, and sends nothing until the next plan.
	PlanLife = time.Minute
)

// Asker asks beacons. It is safe for concurrent use.
type Asker interface {
	// Ask hands a plan to the beacon at an address, and returns its results so
	// far. It takes as long as ctx allows. An error that is none of this
	// package's means that the beacon was not reached.
	Ask(ctx context.Context, beacon netip.AddrPort, plan Plan) (Report, error)
}

// Why a beacon gave no report, other than a network that lost the request.
var (
	// ErrGuarded means that the address guard forbids the beacon's address.
	ErrGuarded = errors.New("the address may not be dialled")
	// ErrNotListening means that the connection was refused.
	ErrNotListening = errors.New("nothing listens at the beacon's address")
	// ErrSilent means that the connection was made, and no answer came in time.
	ErrSilent = errors.New("the beacon took the connection and did not answer")
	// ErrToken means that the two sides hold different tokens.
	ErrToken = errors.New("the beacon holds another token")
	// ErrStranger means that something other than that node's beacon answered.
	ErrStranger = errors.New("something else answers at the beacon's address")
)

// Plan is what one beacon is to try. It replaces the plan before it. The results
// for a peer or a Service last for as long as its addresses stay the same.
type Plan struct {
	// Node is the node whose beacon is meant. Any other ignores the plan,
	// so a plan with no node only asks whose beacon is there.
	Node  string `json:"node"`
	Peers []Peer `json:"peers,omitempty"`
	// Service is the address of the beacons' Service. Zero means not to try it.
	Service netip.AddrPort `json:"service,omitzero"`
}

// Peer is another node. An address that is zero is not tried.
type Peer struct {
	Node string `json:"node"`
	// Pod is the address of the node's beacon.
	Pod netip.AddrPort `json:"pod,omitzero"`
	// Host is the node's own address, with [HostPort].
	Host netip.AddrPort `json:"host,omitzero"`
}

// Report is what one beacon has found.
type Report struct {
	// Node is the node that the beacon runs on.
	Node string `json:"node"`
	// Starved says that the beacon was lately kept from running. It does not count
	// what fails at such a time, so its results may be old.
	Starved bool `json:"starved,omitempty"`
	// Crowded says that it lately had more callers than it serves. The kernel then
	// drops new connections, those of its peers too.
	Crowded bool `json:"crowded,omitempty"`
	// Peers are in the order of the plan.
	Peers []PeerReport `json:"peers,omitempty"`
	// Service is an exchange with any beacon through their Service. One try is up
	// to four connections, so that a broken node behind it does not fail it.
	Service Check `json:"service,omitzero"`
	// APIServer is a connection to the API server's Service. While it, Service
	// and DNS pass, it is tried only in every fifth round.
	APIServer Check `json:"apiServer,omitzero"`
	// DNS is one query to the pod's first resolver, with no retry.
	DNS Check `json:"dns,omitzero"`
}

// PeerReport is what a beacon has found of one peer.
type PeerReport struct {
	Node string `json:"node"`
	// Pod is a small exchange with the peer's beacon, on a new connection.
	Pod Check `json:"pod,omitzero"`
	// Large is a full-size packet each way. It is tried only when Pod has passed.
	Large Check `json:"large,omitzero"`
	// Host is a connection to the peer's host, which passes if it is made or
	// refused. While it and Pod pass, it is tried only in every fifth round.
	Host Check `json:"host,omitzero"`
}
