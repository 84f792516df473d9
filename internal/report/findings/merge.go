package findings

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/ports/nodes"
)

const (
	// flood is the fewest invalid events of a kind, or failing keys of a role,
	// that become one finding.
	flood = 10
	// named is how many objects the message of a common cause names.
	named = 3
)

// merge adds cause, and makes it stand for the effects that nothing else does.
// It is as severe as the worst of them. Unless it has a start of its own, it
// begins with the earliest.
func (fs Set) merge(cause events.Finding, effects []*events.OpenFinding) *events.OpenFinding {
	into := fs.add(cause)
	name := Name(into.Finding)
	for _, f := range effects {
		if f == into || f.MergedInto != "" {
			continue
		}
		f.MergedInto = name
		into.Covers++
		if f.Severity.Rank() > into.Severity.Rank() {
			into.Severity = f.Severity
		}
		if cause.Since.IsZero() {
			into.Since = earlier(into.Since, f.Since)
		}
	}
	return into
}

// root returns the finding that stands for f in the end, which may be f itself.
func (fs Set) root(f *events.OpenFinding) *events.OpenFinding {
	for f.MergedInto != "" {
		f = fs[f.MergedInto]
	}
	return f
}

// mergeFloods makes one finding of many invalid events of one kind, which have
// one publisher, and of many failing keys of one role.
func (fs Set) mergeFloods() {
	invalid, failing := map[string][]*events.OpenFinding{}, map[string][]*events.OpenFinding{}
	for _, f := range fs.sorted() {
		switch f.Reason {
		case ReasonInvalidEvent:
			invalid[string(f.Kind)] = append(invalid[string(f.Kind)], f)
		case ReasonKeyFailing:
			role, _, _ := strings.Cut(f.Name, "/")
			failing[role] = append(failing[role], f)
		}
	}
	mergeEach := func(groups map[string][]*events.OpenFinding, kind events.Kind, format string) {
		for name, group := range groups {
			if len(group) >= flood {
				first := group[0]
				message := fmt.Sprintf(format, len(group), name, first.Message)
				fs.merge(events.Finding{Kind: kind, Name: name, Reason: first.Reason, Message: message}, group)
			}
		}
	}
	mergeEach(invalid, KindStream, "%d events of kind %s are invalid. The first: %s")
	mergeEach(failing, KindRole, "%d keys of %s keep failing. The first: %s")
}

// mergeUnseen makes a blind prober stand for the nodes that it cannot see, whose
// timeouts prove nothing.
func (g *gathering) mergeUnseen() {
	if g.blind == nil || g.blind.MergedInto != "" {
		return
	}
	var effects []*events.OpenFinding
	for node, found := range g.byNode {
		probe := g.probeOf(node)
		if probe == nil || probe.Verdict == events.VerdictUnknown || probe.Verdict == events.VerdictUnreachable {
			effects = append(effects, found...)
		}
	}
	g.set.merge(g.blind.Finding, effects)
}

// mergeOnlyNode makes the failure of a cluster's only node stand for the finding
// that no node can run a pod, which adds nothing to it.
func (g *gathering) mergeOnlyNode() {
	unusable := g.set[Name(events.Finding{Kind: events.KindCluster, Name: events.Self, Reason: nodes.ReasonNoUsableNode})]
	if unusable == nil || g.census().all != 1 {
		return
	}
	failures := g.failures()
	switch {
	case len(failures) == 1 && failures[0].finding.MergedInto == "":
		g.set.merge(failures[0].finding.Finding, []*events.OpenFinding{unusable})
	case len(failures) == 0:
		// If the node has just come back, the finding is about to end too. Its time counts from then.
		if incident := g.newestOpen(keyNode + g.nodes()[0].Name); incident != nil {
			unusable.Since = later(unusable.Since, cmp.Or(incident.Value.Recovered, g.Now.UTC()))
		}
	}
}
