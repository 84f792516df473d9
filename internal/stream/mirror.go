package stream

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/semaphore"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/retry"
	"github.com/rollcall/rollcall/internal/stream/view"
	"github.com/rollcall/rollcall/workers"
)

// Mirror keeps a view equal to the stream, and publishes against that view. A
// process has one. It is safe for concurrent use.
type Mirror struct {
	// Bodiless, if set before the mirror runs, are kinds whose records keep no body
	// once decoded. That suits a process which never shows or copies a message.
	Bodiless []events.Kind

	s     *Stream
	scope Scope
	view  view.View
	holds holds
	// guarded is set by [Mirror.Guard].
	guarded bool

	session  atomic.Pointer[Session]
	ready    chan struct{}
	room     room
	rebuilds atomic.Uint64

	publishing *semaphore.Weighted
	outbox     outbox

	mu          sync.RWMutex
	subscribers map[string][]*Subscriber // by cluster; "" is all
	rebuildID   string
	rebuildGoal uint64
}

// Subscriber hears of changes to a mirror's view. Its functions are called one
// at a time, after the view has changed. They must not block, subscribe or
// unsubscribe. Either may be nil.
type Subscriber struct {
	// Cluster is the only cluster of interest, besides [events.Fleet]. Empty
	// means all.
	Cluster string
	// Source is the one that the subscriber publishes as, if any. A change is Own
	// if it is what the mirror is just publishing from that source.
	Source string
	// Changed is called for each new record.
	Changed func(workers.Change)
	// Rebuilt is called when the view was replaced by a replay, the first
	// included. Anything may have changed, and Changed is not told what.
	Rebuilt func()
}

// Mirror returns a mirror of the events in scope. It is empty until it runs.
func (s *Stream) Mirror(scope Scope) *Mirror {
	m := &Mirror{s: s, scope: scope, ready: make(chan struct{}), subscribers: map[string][]*Subscriber{}}
	m.publishing = semaphore.NewWeighted(Batches * Batch)
	m.HoldOnly(scope.Kinds)
	return m
}

// HoldOnly sets the kinds of a mirror that does not run yet; none means all. It
// always holds pauses and silences, to put them back after a wipe, and the horizon.
func (m *Mirror) HoldOnly(kinds []events.Kind) {
	m.scope.Kinds = nil
	if len(kinds) > 0 {
		m.scope.Kinds = slices.Concat(kinds, []events.Kind{events.KindPause, events.KindSilence, events.KindHorizon})
	}
}

// Run fills the view and keeps it current until ctx ends. It fails only if the
// NATS user may not read the scope.
func (m *Mirror) Run(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	m.s.spoke.Store(len(m.scope.Clusters) > 0)
	running.Go(func() { m.maintain(ctx) })
	return m.s.Replicate(ctx, Events, m.scope.filters(), func() Sink {
		next := &view.View{Compressed: m.view.Compressed}
		return &sink{
			m:        m,
			next:     next,
			outline:  m.outliner(ctx, next),
			replayed: func(session *Session, next *view.View) { m.adopt(ctx, session, next) },
		}
	})
}

// maintain does a mirror's periodic work until ctx ends.
func (m *Mirror) maintain(ctx context.Context) {
	var forgotten, swept time.Time
	for {
		_ = m.room.refresh(ctx, m.s) // the last reading holds through an outage
		if time.Since(forgotten) >= view.DeleteMemory {
			forgotten = time.Now()
			m.view.ForgetDeletes(forgotten)
		}
		if horizon := m.horizon(); horizon.After(swept) {
			swept = horizon
			m.view.ForgetRemoved(horizon)
		}
		m.shed(time.Now())
		if m.Live() {
			if err := m.putBack(ctx); err != nil {
				zerolog.Ctx(ctx).Debug().Err(err).Msg("still cannot put back a pause or a silence")
			}
		}
		if !retry.Sleep(ctx, m.s.checkEvery()) {
			return
		}
	}
}

// record returns a message as the view holds it, or nil if it is out of scope.
func (m *Mirror) record(msg Message) *events.Record {
	record := msg.Record()
	if !m.scope.has(record.Ref) {
		return nil
	}
	if slices.Contains(m.Bodiless, record.Kind) {
		record.DropBody()
	}
	return record
}

// horizon returns how far the view may forget what the janitor has removed.
func (m *Mirror) horizon() time.Time {
	if horizon := workers.Get[events.Horizon](m.view.Cluster(events.Fleet), events.Self).Value; horizon != nil {
		return horizon.Time
	}
	return time.Time{}
}

// sink fills a new view while readers still see the old one.
type sink struct {
	m        *Mirror
	replayed func(*Session, *view.View)
	outline  func(cluster string)
	next     *view.View // nil once it has become the mirror's
}

