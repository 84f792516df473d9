package report

import (
	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/workers"
)

// Capabilities is what a cluster can do. Its name is the cluster's.
type Capabilities struct {
	Meta
	// Capabilities are the answers. All are absent while they are stale.
	Capabilities events.CapabilitySet `json:"capabilities"`
	// LastCapabilities are the answers from before they went stale.
	LastCapabilities *events.CapabilitySet `json:"lastCapabilities,omitempty"`
	// Evidence says, by the answer's JSON name, what it rests on.
	Evidence map[string]events.Evidence `json:"evidence"`
}

func capabilitiesKind() Kind {
	return Kind{
		Plural: "capabilities", Singular: "capability", Aliases: []string{"cap", "caps"}, Event: events.KindCapabilities,
		Reads: []events.Kind{events.KindCapabilities, events.KindSync},
		lister: spec[Capabilities]{
			items: (*scope).capabilities,
			names: func(Capabilities) []string { return []string{events.Self} },
			columns: []column[Capabilities]{
				col("VERSION", func(c Capabilities) Cell { return text(c.Capabilities.Version) }),
				col("DISTRIBUTION", func(c Capabilities) Cell { return text(c.Capabilities.Distribution) }),
				col("CLOUD", func(c Capabilities) Cell { return text(c.Capabilities.Cloud) }),
			},
		},
	}
}

// capabilities returns the cluster's one item, if it has any.
func (c *scope) capabilities(string) []Capabilities {
	object := workers.Get[events.Capabilities](c, events.Self)
	if !object.Exists() {
		return nil
	}
	value := valueOf(object)
	item := Capabilities{Meta: Meta{Cluster: c.Name, Name: c.Name}, Capabilities: value.Capabilities, Evidence: value.Evidence}
	if item.Evidence == nil {
		item.Evidence = map[string]events.Evidence{}
	}
	if item.Stale = staleResult(c, object, roleCapability, events.KindCluster); item.Stale != nil {
		item.Capabilities, item.LastCapabilities = events.CapabilitySet{}, &value.Capabilities
	}
	return []Capabilities{item}
}
