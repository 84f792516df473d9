package demo

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/app"
	"github.com/rollcall/rollcall/internal/cli/printer"
	"github.com/rollcall/rollcall/internal/pool/roster"
	"github.com/rollcall/rollcall/internal/report/timeline"
	"github.com/rollcall/rollcall/internal/retry"
	"github.com/rollcall/rollcall/internal/sim/fabric"
	"github.com/rollcall/rollcall/internal/sim/gce"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/workers"
)

// story acts on the world and says so. All else that it prints is read from the stream.
type story struct {
	world  *world
	server *app.Server
	// stop ends the demo.
	stop func()

	mu  sync.Mutex
	out *printer.Printer
}

// scene is something done to the world, and the result that shows it was noticed.
type scene struct {
	text    string
	act     func() error
	noticed func() bool
}

func (s *story) scenes(ctx context.Context) []scene {
	w := s.world
	return []scene{
		{
			"Patch day: staging-1 is cordoned and rebooted. That is planned work, so it pages nobody.",
			func() error { return s.rebootOnPurpose(ctx, staging, "staging-1") },
			func() bool { return s.count(staging, events.KindIncident, isPlanned) == 1 },
		},
		{
			"It comes back, and is uncordoned.",
			func() error {
				node := w.nodes["staging-1"]
				return errors.Join(node.Kubelet.Revive(), node.Proxy.Revive(), w.cordon(staging, "staging-1", false))
			},
			func() bool { return s.count(staging, events.KindFinding, nil) == 0 },
		},
		{
			"The kubelet of eu-web-b-2 dies. Its Node stays Ready: Kubernetes needs some 50 s to notice.",
			func() error { w.nodes["eu-web-b-2"].Kubelet.Kill(); return nil },
			func() bool { return s.count(europe, events.KindIncident, isCritical) == 1 },
		},
		{
			"The pod bridge of eu-web-c-3 goes down. Its kubelet answers, and Kubernetes never notices.",
			func() error { return s.breakNetwork(ctx, europe, "eu-web-c-3") },
			func() bool { return s.count(europe, events.KindIncident, isCritical) == 2 },
		},
		{
			"The group us-web gets a new template, and its rollout leaves one machine behind.",
			func() error { w.upgrade("us-web", 5); return nil },
			func() bool { return s.count(america, events.KindGroup, isReady) == 0 },
		},
		{
			"Writes in prod-us are paused, and someone slows its health check shop-checkout to 60 s.",
			func() error {
				pause := events.Changed("demo", america, events.Self, events.Pause{Reason: "change freeze", By: "demo"})
				if _, err := s.server.Mirror.Put(ctx, pause); err != nil {
					return err
				}
				return w.edit("shop-checkout", gce.Object{"checkIntervalSec": 60})
			},
			func() bool { return s.count(america, events.KindHealthCheck, isInSync) == 0 },
		},
		{
			"Someone does the same to shop-web in prod-eu, where rollcall may write.",
			func() error { return w.edit("shop-web", gce.Object{"checkIntervalSec": 60}) },
			func() bool {
				return len(w.cloud.Writes()) > 2 && s.count(europe, events.KindHealthCheck, isInSync) == 1
			},
		},
	}
}

// rebootOnPurpose cordons a node, and then switches it off.
func (s *story) rebootOnPurpose(ctx context.Context, cluster, node string) error {
	if err := s.world.cordon(cluster, node, true); err != nil {
		return err
	}
	// A real drain takes a while. This one takes until the cordon has been seen.
	if until(ctx, func() bool { return s.count(cluster, events.KindNode, isCordoned) == 1 }) {
		s.world.nodes[node].Kill()
	}
	return nil
}

// breakNetwork cuts a node's pods off, once the beacons have found all well: until
// then the nodes are new, and their failures are excused.
func (s *story) breakNetwork(ctx context.Context, cluster, node string) error {
	if until(ctx, func() bool {
		return s.count(cluster, events.KindReach, isReached) == s.count(cluster, events.KindNode, nil)
	}) {
		s.world.network.Break(node, fabric.BridgeDown)
	}
	return nil
}

func (s *story) tell(ctx context.Context) error {
	s.say("Three simulated clusters go through real informers, JetStream and workers.\n")
	s.say("  The page:     " + s.server.URL())
	s.say("  Look around:  " + s.out.Command("rollcall status") + "\n")
	if !until(ctx, s.settled) {
		return nil
	}
	s.printStatus()

	info, err := s.server.Stream.Info(ctx, stream.Events)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.follow(ctx, info.State.LastSeq) })
	group.Go(func() error { return s.play(ctx) })
	return group.Wait()
}

