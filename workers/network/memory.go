package network

import (
	"net/netip"
	"slices"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/ports/beacons"
	"github.com/rollcall/rollcall/internal/ports/nodes"
	"github.com/rollcall/rollcall/workers"
)

const (
	// nodeGrace is how long a node that has just started may take to get its routes.
	nodeGrace = 2 * time.Minute
	// beaconGrace is how long a new beacon's address may take to be let through.
	beaconGrace = 20 * time.Second
	// sandboxWait is how long a beacon may go without an address while no Event tells of
	// a pull or a failure. That is how a CNI that hangs looks, and for a while a slow node.
	sandboxWait = time.Minute
	// Where no Events are read, a beacon may go without an address for addressWait on a
	// node that has the image, and otherwise for pullWait. A kubelet reports a pod's
	// address only after it has pulled the image.
	addressWait = 30 * time.Second
	pullWait    = 5 * time.Minute
	// placeKept is how long a node keeps its peers and observers while it has no
	// beacon, so that a rollout changes nobody's list.
	placeKept = 2 * time.Minute
)

// memory is what the worker keeps of one boot of one node between rounds.
type memory struct {
	uid, bootID string
	// address and image are those of the last beacon that ran, and lastRan is when.
	address netip.AddrPort
	image   string
	lastRan time.Time
	// lastNotCreating is when the kubelet was last seen not to be making the beacon's
	// sandbox: the pod was not scheduled yet, say, or its image was being pulled.
	lastNotCreating time.Time
	// graceEnds is when the node's failures begin to count. Its first clean round zeroes it.
	graceEnds time.Time
	// bootEnds is the part of that grace which the node has for its own start.
	bootEnds time.Time
	// undecided holds since when nothing certain is known of the path to a peer.
	undecided map[string]time.Time

	standing
}

// newMemory takes up where the published result, which may be nil, left off.
func newMemory(n *events.Node, published *events.Reach, now time.Time) *memory {
	m := &memory{uid: n.UID, bootID: n.BootID}
	if published != nil && published.Describes(n) {
		m.settled = conclusion{outcome: published.Outcome, layer: published.Layer, reason: published.Reason, message: published.Message}
		m.since = published.Since
	}
	switch {
	case published != nil && !published.Describes(n):
		m.excuseBoot(now)
	case published == nil || published.Outcome == events.OutcomeUnknown:
		m.excuseBoot(notAfter(readySince(n), now))
	}
	if n.Beacon != nil {
		m.excuse(notAfter(n.Beacon.Created, now), beaconGrace)
	}
	return m
}

// excuse makes the node's grace last at least so long from a moment.
func (m *memory) excuse(from time.Time, grace time.Duration) {
	m.graceEnds = later(m.graceEnds, from.Add(grace))
}

// excuseBoot gives the grace of a node that started at a moment.
func (m *memory) excuseBoot(from time.Time) {
	m.excuse(from, nodeGrace)
	m.bootEnds = later(m.bootEnds, from.Add(nodeGrace))
}

// readNodes returns the valid nodes, sorted by name, and forgets all others.
func (w *worker) readNodes(where *events.Beacons, now time.Time) []*node {
	objects := workers.List[events.Node](w.View)
	all, memories := make([]*node, 0, len(objects)), make(map[string]*memory, len(objects))
	for _, object := range objects {
		n, m := object.Value, w.memories[object.Name]
		if n == nil {
			continue
		}
		if m == nil || m.uid != n.UID || m.bootID != n.BootID {
			m = newMemory(n, workers.Get[events.Reach](w.View, object.Name).Value, now)
		}
		memories[object.Name] = m
		observed := m.observe(object.Name, n, where, now)
		observed.index = len(all)
		all = append(all, observed)
	}
	w.memories = memories
	return all
}

