package watch

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/adapters/kube"
	"github.com/rollcall/rollcall/internal/producers/projection"
	"github.com/rollcall/rollcall/internal/retry"
)

// inform starts an informer for each table of the session's state.
func (s *session) inform(ctx context.Context, running *sync.WaitGroup) []*sink {
	var sinks []*sink
	var crds wakeSink // where CRDs may not be watched, absent APIs are found at their next poll
	var informers []kube.Informer
	for _, table := range s.state.Tables() {
		k := &sink{session: s, table: table, log: zerolog.Ctx(ctx)}
		sinks = append(sinks, k)
		if table.Kind == projection.KindLease {
			s.leases = newLeaseFollower(clusterLeases{s, table}, k, leaseClock{serverNow: s.client.Now, wasFresh: s.wasFresh}, s.Poll)
			continue
		}
		installed := make(chan struct{}, 1)
		informer := kube.Informer{Client: s.client, API: table.API, Trim: table.Trim, Sink: k, Poll: s.Poll, Installed: installed}
		if table.Primary {
			informer.BeforeRelist = s.beforeRelist
			informer.MustWatch = true
		}
		crds = append(crds, installed)
		informers = append(informers, informer)
	}
	for _, informer := range informers {
		running.Go(func() { informer.Run(ctx) })
	}
	running.Go(func() { s.leases.run(ctx) })
	running.Go(func() {
		kube.Informer{
			Client: s.client, Sink: crds, Poll: s.Poll,
			API:  projection.API{Group: "apiextensions.k8s.io", Resource: "customresourcedefinitions", MetadataOnly: true},
			Trim: projection.Trimmer(func(*projection.Object) (string, any) { return "", nil }),
		}.Run(ctx)
	})
	return sinks
}

// wasFresh reports whether the stream has a node's Lease as fresh.
func (s *session) wasFresh(node string) bool {
	record := s.view.Cluster(s.Name).Get(events.KindNode, node)
	if record == nil {
		return false
	}
	// Decode a copy. A record keeps what it has decoded, and after an outage this is
	// asked of every node, which would double the memory that they take.
	event, err := (&events.Record{Ref: record.Ref, Body: record.Body, Unmarshal: record.Unmarshal}).Event()
	data, ok := event.Data.(*events.Node)
	return err == nil && ok && data.Lease == events.LeaseFresh
}

// sink fills one table, and decides what its informer's failures mean.
type sink struct {
	session *session
	table   *projection.Table
	log     *zerolog.Logger

	hasOutcome atomic.Bool
	failing    time.Time // since when; zero while all is well
}

// required reports whether the cluster cannot be watched without the table.
func (k *sink) required() bool { return k.table.Primary && k.table.Into == events.KindNode }

// settled reports whether the table has been listed or given up on.
func (k *sink) settled() bool { return k.hasOutcome.Load() }

func (k *sink) Put(item projection.Item) {
	if k.table.Holds(item) {
		return
	}
	k.table.Put(item)
	if k.required() && item.Target != "" {
		k.session.leases.nodeChanged(item.Target)
	}
}

func (k *sink) Replace(items []projection.Item) {
	k.table.Replace(items)
	if k.required() {
		for _, item := range items {
			k.session.leases.nodeChanged(item.Target)
		}
	}
	k.failing = time.Time{}
	k.settle()
}

// Fail rides out a passing fault on the last listing. A lasting one ends the
// session if the table is required, and otherwise leaves the table unlisted.
func (k *sink) Fail(err error) {
	why := kube.Unlisted(err)
	again := !k.failing.IsZero()
	if !again {
		k.failing = time.Now()
		k.log.Debug().Err(err).Stringer("resource", k.table.API).Msg("cannot read a resource")
	}
	if k.required() {
		if again || !errors.Is(why, projection.ErrUnread) {
			k.session.end(&outageError{since: k.failing, err: fmt.Errorf("reading %s: %w", k.table.API, err)})
		}
		return
	}
	if errors.Is(why, projection.ErrUnread) && time.Since(k.failing) < k.session.Patience {
		return
	}
	k.table.Fail(why)
	k.settle()
}

func (k *sink) settle() {
	k.hasOutcome.Store(true)
	retry.Wake(k.session.listings)
}

// wakeSink signals each change on all its channels.
type wakeSink []chan struct{}

func (w wakeSink) Replace([]projection.Item) {}
func (w wakeSink) Fail(error)                {}

func (w wakeSink) Put(projection.Item) {
	for _, changed := range w {
		retry.Wake(changed)
	}
}
