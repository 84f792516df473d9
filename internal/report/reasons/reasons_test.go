package reasons

import (
	"strings"
	"testing"

	"github.com/rollcall/rollcall/events"
)

func TestAFirstStepNamesItsObject(t *testing.T) {
	for _, c := range []struct {
		reason     string
		kind       events.Kind
		name, want string
	}{
		{"GhostPod", events.KindNode, "n1", "`rollcall explain node n1`"},
		{"NodeFlapping", events.KindNode, "n1", "`rollcall events --name n1`"},
		{"BackendNodesFailing", events.KindService, "shop/web", "`rollcall explain service shop/web`"},
		{"Outdated", events.KindGroup, "web", "`get instances --group web -o wide`"},
		{"PathsFailing", events.KindMesh, events.Self, "`rollcall explain node NAME`"},
		{"CheckConflict", events.KindService, "shop/web", "`--adopt NAME`"},
		{"GhostPod", events.KindNode, "", "`rollcall explain node NAME`"},
		{"GhostPod", events.KindNode, "`reboot`", "`rollcall explain node NAME`"},
		{"GhostPod", events.KindNode, "--all", "`rollcall explain node NAME`"},
	} {
		if got := FirstStepFor(events.Finding{Reason: c.reason, Kind: c.kind, Name: c.name}); !strings.Contains(got, c.want) {
			t.Errorf("%s of %s %q: got %q, want %q in it", c.reason, c.kind, c.name, got, c.want)
		}
	}
}
