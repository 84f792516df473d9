package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/report/source"
	"github.com/rollcall/rollcall/internal/text"
)

// failOnFlag gives a command --fail-on.
func failOnFlag(cmd *cobra.Command) *choice {
	severities := []string{string(events.SeverityCritical), string(events.SeverityWarning), string(events.SeverityInfo)}
	return (&choice{Filter: report.Filter{Name: "severity", Values: severities}}).
		declare(cmd, "fail-on", "", "exit with 1 if a finding that is not silenced is at least this severe")
}

// checkFailOn returns the "no" of --fail-on.
func checkFailOn(src *source.Source, state *report.State, failOn string, findings []report.Finding) error {
	if failOn == "" {
		return nil
	}
	least := events.Severity(failOn).Rank()
	findings = slices.DeleteFunc(slices.Clone(findings), func(f report.Finding) bool { return f.Urgency() < least })
	if len(findings) > 0 {
		return no("%s at or above %s", text.Count(len(findings), "finding"), failOn)
	}
	if len(state.Doubts()) > 0 {
		return no("not everything is known of that moment")
	}
	if src.Partial {
		return no("not everything was checked within --timeout")
	}
	return nil
}
