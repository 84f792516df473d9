package watch

import (
	"cmp"
	"maps"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/adapters/kube"
	"github.com/rollcall/rollcall/internal/producers/projection"
)

// leaseClock turns listings of node Leases into fresh or stale. It times them on
// this process's monotonic clock, since a kubelet's may be wrong.
type leaseClock struct {
	serverNow func() time.Time
	wasFresh  func(node string) bool

	leases   map[string]renewal // by node
	listings int
}

// renewal is the last that was seen of one Lease.
type renewal struct {
	renewed int64     // as the kubelet wrote it; only ever compared
	expires time.Time // zero once stale
	listing int       // the last that had it
}

func (r renewal) fresh() bool { return !r.expires.IsZero() }

// observe takes in a listing, and reports whether any Lease has come, gone or
// changed its state. A Lease is stale only if the listing was asked for after it
// expired, so a slow API server makes none look so.
func (c *leaseClock) observe(listing []kube.Lease, asked time.Time) (changed bool) {
	if c.leases == nil {
		c.leases = make(map[string]renewal, len(listing))
	}
	c.listings++
	now, serverNow := time.Now(), c.serverNow()
	for _, lease := range listing {
		if lease.Renewed.IsZero() {
			continue
		}
		old, seen := c.leases[lease.Name]
		r := old
		if renewed := lease.Renewed.UnixMicro(); !seen || renewed != old.renewed {
			r = renewal{renewed: renewed, expires: now.Add(c.timeLeft(lease, serverNow, seen))}
		}
		if !r.expires.After(asked) {
			r.expires = time.Time{}
		}
		r.listing = c.listings
		c.leases[lease.Name] = r
		changed = changed || !seen || r.fresh() != old.fresh()
	}
	known := len(c.leases)
	maps.DeleteFunc(c.leases, func(_ string, r renewal) bool { return r.listing != c.listings })
	return changed || len(c.leases) < known
}

// timeLeft returns how much longer a renewal holds. seen says that an earlier one was seen.
func (c *leaseClock) timeLeft(lease kube.Lease, serverNow time.Time, seen bool) time.Duration {
	duration := cmp.Or(lease.Duration, 40*time.Second)
	left := duration - max(0, serverNow.Sub(cmp.Or(lease.Written, lease.Renewed)))
	switch {
	case seen:
		// The age may be by a wrong clock, so leave time for the next renewal.
		return max(left, duration/3)
	case left < duration/2 && c.wasFresh(lease.Name):
		// After an outage of the API server every Lease is overdue, and kubelets
		// need a moment to renew.
		return duration / 2
	}
	return left
}

// firstExpiry returns when the first Lease expires unless it is renewed, or limit if that is sooner.
func (c *leaseClock) firstExpiry(limit time.Time) time.Time {
	for _, r := range c.leases {
		if r.fresh() && r.expires.Before(limit) {
			limit = r.expires
		}
	}
	return limit
}

func (c *leaseClock) items() []projection.Item {
	items := make([]projection.Item, 0, len(c.leases))
	for node, r := range c.leases {
		state := events.LeaseStale
		if r.fresh() {
			state = events.LeaseFresh
		}
		items = append(items, projection.LeaseItem(node, state))
	}
	return items
}
