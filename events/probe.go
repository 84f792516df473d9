package events

import (
	"net/netip"
	"slices"
	"time"
)

// Verdict is what probing concluded about a node.
type Verdict string

// Verdicts.
const (
	VerdictHealthy     Verdict = "healthy"
	VerdictUnhealthy   Verdict = "unhealthy"
	VerdictUnreachable Verdict = "unreachable"
	VerdictDraining    Verdict = "draining"
	VerdictUnknown     Verdict = "unknown"
)

// UnmarshalText reads a verdict that it does not know as unknown.
func (v *Verdict) UnmarshalText(text []byte) error {
	*v = enum(text, VerdictUnknown, VerdictHealthy, VerdictUnhealthy, VerdictUnreachable, VerdictDraining)
	return nil
}

// Failing reports whether the verdict blames the node.
func (v Verdict) Failing() bool { return v == VerdictUnhealthy || v == VerdictUnreachable }

// ProxyState says whether a node serves kube-proxy's health port.
type ProxyState string

// Proxy states. An empty one means that it is not known.
const (
	// ProxyServing means that the port answers, or has answered on this node.
	ProxyServing ProxyState = "serving"
	// ProxyAbsent means that the node is up and has only ever refused the port.
	ProxyAbsent ProxyState = "absent"
)

// UnmarshalText reads a state that it does not know as not known.
func (s *ProxyState) UnmarshalText(text []byte) error {
	*s = enum(text, "", ProxyServing, ProxyAbsent)
	return nil
}

// Outcome is how one part of a node came out of a probe.
type Outcome string

// Outcomes.
const (
	OutcomePass    Outcome = "pass"
	OutcomeFail    Outcome = "fail"
	OutcomeUnknown Outcome = "unknown"
)

// UnmarshalText reads an outcome that it does not know as unknown.
func (o *Outcome) UnmarshalText(text []byte) error {
	*o = enum(text, OutcomeUnknown, OutcomePass, OutcomeFail)
	return nil
}

// ProbePart is what a probe found of one part of a node. The zero value means
// that the part was not tested.
type ProbePart struct {
	// Outcome is pass, fail or unknown.
	Outcome Outcome `json:"outcome,omitempty"`
	// Reason says why in a CamelCase word.
	Reason string `json:"reason,omitempty"`
	// Message says what was asked and what came back.
	Message string `json:"message,omitempty"`
}

// Probe is the verdict on the node of the same name.
type Probe struct {
	Result
	// Verdict is healthy, unhealthy, unreachable, draining or unknown.
	Verdict Verdict `json:"verdict" jsonschema:"required"`
	// Reason says why in a CamelCase word.
	Reason string `json:"reason,omitempty"`
	// Message says why in a sentence.
	Message string `json:"message,omitempty"`
	// Since is when the verdict last changed.
	Since time.Time `json:"since,omitzero"`
	// Onset is the best estimate of when the node itself changed. That is before
	// Since, by the time that it took to notice and to make sure.
	Onset time.Time `json:"onset,omitzero"`
	// UID is the UID of the Node that the verdict belongs to.
	UID string `json:"uid,omitempty"`
	// BootID is the boot that it belongs to.
	BootID string `json:"bootID,omitempty"`
	// Address is the address that it belongs to.
	Address string `json:"address,omitempty"`
	// Proxy is serving or absent. No value means that it is not known.
	Proxy ProxyState `json:"proxy,omitempty"`
	// Kubelet is what the kubelet's port answered.
	Kubelet ProbePart `json:"kubelet,omitzero"`
	// KubeProxy is what kube-proxy's health port answered.
	KubeProxy ProbePart `json:"kubeProxy,omitzero"`
	// Runtime is what the node's agent said of the container runtime. While its
	// outcome is unknown, the node's runtime event is not to be believed.
	Runtime ProbePart `json:"runtime,omitzero"`
	// Network is what the node's [Reach] says. It is absent until that first fails.
	Network ProbePart `json:"network,omitzero"`
	// Certificate says whether the kubelet's serving certificate is about to
	// expire. It raises a finding, and never changes the verdict.
	Certificate ProbePart `json:"certificate,omitzero"`
	// Clock says whether the node's clock agrees with the prober's. It raises a
	// finding, and never changes the verdict.
	Clock ProbePart `json:"clock,omitzero"`
	// FailingSince is when the node's present failure began. It stays through
	// changes of reason, reboots and spells of unknown, until the node is well.
	FailingSince time.Time `json:"failingSince,omitzero"`
	// SilentSince is when the kubelet stopped answering, if it had answered a
	// moment before and no other kubelet answers either.
	SilentSince time.Time `json:"silentSince,omitzero"`
	// Markers holds the start of each marker of planned work and each start-up
	// taint on the node, by a name such as cordon or taint:KEY.
	Markers map[string]time.Time `json:"markers,omitempty"`
	// Starting lists the parts that have not been well since the node was created:
	// kubelet, kube-proxy or network. It counts only while the node is new.
	Starting []string `json:"starting,omitempty"`
	// Planned is set while planned work covers the node. Its failures then have
	// the severity info.
	Planned Planned `json:"planned,omitzero"`
	// Failures counts how often the node has begun to fail since a verdict last
	// stood for ten minutes. Failures during planned work are not counted.
	Failures int `json:"failures,omitempty"`
}

