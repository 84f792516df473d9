//go:build e2e

package chaos

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/dev/e2e/binary"
	"github.com/rollcall/rollcall/internal/dev/e2e/proc"
	"github.com/rollcall/rollcall/internal/pool/lease"
	"github.com/rollcall/rollcall/internal/pool/roster"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/stream/view"
	"github.com/rollcall/rollcall/workers"
)

// converged checks that the stream says what the API servers do, that the cloud
// has exactly the checks that are wanted, and that every role reports that as fresh.
func (r *rig) converged() error {
	ctx := r.t.Context()
	state, err := r.stream.Snapshot(ctx, stream.Scope{})
	if err != nil {
		return err
	}
	roster, err := lease.ReadRoster(ctx, r.stream, nil)
	if err != nil {
		return err
	}
	wanted := map[string]string{}
	for _, c := range r.world.clusters {
		// As the person on call would: after a wipe, healthcheck starts paused.
		if state.Paused(c.name, "healthcheck") != nil {
			return fmt.Errorf("writes were paused: %s", r.command("resume").Stderr)
		}
		if err := errors.Join(mirrors(state.Cluster(c.name), c, wanted), allFresh(roster, c.name)); err != nil {
			return err
		}
	}

	found := map[string]string{}
	for _, check := range r.world.cloud.Checks() {
		name := path.Base(check)
		found[name] = fmt.Sprintf(`{"name":%q,"checkIntervalSec":%v}`, name, r.world.cloud.Get(check)["checkIntervalSec"])
	}
	return differ("leaked or missing: the cloud's checks differ from those wanted", wanted, found)
}

// mirrors compares a cluster's view with its API server, and adds to checks
// those that its Services ask for.
func mirrors(v view.Cluster, c *cluster, checks map[string]string) error {
	var nodes corev1.NodeList
	services, err := c.services()
	if err := errors.Join(err, c.api.Do(http.MethodGet, nodesPath, nil, &nodes), v.Complete(events.KindService, true)); err != nil {
		return err
	}
	want, got := map[string]string{}, map[string]string{}
	for _, node := range nodes.Items {
		want[node.Name] = fmt.Sprint(node.UID, node.Labels, events.VerdictHealthy)
	}
	for _, service := range services {
		checks[service.Name] = service.Annotations[checkAnnotation]
		want["default/"+service.Name] = fmt.Sprint(service.UID, checks[service.Name])
	}
	for _, node := range workers.List[events.Node](v) {
		got[node.Name] = "invalid, or without a verdict"
		if probe := workers.Get[events.Probe](v, node.Name).Value; node.Value != nil && probe != nil {
			got[node.Name] = fmt.Sprint(types.UID(node.Value.UID), node.Value.Labels, probe.Verdict)
		}
	}
	for _, service := range workers.List[events.Service](v) {
		if service.Value == nil {
			got[service.Name] = "invalid"
		} else if check := service.Value.Annotations[checkAnnotation]; check != "" {
			got[service.Name] = fmt.Sprint(types.UID(service.Value.UID), check)
		}
	}
	return differ("stale view: the stream differs from the API server of "+c.name, want, got)
}

func allFresh(roster roster.Roster, cluster string) error {
	for role, all := range map[string]uint64{"watch": 1, "nodeprobe": 0xffff, "capability": 1, "healthcheck": 1, "instancegroup": 1, "triage": 1} {
		var partitions uint64
		for _, m := range roster.Live() {
			if m.Role == role && roster.Now.Sub(m.Seen) < 2*time.Second {
				partitions |= m.Fresh[cluster]
			}
		}
		if partitions != all {
			return fmt.Errorf("%s reports as fresh the partitions %b of %s", role, partitions, cluster)
		}
	}
	return nil
}

// result is what must be equal of a result, whatever its kind.
type result struct {
	Cluster, Name, UID, Verdict, Reason, State, Status, Group, Node string
	Services                                                        []string
	Target, UpToDate, NeedUpdate, Nodes                             int
	Capabilities, Owner, Stale                                      json.RawMessage
}

// equalsFreshComputation compares the results with those of a pipeline that
// starts from nothing.
func (r *rig) equalsFreshComputation() error {
	for _, kind := range []string{"nodes", "capabilities", "healthchecks", "groups", "instances"} {
		args := []string{"get", kind, "-o", "json"}
		want, wantErr := binary.Decode[result](proc.Run(r.t, proc.Command(r.t, r.program, slices.Concat(args, []string{"--once"}, r.settings())...)))
		got, err := binary.Decode[result](r.command(args...))
		if err := errors.Join(wantErr, err, differ("stale results: "+kind+" differ from a fresh computation", want, got)); err != nil {
			return err
		}
	}
	return nil
}

// resources are what a process could leak.
type resources struct {
	goroutines, descriptors, heap float64
}

// atLevel compares each member with itself before the first fault. The margins
// allow for owning both clusters rather than one or none.
func (r *rig) atLevel() error {
	for _, m := range r.members {
		now, err := m.resources()
		if err != nil {
			return err
		}
		if m.level == (resources{}) {
			m.level = now
		}
		if now.goroutines > m.level.goroutines+250 || now.descriptors > m.level.descriptors+100 || now.heap > m.level.heap+(64<<20) {
			return fmt.Errorf("leak: %s went from %+v to %+v", m.name, m.level, now)
		}
	}
	return nil
}

func (m *member) resources() (resources, error) {
	// This collects the garbage, which is no leak.
	reply, err := http.Get(m.profiles + "heap?gc=1")
	if err != nil {
		return resources{}, err
	}
	reply.Body.Close()
	metrics, err := binary.Metrics(m.page)
	now := resources{metrics["go_goroutines"], metrics["process_open_fds"], metrics["go_memstats_heap_alloc_bytes"]}
	if err == nil && min(now.goroutines, now.descriptors, now.heap) == 0 {
		err = fmt.Errorf("%s lacks a metric: %+v", m.name, now)
	}
	return now, err
}

func differ[T any](what string, want, got T) error {
	if diff := cmp.Diff(want, got); diff != "" {
		return fmt.Errorf("%s (-want +got):\n%s", what, diff)
	}
	return nil
}
