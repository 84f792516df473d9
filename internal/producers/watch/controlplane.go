package watch

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/adapters/kube"
	"github.com/rollcall/rollcall/internal/producers/controlplane"
	"github.com/rollcall/rollcall/internal/retry"
)

// turns is how many periods of a ping a round of checks takes while all is well. Each
// leader has a turn of its own, in which reading its Lease does the ping's work.
// Leaders renew every 2 s, so watching their Leases would cost more.
const turns = 3

// controlPlane checks a cluster's control plane for as long as a session lasts.
type controlPlane struct {
	Timing
	cluster kube.Context
	// client is the session's, whose connection stays with one API server. dialer
	// connects anew each time, and so meets the others, and renewed certificates.
	client, dialer *kube.Client
	parts          []*part

	// latest begins as what the stream has, so that a restart changes nothing.
	latest atomic.Pointer[controlplane.Checks]
	// checked says that latest is this session's own.
	checked atomic.Bool
	// reached is when a leader's Lease was last asked for and found to be the same object
	// as before. Like a ping, that shows the server to be up, and still this cluster's.
	reached atomic.Pointer[time.Time]
}

// part is the state of one check.
type part struct {
	controlplane.Part
	// read returns what the part shows at this moment. last is its published check.
	read func(ctx context.Context, last controlplane.Check) (controlplane.Check, error)
	// patience is how long a failure must last, where it may pass by itself.
	patience time.Duration
	// turn is when in a round it is read.
	turn int

	failingSince time.Time // zero unless read shows a failure
	erringSince  time.Time // zero unless read returns errors
	notBefore    time.Time // when a part that is hidden is next read
}

// newControlPlane goes on from a cluster's last event, which may be nil.
func newControlPlane(client *kube.Client, cluster kube.Context, timing Timing, last *events.Cluster) (*controlPlane, error) {
	dialer, err := cluster.Client()
	if err != nil {
		return nil, err
	}
	c := &controlPlane{Timing: timing, cluster: cluster, client: client, dialer: dialer}
	c.parts = []*part{
		{Part: controlplane.Readyz, read: c.readyz, patience: c.Patience},
		{Part: controlplane.Certificate, read: (&certificateReader{controlPlane: c}).read},
		{Part: controlplane.Credential, read: c.credential},
	}
	for i, leader := range controlplane.Leaders() {
		reader := &leaderReader{controlPlane: c, Leader: leader}
		c.parts = append(c.parts, &part{Part: leader.Part, read: reader.read, patience: 3 * c.Ping / 2, turn: (i + 1) % turns})
	}
	c.latest.Store(new(controlplane.Load(last)))
	return c, nil
}

// CheckControlPlane checks a cluster's control plane once, as its watcher would at first.
func CheckControlPlane(ctx context.Context, client *kube.Client, cluster kube.Context) (controlplane.Checks, error) {
	c, err := newControlPlane(client, cluster, Timing{}.withDefaults(), nil)
	if err != nil {
		return controlplane.Checks{}, err
	}
	checks := c.firstRound(ctx)
	return checks, ctx.Err()
}

// run calls changed after the first round, and after each that changes a check.
func (c *controlPlane) run(ctx context.Context, changed func()) {
	checks := c.firstRound(ctx)
	for turn := 0; ctx.Err() == nil; turn = (turn + 1) % turns {
		if checks != *c.latest.Load() || !c.checked.Load() {
			c.latest.Store(new(checks))
			c.checked.Store(true)
			changed()
		}
		retry.Sleep(ctx, kube.UntilTick(c.Ping))
		inDoubt := c.inDoubt(checks)
		checks = c.round(ctx, checks, func(p *part) bool { return inDoubt || p.turn == turn })
	}
}

// firstRound has no patience where nothing is known of a part, or a
// single look at a cluster would miss its failure. It takes a second look a ping
// later: by then a leader whose clock is merely wrong has renewed its Lease.
func (c *controlPlane) firstRound(ctx context.Context) controlplane.Checks {
	known := *c.latest.Load()
	checks := c.round(ctx, known, func(*part) bool { return true })
	for _, p := range c.parts {
		if checks[p.Part].Outcome == "" && retry.Sleep(ctx, time.Until(p.failingSince.Add(c.Ping))) {
			checks[p.Part] = c.check(ctx, p, known[p.Part], 0)
		}
	}
	return checks
}

// justReached reports whether a check has done the work of the ping that is due.
func (c *controlPlane) justReached() bool {
	at := c.reached.Load()
	return at != nil && time.Since(*at) < c.Ping/2
}

// inDoubt reports whether a part shows a failure that is not yet published.
func (c *controlPlane) inDoubt(checks controlplane.Checks) bool {
	for _, p := range c.parts {
		if !p.failingSince.IsZero() && !checks[p.Part].Failed() {
			return true
		}
	}
	return false
}

// round checks the parts that are due.
func (c *controlPlane) round(ctx context.Context, checks controlplane.Checks, due func(*part) bool) controlplane.Checks {
	for _, p := range c.parts {
		if due(p) {
			checks[p.Part] = c.check(ctx, p, checks[p.Part], p.patience)
		}
	}
	return checks
}

// check returns the check to publish for a part, which is last while nothing
// else is certain.
func (c *controlPlane) check(ctx context.Context, p *part, last controlplane.Check, patience time.Duration) controlplane.Check {
	now := time.Now()
	if now.Before(p.notBefore) {
		return last
	}
	check, err := p.read(ctx, last)
	p.failingSince, p.erringSince = since(p.failingSince, check.Failed(), now), since(p.erringSince, err != nil, now)
	switch {
	case err != nil && (last.Failed() || last.Outcome != "" && now.Sub(p.erringSince) < c.Poll):
		return last // lack of evidence resolves nothing, and a passing error changes nothing
	case err != nil:
		return controlplane.Unknown("Unread", "The "+p.String()+" check gets no usable answer.")
	case check.Outcome == events.OutcomeUnknown:
		p.notBefore = now.Add(c.Poll)
	case check.Failed() && !last.Failed() && now.Sub(p.failingSince) < patience:
		return last
	}
	return check
}

// since returns when a state began that holds now, or zero if it does not hold.
func since(began time.Time, holds bool, now time.Time) time.Time {
	switch {
	case !holds:
		return time.Time{}
	case began.IsZero():
		return now
	}
	return began
}

// readyz blames the cluster only if a new connection fails too: a load balancer
// leads those past a single server that is unwell.
func (c *controlPlane) readyz(ctx context.Context, _ controlplane.Check) (controlplane.Check, error) {
	failing, err := c.askReadyz(ctx, c.client)
	if len(failing) > 0 {
		failing, err = c.askReadyz(ctx, c.dialer)
		c.dialer.CloseIdle()
	}
	switch code := kube.Code(err); {
	case code == http.StatusForbidden || code == http.StatusNotFound:
		return controlplane.Unknown("Hidden", "The API server does not show rollcall its /readyz."), nil
	case err != nil:
		return controlplane.Check{}, err
	}
	return controlplane.Ready(failing), nil
}

func (c *controlPlane) askReadyz(ctx context.Context, client *kube.Client) (failing []string, err error) {
	ctx, cancel := kube.WithServerTimeout(ctx, 2*c.Timeout) // a check of etcd takes 2 s to fail
	defer cancel()
	return client.Readyz(ctx)
}

func (c *controlPlane) get(ctx context.Context, client *kube.Client, path string, into any) error {
	ctx, cancel := kube.WithServerTimeout(ctx, c.Timeout)
	defer cancel()
	return client.Get(ctx, path, into)
}