// observe notes how a Node stands now, and returns what a round needs to know of it.
func (m *memory) observe(name string, object *events.Node, where *events.Beacons, now time.Time) *node {
	n := &node{place: place{name, [...]string{byZone: object.Zone, byPool: object.Pool}}, cordoned: object.Unschedulable}
	n.address, n.absent = findBeacon(object, where.Unlisted == "")
	switch {
	case n.absent == nodeNotReady:
		m.excuseBoot(now)
	case !n.expected(), m.address.IsValid() && m.address != n.address:
		m.excuse(now, beaconGrace)
	}
	if !beingCreated(object.Beacon) {
		m.lastNotCreating = now
	}
	// A pull begins only once the pod has its address, which its status does not show yet.
	m.addressed = n.absent == beaconPulling || object.Beacon != nil && object.Beacon.IP != ""
	if n.expected() {
		n.ready, n.host = object.Beacon.Ready, hostAddress(object, n.address.Addr())
		m.address, m.image, m.lastRan = n.address, object.Beacon.Image, now
	}
	n.member = n.expected() || n.absent.noEvidence && now.Sub(m.lastRan) < placeKept
	n.stuck = n.absent == beaconStarting && m.getsNoAddress(object, where.EventsListed, now)
	n.starting = now.Before(m.graceEnds)
	return n
}

// findBeacon returns the address of a node's beacon, or why it is not to be asked.
func findBeacon(n *events.Node, listed bool) (netip.AddrPort, conclusion) {
	var none netip.AddrPort
	switch {
	case n.NoProbe:
		return none, nodeFromFile
	case nodes.Leaving(n):
		return none, nodeLeaving
	case n.Ready != events.StatusTrue:
		return none, nodeNotReady
	case !listed:
		return none, beaconsUnlisted
	case n.Beacon == nil:
		return none, noBeacon
	}
	switch n.Beacon.Waiting {
	case "", "CrashLoopBackOff":
		// A pod that keeps crashing keeps its address, and a broken network may be what fails its probes.
	case beacons.WaitingCreating, beacons.WaitingNoSandbox:
		return none, beaconStarting
	case beacons.WaitingPulling:
		return none, beaconPulling
	default:
		return none, untested("BeaconNotRunning", "The node's beacon does not run: "+excerpt(n.Beacon.Waiting)+".")
	}
	address, err := netip.ParseAddr(n.Beacon.IP)
	if err != nil || n.Beacon.Deleting {
		return none, beaconStarting
	}
	return netip.AddrPortFrom(address.Unmap(), beacons.Port), conclusion{}
}

// getsNoAddress reports whether the kubelet has taken up the beacon, and has failed
// to give it an address, or should have given it one by now.
func (m *memory) getsNoAddress(n *events.Node, eventsListed bool, now time.Time) bool {
	waited := min(now.Sub(n.Beacon.Created), now.Sub(readySince(n)), now.Sub(m.lastNotCreating))
	switch {
	case !beingCreated(n.Beacon) || n.Beacon.IP != "" || n.Beacon.Deleting:
		return false
	case m.settled == beaconCannotStart:
		return true
	case now.Before(m.bootEnds): // its CNI may be starting too
		return false
	case n.Beacon.Waiting == beacons.WaitingNoSandbox:
		return true
	case eventsListed:
		return waited >= sandboxWait
	}
	hasImage := !m.lastRan.IsZero() && m.image == n.Beacon.Image
	return waited >= pullWait || hasImage && min(waited, now.Sub(m.lastRan)) >= addressWait
}

// beingCreated reports whether the kubelet is making the sandbox of a beacon, which may be nil.
func beingCreated(b *events.Beacon) bool {
	return b != nil && (b.Waiting == beacons.WaitingCreating || b.Waiting == beacons.WaitingNoSandbox)
}

// hostAddress returns the node's own address in the family of its pods', or zero.
func hostAddress(n *events.Node, pod netip.Addr) netip.AddrPort {
	for _, a := range n.Addresses {
		if address, err := netip.ParseAddr(a.Address); err == nil && a.Type == "InternalIP" && address.Unmap().Is4() == pod.Is4() {
			return netip.AddrPortFrom(address.Unmap(), beacons.HostPort)
		}
	}
	return netip.AddrPort{}
}

// readySince returns when the node last became Ready, or else was created.
func readySince(n *events.Node) time.Time {
	if i := slices.IndexFunc(n.Conditions, func(c events.Condition) bool { return c.Type == "Ready" }); i >= 0 {
		return later(n.Created, n.Conditions[i].Since)
	}
	return n.Created
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// notAfter limits a time that is by another machine's clock.
func notAfter(t, limit time.Time) time.Time {
	if t.After(limit) {
		return limit
	}
	return t
}
