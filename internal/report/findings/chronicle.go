package findings

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/text"
)

// These keep an incident's account of itself within what an event may hold.
const (
	maxSpellBytes    = 48 << 10
	maxReasons       = 20
	maxReasonSummary = 200
)

// idLayout is the time with which an incident's id begins.
const idLayout = "20060102-150405"

// OpenedAt returns when an incident opened, to the second, by its id.
func OpenedAt(id string) (time.Time, bool) {
	opened, err := time.Parse(idLayout, id[:min(len(id), len(idLayout))])
	return opened, err == nil
}

// IsAboutFailures reports whether the nodes of the incident with this key are
// down, rather than up with something amiss.
func IsAboutFailures(key string) bool { return key == keyOutage || strings.HasPrefix(key, keyNode) }

// chronicle carries over what an incident has recorded, and adds what is new.
func (g *gathering) chronicle(i *events.Incident, d *draft) {
	i.Precursors, i.Impact = d.was.Precursors, d.was.Impact
	i.Spells = g.spells(d.key, d.was.Spells, g.troubledSince(d))

	i.Reasons = d.was.Reasons
	change := events.ReasonChange{Time: i.Opened, Reason: i.Reason, Severity: i.Severity, Summary: text.Excerpt(i.Summary, maxReasonSummary)}
	if len(i.Reasons) > 0 {
		last := i.Reasons[len(i.Reasons)-1]
		if last.Reason == i.Reason && last.Severity == i.Severity {
			return
		}
		change.Time = g.stamp()
	}
	// Of too many, the first ones and the last tell most.
	i.Reasons = append(slices.Clone(i.Reasons[:min(len(i.Reasons), maxReasons-1)]), change)
}

// troubledSince returns when the trouble began of each node that an incident has now.
func (g *gathering) troubledSince(d *draft) map[string]time.Time {
	since := map[string]time.Time{}
	if d.key == keyOutage {
		for _, f := range g.outage.members {
			since[f.node] = f.since
		}
		return since
	}
	for _, f := range d.findings {
		if node := NodeOf(g.View, f.Finding); node != "" {
			since[node] = earlier(since[node], f.Since)
		}
	}
	return since
}

// spells ends the spells of the nodes that are no longer troubled, and begins
// those of the nodes that newly are.
func (g *gathering) spells(key string, was []events.Spell, troubled map[string]time.Time) []events.Spell {
	spells, begun := slices.Clone(was), maps.Clone(troubled)
	size := 0
	for i, spell := range spells {
		size += spellBytes(spell.Node)
		since, goesOn := begun[spell.Node]
		switch {
		case !spell.Until.IsZero():
			if goesOn {
				begun[spell.Node] = later(since, spell.Until)
			}
		case goesOn:
			delete(begun, spell.Node)
		default:
			spells[i].Until = g.endOf(key, spell)
		}
	}
	earliestFirst := func(a, b string) int { return cmp.Or(begun[a].Compare(begun[b]), cmp.Compare(a, b)) }
	for _, node := range slices.SortedFunc(maps.Keys(begun), earliestFirst) {
		size += spellBytes(node)
		if size > maxSpellBytes {
			break
		}
		spells = append(spells, events.Spell{Node: node, From: begun[node]})
	}
	return spells
}

func spellBytes(node string) int {
	return len(node) + len(`{"node":"","from":"","until":""},`) + 2*len("2006-01-02T15:04:05.000Z")
}

// endOf returns when a spell ended. A verdict knows that even if triage was away.
func (g *gathering) endOf(key string, spell events.Spell) time.Time {
	probe := g.probeOf(spell.Node)
	if IsAboutFailures(key) && probe != nil && !probe.Verdict.Failing() && probe.Since.After(spell.From) {
		return earlier(probe.Since, g.stamp())
	}
	return later(spell.From, g.stamp())
}

func (g *gathering) stamp() time.Time { return g.Now.UTC().Truncate(time.Millisecond) }

// nameByCause gives a node's closed incident the first of its gravest reasons. The
// later ones are mostly those that a machine passes through as it comes back.
func nameByCause(i *events.Incident) {
	if !strings.HasPrefix(i.Key, keyNode) || i.Kind != events.KindNode || len(i.Reasons) == 0 {
		return
	}
	cause := slices.MaxFunc(i.Reasons, func(a, b events.ReasonChange) int { return a.Severity.Rank() - b.Severity.Rank() })
	if cause.Reason != i.Reason {
		i.Reason, i.Summary = cause.Reason, cause.Summary
	}
}