// Planned says what planned work covers a node.
type Planned struct {
	// By names the system or the marker, such as kured or cordon.
	By string `json:"by"`
	// Since is when the work began.
	Since time.Time `json:"since"`
}

// Describes reports whether the verdict belongs to the node as it is now: the
// same UID and boot, at an address that it still has. Any other is out of date.
func (p Probe) Describes(node *Node) bool {
	probed, err := netip.ParseAddr(p.Address)
	held := err != nil || slices.ContainsFunc(node.Addresses, func(a Address) bool {
		addr, _ := netip.ParseAddr(a.Address)
		return addr.Unmap() == probed
	})
	return held && p.UID == node.UID && p.BootID == node.BootID
}

// EventKind implements [Payload].
func (Probe) EventKind() Kind { return KindProbe }

// Validate reports missing fields.
func (p Probe) Validate() error { return require("verdict", p.Verdict) }

// Prober holds facts about probing a whole cluster. Its name is [Self].
type Prober struct {
	Result
	// Blind says that no node answers, so that the fault may be the prober's.
	Blind bool `json:"blind,omitempty"`
	// Braked says that too much of the cluster fails for Node conditions to be set.
	Braked bool `json:"braked,omitempty"`
	// BrakedZones are the zones of which that is true, sorted.
	BrakedZones []string `json:"brakedZones,omitempty"`
	// Pending holds the first writes of Node conditions that are due and could
	// not be made, as during a pause.
	Pending []PendingConditions `json:"pending,omitempty"`
	// MorePending counts the rest.
	MorePending int `json:"morePending,omitempty"`
}

// PendingConditions is a write to one Node's conditions.
type PendingConditions struct {
	// Node is the Node's name.
	Node string `json:"node"`
	// Changes has each condition's type as its field, and its statuses as values.
	Changes []FieldDiff `json:"changes,omitempty"`
	// Reason says why in a CamelCase word.
	Reason string `json:"reason,omitempty"`
	// Message says why in a sentence.
	Message string `json:"message,omitempty"`
}

// EventKind implements [Payload].
func (Prober) EventKind() Kind { return KindProber }

// The Node conditions that rollcall writes. True means a problem.
const (
	ConditionKubeletUnreachable = "KubeletUnreachable"
	ConditionKubeletCheckFailed = "KubeletCheckFailed"
	ConditionKubeProxyFailing   = "KubeProxyFailing"
	ConditionRuntimeFailing     = "ContainerRuntimeFailing"
	ConditionNetworkFailing     = "NodeNetworkFailing"
)

// OwnCondition reports whether rollcall writes Node conditions of this type. A
// producer leaves them out of a [Node], or each write would be a change.
func OwnCondition(conditionType string) bool {
	switch conditionType {
	case ConditionKubeletUnreachable, ConditionKubeletCheckFailed, ConditionKubeProxyFailing, ConditionRuntimeFailing, ConditionNetworkFailing:
		return true
	}
	return false
}
