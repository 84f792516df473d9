package report_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall/events"
)

func TestADriftedCheckNamesWhatHoldsUpItsRepair(t *testing.T) {
	s := newScenario(t)
	drifted := events.Finding{Kind: events.KindHealthCheck, Reason: "CheckDrifted", Severity: events.SeverityWarning, Message: "It has drifted."}
	s.put(time.Minute, "healthChecks/global/web", events.HealthCheck{
		Result: events.Result{Findings: []events.Finding{drifted}}, Name: "web", State: events.CheckDrifted,
		Diff: []events.FieldDiff{{Field: "port", Current: "1", Wanted: "2"}}, Pending: &events.PendingWrite{Action: "update"},
	})
	if e := s.explain("healthcheck", "web"); e.Cause != "CheckDrifted: It has drifted. rollcall is about to update it." {
		t.Errorf("without a pause, the cause is %q", e.Cause)
	}

	s.put(time.Hour, "healthcheck", events.Pause{By: "ops", Reason: "freeze"})
	e := s.explain("healthcheck", "web")
	if !strings.HasSuffix(e.Cause, "would update it, but outside writes were paused 60m ago by ops (freeze).") {
		t.Errorf("with a pause, the cause is %q", e.Cause)
	}
	explainsItself := slices.ContainsFunc(e.Next, func(line string) bool { return strings.Contains(line, "explain healthcheck") })
	if explainsItself || !slices.Contains(e.Next, "rollcall resume --role healthcheck --cluster prod") {
		t.Errorf("the next commands are %q", e.Next)
	}
	if got := listed(e, "Differences"); got != "port" {
		t.Errorf("the differences are %q", got)
	}
}

func TestSectionsDoNotRepeatTheCause(t *testing.T) {
	const message = "The kubelet refuses connections."
	s := newScenario(t)
	s.put(time.Hour, "a", events.Node{})
	s.put(time.Minute, "a", events.Probe{
		Verdict: events.VerdictUnhealthy, Reason: "KubeletDown", Message: message,
		Kubelet: events.ProbePart{Outcome: events.OutcomeFail, Message: message},
	})
	e := s.explain("node", "a")
	sections, _ := json.Marshal(e.Sections)
	if !strings.Contains(e.Cause, message) || strings.Contains(string(sections), message) {
		t.Errorf("the cause is %q, and the sections are %s", e.Cause, sections)
	}
}
