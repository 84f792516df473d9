// Package fabric simulates a cluster's network with a beacon on each node. It
// opens no socket: a beacon's rounds are worked out when it is next asked.
package fabric

import (
	"context"
	"math/rand/v2"
	"net/netip"
	"os"
	"sync"
	"time"

	"github.com/rollcall/rollcall/internal/ports/beacons"
)

// Fault is what is wrong with one node.
type Fault int

// Faults.
const (
	Well Fault = iota
	// BridgeDown cuts the node's pods off. Its host still answers.
	BridgeDown
	// DropsPeers drops all traffic with other nodes, and none with the worker.
	DropsPeers
	// DropsIncoming drops new connections to the node's pods, and DropsOutgoing those from them.
	DropsIncoming
	DropsOutgoing
	// NoServiceRules leaves every Service's address dead, that of DNS too.
	NoServiceRules
	// DropsDNS drops the node's own queries.
	DropsDNS
	// SmallMTU drops full-size packets.
	SmallMTU
	// Dead answers nobody.
	Dead
	// Starved keeps the beacon from running in time. The kernel still takes connections.
	Starved
	// Stopped has no beacon listening.
	Stopped
	// Crowded has a beacon whose queue of connections is full. The worker's is open already.
	Crowded
)

// Place is where a node is.
type Place struct{ Name, Zone, Pool string }

// Conditions are what is wrong with the network as a whole. The zero value is nothing.
type Conditions struct {
	// Loss is the chance that any one try fails.
	Loss float64
	// Cut says which connections fail, to pods and to hosts. It may be nil.
	Cut func(from, to Place) bool
	// DropsLarge says where full-size packets are lost. It may be nil.
	DropsLarge func(from, to Place) bool
	// DNSOn names the nodes of the DNS pods. With none, DNS depends on no node.
	DNSOn []string
	// DNSDown and ServicesDown hold on every node.
	DNSDown, ServicesDown bool
	// WorkerCutOff keeps the worker from every beacon.
	WorkerCutOff bool
}

// Network is a [beacons.Asker]. The same seed and times give the same reports.
type Network struct {
	now func() time.Time

	mu         sync.Mutex
	seeds      *rand.Rand
	conditions Conditions
	nodes      []*node
	byName     map[string]*node
	byAddress  map[netip.Addr]*node
}

// New returns a network with no nodes, whose time is that of now.
func New(seed uint64, now func() time.Time) *Network {
	return &Network{now: now, seeds: rand.New(rand.NewPCG(seed, 0)), byName: map[string]*node{}, byAddress: map[netip.Addr]*node{}}
}

// Start starts a beacon at an address, in place of any that the node had.
func (w *Network) Start(place Place, address netip.Addr) {
	w.mu.Lock()
	defer w.mu.Unlock()
	n := w.byName[place.Name]
	if n == nil {
		n = &node{Place: place, luck: rand.New(rand.NewPCG(w.seeds.Uint64(), 0))}
		w.nodes, w.byName[place.Name] = append(w.nodes, n), n
	} else {
		w.catchUp()
		delete(w.byAddress, n.address)
	}
	n.beacon = beacon{address: address, nextRound: w.now().Add(time.Duration(n.luck.Int64N(int64(beacons.Interval))))}
	w.byAddress[address] = n
}

// Break gives a node a fault from now on. [Well] mends it.
func (w *Network) Break(name string, fault Fault) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.catchUp()
	w.byName[name].fault = fault
}

// Set replaces the conditions from now on.
func (w *Network) Set(conditions Conditions) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.catchUp()
	w.conditions = conditions
}

// Tries returns how many checks a node's beacon has made.
func (w *Network) Tries(name string) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.catchUp()
	return w.byName[name].tries
}

func (w *Network) catchUp() {
	now := w.now()
	for _, n := range w.nodes {
		w.makeRounds(n, now)
	}
}

// Ask implements [beacons.Asker]. What would time out fails at once.
func (w *Network) Ask(_ context.Context, address netip.AddrPort, plan beacons.Plan) (beacons.Report, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	n := w.byAddress[address.Addr()]
	switch {
	case n == nil, w.conditions.WorkerCutOff, n.fault == Dead, n.fault == BridgeDown:
		return beacons.Report{}, os.ErrDeadlineExceeded
	case n.fault == Stopped:
		return beacons.Report{}, beacons.ErrNotListening
	case n.Name != plan.Node:
		return beacons.Report{}, beacons.ErrStranger
	}
	now := w.now()
	w.makeRounds(n, now)
	return n.follow(plan, now), nil
}
