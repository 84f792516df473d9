package lease

import (
	"context"
	"errors"
	"math/bits"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/rollcall/rollcall/internal/retry"
	"github.com/rollcall/rollcall/internal/stream"
)

// claimer moves a member's claims towards the assignment, and runs a share for
// each cluster in which it holds some.
type claimer struct {
	*Holder
	observer observer

	// current is the epoch in which the claims were won.
	current *epoch
	// held has the sequence of each claim that a compare-and-set of that epoch won.
	held map[unit]uint64
	// settled is what the last plan that had nothing to do was made from.
	settled planInputs
}

// planInputs is all that a plan depends on.
type planInputs struct {
	// contents is a new one after each replay of the bucket.
	contents  *contents
	lastClaim uint64
	held      int
	live      []candidate
	clusters  []string
}

func (a planInputs) equal(b planInputs) bool {
	return a.contents == b.contents && a.lastClaim == b.lastClaim && a.held == b.held &&
		slices.EqualFunc(a.live, b.live, candidate.equal) && slices.Equal(a.clusters, b.clusters)
}

// moves is what a member should do next.
type moves struct {
	// take and release have the sequence that the claim is expected to have.
	take, release map[unit]uint64
	reserve       []reservation
}

func (m moves) none() bool { return len(m.take)+len(m.release)+len(m.reserve) == 0 }

func newClaimer(h *Holder) *claimer {
	return &claimer{Holder: h, observer: observer{interval: h.interval()}, held: map[unit]uint64{}}
}

func (c *claimer) run(ctx context.Context) {
	for {
		var over <-chan struct{}
		if c.current.valid() {
			over = c.current.ctx.Done()
		}
		select {
		case <-ctx.Done():
			clear(c.held)
			c.stopChanged(ctx)
			return
		case <-over:
		case <-c.wake:
		}
		// Wakes come in storms, and a step's cost grows with the fleet.
		began := time.Now()
		c.step(ctx)
		retry.Sleep(ctx, min(10*time.Since(began), c.interval()/5))
	}
}

// step makes one plan and carries it out.
func (c *claimer) step(ctx context.Context) {
	latest := c.epoch.Load()
	if latest != c.current || !latest.valid() {
		if len(c.held) > 0 && ctx.Err() == nil {
			zerolog.Ctx(ctx).Warn().Msg("the lease could not be renewed; stopping work until the claims are confirmed")
		}
		clear(c.held)
		c.stopChanged(ctx)
		c.current = latest
		if !latest.valid() {
			return
		}
	}

	held := len(c.held)
	next := c.plan()
	if next.none() && len(c.held) == held {
		return
	}
	for u := range next.release {
		delete(c.held, u)
	}
	c.stopChanged(ctx) // before anyone else can start
	if err := c.write(c.current.ctx, next); err != nil && c.current.valid() {
		zerolog.Ctx(ctx).Warn().Err(err).Msg("could not change a claim")
	}
	c.stopChanged(ctx)
	c.startMissing(ctx)
}

// plan compares the table with the assignment. It drops from held what others
// have taken.
func (c *claimer) plan() (next moves) {
	clusters := slices.DeleteFunc(c.opts.Clusters(), func(cluster string) bool {
		return len(c.opts.Only) > 0 && !slices.Contains(c.opts.Only, cluster)
	})

	c.table.mu.RLock()
	defer c.table.mu.RUnlock()
	table := c.table.contents
	own := table.heartbeats[memberSubject(c.opts.Role, c.opts.Only, c.id)]
	if own.sequence < c.firstBeat.Load() || table.partial {
		return next
	}
	reserved := table.reserved(c.opts.Role)
	clusters, peers := c.withinReach(table, clusters, reserved)
	live := c.observer.live(time.Now(), own, peers)
	// Most steps follow a heartbeat that changes nothing.
	inputs := planInputs{contents: table, lastClaim: table.lastClaim, held: len(c.held), live: live, clusters: clusters}
	if inputs.equal(c.settled) {
		return next
	}
	next = c.compare(table, clusters, live, reserved)
	if next.none() {
		c.settled = inputs
	}
	return next
}

// withinReach returns the clusters that the member may get, and the members of its pool
// that bear on those. A hub's members so leave out thousands of spokes.
func (c *claimer) withinReach(table *contents, clusters []string, reserved map[string]bool) (_ []string, peers []heartbeat) {
	if len(c.opts.Only) == 0 && !c.opts.Named {
		clusters = slices.DeleteFunc(clusters, func(cluster string) bool { return reserved[cluster] })
	}
	c.reach = sync.OnceValue(func() map[string]bool {
		set := make(map[string]bool, len(clusters))
		for _, cluster := range clusters {
			set[Token(cluster)] = true
		}
		return set
	})
	for _, beat := range table.heartbeats {
		if beat.Role == c.opts.Role && c.heeds(beat.subject) {
			peers = append(peers, beat)
		}
	}
	return clusters, peers
}

