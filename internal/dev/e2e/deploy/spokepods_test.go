//go:build e2e

package deploy

import (
	"context"
	"fmt"
	"math/bits"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/pool/lease"
	"github.com/rollcall/rollcall/internal/pool/member"
	"github.com/rollcall/rollcall/internal/pool/roster"
	ports "github.com/rollcall/rollcall/internal/ports/nodes"
	"github.com/rollcall/rollcall/internal/retry"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/workers/nodeprobe"
)

// podsPerSpoke is what the chart makes: two watchers and two probers.
const podsPerSpoke = 4

// nodeNames are those of every spoke. Only the first ever fails.
var nodeNames = []string{"a", "b", "c"}

// spokeFleet is the pods of many spokes, in this process.
type spokeFleet struct {
	hub     *hub
	spokes  []*benchSpoke
	running sync.WaitGroup
	// shares counts the times that a pod took on work, and replays the views that were filled.
	shares, replays atomic.Int64
}

type benchSpoke struct {
	name    string
	started time.Time
	// broken makes the kubelet of the first node refuse connections.
	broken atomic.Bool
	pods   [podsPerSpoke]atomic.Pointer[pod] // nil until connected
}

type pod struct {
	name, role string
	mirror     *stream.Mirror
	table      *lease.Table
}

// working counts the pods that follow the stream, see a verdict on each node, and have
// had their part of the work called fresh by a heartbeat that came back.
func (s *benchSpoke) working() (pods int) {
	for i := range s.pods {
		p := s.pods[i].Load()
		if p == nil || !p.mirror.Live() || len(p.mirror.View().Cluster(s.name).List(events.KindProbe)) < len(nodeNames) {
			continue
		}
		members := p.table.Roster()
		serves := func(m roster.Entry) bool {
			// One of the two watchers only stands by.
			return m.Name == p.name && (p.role == roster.RoleWatch || bits.OnesCount64(m.Fresh[s.name]) == m.Partitions/2)
		}
		if slices.ContainsFunc(members.Live(), serves) && members.Fresh(roster.RoleWatch, s.name, events.Self) {
			pods++
		}
	}
	return pods
}

// start runs a spoke's pods until ctx ends. Each has its own connection, as the spoke's user.
func (f *spokeFleet) start(ctx context.Context, cluster string) *benchSpoke {
	s := &benchSpoke{name: cluster, started: time.Now()}
	f.spokes = append(f.spokes, s)
	for i, role := range [podsPerSpoke]string{"nodeprobe", "nodeprobe", roster.RoleWatch, roster.RoleWatch} {
		options := f.hub.options(cluster)
		options.URL = f.hub.servers[(len(f.spokes)+i)%len(f.hub.servers)].ClientURL()
		f.running.Go(func() {
			conn, err := stream.Connect(ctx, options)
			for err != nil && retry.Sleep(ctx, time.Second) {
				conn, err = stream.Connect(ctx, options)
			}
			if err != nil {
				return
			}
			// The pods stop without handing over, which spares NATS thousands of requests.
			context.AfterFunc(ctx, conn.Close)
			only := []string{cluster}
			p := &pod{name: fmt.Sprint(cluster, "-", i), role: role, mirror: conn.Mirror(stream.Scope{Clusters: only}), table: lease.NewTable(conn, only)}
			p.table.Spoke = []string{role}
			p.mirror.Subscribe(stream.Subscriber{Rebuilt: func() { f.replays.Add(1) }})
			s.pods[i].Store(p)
			f.run(ctx, p.mirror.Run)
			f.run(ctx, p.table.Run)
			if role == roster.RoleWatch {
				f.run(ctx, f.watcher(s, p))
			} else {
				f.run(ctx, f.prober(s, p))
			}
		})
	}
	return s
}

func (f *spokeFleet) run(ctx context.Context, part func(context.Context) error) {
	f.running.Go(func() {
		if err := part(ctx); err != nil {
			f.hub.t.Error(err)
		}
	})
}

// prober is the role nodeprobe, on a network in memory.
func (f *spokeFleet) prober(s *benchSpoke, p *pod) func(context.Context) error {
	role := nodeprobe.New(func(string) nodeprobe.Config {
		f.shares.Add(1)
		return nodeprobe.Config{Network: kubelets{s}}
	})
	return must(member.New(role, p.mirror, p.table, member.Options{Name: p.name, Clusters: []string{s.name}, LeaseTTL: *spokeTTL})).Run
}

// watcher holds the lease of the role watch, and publishes a cluster that never changes.
func (f *spokeFleet) watcher(s *benchSpoke, p *pod) func(context.Context) error {
	listing := []events.Event{events.Changed("bench", s.name, events.Self, events.Cluster{UID: s.name})}
	for i, name := range nodeNames {
		listing = append(listing, events.Changed("bench", s.name, name, events.Node{
			UID: s.name + name, Ready: events.StatusTrue, Addresses: []events.Address{{Type: "InternalIP", Address: fmt.Sprint("127.1.0.", i+1)}},
		}))
	}
	listing = append(listing, events.Changed("bench", s.name, "bench", events.Sync{Kinds: []events.Kind{events.KindNode}, State: events.SyncWatched}))

	only := []string{s.name}
	holder := lease.NewHolder(p.table, lease.Options{
		Name: p.name, Role: p.role, TTL: *spokeTTL, Only: only, Clusters: func() []string { return only }, Able: p.mirror.Live,
		Serve: func(ctx context.Context, share *lease.Share) {
			f.shares.Add(1)
			for _, event := range listing {
				_, err := p.mirror.Put(ctx, event)
				for err != nil && retry.Sleep(ctx, time.Second) {
					_, err = p.mirror.Put(ctx, event)
				}
			}
			share.SetFresh(true)
			<-ctx.Done()
		},
	})
	return func(ctx context.Context) error {
		select {
		case <-p.mirror.Ready():
			return holder.Run(ctx)
		case <-ctx.Done():
			return nil
		}
	}
}

// kubelets is a spoke's [ports.Network], and kubeletLink a link of it. They dial nothing.
type (
	kubelets    struct{ spoke *benchSpoke }
	kubeletLink struct {
		spoke *benchSpoke
		node  string
	}
)

func (kubelets) Allow(netip.AddrPort) error                    { return nil }
func (kubelets) Shortage() string                              { return "" }
func (k kubelets) Link(to ports.Endpoint, _ func()) ports.Link { return kubeletLink{k.spoke, to.Node} }

func (kubeletLink) Close() {}

func (k kubeletLink) Get(context.Context, string) (ports.Reply, error) {
	if k.node == nodeNames[0] && k.spoke.broken.Load() {
		return ports.Reply{}, ports.ErrRefused
	}
	return ports.Reply{Status: http.StatusOK, Body: []byte("ok")}, nil
}
