// Package events defines what travels on rollcall's stream: kinds, their
// payloads, the CloudEvents envelope around them, and the subjects they are
// published on. It is all that a producer in Go needs besides a NATS client.
//
// A payload is an object's whole current projection, so the last event on a
// subject is that object's state. Readers ignore fields they do not know and
// read enum values they do not know as unknown.
package events

import (
	"maps"
	"slices"
)

// Kind says what sort of object an event is about. Anyone may add a kind: it
// is 1 to 63 lower-case letters, digits and dashes, and begins with a letter.
type Kind string

// Kinds written by producers and the agent.
const (
	KindNode      Kind = "node"
	KindService   Kind = "service"
	KindCheckSpec Kind = "checkspec"
	KindCluster   Kind = "cluster"
	KindSync      Kind = "sync"
	KindRuntime   Kind = "runtime"
)

// Kinds written by workers.
const (
	KindProbe        Kind = "probe"
	KindProber       Kind = "prober"
	KindReach        Kind = "reach"
	KindMesh         Kind = "mesh"
	KindCapabilities Kind = "capabilities"
	KindHealthCheck  Kind = "healthcheck"
	KindBalancer     Kind = "balancer"
	KindGroup        Kind = "group"
	KindInstance     Kind = "instance"
	KindFinding      Kind = "finding"
	KindIncident     Kind = "incident"
)

// Kinds about the pipeline itself.
const (
	KindWrite   Kind = "write"
	KindFailure Kind = "failure"
	KindPause   Kind = "pause"
	KindSilence Kind = "silence"
	KindHorizon Kind = "horizon"
	KindGap     Kind = "gap"

	KindClusterConfig Kind = "clusterconfig"
)

// Payload is the data of an event. Declare EventKind on the value, not the
// pointer. A payload with a method Validate() error is checked by it whenever
// it is encoded or decoded.
type Payload interface {
	EventKind() Kind
}

var payloads = map[Kind]func() Payload{
	KindNode:         func() Payload { return new(Node) },
	KindService:      func() Payload { return new(Service) },
	KindCheckSpec:    func() Payload { return new(CheckSpec) },
	KindCluster:      func() Payload { return new(Cluster) },
	KindSync:         func() Payload { return new(Sync) },
	KindRuntime:      func() Payload { return new(Runtime) },
	KindProbe:        func() Payload { return new(Probe) },
	KindProber:       func() Payload { return new(Prober) },
	KindReach:        func() Payload { return new(Reach) },
	KindMesh:         func() Payload { return new(Mesh) },
	KindCapabilities: func() Payload { return new(Capabilities) },
	KindHealthCheck:  func() Payload { return new(HealthCheck) },
	KindBalancer:     func() Payload { return new(Balancer) },
	KindGroup:        func() Payload { return new(Group) },
	KindInstance:     func() Payload { return new(Instance) },
	KindFinding:      func() Payload { return new(OpenFinding) },
	KindIncident:     func() Payload { return new(Incident) },
	KindWrite:        func() Payload { return new(Write) },
	KindFailure:      func() Payload { return new(Failure) },
	KindPause:        func() Payload { return new(Pause) },
	KindSilence:      func() Payload { return new(Silence) },
	KindHorizon:      func() Payload { return new(Horizon) },
	KindGap:          func() Payload { return new(Gap) },

	KindClusterConfig: func() Payload { return new(ClusterConfig) },
}

// Kinds returns the kinds that this package has a payload type for, sorted.
func Kinds() []Kind {
	return slices.Sorted(maps.Keys(payloads))
}

// New returns a pointer to an empty payload of this kind: an [*Opaque] if the
// kind is not one of [Kinds].
func (k Kind) New() Payload {
	if newPayload, ok := payloads[k]; ok {
		return newPayload()
	}
	return &Opaque{Kind: k}
}

func (k Kind) valid() bool {
	for i, c := range []byte(k) {
		letter := 'a' <= c && c <= 'z'
		later := '0' <= c && c <= '9' || c == '-'
		if !letter && (i == 0 || !later) {
			return false
		}
	}
	return 0 < len(k) && len(k) <= 63
}
