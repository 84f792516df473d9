package doctor

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"

	"github.com/rollcall/rollcall/internal/ports/beacons"
	"github.com/rollcall/rollcall/internal/producers/projection"
)

// beaconObjects is what is read of a list of the beacons' pods or Services.
type beaconObjects struct {
	Items []struct {
		Spec   struct{ NodeName string }
		Status struct{ Phase, PodIP string }
	}
}

func (a *API) beaconObjects(ctx context.Context, namespace, resource string) (list beaconObjects, err error) {
	query := url.Values{"labelSelector": {projection.BeaconLabel}, "limit": {"100"}}
	err = a.get(ctx, "/api/v1/namespaces/"+namespace+"/"+resource+"?"+query.Encode(), &list)
	return list, err
}

// runningBeacon is a beacon's pod that has an address.
type runningBeacon struct {
	node    string
	address netip.AddrPort
}

// Beacons checks that beacons run in a namespace, and that a few of them answer
// asker, which is nil if there is no token.
func (c *Checks) Beacons(ctx context.Context, api *API, namespace string, asker beacons.Asker) {
	const name = "beacons"
	pods, err := api.beaconObjects(ctx, namespace, "pods")
	if err != nil {
		c.Add(name, Skipped, "", "their pods cannot be listed: %v", err)
		return
	}
	var running []runningBeacon
	for _, pod := range pods.Items {
		if address, err := netip.ParseAddr(pod.Status.PodIP); err == nil && pod.Status.Phase == "Running" {
			running = append(running, runningBeacon{pod.Spec.NodeName, netip.AddrPortFrom(address, beacons.Port)})
		}
	}
	look := "kubectl get pods -o wide -n " + namespace + " -l " + projection.BeaconLabel
	switch {
	case len(pods.Items) == 0:
		c.Add(name, Failed, "Install the chart with network.enabled, or correct --beacon-namespace.",
			"no pod in %s has the label %s", namespace, projection.BeaconLabel)
		return
	case len(running) < len(pods.Items):
		c.Add(name, Warning, look, "%d of %d looked at run", len(running), len(pods.Items))
	default:
		c.Add(name, OK, "", "%d of %d looked at run", len(running), len(pods.Items))
	}
	if services, err := api.beaconObjects(ctx, namespace, "services"); err == nil && len(services.Items) == 0 {
		c.Add("beacons' Service", Warning, "Give the beacons a Service with the label "+projection.BeaconLabel+".",
			"there is none, so only the API server's Service tests a node's rules")
	}
	c.routeToBeacons(ctx, running[:min(len(running), routeSample)], asker)
}

func (c *Checks) routeToBeacons(ctx context.Context, sample []runningBeacon, asker beacons.Asker) {
	const name = "route to beacons"
	switch {
	case asker == nil:
		c.Add(name, Failed, "Set ROLLCALL_BEACON_TOKEN to the token that the beacons hold.", "there is no token")
		return
	case len(sample) == 0:
		c.Add(name, Skipped, "", "no beacon runs")
		return
	}
	var first error
	answered := 0
	for i, err := range Each(sample, func(b runningBeacon) error { return greet(ctx, asker, b) }) {
		if err == nil {
			answered++
		} else if first == nil {
			first = fmt.Errorf("%s at %s: %w", sample[i].node, sample[i].address, err)
		}
	}

	fix := fmt.Sprintf("Run `rollcall run network` on the cluster's pod network, and let no NetworkPolicy keep it from port %d.", beacons.Port)
	switch {
	case errors.Is(first, beacons.ErrToken):
		fix = "Give the beacons and the role network the same ROLLCALL_BEACON_TOKEN."
	case errors.Is(first, beacons.ErrGuarded):
		fix = "Admit the pods' network with --probe-allow-cidr, and the beacons' port with --probe-allow-port."
	case answered > 0:
		fix = "See what `rollcall get reach` says of that node."
	}
	switch {
	case first == nil:
		c.Add(name, OK, "", "%d of %d tried answer", answered, len(sample))
	case answered > 0:
		c.Add(name, Warning, fix, "%d of %d tried answer; %v", answered, len(sample), first)
	default:
		c.Add(name, Failed, fix, "none of %d tried answers; %v", len(sample), first)
	}
}

// greet asks a beacon who it is, and leaves its plan as it is.
func greet(ctx context.Context, asker beacons.Asker, b runningBeacon) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	report, err := asker.Ask(ctx, b.address, beacons.Plan{})
	if err == nil && report.Node != b.node {
		return beacons.ErrStranger
	}
	return err
}