func (s *story) play(ctx context.Context) error {
	for _, scene := range s.scenes(ctx) {
		s.say("\n> " + scene.text)
		if err := scene.act(); err != nil {
			return err
		}
		if !until(ctx, scene.noticed) || !retry.Sleep(ctx, time.Second) {
			return nil
		}
	}
	s.say("")
	s.printStatus()
	s.say("\nIt keeps running until Ctrl-C. In another terminal, try:\n")
	for _, args := range []string{"get incidents", "explain node eu-web-b-2", "get reach", "explain group us-web", "get capabilities", "events --since 5m", "plan", "resume"} {
		s.say("  " + s.out.Command("rollcall "+args))
	}
	s.say("")
	return nil
}

// follow prints the results that are stored after a sequence.
func (s *story) follow(ctx context.Context, after uint64) error {
	told := []events.Kind{events.KindProbe, events.KindHealthCheck, events.KindGroup, events.KindInstance, events.KindWrite, events.KindIncident}
	var differ timeline.Differ
	return s.server.Stream.History(ctx, stream.Query{Follow: true}, func(record *events.Record) error {
		change := differ.Add(record)
		if record.Sequence <= after || !slices.Contains(told, record.Kind) || gist(change) == "" {
			return nil
		}
		s.print(func(out *printer.Printer) {
			out.Linef("  %s  %s %s %s: %s", change.Time.Local().Format(time.TimeOnly), change.Cluster, change.Kind, change.Name, gist(change))
		})
		return nil
	})
}

// gist returns the changes of an object's state and reason, if there are any.
func gist(change timeline.Change) string {
	if change.Kind == events.KindIncident && change.Action == timeline.ActionAdded {
		return "opened, " + change.Summary
	}
	var parts []string
	for _, path := range []string{"verdict", "status", "state", "severity", "reason"} {
		for _, field := range change.Fields {
			switch {
			case field.Path != path || field.New == "":
			case path == "reason":
				parts = append(parts, "("+field.New+")")
			case change.Kind == events.KindWrite: // the state before is an earlier write's
				parts = append(parts, field.New)
			default:
				parts = append(parts, field.Old+" -> "+field.New)
			}
		}
	}
	return strings.Join(parts, " ")
}

// settled reports whether every node, group and check is known to be well.
func (s *story) settled() bool {
	var nodes, groups, checks int
	members := s.server.Leases.Roster()
	for cluster := range s.world.clusters {
		nodes += s.count(cluster, events.KindProbe, isHealthy)
		groups += s.count(cluster, events.KindGroup, isReady)
		checks += s.count(cluster, events.KindHealthCheck, isInSync)
		if slices.ContainsFunc(append(app.ComputingRoles(), roster.RoleWatch), func(role string) bool { return !members.Fresh(role, cluster, events.Self) }) {
			return false
		}
	}
	return nodes == len(s.world.nodes) && groups == len(s.world.groups) && checks == 2
}

// count returns how many of a cluster's objects of a kind pass a test, if one is given.
func (s *story) count(cluster string, kind events.Kind, test func(*events.Record) bool) int {
	records := s.server.Mirror.View().Cluster(cluster).List(kind)
	return len(slices.DeleteFunc(records, func(r *events.Record) bool { return test != nil && !test(r) }))
}

func isHealthy(record *events.Record) bool {
	probe := workers.Decode[events.Probe](record).Value
	return probe != nil && probe.Verdict == events.VerdictHealthy
}

// isReached reports whether a node and all of its paths pass.
func isReached(record *events.Record) bool {
	reach := workers.Decode[events.Reach](record).Value
	return reach != nil && reach.Outcome == events.OutcomePass &&
		!slices.ContainsFunc(reach.Paths, func(p events.Path) bool { return p.Outcome != events.OutcomePass })
}

func isCordoned(record *events.Record) bool {
	node := workers.Decode[events.Node](record).Value
	return node != nil && node.Unschedulable
}

func isPlanned(record *events.Record) bool {
	incident := workers.Decode[events.Incident](record).Value
	return incident != nil && incident.Planned
}

func isCritical(record *events.Record) bool {
	incident := workers.Decode[events.Incident](record).Value
	return incident != nil && incident.Severity == events.SeverityCritical
}

func isReady(record *events.Record) bool {
	group := workers.Decode[events.Group](record).Value
	return group != nil && group.Status == events.GroupReady
}

func isInSync(record *events.Record) bool {
	check := workers.Decode[events.HealthCheck](record).Value
	return check != nil && check.State == events.CheckInSync
}

func (s *story) printStatus() {
	state := s.server.State()
	s.print(func(out *printer.Printer) { out.Status(state, state.Status(), false) })
}

func (s *story) say(text string) {
	s.print(func(out *printer.Printer) {
		for line := range strings.SplitSeq(text, "\n") {
			out.Linef("%s", line)
		}
	})
}

// print lends out the printer, and ends the demo if nobody reads it any more.
func (s *story) print(write func(*printer.Printer)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	write(s.out)
	if s.out.Err() != nil {
		s.stop()
	}
}

// until waits for a condition, and reports false if ctx ends first.
func until(ctx context.Context, holds func() bool) bool {
	for !holds() {
		if !retry.Sleep(ctx, 50*time.Millisecond) {
			return false
		}
	}
	return true
}
