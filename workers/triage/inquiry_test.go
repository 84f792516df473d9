package triage_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/workers"
	"github.com/rollcall/rollcall/workers/triage"
)

// onlyIncident lets the background finish, and returns the one incident that is not merged.
func (c cluster) onlyIncident() events.Incident {
	c.t.Helper()
	for range 2 {
		c.Advance(time.Second)
		synctest.Wait()
		c.Settle()
	}
	all := slices.DeleteFunc(workers.List[events.Incident](c.View), func(i workers.Object[events.Incident]) bool { return i.Value.MergedInto != "" })
	if len(all) != 1 {
		c.t.Fatalf("there are %d incidents", len(all))
	}
	return *all[0].Value
}

func TestPodsAreReadOnceForEachFailingNode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		var asked []string
		c := newCluster(t, triage.Config{Workloads: func(_ context.Context, _ string, nodes, failing []string) ([]events.Workload, error) {
			mu.Lock()
			defer mu.Unlock()
			asked = append(asked, nodes...)
			left := 4 - len(failing)
			return []events.Workload{{Namespace: "shop", Name: "web", Nodes: nodes, Pods: len(nodes), Ready: &left, Down: left == 0}}, nil
		}})
		c.fail("a0", "a1", "a2")
		c.onlyIncident()
		c.Restart()
		c.fail("a3")
		got := c.onlyIncident().Impact.Workloads

		want := []events.Workload{{Namespace: "shop", Name: "web", Nodes: nodes("a"), Pods: 4, Ready: new(0), Down: true}}
		if diff := cmp.Diff(want, got); diff != "" || !slices.Equal(asked, nodes("a")) {
			t.Errorf("asked about %q; workloads:\n%s", asked, diff)
		}
	})
}

func TestAnIncidentNeverWaitsForItsPods(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		answer := make(chan error)
		c := newCluster(t, triage.Config{Workloads: func(context.Context, string, []string, []string) ([]events.Workload, error) {
			return nil, <-answer
		}})
		c.fail("a0")
		if !c.onlyIncident().Confirmed {
			t.Error("the incident is not confirmed")
		}
		answer <- errors.New("no right")
		if got := c.onlyIncident().Impact.Unknown; got != "no right" {
			t.Errorf("the impact is unknown because %q", got)
		}
	})
}

func TestAFailedReadOfPodsIsMadeAgain(t *testing.T) {
	for name, tc := range map[string]struct {
		failures, wantReads, wantWorkloads int
		wantUnknown                        string
	}{
		"the API server comes back": {failures: 2, wantReads: 3, wantWorkloads: 1},
		"it stays away":             {failures: 99, wantReads: 3, wantUnknown: "refused"},
	} {
		synctest.Test(t, func(t *testing.T) {
			var reads atomic.Int64
			c := newCluster(t, triage.Config{Workloads: func(_ context.Context, _ string, nodes, _ []string) ([]events.Workload, error) {
				if int(reads.Add(1)) <= tc.failures {
					return nil, errors.New("refused")
				}
				return []events.Workload{{Namespace: "shop", Name: "web", Nodes: nodes, Pods: 1}}, nil
			}})
			c.fail("a0")
			for range 5 {
				c.onlyIncident()
				c.Advance(30 * time.Second)
			}
			got := c.onlyIncident().Impact
			if int(reads.Load()) != tc.wantReads || got.Unknown != tc.wantUnknown || len(got.Workloads) != tc.wantWorkloads || len(got.Nodes) != 1 {
				t.Errorf("%s: after %d reads, the impact is %+v", name, reads.Load(), got)
			}
		})
	}
}

// As when rollcall starts, or is upgraded, in the middle of an outage.
func TestALateReadOfPodsDoesNotSayThatNobodyWasHit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, triage.Config{Workloads: func(context.Context, string, []string, []string) ([]events.Workload, error) {
			return nil, nil
		}})
		probe := events.Probe{Verdict: events.VerdictUnreachable, Result: carrying(events.KindNode, "KubeletUnreachable", events.SeverityCritical)}
		probe.Since = time.Now().Add(-time.Hour)
		c.Put("a0", probe)
		if got := c.onlyIncident().Impact; !strings.Contains(got.Unknown, "may have been replaced") {
			t.Errorf("the impact is %+v", got)
		}
	})
}

func TestPlannedWorkReadsNoPods(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, triage.Config{Workloads: func(context.Context, string, []string, []string) ([]events.Workload, error) {
			t.Error("pods were read")
			return nil, nil
		}})
		c.Put("a0", events.Probe{
			Verdict: events.VerdictUnreachable, Planned: events.Planned{By: "kured"},
			Result: carrying(events.KindNode, "KubeletUnreachable", events.SeverityInfo),
		})
		c.onlyIncident()
	})
}

func TestAnIncidentKeepsItsTimesAndWhatChangedBefore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var versions []*events.Record
		c := newCluster(t, triage.Config{History: func(_ context.Context, ref events.Ref) ([]*events.Record, error) {
			return slices.DeleteFunc(slices.Clone(versions), func(r *events.Record) bool { return r.Ref != ref }), nil
		}})
		for _, kernel := range []string{"6.7", "6.8", "6.9"} {
			c.Advance(time.Hour)
			c.Put("a0", events.Node{Zone: "a", Ready: events.StatusTrue, KernelVersion: kernel})
			versions = append(versions, c.View.Get(events.KindNode, "a0"))
		}
		c.Advance(time.Minute)
		failed := time.Now()
		c.fail("a0")
		c.onlyIncident()
		c.Advance(time.Minute)
		healed := time.Now()
		c.heal("a0")

		got := c.onlyIncident()
		if diff := cmp.Diff([]events.Spell{{Node: "a0", From: failed, Until: healed}}, got.Spells); diff != "" {
			t.Error(diff)
		}
		if len(got.Precursors) != 1 || got.Precursors[0].Change != "kernelVersion: 6.8 -> 6.9" {
			t.Errorf("the precursors are %+v", got.Precursors)
		}
	})
}

func TestWhatNodesSharedOutlastsTheirRollback(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, triage.Config{})
		install := func(kernel string, names ...string) {
			for _, name := range names {
				c.Put(name, events.Node{Zone: name[:1], Ready: events.StatusTrue, KernelVersion: kernel})
			}
		}
		upgraded := []string{"a0", "a1", "b0", "b1", "c0", "c1"}
		install("6.8", nodes("abc")...)
		install("6.9", upgraded...)
		c.fail(upgraded...)
		want := c.onlyIncident().Shared
		for _, name := range upgraded {
			install("6.8", name)
			c.heal(name)
			c.onlyIncident()
		}
		if got := c.onlyIncident().Shared; len(want) == 0 || !slices.Equal(got, want) {
			t.Errorf("they shared %v, and afterwards it says %v", want, got)
		}
	})
}
