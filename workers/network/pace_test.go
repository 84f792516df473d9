package network

import (
	"testing"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/ports/beacons"
	"github.com/rollcall/rollcall/internal/sim/fabric"
)

func TestRoundsAreFewerWhileNothingChanges(t *testing.T) {
	const size = 6
	for name, c := range map[string]struct {
		change func(*rig)
		asks   int64
	}{
		"all is well": {func(*rig) {}, 10 * size},
		"a node is not Ready": {func(r *rig) {
			r.edit("n1", func(n *events.Node) { n.Ready = events.StatusUnknown })
		}, 10 * (size - 1)},
		"no beacon answers":  {func(r *rig) { r.network.Set(fabric.Conditions{WorkerCutOff: true}) }, 10 * size},
		"a node is at fault": {func(r *rig) { r.network.Break("n1", fabric.DropsDNS) }, 30 * size},
		"DNS is down":        {func(r *rig) { r.network.Set(fabric.Conditions{DNSDown: true}) }, 30 * size},
	} {
		t.Run(name, func(t *testing.T) {
			onCluster(t, size, func(r *rig) {
				c.change(r)
				r.Advance(5 * time.Minute)
				r.asked.Store(0)
				r.Advance(time.Minute)
				if got := r.asked.Load(); got != c.asks {
					t.Errorf("%d requests in a minute, want %d", got, c.asks)
				}
			})
		})
	}
}

func TestAFaultIsNamedAsSoonWheneverItBegins(t *testing.T) {
	// The misses, a round to hear of the last, and one to bear it out.
	const latest = (failAfter + 2) * beacons.Interval
	for offset := time.Duration(0); offset < failAfter*beacons.Interval; offset += beacons.Interval / 4 {
		onCluster(t, 6, func(r *rig) {
			r.Advance(offset)
			r.network.Break("n1", fabric.DropsDNS)
			r.Advance(latest)
			r.wantSaid("n1 dns NodeDNSFailing")
		})
		onCluster(t, 5, func(r *rig) {
			r.Advance(offset)
			r.network.Set(fabric.Conditions{Cut: between(nameOf, "n1", "n2")})
			r.Advance(deadline - time.Second) // a real try takes a second to time out
			r.wantSaid("warning PathsFailing")
		})
	}
}
