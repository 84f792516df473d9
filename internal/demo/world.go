package demo

import (
	"errors"
	"fmt"
	"net/http/httptest"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/sim/fabric"
	"github.com/rollcall/rollcall/internal/sim/gce"
	"github.com/rollcall/rollcall/internal/sim/kube"
	"github.com/rollcall/rollcall/internal/sim/kubelet"
)

const project = "demo-shop"

// The clusters.
const (
	europe  = "prod-eu"
	america = "prod-us"
	staging = "staging"
)

// world is the simulated fleet: API servers, machines, their network and their cloud.
type world struct {
	clusters map[string]*kube.Server
	machines kubelet.Fleet
	nodes    map[string]*kubelet.Node
	network  *fabric.Network
	groups   map[string]gce.Group
	cloud    *gce.Server
	cloudAPI *httptest.Server
}

// pool is a node pool in one zone, and the managed group behind it.
type pool struct {
	cluster, name, zone, group string
	size                       int
}

func pools() []pool {
	return []pool{
		{europe, "web", "europe-west1-b", "eu-web-b", 4},
		{europe, "web", "europe-west1-c", "eu-web-c", 4},
		{europe, "batch", "europe-west1-b", "eu-batch", 3},
		{america, "web", "us-east1-b", "us-web", 6},
		{staging, "default", "europe-west1-d", "staging", 3},
	}
}

func (w *world) build(kubeconfig string) error {
	w.clusters, w.nodes, w.groups = map[string]*kube.Server{}, map[string]*kubelet.Node{}, map[string]gce.Group{}
	w.network = fabric.New(1, time.Now)
	w.cloud = gce.New()
	w.cloudAPI = httptest.NewServer(w.cloud)
	for name, version := range map[string]string{europe: "v1.34.3-gke.100", america: "v1.33.4-gke.200", staging: "v1.34.3-gke.100"} {
		server, err := kube.Start()
		if err != nil {
			return err
		}
		w.clusters[name] = server
		server.SetVersion(version)
		if err := server.Apply(storageClass); err != nil {
			return err
		}
		for _, p := range pools() {
			if p.cluster == name {
				if err := w.addPool(p, version); err != nil {
					return err
				}
			}
		}
	}
	return errors.Join(
		w.clusters[europe].Apply(checked("shop", "web", 30080), ingressClass),
		w.clusters[america].Apply(checked("shop", "checkout", 30081)),
		kube.WriteKubeconfig(kubeconfig, w.clusters),
	)
}

func (w *world) addPool(p pool, version string) error {
	group := gce.Group{Project: project, Location: p.zone, Name: p.group, Cluster: p.cluster, Pool: p.name, Templates: []string{p.group + "-v1"}}
	for i := range p.size {
		machine, err := w.machines.Add(fmt.Sprintf("%s-%d", p.group, i+1))
		if err != nil {
			return err
		}
		vm := gce.VM{Name: machine.Name, Template: group.Templates[0], InternalIP: machine.Address()}
		node := kube.Node(machine.Name, machine.Address())
		node.Labels = map[string]string{"cloud.google.com/gke-nodepool": p.name, corev1.LabelTopologyZone: p.zone}
		node.Spec.ProviderID = group.ProviderID(vm)
		node.Status.NodeInfo.KubeletVersion = version
		node.Status.DaemonEndpoints.KubeletEndpoint.Port = int32(machine.Kubelet.Port())
		if err := w.clusters[p.cluster].Apply(node); err != nil {
			return err
		}
		w.nodes[machine.Name], group.VMs = machine, append(group.VMs, vm)
		if err := w.addBeacon(p, machine.Name); err != nil {
			return err
		}
	}
	w.putGroup(group)
	return nil
}

func (w *world) putGroup(group gce.Group) {
	w.groups[group.Name] = group
	w.cloud.PutGroup(group)
}

// checked returns a Service that asks rollcall for a health check of its name.
func checked(namespace, name string, nodePort int32) *corev1.Service {
	service := kube.Service(namespace, name)
	service.Annotations = map[string]string{"rollcall.dev/health-check": fmt.Sprintf(`{"name": "%s-%s"}`, namespace, name)}
	service.Spec.Type, service.Spec.Ports[0].NodePort = corev1.ServiceTypeNodePort, nodePort
	return service
}

const (
	storageClass = `{"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "provisioner": "pd.csi.storage.gke.io",
		"metadata": {"name": "standard", "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}}`
	ingressClass = `{"apiVersion": "networking.k8s.io/v1", "kind": "IngressClass",
		"metadata": {"name": "nginx"}, "spec": {"controller": "k8s.io/ingress-nginx"}}`
)

func (w *world) cloudURL() string { return w.cloudAPI.URL + gce.Path }

// edit changes a health check behind rollcall's back.
func (w *world) edit(check string, change gce.Object) error {
	if !w.cloud.Patch("projects/"+project+"/global/healthChecks/"+check, change) {
		return fmt.Errorf("the simulated cloud has no health check %s", check)
	}
	return nil
}

func (w *world) cordon(cluster, node string, cordoned bool) error {
	return w.clusters[cluster].Patch("nodes", node, fmt.Sprintf(`{"spec": {"unschedulable": %t}}`, cordoned))
}

// upgrade gives a group a new template, and its first members with it.
func (w *world) upgrade(name string, members int) {
	group := w.groups[name]
	group.Templates = []string{name + "-v2"}
	for i := range members {
		group.VMs[i].Template = group.Templates[0]
	}
	w.putGroup(group)
}

func (w *world) close() {
	for _, server := range w.clusters {
		server.Close()
	}
	w.machines.Close()
	w.cloudAPI.Close()
}
