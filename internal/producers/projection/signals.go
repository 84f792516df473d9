package projection

import (
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/ports/unread"
)

// maxListBytes keeps the cluster event, and the capabilities made from it,
// within the limit of an event. A longer list is unknown rather than cut short.
const maxListBytes = 32 << 10

// signals returns the resources that are evidence of a cluster's capabilities.
func signals() []*Resource {
	const networking, storage, system = "networking.k8s.io", "storage.k8s.io", "kube-system"
	return append(nodePortRanges(),
		signalList(API{Group: networking, Kind: "IngressClass", Resource: "ingressclasses"}, ingressClass,
			func(s *events.Signals, items []events.Class) { s.IngressClasses = items }),
		signalList(API{Group: "gateway.networking.k8s.io", Versions: []string{"v1", "v1beta1"}, Kind: "GatewayClass", Resource: "gatewayclasses"}, gatewayClass,
			func(s *events.Signals, items []events.Class) { s.GatewayClasses = items }),
		signalList(API{Group: storage, Kind: "StorageClass", Resource: "storageclasses"}, storageClass,
			func(s *events.Signals, items []datedClass) { s.StorageClasses = oneDefault(items) }),
		signalList(API{Group: storage, Kind: "CSIDriver", Resource: "csidrivers", MetadataOnly: true},
			func(o *Object) (string, bool) { return o.Name, true },
			func(s *events.Signals, items []string) { s.CSIDrivers = items }),
		signalList(API{Group: networking, Versions: []string{"v1", "v1beta1"}, Kind: "ServiceCIDR", Resource: "servicecidrs"},
			func(o *serviceCIDRObject) ([]string, bool) { return o.Spec.CIDRs, o.Deleted.IsZero() },
			func(s *events.Signals, items [][]string) {
				cidrs := slices.Concat(items...)
				slices.Sort(cidrs)
				s.ServiceCIDRs = append([]string{}, slices.Compact(cidrs)...) // nil would mean unread
			}),

		marker(events.MarkerMetalLBPool, API{Group: "metallb.io", Versions: []string{"v1beta1"}, Kind: "IPAddressPool", Resource: "ipaddresspools", MetadataOnly: true}, exists),
		marker(events.MarkerCiliumPool, API{Group: "cilium.io", Versions: []string{"v2", "v2alpha1"}, Kind: "CiliumLoadBalancerIPPool", Resource: "ciliumloadbalancerippools"},
			func(o *ciliumPoolObject) bool { return !o.Spec.Disabled }),
		marker(events.MarkerKlipperAccount, API{Kind: "ServiceAccount", Resource: "serviceaccounts", Namespace: system, Name: "svclb", MetadataOnly: true}, exists),
		marker(events.MarkerKlipperDaemonSet, API{Group: "apps", Kind: "DaemonSet", Resource: "daemonsets", LabelSelector: "svccontroller.k3s.cattle.io/svcname", MetadataOnly: true}, exists),
		marker(events.MarkerGKEBackend, API{Group: "apps", Kind: "Deployment", Resource: "deployments", Namespace: system, Name: "l7-default-backend", MetadataOnly: true}, exists),
		marker(events.MarkerGKEIngress, API{Group: networking, Kind: "Ingress", Resource: "ingresses"}, servedByGKE),
		marker(events.MarkerOpenShift, API{Group: "apps.openshift.io", Path: "/apis/apps.openshift.io"}, func(*struct{}) bool { return true }),
	)
}

// signalList returns a resource whose objects, those that trim keeps, make one
// list. store is called only for a complete listing, and never with nil.
func signalList[O, T any](api API, trim func(*O) (T, bool), store func(*events.Signals, []T)) *Resource {
	return partOf(api,
		func(o *O) (string, T) {
			item, keep := trim(o)
			return selfIf(keep), item
		},
		func(c *events.Cluster, l listing[T]) {
			encoded, _ := json.Marshal(l.Items) // they were just decoded from JSON
			switch {
			case errors.Is(l.Err, ErrAbsent):
				noteUnread(c, api, unread.NotServed)
			case errors.Is(l.Err, ErrDenied):
				noteUnread(c, api, unread.Forbidden)
			case len(encoded) > maxListBytes:
				noteUnread(c, api, unread.TooLarge)
			case l.Err == nil:
				store(&c.Signals, append([]T{}, l.Items...))
			}
		})
}

