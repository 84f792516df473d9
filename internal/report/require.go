package report

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/events"
)

// Requirement is a condition on a cluster's capabilities.
type Requirement struct {
	text    string
	subject subject
	field   capabilityField
	negated bool
	test    test
}

// test returns whether a set meets a condition, or nil if that is not known.
type test func(events.CapabilitySet) *bool

var requirementSyntax = regexp.MustCompile(`(?s)^\s*(!?)\s*([A-Za-z]+)\s*(?:(==|!=|>=|<=|=|>|<)\s*([^\s=<>!].*?))?\s*$`)

// ParseRequirement reads NAME, !NAME or NAME OP VALUE, in any letter case.
func ParseRequirement(text string) (Requirement, error) {
	parts := requirementSyntax.FindStringSubmatch(text)
	if parts == nil {
		return Requirement{}, fmt.Errorf("requirement %.80q should look like loadBalancer, ingress=nginx or version>=1.31", text)
	}
	negated, name, op, value := parts[1] != "", parts[2], parts[3], parts[4]
	switch op {
	case "==":
		op = "="
	case "!=":
		op, negated = "=", !negated
	}
	for _, s := range subjects {
		if strings.EqualFold(name, s.name) || slices.ContainsFunc(s.aliases, func(alias string) bool { return strings.EqualFold(name, alias) }) {
			test, err := s.compile(op, value)
			if err != nil {
				return Requirement{}, fmt.Errorf("requirement %.80q: %s %w", text, s.name, err)
			}
			field := capabilityFields[slices.IndexFunc(capabilityFields, func(f capabilityField) bool { return f.name == s.field })]
			return Requirement{text: strings.TrimSpace(text), subject: s, field: field, negated: negated, test: test}, nil
		}
	}
	names := RequirementNames()
	return Requirement{}, fmt.Errorf("requirement %.80q: there is no capability %.40q%s; use one of %s", text, name, DidYouMean(name, names), strings.Join(names, ", "))
}

// RequirementNames returns the names that a requirement may begin with.
func RequirementNames() []string {
	names := make([]string, len(subjects))
	for i, s := range subjects {
		names[i] = s.name
	}
	return names
}

// Check is the outcome of one requirement in one cluster.
type Check struct {
	// Requirement is as it was written.
	Requirement string `json:"requirement"`
	// Result is met, unmet or unknown.
	Result string `json:"result"`
	// Basis is what the answer behind it rests on.
	Basis events.Basis `json:"basis"`
	// Message says what the cluster has, or why that is not known.
	Message string `json:"message"`
}

// Results of a [Check].
const (
	CheckMet     = "met"
	CheckUnmet   = "unmet"
	CheckUnknown = "unknown"
)

// Qualification says whether a cluster meets some requirements.
type Qualification struct {
	Meta
	// DisplayName is another name to show for the cluster.
	DisplayName string `json:"displayName,omitempty"`
	// Qualifies says that every requirement is met.
	Qualifies bool `json:"qualifies"`
	// Checks are in the order of the requirements.
	Checks []Check `json:"checks"`
}

// Require checks requirements. What is unknown meets none, not even a negated
// one; with strict, neither does what is only assumed.
func (c Capabilities) Require(requirements []Requirement, strict bool) Qualification {
	q := Qualification{Meta: c.Meta, DisplayName: c.DisplayName, Qualifies: true}
	for _, r := range requirements {
		evidence := c.Evidence[r.field.name]
		check := Check{Requirement: r.text, Result: CheckUnknown, Basis: cmp.Or(evidence.Basis, events.BasisUnknown)}
		check.Message = fmt.Sprintf("%s is %s%s.", r.field.name, r.field.cell(c, true).Text,
			textIf(evidence.Source != "", fmt.Sprintf(" (%s: %s)", evidence.Basis, evidence.Source)))
		switch met := r.test(c.Capabilities); {
		case c.Stale != nil:
			check.Basis, check.Message = events.BasisUnknown, c.Stale.Message
		case met == nil:
			check.Message = cmp.Or(textIf(evidence.Basis == events.BasisUnknown, evidence.Message), check.Message)
		case !*met && evidence.Basis == events.BasisObserved && r.subject.onlyInUse(c.Capabilities):
			check.Message += " What no Service uses is not seen."
		case strict && evidence.Basis == events.BasisAssumed:
		case *met != r.negated:
			check.Result = CheckMet
		default:
			check.Result = CheckUnmet
		}
		q.Qualifies = q.Qualifies && check.Result == CheckMet
		q.Checks = append(q.Checks, check)
	}
	return q
}

// QualificationTable shows a row for each cluster, or with checks, for each check.
func QualificationTable(list []Qualification, checks bool) *Table {
	if !checks {
		t := newTable("CLUSTER")
		for _, q := range list {
			t.add(text(titled(q.Cluster, q.DisplayName)))
		}
		return t
	}
	t := newTable("CLUSTER", "REQUIREMENT", "RESULT", "BECAUSE")
	tones := map[string]Tone{CheckMet: ToneGood, CheckUnmet: ToneBad, CheckUnknown: ToneWarning}
	for _, q := range list {
		for _, c := range q.Checks {
			t.add(text(titled(q.Cluster, q.DisplayName)), text(c.Requirement), Cell{Text: c.Result, Tone: tones[c.Result]}, text(c.Message))
		}
	}
	return t
}
