package beacon

import (
	"context"
	"net/netip"
	"sync"
	"time"

	"github.com/rollcall/rollcall/internal/ports/beacons"
)

const (
	// slowRounds is how many rounds pass between two tries of a host, or of the
	// API server, while all is well. They only tell which layer is at fault.
	slowRounds = 5
	// pulse is how often a round that is kept waiting looks at the clock, and
	// stall is the gap between two looks that shows the process did not run.
	pulse = 100 * time.Millisecond
	stall = 500 * time.Millisecond
	// frozenAfter is how many tries in a row show that a silent peer is frozen.
	frozenAfter = 5
	// crowdedFor is how long a crowd is reported after it has gone: until every peer has tried again.
	crowdedFor = 3 * beacons.Interval
)

// A target is one thing that is tried. Its results go when it leaves the plan.
type target struct {
	check   string
	node    string
	address netip.AddrPort
}

func podOf(p beacons.Peer) target     { return target{"pod", p.Node, p.Pod} }
func largeOf(p beacons.Peer) target   { return target{"large", p.Node, p.Pod} }
func hostOf(p beacons.Peer) target    { return target{"host", p.Node, p.Host} }
func serviceOf(p beacons.Plan) target { return target{check: "service", address: p.Service} }
func (b *Beacon) apiServer() target   { return target{check: "apiserver", address: b.opts.APIServer} }
func (b *Beacon) resolver() target    { return target{check: "dns", address: b.opts.Resolver.Address} }

// follow takes up a plan, and returns what is known of the things in it.
func (b *Beacon) follow(plan beacons.Plan) beacons.Report {
	report := beacons.Report{Node: b.opts.Node}
	if plan.Node != b.opts.Node {
		return report
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	old := b.results
	if time.Since(b.planned) > beacons.PlanLife {
		old, b.starved = nil, false
	}
	b.plan, b.planned, b.results = plan, time.Now(), make(map[target]beacons.Check, len(old))
	carry := func(t target) beacons.Check {
		b.results[t] = old[t]
		return old[t]
	}

	report.Starved, report.Crowded = b.starved, time.Since(b.crowded) < crowdedFor
	report.Service, report.APIServer, report.DNS = carry(serviceOf(plan)), carry(b.apiServer()), carry(b.resolver())
	for _, p := range plan.Peers {
		report.Peers = append(report.Peers, beacons.PeerReport{Node: p.Node, Pod: carry(podOf(p)), Large: carry(largeOf(p)), Host: carry(hostOf(p))})
	}
	return report
}

func (b *Beacon) makeRounds(ctx context.Context) {
	ticker := time.NewTicker(beacons.Interval)
	defer ticker.Stop()
	for number := 1; ; number++ {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			b.makeRound(ctx, number)
		}
	}
}

// A round tries everything in the plan at once.
type round struct {
	sync.WaitGroup

	mu     sync.Mutex
	causes map[target]beacons.Cause
}

func (r *round) record(t target, cause beacons.Cause) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.causes[t] = cause
}

// pair runs a check, and the check of the layer under it: at the same time if
// that is due, and otherwise only once the first has failed.
func (r *round) pair(upper func() (passed bool), lower func(), due bool) {
	if due {
		r.Go(lower)
	}
	r.Go(func() {
		passed := upper()
		if !passed && !due {
			lower()
		}
	})
}

// finish waits for every check, and reports whether the process was kept from
// running meanwhile. A timeout then says nothing about the network.
func (r *round) finish(began time.Time) (stalled bool) {
	done := make(chan struct{})
	go func() {
		r.Wait()
		close(done)
	}()
	for last, finished := began, false; !finished; last = time.Now() {
		select {
		case <-done:
			finished = true
		case <-time.After(pulse):
		}
		stalled = stalled || time.Since(last) > stall
	}
	return stalled
}

func (b *Beacon) makeRound(ctx context.Context, number int) {
	began := time.Now()
	r := &round{causes: map[target]beacons.Cause{}}
	if b.start(ctx, r, number) {
		b.conclude(r.causes, r.finish(began))
	}
}

// start begins the checks of a round, and reports false if there is no plan to follow.
func (b *Beacon) start(ctx context.Context, r *round, number int) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if time.Since(b.planned) > beacons.PlanLife {
		return false
	}
	due := func(upper, lower target) bool {
		return number%slowRounds == 0 || b.results[upper].PassedInARow() == 0 || b.results[lower].PassedInARow() == 0
	}
	try := func(t target, check func(context.Context, netip.AddrPort) beacons.Cause) (passed bool) {
		if !t.address.IsValid() {
			return false
		}
		cause := check(ctx, t.address)
		r.record(t, cause)
		return cause == beacons.Passed
	}

	for _, p := range b.plan.Peers {
		pod := func(ctx context.Context, address netip.AddrPort) beacons.Cause {
			small, large := b.tries.peer(ctx, address, p.Node)
			if small == beacons.Passed {
				r.record(largeOf(p), large)
			}
			return small
		}
		r.pair(func() bool { return try(podOf(p), pod) }, func() { try(hostOf(p), b.tries.host) }, due(podOf(p), hostOf(p)))
	}
	service := serviceOf(b.plan)
	apiServerDue := due(service, b.apiServer()) || b.results[b.resolver()].FailedInARow() > 0
	r.pair(func() bool { return try(service, b.tries.service) }, func() { try(b.apiServer(), b.tries.port) }, apiServerDue)
	r.Go(func() {
		try(b.resolver(), func(ctx context.Context, _ netip.AddrPort) beacons.Cause { return b.tries.dns(ctx, b.opts.Resolver) })
	})
	return true
}

// conclude adds a round's outcomes to the results of what is still in the plan.
func (b *Beacon) conclude(causes map[target]beacons.Cause, stalled bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.starved = false
	for t, cause := range causes {
		check, planned := b.results[t]
		switch {
		case stalled && (cause == beacons.Timeout || cause == beacons.Silent):
			b.starved = true
		case planned && cause == beacons.Timeout && frozen(check):
			b.results[t] = check.With(beacons.Silent)
		case planned:
			b.results[t] = check.With(cause)
		}
	}
}

// frozen reports whether a peer has long taken connections and answered none. Its
// kernel drops new ones once its queue is full, and that is no fault of the network.
func frozen(c beacons.Check) bool {
	return c.Cause == beacons.Silent && c.FailedInARow() >= frozenAfter
}
