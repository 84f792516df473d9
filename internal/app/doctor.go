package app

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/adapters/kube"
	"github.com/rollcall/rollcall/internal/app/config"
	"github.com/rollcall/rollcall/internal/app/doctor"
	"github.com/rollcall/rollcall/internal/producers/controlplane"
	"github.com/rollcall/rollcall/internal/producers/inventory"
	"github.com/rollcall/rollcall/internal/producers/projection"
	"github.com/rollcall/rollcall/internal/producers/rancher"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/stream/embedded"
)

// Doctor checks what a run with these settings would need.
func Doctor(ctx context.Context, cfg *config.Config) []doctor.Check {
	fleet := doctor.Checks{Cluster: events.Fleet}
	checkStream(ctx, &fleet, cfg)
	checkNotify(ctx, &fleet, cfg)

	known, err := lookAtInventory(ctx, cfg)
	if err != nil {
		// A process that runs only workers needs no cluster.
		result := doctor.Failed
		if errors.Is(err, kube.ErrNoKubeconfig) && cfg.NATS.URL != "" {
			result = doctor.Warning
		}
		fleet.Add("kubeconfig", result, "Pass --kubeconfig, and a --context that kubectl config get-contexts lists.", "%v", err)
		return fleet.List
	}
	for _, problem := range known.Problems() {
		fleet.Add("source of clusters", doctor.Failed, "Mend or remove the file, or grant the right.", "%v", problem)
	}
	contexts := known.Listing().Clusters
	if cfg.Rancher.Watch && len(contexts) == 0 {
		contexts = known.Contexts()
	}
	probing, err := newProbing(cfg, false, func() (*inventory.Inventory, error) { return known, nil })
	if err != nil {
		fleet.Add("probe settings", doctor.Failed, "Correct that setting.", "%v", err)
	}
	clusters := doctor.Each(contexts, func(c kube.Context) []doctor.Check { return checkCluster(ctx, cfg, c, probing) })
	return append(fleet.List, slices.Concat(clusters...)...)
}

func checkStream(ctx context.Context, checks *doctor.Checks, cfg *config.Config) {
	want := StreamOptions(cfg)
	if cfg.NATS.URL == "" {
		dir, err := cfg.NATS.Dir()
		if err != nil {
			checks.Add("data folder", doctor.Failed, "Pass --data-dir.", "%v", err)
			return
		}
		checks.DataFolder(dir, want.MaxBytes)
		if !embedded.HasData(dir) {
			checks.Add("NATS", doctor.OK, "", "rollcall run will start its own server, with JetStream")
			return
		}
		want = stream.Options{MaxBytes: want.MaxBytes}
	}
	conn, err := Connect(ctx, cfg, Read)
	if err != nil {
		checks.NATSError(err)
		return
	}
	defer conn.Close()
	checks.NATS(ctx, conn.Stream, want)
}

// checkCluster takes a nil probing for settings that allow none.
func checkCluster(ctx context.Context, cfg *config.Config, cluster kube.Context, probing *probing) []doctor.Check {
	checks, own := doctor.Checks{Cluster: cluster.Name}, cfg.For(cluster.Name)
	var nodes map[string]events.Node
	if api := checks.Connect(ctx, cluster); api != nil {
		defer api.Close()
		checks.Rights(ctx, api, append(rights(own), discoveryRights(own, cluster)...))
		checks.ControlPlane(ctx, api, cluster)
		var err error
		if nodes, err = api.Nodes(ctx); err != nil {
			checks.Add("route to kubelets", doctor.Skipped, "", "the nodes cannot be listed: %v", err)
		} else if probing != nil {
			access, _ := probing.accessTo(cluster.Name) // newProbing has reported what is wrong with it
			checks.Route(ctx, nodes, access.network(), own.Probe.ProxyPort)
		}
		checkBeacons(ctx, &checks, api, own)
	}
	checkClouds(ctx, &checks, cfg, slices.Collect(maps.Values(nodes)))
	return checks.List
}

// rights returns what rollcall does in a cluster with these settings.
func rights(cfg *config.Config) []doctor.Right {
	losses := map[events.Kind]string{
		events.KindNode:    "nodes are described in less detail",
		events.KindService: "Services are described in less detail",
		events.KindCluster: "what they show of the cluster is unknown",
	}
	var all []doctor.Right
	for _, r := range projection.Resources() {
		switch {
		case r.Primary:
			all = append(all, doctor.ReadRight(r.API, true, r.Resource+" are not watched"))
		case r.Path == "":
			all = append(all, doctor.ReadRight(r.API, false, losses[r.Into]))
		}
	}
	for _, r := range projection.Beacons(cfg.Beacons.Namespace) {
		without := "the beacons are not found, so the network is unknown"
		if r.Resource == "events" {
			without = "a slow node cannot be told from one whose CNI gives no addresses"
		}
		all = append(all, doctor.ReadRight(r.API, false, without))
	}
	for _, leader := range controlplane.Leaders() {
		all = append(all, doctor.ReadRight(projection.LeaderAPI(leader), false, "whether the "+leader.Noun+" runs is unknown"))
	}
	crds := projection.API{Group: "apiextensions.k8s.io", Resource: "customresourcedefinitions"}
	all = append(all, doctor.ReadRight(crds, false, "a new CRD is noticed only after a minute"))
	all = append(all, doctor.Right{Verbs: []string{"list"}, Resource: "pods", Without: "who was hit by a node's failure is unknown"})

	need := func(wanted bool, verb, resource, namespace, without string) {
		if wanted {
			all = append(all, doctor.Right{Verbs: []string{verb}, Resource: resource, Namespace: namespace, Required: true, Without: without})
		}
	}
	conditions := cfg.Writes.Allows(config.WriteNodeConditions)
	need(conditions, "get", "nodes", "", "no Node condition is written")
	need(conditions, "patch", "nodes/status", "", "no Node condition is written")
	need(conditions, "create", "events", "default", "a change of condition leaves no Event")
	need(cfg.Probe.Via == config.ViaAPIServer, "get", "nodes/proxy", "", "no node is probed")
	if cfg.Rancher.Watch {
		fleet := rancher.NewFleet(nil)
		for _, table := range fleet.Tables() {
			all = append(all, doctor.ReadRight(table.API, table == fleet.Clusters, "--rancher does not see them"))
		}
	}
	return all
}

// discoveryRights returns what --discover reads in a cluster.
func discoveryRights(cfg *config.Config, cluster kube.Context) (all []doctor.Right) {
	if cluster.Discovered {
		return nil
	}
	for _, api := range discovery(cfg).APIs() {
		right := doctor.ReadRight(api, false, "clusters that are being built or deleted are watched, and may page")
		if api.Resource == "secrets" {
			right = doctor.ReadRight(api, true, "--discover finds no cluster")
			right.Verbs = append(right.Verbs, "get")
		}
		all = append(all, right)
	}
	return all
}
