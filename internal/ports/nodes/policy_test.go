package nodes_test

import (
	"testing"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/ports/nodes"
)

func TestParsingMarkers(t *testing.T) {
	got, err := nodes.ParseMarker("label:example.com/patching=true", true)
	want := nodes.Marker{Place: nodes.InLabel, Key: "example.com/patching", Value: "true", Removal: true}
	if err != nil || got != want {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
	for _, bad := range []string{"", "patching", "taint:", "annotation:key", "taint:key:NoSchedule", "condition:Draining=yes"} {
		if marker, err := nodes.ParseMarker(bad, false); err == nil {
			t.Errorf("%q was read as %+v", bad, marker)
		}
	}
}

func TestParsingConditionRules(t *testing.T) {
	conditionType, rule, err := nodes.ParseConditionRule("RaidHealthy=False:fatal")
	want := nodes.ConditionRule{Bad: events.StatusFalse, Weight: nodes.WeightFatal}
	if err != nil || conditionType != "RaidHealthy" || rule != want {
		t.Errorf("got %s, %+v, %v", conditionType, rule, err)
	}
	for _, bad := range []string{
		"", "Raid", "Raid=False", "Raid=false:fatal", "Raid=True:page", "=True:fatal",
		"Ready=False:ignore", "KubeletUnreachable=True:fatal", "DiskPressure=False:warning",
	} {
		if _, rule, err := nodes.ParseConditionRule(bad); err == nil {
			t.Errorf("%q was read as %+v", bad, rule)
		}
	}
}

// Whatever is taken loses no part of its text.
func FuzzSettings(f *testing.F) {
	f.Add("label:example.com/patching=true")
	f.Add("RaidHealthy=False:fatal")
	f.Fuzz(func(t *testing.T, text string) {
		if m, err := nodes.ParseMarker(text, false); err == nil {
			if bare := m.Place + ":" + m.Key; text != bare && text != bare+"="+m.Value {
				t.Errorf("%q was read as %+v", text, m)
			}
		}
		if conditionType, rule, err := nodes.ParseConditionRule(text); err == nil {
			if text != conditionType+"="+string(rule.Bad)+":"+string(rule.Weight) {
				t.Errorf("%q was read as %s and %+v", text, conditionType, rule)
			}
		}
	})
}
