package events

import "time"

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
	// UID is the UID of the Node that the verdict belongs to.
	UID string `json:"uid,omitempty"`
	// BootID is the boot that it belongs to.
	BootID string `json:"bootID,omitempty"`
	// Address is the address that it belongs to.
	Address string `json:"address,omitempty"`
	// Proxy is serving or absent. No value means that it is not known.
	Proxy ProxyState `json:"proxy,omitempty"`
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
}

// EventKind implements [Payload].
func (Prober) EventKind() Kind { return KindProber }
