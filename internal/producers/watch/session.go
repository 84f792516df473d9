package watch

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/adapters/kube"
	"github.com/rollcall/rollcall/internal/producers/projection"
	"github.com/rollcall/rollcall/internal/producers/publish"
	"github.com/rollcall/rollcall/internal/producers/syncs"
	"github.com/rollcall/rollcall/internal/retry"
	"github.com/rollcall/rollcall/workers"
)

// errReplaced ends a session whose server has become another cluster's.
var errReplaced = errors.New("it now serves another cluster")

// errMoved ends a session whose cluster has been given another address.
var errMoved = errors.New("the cluster has another address")

// session is one unbroken stretch of contact with one cluster. The next one
// starts from nothing, so no state outlives the evidence for it.
type session struct {
	*watcher
	client *kube.Client
	uid    string // empty if it may not be read
	state  *projection.State
	plane  *controlPlane
	leases *leaseFollower
	end    context.CancelCauseFunc
	// listings signals that a table was listed or given up on, or that the control
	// plane was checked.
	listings chan struct{}
}

// session watches until contact is lost, and returns why. watched says whether
// it got as far as a complete listing.
func (w *watcher) session(ctx context.Context) (watched bool, err error) {
	s := &session{watcher: w, listings: make(chan struct{}, 1)}
	s.client, s.uid, err = connect(ctx, w.Context, w.Timing)
	if err != nil {
		return false, err
	}
	defer s.client.CloseIdle() // a frozen server's connections must not serve the next session
	if err := w.names.admit(s.Name, s.uid); err != nil {
		return false, err
	}

	var running sync.WaitGroup
	defer running.Wait()
	ctx, s.end = context.WithCancelCause(ctx)
	defer s.end(nil)
	s.state = projection.NewState(append(projection.Resources(), projection.Beacons(w.beaconNamespace)...), w.live.Changed)
	sinks := s.inform(ctx, &running)
	s.plane, err = newControlPlane(s.client, s.Context, s.Timing, workers.Get[events.Cluster](w.view.Cluster(w.Name), events.Self).Value)
	if err != nil {
		return false, err
	}
	running.Go(func() { s.plane.run(ctx, s.controlPlaneChecked) })
	running.Go(func() { s.end(s.ping(ctx)) })
	running.Go(func() { answerWorkloads(ctx, s.conn, s.Name, s.client) })
	watched = s.publish(ctx, sinks)
	return watched, context.Cause(ctx)
}

func (s *session) controlPlaneChecked() {
	s.live.Changed(events.KindCluster, events.Self)
	retry.Wake(s.listings)
}

// ping returns when the server no longer answers, or no longer for this cluster.
func (s *session) ping(ctx context.Context) error {
	// It lags behind the checks of the control plane, which may make it needless.
	for retry.Sleep(ctx, kube.UntilTick(s.Ping)+s.Ping/8) {
		if s.client.Moved() {
			return errMoved
		}
		if s.plane.justReached() {
			continue
		}
		err := s.verify(ctx)
		if kube.Throttled(err) { // busy, but there
			retry.Sleep(ctx, kube.RetryAfter(err))
		} else if err != nil {
			return err
		}
	}
	return ctx.Err()
}

// verify returns nil if the server answers, and still for the same cluster.
func (s *session) verify(ctx context.Context) error {
	asked := time.Now()
	uid, err := identify(ctx, s.client, s.Timeout)
	if err != nil && !kube.Throttled(err) {
		uid, err = identifyOrDiagnose(ctx, s.client, s.Timeout)
	}
	switch {
	case err != nil:
		return &outageError{since: asked, err: err}
	case uid == "" || uid == s.uid:
		return nil
	case s.uid == "": // it has become readable
		return s.names.admit(s.Name, uid)
	}
	return errReplaced
}

// beforeRelist keeps another cluster behind the same address from replacing
// every object. A busy server must not hold up its own relist.
func (s *session) beforeRelist(ctx context.Context) error {
	if err := s.verify(ctx); !kube.Throttled(err) {
		return err
	}
	return nil
}

// publish has the state published once every table is listed or given up on, and
// again whenever the set of complete kinds changes. It returns when ctx ends.
func (s *session) publish(ctx context.Context, sinks []*sink) (watched bool) {
	patience := time.After(s.Patience)
	var published events.Sync
	for {
		select {
		case <-ctx.Done():
			return watched
		case <-patience:
			patience = nil
		case <-s.listings:
		}
		// Publishing a node before its Lease is read would be a change that never happened.
		waiting := func(k *sink) bool { return !k.settled() && (k.required() || patience != nil) }
		if slices.ContainsFunc(sinks, waiting) || patience != nil && !s.plane.checked.Load() {
			continue
		}
		sync := watchedSync(sinks)
		if watched && slices.Equal(sync.Kinds, published.Kinds) && slices.Equal(sync.Findings, published.Findings) {
			continue
		}
		if !watched {
			zerolog.Ctx(ctx).Info().Int("nodes", len(s.state.Names(events.KindNode))).
				Int("services", len(s.state.Names(events.KindService))).Msg("watching the cluster")
		}
		for _, f := range sync.Findings {
			zerolog.Ctx(ctx).Warn().Str("reason", f.Message).Msg("watching only part of the cluster")
		}
		watched, published = true, sync
		sync.Origin = s.Origin
		s.live.Resync(objects{s.state, s.plane, cmp.Or(s.uid, publish.UID(s.view, s.Name))}, sync)
	}
}

func watchedSync(sinks []*sink) events.Sync {
	sync := syncs.Whole()
	for _, k := range sinks {
		if err := k.table.Err(); k.table.Primary && err != nil {
			sync = syncs.Without(sync, k.table.Into, err)
		}
	}
	return sync
}

// objects is the projected state, with what the session itself knows of the cluster.
type objects struct {
	*projection.State
	plane *controlPlane
	// uid stays in the cluster's event when it cannot be read. Without it, the
	// name would be open to any cluster.
	uid string
}

func (o objects) Payload(kind events.Kind, name string) (events.Payload, bool) {
	payload, known := o.State.Payload(kind, name)
	if cluster, ok := payload.(*events.Cluster); ok {
		cluster.UID = cmp.Or(o.uid, cluster.UID)
		o.plane.latest.Load().Store(cluster)
	}
	return payload, known
}
