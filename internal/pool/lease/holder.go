package lease

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"math/bits"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/retry"
)

// Options describe a member of a pool.
type Options struct {
	// Name is the member's name, for people. Empty means the host name and
	// process id.
	Name string
	Role string
	// Partitions is how many ways the role splits a cluster. Zero means 1.
	Partitions int
	// TTL is how long the member may be silent before others take its work.
	// Zero means 5 s.
	TTL time.Duration
	// Only are the only clusters that it serves. Empty means all.
	Only []string
	// Named says that it serves only what Clusters returns, which others must
	// therefore be told, and which may change. Watchers differ in what they can reach.
	Named bool
	// Reserve keeps those clusters for members that name them, even while none
	// runs, so that a hub never probes a dead spoke's private addresses.
	Reserve bool

	// Clusters returns the clusters that the role has work in, sorted.
	Clusters func() []string
	// Serve does the work of a share, and returns only when ctx has ended.
	Serve func(ctx context.Context, share *Share)
	// Hold, if set, is called as soon as a share is won, though Serve may have to wait
	// its turn. What it returns is called when the share has ended.
	Hold func(cluster string) (release func())
	// Able, if set, reports whether the member can publish. While it cannot, it
	// reports no share as fresh.
	Able func() bool
	// Queued, if set, returns how many keys wait.
	Queued func() int
}

// Holder keeps the heartbeat and the claims of one member of a pool.
type Holder struct {
	table *Table
	opts  Options
	id    string

	wake, beatNow chan struct{}
	epoch         atomic.Pointer[epoch]
	// firstBeat is the sequence of the epoch's first heartbeat. A table that lacks it
	// is too old to act on.
	firstBeat atomic.Uint64
	// reach returns the [Token] of each cluster that the member may get, as of its last
	// plan. It is nil before the first. The table's lock guards it.
	reach func() map[string]bool

	mu       sync.Mutex
	shares   map[string]*Share
	declined []string // replaced, never changed
}

// DefaultName returns the host name and process id.
func DefaultName() string {
	host, _ := os.Hostname()
	return fmt.Sprintf("%s-%d", cmp.Or(host, "rollcall"), os.Getpid())
}

// NewHolder returns a holder that keeps its leases in table's bucket.
func NewHolder(table *Table, opts Options) *Holder {
	opts.Name = cmp.Or(opts.Name, DefaultName())
	opts.Partitions = cmp.Or(opts.Partitions, 1)
	opts.TTL = cmp.Or(opts.TTL, 5*time.Second)
	if opts.Hold == nil {
		opts.Hold = func(string) func() { return func() {} }
	}
	return &Holder{
		table: table, opts: opts, id: opts.Role + "-" + rand.Text()[:12],
		wake: make(chan struct{}, 1), beatNow: make(chan struct{}, 1), shares: map[string]*Share{},
	}
}

// Run takes part in the pool until ctx ends, and then hands its work over at
// once. It fails only if the NATS user may not keep a heartbeat.
func (h *Holder) Run(ctx context.Context) error {
	h.table.mu.Lock()
	h.table.holders[h] = struct{}{}
	h.table.mu.Unlock()
	defer func() {
		h.table.mu.Lock()
		defer h.table.mu.Unlock()
		delete(h.table.holders, h)
	}()

	ctx = zerolog.Ctx(ctx).With().Str("role", h.opts.Role).Logger().WithContext(ctx)
	ctx, stop := context.WithCancel(ctx)
	var claiming sync.WaitGroup
	claiming.Go(func() { newClaimer(h).run(ctx) })
	heartbeater := heartbeater{Holder: h, gaps: gapQueue{added: make(chan struct{}, 1)}}
	var recording sync.WaitGroup
	defer recording.Wait()
	recording.Go(func() { heartbeater.gaps.run(ctx, h.table.s) })
	err := heartbeater.run(ctx)
	stop()
	claiming.Wait()
	heartbeater.leave(ctx)
	return err
}

// heeds reports whether a key may bear on the member's work. The table must be locked.
func (h *Holder) heeds(subject string) bool {
	if h.reach == nil || len(h.opts.Only) > 0 {
		return true
	}
	token := keyToken(subject)
	return token == events.Fleet || h.reach()[token]
}

// Name returns the member's name.
func (h *Holder) Name() string { return h.opts.Name }

// Wake has the member look for work now, not at its next heartbeat. Call it
// when a cluster appears.
func (h *Holder) Wake() { retry.Wake(h.wake) }

// Decline says whether the member leaves one of the clusters that it names to
// the others, for now.
func (h *Holder) Decline(cluster string, decline bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.declined = slices.DeleteFunc(slices.Clone(h.declined), func(name string) bool { return name == cluster })
	if decline {
		h.declined = append(h.declined, cluster)
	}
	retry.Wake(h.beatNow)
}

// Owned returns how many partitions the member is working on.
func (h *Holder) Owned() (partitions int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, share := range h.shares {
		partitions += bits.OnesCount64(share.Partitions)
	}
	return partitions
}

// Clusters returns the clusters of which the member is working on some part.
func (h *Holder) Clusters() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Sorted(maps.Keys(h.shares))
}

// HeartbeatsPerTTL is how many heartbeats a member writes in the time that it may be silent.
const HeartbeatsPerTTL = 5

func (h *Holder) interval() time.Duration { return h.opts.TTL / HeartbeatsPerTTL }
