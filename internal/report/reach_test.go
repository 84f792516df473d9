package report_test

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/pool/roster"
	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/stream/view"
)

func TestTheMatrixTellsALinkFromANode(t *testing.T) {
	s := &report.State{View: new(view.View), Now: noon}
	pass := func(to string) events.Path { return events.Path{To: to, Outcome: events.OutcomePass} }
	fail := func(to string) events.Path { return events.Path{To: to, Outcome: events.OutcomeFail} }
	for name, reach := range map[string]events.Reach{
		"a1": {Outcome: events.OutcomeUnknown, Paths: []events.Path{pass("a2"), fail("a3"), fail("b1"), pass("gone")}},
		"a2": {Outcome: events.OutcomeFail, Layer: events.LayerDNS, Paths: []events.Path{fail("b1")}},
		"a3": {Outcome: events.OutcomeFail, Layer: events.LayerPod, Paths: []events.Path{{To: "a1", Outcome: events.OutcomeUnknown}}},
		"b1": {Outcome: events.OutcomeUnknown, Paths: []events.Path{pass("a1"), fail("a2")}},
	} {
		store(t, s, gaugeEvent(name, events.Node{Zone: name[:1]}))
		store(t, s, gaugeEvent(name, reach))
	}
	if got := s.ReachMatrix("c"); got.Checked || len(got.Zones.Groups) > 0 || s.Gauges("c").Reach != nil {
		t.Errorf("results count although the cluster has no beacons: %+v", got)
	}

	store(t, s, gaugeEvent(events.Self, events.Cluster{Beacons: &events.Beacons{Namespace: "rollcall"}}))
	want := report.Matrix{
		Groups: []report.MatrixGroup{{Name: "a", Nodes: 3, Failing: 2}, {Name: "b", Nodes: 1}},
		Cells: []report.MatrixCell{
			{From: "a", To: "a", State: "ok", Pass: 1, Unknown: 1, AtFault: 1},
			{From: "a", To: "b", State: "down", Fail: 2},
			{From: "b", To: "a", State: "degraded", Pass: 1, Fail: 1},
		},
	}
	if diff := cmp.Diff(want, s.ReachMatrix("c").Zones); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	wantPaths := map[events.Outcome]int{events.OutcomePass: 3, events.OutcomeFail: 4, events.OutcomeUnknown: 1}
	if diff := cmp.Diff(wantPaths, s.Gauges("c").Paths); diff != "" {
		t.Errorf("the gauge of paths (-want +got):\n%s", diff)
	}
}

func TestTheNetworkRoleIsMissedOnlyWhereThereAreBeacons(t *testing.T) {
	for want, cluster := range map[bool]events.Cluster{false: {}, true: {Beacons: &events.Beacons{Namespace: "rollcall"}}} {
		later := noon.Add(time.Hour)
		s := &report.State{View: new(view.View), Now: later, Roster: &roster.Roster{Now: later}}
		store(t, s, gaugeEvent(events.Self, cluster))
		if got := slices.ContainsFunc(s.Pipeline(events.Fleet), func(f events.Finding) bool { return f.Name == "network" }); got != want {
			t.Errorf("with beacons %v, the role is missed: %v", want, got)
		}
	}
}