// marker returns a resource that tells only whether a matching object exists.
func marker[O any](name events.Marker, api API, matches func(*O) bool) *Resource {
	return partOf(api,
		func(o *O) (string, bool) { return selfIf(matches(o)), true },
		func(c *events.Cluster, l listing[bool]) {
			if errors.Is(l.Err, ErrDenied) {
				noteUnread(c, api, unread.Forbidden)
			}
			if len(l.Items) > 0 || l.Err == nil || errors.Is(l.Err, ErrAbsent) {
				if c.Signals.Markers == nil {
					c.Signals.Markers = map[events.Marker]bool{}
				}
				c.Signals.Markers[name] = len(l.Items) > 0
			}
		})
}

func selfIf(keep bool) string {
	if keep {
		return events.Self
	}
	return ""
}

func noteUnread(c *events.Cluster, api API, why string) {
	if c.Signals.Unread == nil {
		c.Signals.Unread = map[string]string{}
	}
	c.Signals.Unread[api.String()] = why
}

func exists(*Object) bool { return true }

type serviceCIDRObject struct {
	Object
	Spec struct {
		CIDRs []string `json:"cidrs"`
	} `json:"spec"`
}

type ciliumPoolObject struct {
	Object
	Spec struct {
		Disabled bool `json:"disabled"`
	} `json:"spec"`
}

type ingressObject struct {
	Object
	Status struct {
		LoadBalancer struct {
			Ingress []struct{} `json:"ingress"`
		} `json:"loadBalancer"`
	} `json:"status"`
}

func servedByGKE(o *ingressObject) bool {
	class := o.Annotations["kubernetes.io/ingress.class"]
	return (class == "gce" || class == "gce-internal") && len(o.Status.LoadBalancer.Ingress) > 0
}

// classObject has the fields of an IngressClass, a GatewayClass and a StorageClass.
type classObject struct {
	Object
	Provisioner string `json:"provisioner"`
	Spec        struct {
		Controller     string `json:"controller"`
		ControllerName string `json:"controllerName"`
	} `json:"spec"`
	Status struct {
		Conditions []events.Condition `json:"conditions"`
	} `json:"status"`
}

func ingressClass(o *classObject) (events.Class, bool) {
	isDefault := o.Annotations["ingressclass.kubernetes.io/is-default-class"] == "true"
	return events.Class{Name: o.Name, Controller: o.Spec.Controller, Default: isDefault}, true
}

func gatewayClass(o *classObject) (events.Class, bool) {
	accepted := slices.ContainsFunc(o.Status.Conditions, func(c events.Condition) bool {
		return c.Type == "Accepted" && c.Status == events.StatusTrue
	})
	return events.Class{Name: o.Name, Controller: o.Spec.ControllerName}, accepted
}

type datedClass struct {
	events.Class
	Created time.Time `json:"created,omitzero"`
}

func storageClass(o *classObject) (datedClass, bool) {
	isDefault := o.Annotations["storageclass.kubernetes.io/is-default-class"] == "true" ||
		o.Annotations["storageclass.beta.kubernetes.io/is-default-class"] == "true"
	return datedClass{events.Class{Name: o.Name, Controller: o.Provisioner, Default: isDefault}, o.Created}, true
}

// oneDefault settles several defaults as the API server does: the newest wins,
// and then the first by name.
func oneDefault(dated []datedClass) []events.Class {
	winner := -1
	for i, class := range dated {
		if class.Default && (winner < 0 || class.Created.After(dated[winner].Created)) {
			winner = i
		}
	}
	classes := make([]events.Class, len(dated))
	for i, class := range dated {
		class.Default = i == winner
		classes[i] = class.Class
	}
	return classes
}