func (r *sink) Apply(msg Message) {
	record := r.m.record(msg)
	switch {
	case record == nil:
	case r.next != nil:
		r.outline(record.Cluster)
		r.next.Apply(record)
	default:
		before, after := r.m.view.Apply(record)
		if before != nil || after != nil {
			r.m.changed(workers.Change{Ref: record.Ref, Old: before, New: after}, r.m.outbox.sourceOf(record.Ref, msg.Body))
		}
	}
}

func (r *sink) Replayed(session *Session) {
	r.replayed(session, r.next)
	r.next, r.outline = nil, nil
}

// adopt makes a view whose replay is done the mirror's, and tells the subscribers.
func (m *Mirror) adopt(ctx context.Context, session *Session, next *view.View) {
	if m.guarded {
		m.auditView(ctx, next)
	}
	old := m.session.Load()
	if old != nil && (m.s.writer.Load() || m.s.opts.PutBack) {
		wiped := !old.Created.Equal(session.Created)
		m.carryOver(ctx, next, wiped)
	}
	m.view.Replace(next)
	if err := m.putBack(ctx); err != nil {
		zerolog.Ctx(ctx).Warn().Err(err).Msg("could not put back a pause or a silence; it holds in this process, which keeps trying")
	}
	m.session.Store(session)
	if old == nil {
		close(m.ready)
	} else {
		m.rebuilds.Add(1)
		zerolog.Ctx(ctx).Info().Msg("rebuilt the view from the stream")
	}

	m.mu.RLock()
	defer m.mu.RUnlock()
	for _, subscribers := range m.subscribers {
		for _, s := range subscribers {
			if s.Rebuilt != nil {
				s.Rebuilt()
			}
		}
	}
}

func (m *Mirror) changed(change workers.Change, source string) {
	tell := func(subscribers []*Subscriber) {
		for _, s := range subscribers {
			if s.Changed != nil {
				change.Own = source != "" && source == s.Source
				s.Changed(change)
			}
		}
	}
	m.mu.RLock()
	defer m.mu.RUnlock()
	if change.Cluster != events.Fleet {
		tell(m.subscribers[""])
		tell(m.subscribers[change.Cluster])
		return
	}
	for _, subscribers := range m.subscribers {
		tell(subscribers)
	}
}

// Subscribe adds a subscriber until the returned function is called. To miss
// nothing, subscribe first and then read the view.
func (m *Mirror) Subscribe(s Subscriber) (unsubscribe func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.subscribers[s.Cluster] = append(m.subscribers[s.Cluster], &s)
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.subscribers[s.Cluster] = slices.DeleteFunc(m.subscribers[s.Cluster], func(other *Subscriber) bool { return other == &s })
	}
}

// View returns the view. It is the same one for the mirror's life, and keeps its
// last contents through an outage.
func (m *Mirror) View() *view.View { return &m.view }

// Stream returns the stream that is mirrored.
func (m *Mirror) Stream() *Stream { return m.s }

// Ready is closed when the first replay is done.
func (m *Mirror) Ready() <-chan struct{} { return m.ready }

// Live reports whether the view is following the stream now.
func (m *Mirror) Live() bool {
	session := m.session.Load()
	return session != nil && session.Live() && m.s.conn.IsConnected()
}

// CatchUp waits until the view shows all that the stream holds now. It fails
// while NATS is down or the view is being rebuilt.
func (m *Mirror) CatchUp(ctx context.Context) error {
	select {
	case <-m.ready:
		return m.session.Load().CatchUp(ctx)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// LastSource returns the source of an object's last valid event, or "".
func (m *Mirror) LastSource(ctx context.Context, ref events.Ref) (source string, err error) {
	err = m.s.History(ctx, Query{Cluster: ref.Cluster, Kind: ref.Kind, Name: ref.Name}, func(record *events.Record) error {
		source = cmp.Or(record.Source(), source)
		return nil
	})
	return source, err
}

// Rebuild has the view replaced by a replay, once for each id. It returns what
// [Mirror.Rebuilds] is at least when that is done.
func (m *Mirror) Rebuild(id string) uint64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	if session := m.session.Load(); session != nil && id != m.rebuildID {
		m.rebuildID, m.rebuildGoal = id, m.Rebuilds()+1
		session.Restart()
	}
	return m.rebuildGoal
}

// Usage returns how full the stream was a moment ago, plus what the mirror has
// published since.
func (m *Mirror) Usage() Usage { return m.room.usage() }

// Lag returns how many messages the view is behind.
func (m *Mirror) Lag() (lag uint64) {
	if session := m.session.Load(); session != nil {
		for _, c := range session.consumers {
			lag += c.pending.Load()
		}
	}
	return lag
}

// Rebuilds counts the replays after the first.
func (m *Mirror) Rebuilds() uint64 { return m.rebuilds.Load() }
