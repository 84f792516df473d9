package watch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall/rollcall/internal/adapters/kube"
	"github.com/rollcall/rollcall/internal/producers/projection"
	"github.com/rollcall/rollcall/internal/retry"
)

// quietListings is how many listings ten quiet minutes take.
const quietListings = int(10*time.Minute/(leaseListInterval-leaseListInterval%usualPing)) + 1

// kubelets is a cluster whose nodes each renew a Lease of 40 s every 10 s: node
// n in the seconds that end in its last digit.
type kubelets struct {
	nodes int
	// The first dead nodes renew nothing after dies, and until returns.
	dead          int
	dies, returns time.Duration
	// skew is how far the times in the Leases are from the server's clock.
	skew time.Duration
	// listing is how long each list but the first takes.
	listing time.Duration
	// Lists fail in the minute after failsAt, unless that is zero.
	failsAt     time.Duration
	unwatchable bool
	// meanwhile runs beside the follower.
	meanwhile func(*leaseFollower)

	began    time.Time
	listings int
	states   map[string]string
	changes  []string
	staleAt  map[string]time.Duration

	mu                sync.Mutex
	watches, lastOpen int
}

func (k *kubelets) renewed(n int) time.Duration {
	at := time.Since(k.began).Truncate(time.Second)
	for (at/time.Second-time.Duration(n))%10 != 0 || n < k.dead && k.dies < at && at < k.returns {
		at -= time.Second
	}
	return at
}

func (k *kubelets) nodesWhere(test func(string) bool) (names []string) {
	for n := range k.nodes {
		if name := strconv.Itoa(n); test(name) {
			names = append(names, name)
		}
	}
	return names
}

// listLeases answers with the Leases as they were when it was asked.
func (k *kubelets) listLeases(ctx context.Context, use func(kube.LeaseList)) error {
	now := time.Since(k.began)
	if k.failsAt != 0 && k.failsAt < now && now < k.failsAt+time.Minute {
		return errors.New("busy")
	}
	k.listings++
	list := kube.LeaseList{Items: make([]kube.Lease, k.nodes)}
	for n := range k.nodes {
		at := k.began.Add(k.renewed(n))
		if k.renewed(n) > 0 { // on first sight, a wrong time cannot be told from an old one
			at = at.Add(k.skew)
		}
		list.Items[n] = kube.Lease{Name: strconv.Itoa(n), Renewed: at}
	}
	if now > 0 {
		retry.Sleep(ctx, k.listing)
	}
	use(list)
	return nil
}

func (k *kubelets) watchLease(ctx context.Context, node, _ string, changed chan struct{}) {
	count := func(change int) {
		k.mu.Lock()
		defer k.mu.Unlock()
		k.watches += change
	}
	count(1)
	defer count(-1)
	n, _ := strconv.Atoi(node)
	for last := k.renewed(n); !k.unwatchable && retry.Sleep(ctx, time.Second); last = k.renewed(n) {
		k.mu.Lock()
		k.lastOpen = k.watches
		k.mu.Unlock()
		if k.renewed(n) != last {
			retry.Wake(changed)
		}
	}
}

func (k *kubelets) Fail(error)          {}
func (k *kubelets) Put(projection.Item) {}

func (k *kubelets) Replace(items []projection.Item) {
	for _, item := range items {
		if cmp.Or(k.states[item.Key], `"fresh"`) != item.Value {
			k.changes = append(k.changes, fmt.Sprint(item.Key, " ", item.Value, " at ", time.Since(k.began)))
			if item.Value == `"stale"` {
				k.staleAt[item.Key] = time.Since(k.began)
			}
		}
		k.states[item.Key] = item.Value
	}
}

// follow follows the cluster for ten minutes.
func (k *kubelets) follow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		k.began, k.states, k.staleAt = time.Now(), map[string]string{}, map[string]time.Duration{}
		follower := newLeaseFollower(k, k, leaseClock{serverNow: time.Now, wasFresh: func(string) bool { return false }}, time.Minute)
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute+time.Millisecond)
		defer cancel()
		if k.meanwhile != nil {
			go k.meanwhile(follower)
		}
		follower.run(ctx)
	})
}