// compare returns the moves that lead from the claims in table to the assignment.
func (c *claimer) compare(table *contents, clusters []string, live []candidate, reserved map[string]bool) moves {
	next := moves{take: map[unit]uint64{}, release: map[unit]uint64{}}
	for _, cluster := range c.opts.Only {
		if c.opts.Reserve && !reserved[cluster] {
			next.reserve = append(next.reserve, reservation{Cluster: cluster, Role: c.opts.Role})
		}
	}

	// For a claim that we hold, the later of the table and the server's answer counts.
	claimed, sequences := map[unit]string{}, map[unit]uint64{}
	for _, stored := range table.claims {
		if u := (unit{stored.Cluster, stored.Partition}); stored.Role == c.opts.Role {
			claimed[u], sequences[u] = stored.Owner, stored.sequence
		}
	}
	for u, sequence := range c.held {
		if sequences[u] > sequence {
			delete(c.held, u)
		} else {
			claimed[u], sequences[u] = c.id, sequence
		}
	}

	owners := assign(clusters, c.opts.Partitions, live, reserved, claimed, table.homes(c.opts.Role, live))
	for u, owner := range owners {
		taken := claimed[u] != c.id && slices.ContainsFunc(live, func(m candidate) bool { return m.id == claimed[u] })
		if _, held := c.held[u]; owner == c.id && !held && !taken {
			next.take[u] = max(sequences[u], table.claims[claimSubject(c.opts.Role, u)].sequence)
		}
	}
	// Release claims of an earlier epoch too: they name us, though we do not hold them.
	for u, owner := range claimed {
		if owner == c.id && owners[u] != c.id {
			next.release[u] = sequences[u]
		}
	}
	return next
}

// write makes the moves. Only the server's answer decides a claim: the table
// may lag.
func (c *claimer) write(ctx context.Context, next moves) error {
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(64)
	set := func(u unit, owner string, last uint64) {
		group.Go(func() error {
			sequence, err := c.setOwner(ctx, u, owner, last)
			if stream.IsConflict(err) {
				return nil // the table will show who came first
			}
			if err == nil && owner != "" {
				mu.Lock()
				defer mu.Unlock()
				c.held[u] = sequence
			}
			return err
		})
	}
	for _, r := range next.reserve {
		group.Go(func() error { return c.table.s.Append(ctx, message(r.subject(), r)) })
	}
	for u, last := range next.release {
		set(u, "", last)
	}
	for u, last := range next.take {
		set(u, c.id, last)
	}
	return group.Wait()
}

// setOwner writes a claim whose sequence is last, and returns its new one.
func (c *claimer) setOwner(ctx context.Context, u unit, owner string, last uint64) (uint64, error) {
	value := claim{Role: c.opts.Role, Cluster: u.cluster, Partition: u.partition, Owner: owner}
	msg := message(claimSubject(c.opts.Role, u), value)
	sequence, err := c.table.s.CompareAndAppend(ctx, msg, last)
	if conflict, ok := errors.AsType[*stream.ConflictError](err); ok && conflict.Last == 0 {
		// The claim was removed, which no table hears of.
		return c.table.s.CompareAndAppend(ctx, msg, 0)
	}
	return sequence, err
}

func (c *claimer) heldByCluster() map[string]uint64 {
	partitions := map[string]uint64{}
	for u := range c.held {
		partitions[u.cluster] |= 1 << u.partition
	}
	return partitions
}

// stopChanged ends the shares that differ from what is held, and waits for them.
func (c *claimer) stopChanged(ctx context.Context) {
	held := c.heldByCluster()
	var stopping []*Share
	c.mu.Lock()
	for cluster, share := range c.shares {
		if share.Partitions != held[cluster] {
			share.stop()
			stopping = append(stopping, share)
			delete(c.shares, cluster)
		}
	}
	c.mu.Unlock()
	for _, share := range stopping {
		<-share.done
		zerolog.Ctx(ctx).Debug().Str("cluster", share.Cluster).Msg("stopped work")
	}
}

func (c *claimer) startMissing(ctx context.Context) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var holding sync.WaitGroup // no share begins until all are held
	holding.Add(1)
	defer holding.Done()
	for cluster, partitions := range c.heldByCluster() {
		if c.shares[cluster] != nil {
			continue
		}
		log := zerolog.Ctx(ctx).With().Str("cluster", cluster).Logger()
		log.Info().Int("partitions", bits.OnesCount64(partitions)).Msg("took on work")
		shareCtx, stop := context.WithCancel(log.WithContext(c.current.ctx))
		share := &Share{Cluster: cluster, Partitions: partitions, holder: c.Holder, epoch: c.current, stop: stop}
		share.ready, share.done = make(chan struct{}, 1), make(chan struct{})
		c.shares[cluster] = share
		release := c.opts.Hold(cluster)
		go func() {
			defer close(share.done)
			defer release()
			holding.Wait()
			c.table.startLimiter.run(shareCtx, share.ready, func() { c.opts.Serve(shareCtx, share) })
		}()
	}
}
