package lease

import (
	"context"
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/pool/roster"
)

// fleetLinger is how long a spoke goes on reading the fleet's heartbeats once its work is
// in its own hands. They say what was fresh until then, and whether there was a gap.
const fleetLinger = 2 * roster.FreshFor

// runAsSpoke follows the keys of the table's one cluster, and adds the fleet's heartbeats
// only while the claims call for them. Otherwise each heartbeat of the hub's watchers and
// probers would be sent to every pod of every spoke.
func (t *Table) runAsSpoke(ctx context.Context) error {
	for ctx.Err() == nil {
		if err := t.followOwn(ctx); err != nil || ctx.Err() != nil {
			return err
		}
		if err := t.followFleet(ctx, fleetLinger); err != nil {
			return err
		}
	}
	return nil
}

// followOwn reads only the cluster's keys, until they are not enough.
func (t *Table) followOwn(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	return t.follow(ctx, []string{clusterFilter(t.clusters[0])}, func(c *contents) {
		if !t.selfReliant(c) {
			c.partial = true
			stop()
		}
	})
}

// followFleet reads the fleet's heartbeats too, until they have not been needed for linger.
func (t *Table) followFleet(ctx context.Context, linger time.Duration) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	needed := time.Now()
	return t.follow(ctx, spokeFilters(t.clusters), func(c *contents) {
		if !t.selfReliant(c) || t.startingUp(c) {
			needed = time.Now()
		} else if time.Since(needed) >= linger {
			stop()
		}
	})
}

// selfReliant reports whether the spoke's roles were last worked on, if ever, by its own
// members alone, alive or dead. Every worker also needs to know who watches.
func (t *Table) selfReliant(c *contents) bool {
	inOwnHands := map[string]bool{} // by role
	for _, claim := range c.claims {
		if claim.Role != roster.RoleWatch && !slices.Contains(t.Spoke, claim.Role) {
			continue
		}
		_, own := c.heartbeats[memberSubject(claim.Role, t.clusters, claim.Owner)]
		if !own && claim.Owner != "" {
			return false
		}
		// A released claim does not say whose it was.
		inOwnHands[claim.Role] = inOwnHands[claim.Role] || own
	}
	for _, own := range inOwnHands {
		if !own {
			return false
		}
	}
	return true
}

// startingUp reports whether a member has claimed work and has yet to report any as fresh.
// When it does, it needs the last owner's heartbeat to tell whether there was a gap.
func (t *Table) startingUp(c *contents) bool {
	for _, claim := range c.claims {
		beat, own := c.heartbeats[memberSubject(claim.Role, t.clusters, claim.Owner)]
		if own && slices.Contains(t.Spoke, claim.Role) && len(beat.Fresh)+len(beat.WasFresh) == 0 {
			return true
		}
	}
	return false
}
