package events

// Capabilities says what a cluster can do, and how that is known. Its name is
// [Self].
type Capabilities struct {
	Result
	// Capabilities are the answers.
	Capabilities CapabilitySet `json:"capabilities"`
}

// EventKind implements [Payload].
func (Capabilities) EventKind() Kind { return KindCapabilities }

// CapabilitySet holds the answers. An absent field means unknown, never no.
type CapabilitySet struct {
	// Version is the API server's version.
	Version string `json:"version,omitempty"`
	// Distribution is gke, eks or k3s, among others.
	Distribution string `json:"distribution,omitempty"`
	// Cloud is gce, aws or azure, among others.
	Cloud string `json:"cloud,omitempty"`
	// NodesHealthCheck says whether every node serves port 10256.
	NodesHealthCheck *bool `json:"nodesHealthCheck,omitempty"`
}
