package postmortem

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/report/reasons"
)

// outage returns an incident in which every name from outside has passed through name.
func outage(name func(string) string) *report.Explanation {
	at := func(seconds int) time.Time { return time.Date(2026, 3, 1, 23, 55, seconds, 0, time.UTC) }
	nodes := []string{name("a-1"), name("a-2"), name("a-3")}
	return &report.Explanation{Time: at(9000), Item: report.Incident{
		Meta:  report.Meta{Cluster: name("prod"), Name: name("20260301-235500-abcdef")},
		Nodes: nodes,
		Told:  []report.Delivery{{Time: at(16), Destination: name("oncall"), Transition: "opened"}},
		Incident: events.Incident{
			Key: "outage", Reason: name("ZoneDown"), Severity: events.SeverityCritical, Summary: name("In zone a, 3 nodes failed."),
			Opened: at(0), Closed: at(400), Zone: name("a"), Shared: []events.Trait{{Name: "kernel", Value: name("6.8.1")}},
			Spells:     []events.Spell{{Node: nodes[0], From: at(0), Until: at(120)}, {Node: nodes[1], From: at(2), Until: at(121)}, {Node: nodes[2], From: at(9), Until: at(400)}},
			Reasons:    []events.ReasonChange{{Time: at(9), Reason: name("ZoneDown"), Severity: events.SeverityCritical, Summary: name("In zone a, 3 nodes are failing.")}},
			Precursors: []events.Precursor{{Time: at(-90), Kind: events.KindNode, Name: nodes[0], Change: name("kernelVersion: 6.8.0 -> 6.8.1")}},
			Impact: events.Impact{Read: at(3), Nodes: nodes[:2], Workloads: []events.Workload{
				{Namespace: "shop", Kind: name("Deployment"), Name: name("checkout"), Pods: 1, Ready: new(0), Down: true},
				{Namespace: "shop", Kind: "StatefulSet", Name: name("db"), Pods: 1, Ready: new(2)},
			}},
		},
	}}
}

func TestDraft(t *testing.T) {
	want, err := os.ReadFile("testdata/outage.md")
	if err != nil {
		t.Fatal(err)
	}
	got := strings.Replace(Draft(outage(func(s string) string { return s })), reasons.FirstStep("ZoneDown"), "ADVICE", 1)
	if diff := cmp.Diff(string(want), got); diff != "" {
		t.Error(diff)
	}
}

func TestTwoNodesAreNotSaidToBeLikeTheOthers(t *testing.T) {
	e := outage(func(s string) string { return s })
	i := e.Item.(report.Incident)
	i.Nodes, i.Shared = i.Nodes[:2], nil // triage compares three or more
	e.Item = i
	if draft := Draft(e); !strings.Contains(draft, "too few to tell") {
		t.Error(draft)
	}
}

// outsideCode returns a line without its code spans, by the rule of CommonMark.
func outsideCode(line string) string {
	var out strings.Builder
	open := ""
	for _, token := range regexp.MustCompile("`+|[^`]+").FindAllString(line, -1) {
		switch {
		case token == open:
			open = ""
		case open != "":
		case token[0] == '`':
			open = token
		default:
			out.WriteString(token)
		}
	}
	return out.String() + open
}

func FuzzNamesStayText(f *testing.F) {
	for _, name := range []string{
		"<script>", "[a](http://b)", "![a](b)", "a|b", `a\|b`, "`", "`` <b> `", "a\n# b", "@team", "www.example.com", "http://b", "\x1b[2J", "~a~", "&lt;", "a\\",
	} {
		f.Add(name)
	}
	markup := regexp.MustCompile("[<>\\[\\]`@~&\x1b]|://|www\\.")
	plain := strings.Split(Draft(outage(func(string) string { return "x" })), "\n")
	cells := func(line string) int { return strings.Count(line, "|") - strings.Count(line, `\|`) }
	f.Fuzz(func(t *testing.T, name string) {
		lines := strings.Split(Draft(outage(func(string) string { return "x " + name })), "\n")
		for _, line := range lines {
			if markup.MatchString(outsideCode(line)) {
				t.Errorf("there is markup in %q", line)
			}
		}
		if len(lines) != len(plain) {
			t.Fatalf("there are %d lines, want %d", len(lines), len(plain))
		}
		for i, line := range lines {
			if strings.HasPrefix(line, "|") && cells(line) != cells(plain[i]) {
				t.Errorf("%q has other cells than %q", line, plain[i])
			}
		}
	})
}
