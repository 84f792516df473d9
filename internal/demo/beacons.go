package demo

import (
	"fmt"
	"net/netip"

	"github.com/rollcall/rollcall/internal/sim/fabric"
)

const beaconNamespace = "rollcall"

// addBeacon starts a simulated beacon on a node of a pool. Nothing dials its address.
func (w *world) addBeacon(p pool, node string) error {
	address := netip.AddrFrom4([4]byte{127, 244, 0, byte(len(w.nodes))})
	w.network.Start(fabric.Place{Name: node, Zone: p.zone, Pool: p.name}, address)
	return w.clusters[p.cluster].Apply(fmt.Sprintf(beaconPod, beaconNamespace, node, address))
}

const beaconPod = `{"apiVersion": "v1", "kind": "Pod",
	"metadata": {"namespace": %[1]q, "name": "beacon-%[2]s", "labels": {"rollcall.dev/beacon": "true"},
		"ownerReferences": [{"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "beacon", "uid": "beacon", "controller": true}]},
	"spec": {"nodeName": %[2]q},
	"status": {"phase": "Running", "podIP": "%[3]s", "conditions": [{"type": "Ready", "status": "True"}]}}`
