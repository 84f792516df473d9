//go:build e2e

package chaos

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/dev/e2e/proc"
	"github.com/rollcall/rollcall/internal/dev/eventually"
	"github.com/rollcall/rollcall/internal/sim/link"
	"github.com/rollcall/rollcall/internal/stream"
)

// fault is one way to break the deployment.
type fault struct {
	name string
	// order sorts the faults of a round: 0 needs NATS to answer, 1 must find
	// the leader, 2 needs nothing, and 3 must be healed before a server can start.
	order int
	// inject returns how to heal the fault, or nil if the product must.
	inject func(*rig) (heal func())
}

// commonFaults can strike either shape.
func commonFaults() []fault {
	return []fault{
		{"invalid events", 0, injectInvalid},
		{"stream filled", 0, fillStream},
		{"stream wiped", 0, wipeStream},
		{"writes paused", 0, pauseWrites},
		{"slow readers", 0, stallReaders},
		{"API server restarted", 2, func(r *rig) func() { r.world.real.Kill(); return r.world.real.Restart }},
		{"watches expired", 2, func(r *rig) func() { r.world.simulated.Expire(); return nil }},
	}
}

func clusterFaults() []fault {
	return []fault{
		{"NATS leader killed", 1, func(r *rig) func() { return r.killNATS(r.leader()) }},
		{"NATS leader frozen", 1, func(r *rig) func() { return freeze(r.leader().process) }},
		{"NATS server killed", 2, func(r *rig) func() { return r.killNATS(pick(r, r.nats.servers)) }},
		{"NATS server frozen", 2, func(r *rig) func() { return freeze(pick(r, r.nats.servers).process) }},
		{"block damaged", 2, damageAServer},
		{"disk full", 3, fillLeadersDisk},
		{"producer killed", 2, func(r *rig) func() { return r.kill(r.members[1]) }},
		{"producer frozen", 2, func(r *rig) func() { return freeze(pick(r, r.members[:2]).process) }},
		{"worker killed", 2, func(r *rig) func() { return r.kill(pick(r, slices.DeleteFunc(slices.Clone(r.members[2:]), immortal))) }},
		{"worker frozen", 2, func(r *rig) func() { return freeze(pick(r, r.members[2:]).process) }},
		{"connections cut", 2, onLinks((*link.Link).Cut)},
		{"connections stalled", 2, onLinks((*link.Link).Stall)},
		{"150 ms round trips", 2, onLinks(func(l *link.Link) { l.Slow(150 * time.Millisecond) })},
	}
}

func embeddedFaults() []fault {
	return []fault{
		{"disk full", 1, func(r *rig) func() { r.disk.Fill(); return r.disk.Free }},
		{"process frozen", 1, func(r *rig) func() { return freeze(r.members[0].process) }},
		{"process killed", 2, func(r *rig) func() { return r.kill(r.members[0]) }},
		{"block damaged", 2, damageEmbedded},
	}
}

func (s shape) fault(name string) fault {
	return s.faults[slices.IndexFunc(s.faults, func(f fault) bool { return f.name == name })]
}

func pick[T any](r *rig, choices []T) T { return choices[r.random.IntN(len(choices))] }

func immortal(m *member) bool { return !m.mortal }

func freeze(p *proc.Process) func() {
	p.Freeze()
	return p.Thaw
}

func (r *rig) kill(m *member) func() {
	m.process.Kill()
	return func() {
		// It cannot start without NATS, so it starts when the rest is healed.
		r.revive = append(r.revive, m)
	}
}

func (r *rig) killNATS(s *natsServer) func() {
	s.process.Kill()
	return func() {
		if s.process.Exited() {
			r.nats.start(s)
		}
	}
}

// leader returns the server that leads the stream, or any if none does.
func (r *rig) leader() *natsServer {
	if info, err := r.stream.Info(r.t.Context(), stream.Events); err == nil && info.Cluster != nil {
		for _, s := range r.nats.servers {
			if s.name == info.Cluster.Leader {
				return s
			}
		}
	}
	return pick(r, r.nats.servers)
}

// onLinks breaks the links of about half the members, and of one at least.
func onLinks(harm func(*link.Link)) func(*rig) func() {
	return func(r *rig) func() {
		var links []*link.Link
		one := pick(r, r.members)
		for _, m := range r.members {
			if m == one || r.random.IntN(2) == 0 {
				links = append(links, m.links...)
			}
		}
		for _, l := range links {
			harm(l)
		}
		return func() {
			for _, l := range links {
				l.Heal()
			}
		}
	}
}

// injectInvalid writes nonsense over objects and results of every kind.
func injectInvalid(r *rig) func() {
	state, err := r.stream.Snapshot(r.t.Context(), stream.Scope{})
	if err != nil {
		return nil // just wiped
	}
	cluster := state.Cluster(pick(r, []string{realCluster, simulatedCluster}))
	for _, kind := range []events.Kind{
		events.KindNode, events.KindService, events.KindCluster, events.KindSync,
		events.KindProbe, events.KindHealthCheck, events.KindCapabilities, events.KindInstance,
	} {
		if records := cluster.List(kind); len(records) > 0 {
			record := pick(r, records)
			body := pick(r, []string{"{", "", strings.Replace(string(record.Body), `"cluster":"`, `"cluster":"other-`, 1)})
			_ = r.stream.Append(r.t.Context(), &nats.Msg{Subject: record.Subject(), Data: []byte(body)}) // it may be full
		}
	}
	return nil
}

// fillStream fills the stream with history, to its last kilobyte.
func fillStream(r *rig) func() {
	for size := 200 << 10; size > 200; size /= 4 {
		ballast := events.Opaque{Kind: "ballast", JSON: fmt.Appendf(nil, `{"x":"%s"}`, strings.Repeat("x", size))}
		var err error
		for i := 0; i < 200 && !errors.Is(err, stream.ErrFull); i++ {
			_, err = r.stream.Publish(r.t.Context(), events.Changed("chaos", events.Fleet, fmt.Sprint(i%4), ballast))
		}
	}
	return nil
}

func wipeStream(r *rig) func() {
	for _, name := range []string{stream.Events, stream.Leases} {
		eventually.NoError(r.t, func() error {
			if err := r.stream.JetStream().DeleteStream(r.t.Context(), name); !errors.Is(err, jetstream.ErrStreamNotFound) {
				return err
			}
			return nil
		})
	}
	return nil
}

// pauseWrites is lifted with the pause that follows a wipe, in rig.converged.
func pauseWrites(r *rig) func() {
	eventually.NoError(r.t, func() error {
		if result := r.command("pause"); result.Code != 0 {
			return errors.New(result.Stderr)
		}
		return nil
	})
	return nil
}
