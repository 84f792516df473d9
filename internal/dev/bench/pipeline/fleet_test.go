package pipeline

import (
	"context"
	"fmt"
	"math/bits"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/pool/lease"
	"github.com/rollcall/rollcall/internal/pool/member"
	"github.com/rollcall/rollcall/internal/retry"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/stream/streamtest"
	"github.com/rollcall/rollcall/internal/stream/view"
	"github.com/rollcall/rollcall/workers"
)

// The usual size.
const clusters, nodesPerCluster, servicesPerCluster = 100, 500, 100

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func newStream(b *testing.B) (*stream.Stream, string) {
	url := streamtest.Server(b)
	return streamtest.Connect(b, stream.Options{URL: url, MaxBytes: 16 << 30}), url
}

func clusterName(c int) string { return fmt.Sprint("c", c) }

// node returns an event of about 1 KB.
func node(c, n int) events.Event {
	name, pool := fmt.Sprint("c", c, "-node-", n), fmt.Sprint("pool-", n%5)
	return events.Changed("bench", clusterName(c), name, &events.Node{
		UID: uuid.NewSHA1(uuid.Nil, []byte(name)).String(), BootID: uuid.NewString(), Created: time.Now().UTC(),
		Pool: pool, Zone: "us-east1-b", ProviderID: "gce://shop/us-east1-b/" + name, NoProbe: true,
		Labels: map[string]string{
			"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64",
			"cloud.google.com/gke-nodepool": pool, "topology.kubernetes.io/zone": "us-east1-b", "node.kubernetes.io/instance-type": "n2-standard-8",
		},
		Addresses: []events.Address{{Type: "InternalIP", Address: fmt.Sprintf("127.1.%d.%d", n/250, n%250+1)}},
		Ready:     events.StatusTrue, Lease: events.LeaseFresh, KubeletVersion: "v1.34.3", ContainerRuntime: "containerd://2.1.4",
		Conditions: []events.Condition{{Type: "Ready", Status: events.StatusTrue, Reason: "KubeletReady", Since: time.Now().UTC()}},
	})
}

func message(b *testing.B, event events.Event) *nats.Msg {
	body, err := event.MarshalJSON()
	must(b, err)
	return &nats.Msg{Subject: event.Subject(), Data: body}
}

// fill publishes the inputs of some clusters, and returns how many objects those are.
func fill(b *testing.B, s *stream.Stream, clusters int) (objects int) {
	for c := range clusters {
		put := func(name string, data events.Payload) *nats.Msg {
			return message(b, events.Changed("bench", clusterName(c), name, data))
		}
		msgs := []*nats.Msg{put(events.Self, events.Cluster{UID: uuid.NewString(), Version: "v1.34.3"})}
		for n := range nodesPerCluster {
			msgs = append(msgs, message(b, node(c, n)))
		}
		for n := range servicesPerCluster {
			msgs = append(msgs, put(fmt.Sprint("shop/s", n), events.Service{
				UID: uuid.NewString(), Type: "NodePort", Ports: []events.ServicePort{{Protocol: "TCP", Port: 80, NodePort: 30000 + n}},
			}))
		}
		msgs = append(msgs, put("bench", events.Sync{Kinds: []events.Kind{events.KindNode, events.KindService}, State: events.SyncSnapshot}))
		must(b, s.Append(b.Context(), msgs...))
		objects += len(msgs)
	}
	return objects
}

// consume hands messages to handle with nothing of rollcall's, and closes done after count.
func consume(b *testing.B, s *stream.Stream, policy jetstream.DeliverPolicy, count int, handle func(jetstream.Msg)) (done <-chan struct{}, stop func()) {
	consumer, err := s.JetStream().CreateConsumer(b.Context(), stream.Events, jetstream.ConsumerConfig{
		FilterSubject: events.SubjectPrefix + ">", DeliverPolicy: policy, AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true,
	})
	must(b, err)
	all := make(chan struct{})
	subscription, err := consumer.Consume(func(msg jetstream.Msg) {
		handle(msg)
		count--
		if count == 0 {
			close(all)
		}
	}, jetstream.PullMaxMessages(2000))
	must(b, err)
	return all, func() {
		subscription.Stop()
		must(b, s.JetStream().DeleteConsumer(b.Context(), stream.Events, consumer.CachedInfo().Name))
	}
}

// process is one member of a pool, with the connection, view and leases that a
// process of its own would have.
type process struct {
	mirror *stream.Mirror
	member *member.Member
	stop   func()
}

func start(b *testing.B, url string, role workers.Role) process {
	s := streamtest.Connect(b, stream.Options{URL: url})
	p := process{mirror: s.Mirror(stream.Scope{Kinds: member.Kinds(role)})}
	table := lease.NewTable(s, nil)
	var err error
	p.member, err = member.New(role, p.mirror, table, member.Options{Name: uuid.NewString()})
	must(b, err)
	stops := []func(){streamtest.Go(b, p.member.Run), streamtest.Go(b, p.mirror.Run), streamtest.Go(b, table.Run)}
	p.stop = func() {
		for _, stop := range stops {
			stop()
		}
		p.mirror.View().Replace(new(view.View)) // the benchmark's cleanups keep the mirror alive
	}
	return p
}

// until waits for a condition, with no deadline but the benchmark's.
func until(b *testing.B, every time.Duration, holds func() bool) {
	for !holds() {
		if !retry.Sleep(b.Context(), every) {
			return
		}
	}
}

// freshPartitions counts the partitions that the live members of a role report as fresh.
func freshPartitions(b *testing.B, s *stream.Stream, role string) (total int, byMember map[string]int) {
	roster, err := lease.ReadRoster(b.Context(), s, nil)
	must(b, err)
	byMember = map[string]int{}
	for _, m := range roster.Live() {
		for cluster, partitions := range m.Fresh {
			if m.Role == role && cluster != events.Fleet {
				total += bits.OnesCount64(partitions)
				byMember[m.Name] += bits.OnesCount64(partitions)
			}
		}
	}
	return total, byMember
}

// reader is a worker that reads each changed node, and then calls a function.
type reader struct {
	workers.Env
	then func(context.Context, *events.Node)
}

func readerRole(partitions, concurrency int, then func(context.Context, *events.Node)) workers.Role {
	return workers.Role{
		Name: "reader", Reads: []events.Kind{events.KindNode}, Partitions: partitions, Concurrency: concurrency,
		New: func(env workers.Env) workers.Worker { return reader{env, then} },
	}
}

func (reader) Keys(change workers.Change) []workers.Key {
	if change.Kind != events.KindNode {
		return nil
	}
	return []workers.Key{{Kind: change.Kind, Name: change.Name}}
}

func (r reader) Reconcile(ctx context.Context, key workers.Key) error {
	node := workers.Get[events.Node](r.View, key.Name)
	r.then(ctx, node.Value)
	return node.Err
}
