package triage_test

import (
	"testing"
	"time"

	"github.com/rollcall/rollcall/events"
)

// mesh publishes the critical findings about the network, as beginning now.
func (c cluster) mesh(reasons ...string) {
	var mesh events.Mesh
	for _, reason := range reasons {
		mesh.Findings = append(mesh.Findings, events.Finding{
			Kind: events.KindCluster, Name: events.Self, Reason: reason, Severity: events.SeverityCritical, Since: time.Now().UTC(),
		})
	}
	c.Put(events.Self, events.Cluster{Beacons: &events.Beacons{Namespace: "rollcall"}})
	c.Put(events.Self, mesh)
}

func TestWhatFailingNodesDoToTheNetworkIsTheirIncident(t *testing.T) {
	for name, c := range map[string]struct {
		nodes  []string
		reason string
	}{
		"the node with the only DNS pod": {span(0, 1), "ClusterDNSDown"},
		"a zone":                         {span(0, 4), "ZoneLinkDown"},
	} {
		t.Run(name, func(t *testing.T) {
			withOnCall(t, 12, fourPerZone, func(o *onCall) {
				o.kill(c.nodes...)
				o.pass(8 * time.Second)
				o.mesh(c.reason)
				o.pass(5 * time.Minute)
				o.heal(c.nodes...)
				o.pass(8 * time.Second) // the beacons see the recovery later
				o.mesh()
				o.pass(5 * time.Minute)
				if all := o.incidents(); len(o.pages) != 1 || len(all) != 1 || all[0].Open() {
					t.Errorf("pages %q, of the incidents %+v", o.pages, all)
				}
			})
		})
	}
}

func TestAFaultOfTheNetworkLongAfterANodesPagesByItself(t *testing.T) {
	withOnCall(t, 12, fourPerZone, func(c *onCall) {
		c.kill("n0")
		c.pass(time.Hour)
		c.mesh("ClusterDNSDown")
		c.pass(time.Minute)
		c.wantIncidents("KubeletDown open 1", "ClusterDNSDown open 0")
	})
}

func TestTheNetworksFindingsEndWithItsBeacons(t *testing.T) {
	withOnCall(t, 3, fourPerZone, func(c *onCall) {
		c.mesh("ClusterDNSDown")
		c.pass(time.Minute)
		c.wantOpen("cluster/self/ClusterDNSDown")
		c.Put(events.Self, events.Cluster{})
		c.pass(time.Minute)
		c.wantOpen()
	})
}
