package events

// Capabilities says what a cluster can do, and how that is known. Its name is
// [Self].
type Capabilities struct {
	Result
	// Capabilities are the answers.
	Capabilities CapabilitySet `json:"capabilities"`
	// Evidence says, by the answer's JSON name, what it rests on or why it is
	// unknown.
	Evidence map[string]Evidence `json:"evidence,omitempty"`
}

// EventKind implements [Payload].
func (Capabilities) EventKind() Kind { return KindCapabilities }

// CapabilitySet holds the answers. An absent field means unknown, never no; an
// empty list means none. The first five have Rancher's names.
type CapabilitySet struct {
	// LoadBalancer says what a Service of type LoadBalancer gets.
	LoadBalancer LoadBalancerCapabilities `json:"loadBalancerCapabilities,omitzero"`
	// Ingress lists the ingress controllers.
	Ingress []IngressCapabilities `json:"ingressCapabilities,omitzero"`
	// NodePoolScaling says whether any node belongs to a pool.
	NodePoolScaling *bool `json:"nodePoolScalingSupported,omitempty"`
	// NodePortRange is the range of node ports, as 30000-32767.
	NodePortRange string `json:"nodePortRange,omitempty"`
	// TaintSupport says whether nodes can be tainted.
	TaintSupport *bool `json:"taintSupport,omitempty"`

	// Version is the API server's version.
	Version string `json:"version,omitempty"`
	// Distribution is gke, eks or k3s, among others.
	Distribution string `json:"distribution,omitempty"`
	// Cloud is gce, aws or azure, among others.
	Cloud string `json:"cloud,omitempty"`
	// GatewayClasses are the accepted GatewayClasses.
	GatewayClasses []Class `json:"gatewayClasses,omitzero"`
	// StorageClasses are the StorageClasses.
	StorageClasses []Class `json:"storageClasses,omitzero"`
	// DefaultStorageClass names the default class. Empty means that there is none.
	DefaultStorageClass *string `json:"defaultStorageClass,omitempty"`
	// CSIDrivers are the names of the installed CSI drivers.
	CSIDrivers []string `json:"csiDrivers,omitzero"`
	// IPFamilies holds IPv4, IPv6 or both: the families that Services can have.
	IPFamilies []string `json:"ipFamilies,omitzero"`
	// ServiceCIDRs are the ranges of cluster IPs.
	ServiceCIDRs []string `json:"serviceCIDRs,omitzero"`
	// Architectures are those of the nodes.
	Architectures []string `json:"architectures,omitzero"`
	// GPUs are the GPU resources that some node has, as nvidia.com/gpu.
	GPUs []string `json:"gpus,omitzero"`
	// ContainerRuntimes are those of the nodes, as containerd://1.7.2.
	ContainerRuntimes []string `json:"containerRuntimes,omitzero"`
	// KubeletSkew is how many minor versions the oldest kubelet is behind the
	// API server.
	KubeletSkew *int `json:"kubeletSkew,omitempty"`
	// NodesHealthCheck says whether every node serves port 10256.
	NodesHealthCheck *bool `json:"nodesHealthCheck,omitempty"`
}

// LoadBalancerCapabilities describes a cluster's layer 4 load balancer.
type LoadBalancerCapabilities struct {
	// Enabled says whether there is one. Absent means unknown.
	Enabled *bool `json:"enabled,omitempty"`
	// Provider is GCLB, ELB or MetalLB, among others.
	Provider string `json:"provider,omitempty"`
	// Protocols are those that it is known to carry.
	Protocols []string `json:"protocolsSupported,omitempty"`
	// HealthCheck says whether it checks the health of nodes.
	HealthCheck *bool `json:"healthCheckSupported,omitempty"`
}

// IngressCapabilities describes one ingress controller.
type IngressCapabilities struct {
	// Provider is Nginx, Traefik or GCLB, or the controller's own string.
	Provider string `json:"ingressProvider,omitempty"`
	// CustomDefaultBackend says whether an Ingress may set its default backend.
	CustomDefaultBackend *bool `json:"customDefaultBackend,omitempty"`
	// Class is the name of its IngressClass, if it has one.
	Class string `json:"class,omitempty"`
	// Controller is that class's controller.
	Controller string `json:"controller,omitempty"`
	// Default says that an Ingress which names no class gets this one.
	Default bool `json:"default,omitempty"`
}

// Evidence says what one answer rests on.
type Evidence struct {
	// Basis is observed, declared, assumed, overridden or unknown.
	Basis Basis `json:"basis"`
	// Source is what was read.
	Source string `json:"source,omitempty"`
	// Reason says in a CamelCase word why the answer is unknown.
	Reason string `json:"reason,omitempty"`
	// Message adds a sentence where the source does not say it all.
	Message string `json:"message,omitempty"`
}

// Basis says how far an answer can be trusted.
type Basis string

// Bases.
const (
	// BasisObserved means that it was seen in the cluster.
	BasisObserved Basis = "observed"
	// BasisDeclared means that configuration says so.
	BasisDeclared Basis = "declared"
	// BasisAssumed means that it is usual for such a cluster.
	BasisAssumed Basis = "assumed"
	// BasisOverridden means that a person said so.
	BasisOverridden Basis = "overridden"
	// BasisUnknown means that there is no answer.
	BasisUnknown Basis = "unknown"
)

// UnmarshalText reads a basis that it does not know as unknown.
func (b *Basis) UnmarshalText(text []byte) error {
	*b = enum(text, BasisUnknown, BasisObserved, BasisDeclared, BasisAssumed, BasisOverridden)
	return nil
}