func TestLivingNodesNeverGoStale(t *testing.T) {
	for name, c := range map[string]struct {
		cluster      *kubelets
		mostListings int
	}{
		"many":           {&kubelets{nodes: 200}, quietListings},
		"few":            {&kubelets{nodes: 3}, quietListings},
		"slow listings":  {&kubelets{nodes: 10, listing: 3 * time.Second}, quietListings},
		"crawling lists": {&kubelets{nodes: 10, listing: 50 * time.Second}, quietListings},
		"clocks ahead":   {&kubelets{nodes: 10, skew: time.Hour}, quietListings},
		"clocks behind":  {&kubelets{nodes: 10, skew: -time.Hour}, 46}, // three in each 40 s,
		"failing lists":  {&kubelets{nodes: 10, failsAt: time.Minute}, quietListings},
		"a missed round": {&kubelets{nodes: 10, dead: 1, dies: 55 * time.Second, returns: 80 * time.Second}, quietListings + 1},
	} {
		k := c.cluster
		k.follow(t)
		if len(k.changes) > 0 || k.listings > c.mostListings || k.lastOpen > 0 {
			t.Errorf("%s: %d listings (want %d at most) and %d watches, with the changes %.200q", name, k.listings, c.mostListings, k.lastOpen, k.changes)
		}
	}
}

func TestListingDelaysNoExpiryAndNoReturn(t *testing.T) {
	// Between them, these meet the wait between listings at each of its phases.
	for dies := 10 * time.Second; dies <= 60*time.Second; dies += 10 * time.Second {
		k := &kubelets{nodes: 100, dead: 1, dies: dies, returns: 5 * time.Minute}
		k.follow(t)
		want := []string{fmt.Sprint(`0 "stale" at `, dies+40*time.Second), `0 "fresh" at 5m0s`}
		if !slices.Equal(k.changes, want) || k.listings > quietListings+2 {
			t.Errorf("the changes are %q after %d listings, want %q", k.changes, k.listings, want)
		}
	}
}

func TestADeadZoneCostsAFewListingsAndWatches(t *testing.T) {
	k := &kubelets{nodes: 300, dead: 100, dies: time.Minute, returns: time.Hour}
	k.follow(t)
	for n := range k.dead {
		lastRenewal := time.Minute - time.Duration((10-n%10)%10)*time.Second
		if late := k.staleAt[strconv.Itoa(n)] - lastRenewal - 40*time.Second; late < 0 || late >= expiryGap {
			t.Errorf("node %d was stale %s after its Lease expired", n, late)
		}
	}
	if len(k.changes) != k.dead || k.listings > quietListings+10 || k.lastOpen != maxAwaited {
		t.Errorf("%d changes took %d listings and %d watches to the end", len(k.changes), k.listings, k.lastOpen)
	}
}

func TestSlowListingsHideNoExpiry(t *testing.T) {
	k := &kubelets{nodes: 100, dead: 1, dies: time.Minute, returns: time.Hour, listing: 22 * time.Second}
	k.follow(t)
	if len(k.changes) != 1 || !strings.HasPrefix(k.changes[0], `0 "stale"`) {
		t.Errorf("the changes are %.200q", k.changes)
	}
}

func TestAReturnShowsWithoutAWatch(t *testing.T) {
	for want, meanwhile := range map[string]func(*leaseFollower){
		`0 "fresh" at 5m24s`: nil,
		`0 "fresh" at 5m21s`: func(f *leaseFollower) {
			time.Sleep(5*time.Minute + 21*time.Second)
			f.nodeChanged("0")
		},
	} {
		k := &kubelets{nodes: 10, dead: 1, dies: time.Minute, returns: 5*time.Minute + 20*time.Second, unwatchable: true, meanwhile: meanwhile}
		k.follow(t)
		if !slices.Contains(k.changes, want) {
			t.Errorf("the changes are %q, want %q", k.changes, want)
		}
	}
}

func TestChurnIsListedAtABoundedRate(t *testing.T) {
	for node, most := range map[string]int{"new": quietListings + 30, "7": quietListings} {
		k := &kubelets{nodes: 1000, meanwhile: func(f *leaseFollower) {
			for range 600 {
				time.Sleep(100 * time.Millisecond)
				f.nodeChanged(node)
			}
		}}
		k.follow(t)
		if k.listings > most {
			t.Errorf("a minute of changes to node %s made %d listings, want %d at most", node, k.listings, most)
		}
	}
}
