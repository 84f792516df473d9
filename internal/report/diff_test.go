package report

import (
	"strings"
	"testing"

	"github.com/rollcall/rollcall/events"
)

func TestDiffCapabilities(t *testing.T) {
	a := Capabilities{
		Capabilities: events.CapabilitySet{
			Ingress: []events.IngressCapabilities{{Provider: "Nginx"}}, StorageClasses: []events.Class{}, NodePortRange: "30000-32767",
		},
		Evidence: map[string]events.Evidence{"nodePortRange": {Basis: events.BasisAssumed}},
	}
	b := Capabilities{Capabilities: a.Capabilities}
	if got := DiffCapabilities(a, b); len(got) != 0 {
		t.Errorf("equal answers differ: %+v", got)
	}
	b.Capabilities.StorageClasses = nil
	b.Capabilities.Ingress = []events.IngressCapabilities{{Provider: "Nginx", CustomDefaultBackend: new(true)}}
	rows := DiffTable("a", "b", DiffCapabilities(a, b)).Rows
	if len(rows) != 2 || !strings.Contains(rows[0][2].Text, "customDefaultBackend") || rows[1][1].Text != "none" || rows[1][2].Text != "unknown" {
		t.Errorf("got %+v", rows)
	}
}
