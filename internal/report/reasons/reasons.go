// Package reasons knows each reason that a finding can have, and what to do about
// it first. Its table is generated from docs/findings.md, so that a notice and the
// manual never give different advice.
package reasons

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/text"
)

// All returns the known reasons, sorted.
func All() []string { return slices.Sorted(maps.Keys(firstSteps)) }

// FirstStep returns a few plain sentences on where to begin, with commands in
// backticks. It is empty for a reason that an outside worker gives.
func FirstStep(reason string) string { return firstSteps[reason] }

// nameArguments are what stands before NAME in a first step, where that is an object of a kind.
var nameArguments = map[events.Kind][]string{
	events.KindNode:        {"node", "--name"},
	events.KindService:     {"service"},
	events.KindGroup:       {"group"},
	events.KindHealthCheck: {"healthcheck"},
}

// FirstStepFor is [FirstStep] with the name of the finding's object in its commands.
// NAME stays if a shell or a flag parser would take the name for more than a word.
func FirstStepFor(f events.Finding) string {
	step := FirstStep(f.Reason)
	if f.Name == events.Self || len(f.Name) > events.MaxNameBytes || text.Shell(f.Name) != f.Name || strings.HasPrefix(f.Name, "-") {
		return step
	}
	for _, before := range nameArguments[f.Kind] {
		step = strings.ReplaceAll(step, before+" NAME", before+" "+f.Name)
	}
	return step
}

// Check returns a sentence with a suggestion if a silence's reason is
// neither a known one nor among the others. It is empty if all is well.
func Check(reason string, others []string) string {
	known := append(All(), others...)
	if reason == "" || slices.ContainsFunc(known, func(r string) bool { return strings.EqualFold(r, reason) }) {
		return ""
	}
	return fmt.Sprintf("%q is not a known reason%s.", reason, text.DidYouMean(reason, known))
}
