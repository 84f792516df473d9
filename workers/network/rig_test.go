package network

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/pool/workertest"
	"github.com/rollcall/rollcall/internal/ports/beacons"
	"github.com/rollcall/rollcall/internal/sim/fabric"
	"github.com/rollcall/rollcall/workers"
)

// deadline is how soon a fault must be named.
const deadline = 15 * time.Second

var where = events.Beacons{Namespace: "rollcall", Service: "127.96.0.1:8481"}

// rig is the worker on a simulated network. Its nodes are n0, n1 and so on, in
// the zones a, b and c by turns. Every fourth is in the pool gpu, and the rest in web.
type rig struct {
	*workertest.Harness
	t       *testing.T
	network *fabric.Network
	beacons int
	asked   atomic.Int64
}

// Ask counts the worker's requests.
func (r *rig) Ask(ctx context.Context, beacon netip.AddrPort, plan beacons.Plan) (beacons.Report, error) {
	r.asked.Add(1)
	return r.network.Ask(ctx, beacon, plan)
}

// onCluster runs a scenario on nodes that have long been well.
func onCluster(t *testing.T, size int, scenario func(*rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, network: fabric.New(1, time.Now)}
		r.Harness = workertest.New(t, New(func(string) Config { return Config{Beacons: r} }))
		r.Sync(events.KindNode, events.KindService, events.KindCluster)
		r.Put(events.Self, events.Cluster{Beacons: &where})
		for i := range size {
			r.join(i, time.Now().Add(-time.Hour))
		}
		r.Advance(40 * time.Second)
		r.Published()
		scenario(r)
	})
}

func placeOf(i int) fabric.Place {
	return fabric.Place{Name: fmt.Sprint("n", i), Zone: string(rune('a' + i%3)), Pool: []string{"gpu", "web", "web", "web"}[i%4]}
}

func loopback(block byte, i int) netip.Addr {
	return netip.AddrFrom4([4]byte{127, block, byte(i >> 8), byte(i)})
}

func (r *rig) join(i int, created time.Time) {
	place := placeOf(i)
	r.Put(place.Name, events.Node{
		UID: place.Name, Zone: place.Zone, Pool: place.Pool, Created: created, Ready: events.StatusTrue,
		Addresses: []events.Address{{Type: "InternalIP", Address: loopback(1, i).String()}},
		Beacon:    r.startBeacon(i, created),
	})
}

// startBeacon starts one at a new address, and returns its pod.
func (r *rig) startBeacon(i int, created time.Time) *events.Beacon {
	r.beacons++
	address := loopback(2, r.beacons)
	r.network.Start(placeOf(i), address)
	return &events.Beacon{Pod: fmt.Sprint("beacon-", r.beacons), Created: created, Image: "v1", IP: address.String(), Ready: true}
}

func (r *rig) edit(name string, change func(*events.Node)) {
	n := *workers.Get[events.Node](r.View, name).Value
	if n.Beacon != nil {
		n.Beacon = new(*n.Beacon)
	}
	change(&n)
	r.Put(name, n)
}

func (r *rig) setBeacon(name string, beacon *events.Beacon) {
	r.edit(name, func(n *events.Node) { n.Beacon = beacon })
}

func creating(image string) *events.Beacon {
	return &events.Beacon{Pod: "new", Created: time.Now(), Image: image, Waiting: beacons.WaitingCreating}
}

// readEvents has the cluster's watcher say that it reads the kubelets' Events.
func (r *rig) readEvents() {
	listed := where
	listed.EventsListed = true
	r.Put(events.Self, events.Cluster{Beacons: &listed})
}

func (r *rig) setWaiting(name, waiting string) {
	r.edit(name, func(n *events.Node) { n.Beacon.Waiting = waiting })
}

func (r *rig) reach(name string) events.Reach {
	r.t.Helper()
	reach := workers.Get[events.Reach](r.View, name).Value
	if reach == nil {
		r.t.Fatalf("%s has no reach", name)
	}
	return *reach
}

func (r *rig) wantReason(name string, outcome events.Outcome, reason string) {
	r.t.Helper()
	if got := r.reach(name); got.Outcome != outcome || got.Reason != reason {
		r.t.Errorf("%s is %s (%s), want %s (%s)", name, got.Outcome, got.Reason, outcome, reason)
	}
}

func (r *rig) wantAll(outcome events.Outcome, reason string) {
	r.t.Helper()
	for _, n := range r.View.List(events.KindNode) {
		r.wantReason(n.Name, outcome, reason)
	}
}

// wantSaid compares every blame and finding that was published since the last
// call, however briefly: "node layer reason", or "severity reason".
func (r *rig) wantSaid(want ...string) {
	r.t.Helper()
	said := map[string]bool{}
	for _, event := range r.Published() {
		if reach, ok := event.Data.(events.Reach); ok && reach.Outcome == events.OutcomeFail {
			said[fmt.Sprint(event.Name, " ", reach.Layer, " ", reach.Reason)] = true
		}
		for _, f := range event.Findings() {
			said[fmt.Sprint(f.Severity, " ", f.Reason)] = true
		}
	}
	slices.Sort(want)
	if got := slices.Sorted(maps.Keys(said)); !slices.Equal(got, want) {
		r.t.Errorf("published %q, want %q", got, want)
	}
}

func (r *rig) findings() []events.Finding {
	return workers.Get[events.Mesh](r.View, events.Self).Value.Findings
}

func (r *rig) wantNoWrites(d time.Duration) {
	r.t.Helper()
	r.Published()
	r.Advance(d)
	if written := r.Published(); len(written) > 0 {
		r.t.Errorf("%d writes, the first %s: %+v", len(written), written[0].Ref, written[0].Data)
	}
}

// wantRecovery mends the network, and checks that no other blame comes of that.
func (r *rig) wantRecovery(mend func(), lingering ...string) {
	r.t.Helper()
	mend()
	r.Advance(deadline)
	for _, event := range r.Published() {
		if reach, ok := event.Data.(events.Reach); ok && reach.Outcome == events.OutcomeFail {
			if said := fmt.Sprint(event.Name, " ", reach.Layer, " ", reach.Reason); !slices.Contains(lingering, said) {
				r.t.Errorf("the recovery published %q", said)
			}
		}
	}
	r.wantAll(events.OutcomePass, "Reachable")
	if open := r.findings(); len(open) > 0 {
		r.t.Errorf("still open: %+v", open)
	}
}

// between returns a cut of both directions.
func between(of func(fabric.Place) string, a, b string) func(from, to fabric.Place) bool {
	return func(from, to fabric.Place) bool { return of(from) == a && of(to) == b || of(from) == b && of(to) == a }
}

func nameOf(p fabric.Place) string  { return p.Name }
func zoneOf(p fabric.Place) string  { return p.Zone }
func poolOf(p fabric.Place) string  { return p.Pool }
func always(_, _ fabric.Place) bool { return true }
