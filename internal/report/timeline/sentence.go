package timeline

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/text"
)

// A phrase is how a person would tell of one field's change. Its text may use $old
// and $new, $key for what the * in its path stood for, and any field of the object,
// as in $reason. An empty text marks a field as bookkeeping.
type phrase struct {
	// kind is the kind that it is for. Empty means any.
	kind events.Kind
	// path is the field's path, which may hold one *.
	path string
	// to is the new value that it is for. Empty means any.
	to   string
	text string
}

// absent stands in a phrase for the value of a field that was removed.
const absent = "none"

// phrases are tried in order, and a field takes the first that fits.
var phrases = []phrase{
	{events.KindNode, "uid", "", "Was replaced by a new Node of the same name."},
	{events.KindNode, "bootID", "", "Rebooted."},
	{events.KindNode, "deleting", "true", "Is being deleted."},
	{events.KindNode, "ready", "True", "Became Ready."},
	{events.KindNode, "ready", "False", "Became NotReady."},
	{events.KindNode, "ready", "", "Kubernetes no longer knows whether it is Ready."},
	{events.KindNode, "unschedulable", "true", "Was cordoned."},
	{events.KindNode, "unschedulable", "", "Was uncordoned."},
	{events.KindNode, "kubeletVersion", "", "Its kubelet went from $old to $new."},
	{events.KindNode, "kernelVersion", "", "Its kernel went from $old to $new."},
	{events.KindNode, "containerRuntime", "", "Its runtime went from $old to $new."},
	{events.KindNode, "osImage", "", "Its OS went from $old to $new."},
	{events.KindNode, "lease", "", "Its Lease is $new."},
	{events.KindNode, "conditions[Ready].*", "", ""},
	{events.KindNode, "conditions[*].status", "", "Its condition $key became $new."},
	{events.KindNode, "taints[*].effect", absent, "Lost the taint $key."},
	{events.KindNode, "taints[*].effect", "", "Got the taint $key:$new."},

	{events.KindProbe, "verdict", "healthy", "Became healthy."},
	{events.KindProbe, "verdict", "", "Became $new ($reason)."},
	{events.KindProbe, "planned.by", absent, "Its planned work ended."},
	{events.KindProbe, "planned.by", "", "Planned work began ($new)."},
	{events.KindProbe, "*", "", ""},

	// A node's fault is told by its verdict, and a cluster's by its finding.
	{events.KindReach, "*", "", ""},
	{events.KindMesh, "*", "", ""},

	{events.KindService, "endpoints.nodes", "", "Its ready pods are on other nodes now."},
	{events.KindService, "ingress", "", "Its address went from $old to $new."},

	{events.KindGroup, "rollout.stalled", "true", "Its rollout stalled."},
	{events.KindGroup, "target", "", "Its target size went from $old to $new."},
	{events.KindGroup, "upToDate", "", "It has $upToDate of $members machines up to date."},
	{events.KindGroup, "rollout.*", "", ""},

	{events.KindInstance, "state", "", "The machine is $new."},
	{events.KindInstance, "current", "", "The machine went from $old to $new."},
	{events.KindInstance, "verdict", "", ""},
	{events.KindInstance, "cordoned", "", ""},

	{events.KindIncident, "mergedInto", "", "Became part of incident $new."},
	{events.KindIncident, "recovered", absent, "The trouble came back."},
	{events.KindIncident, "recovered", "", "Recovered."},
	{events.KindIncident, "closed", "", "Closed."},
	{events.KindIncident, "nodes", "", "More nodes joined it."},

	{events.KindWrite, "state", "pending", "rollcall is about to $action it. $reason"},
	{events.KindWrite, "state", "done", "rollcall's $action went through."},
	{events.KindWrite, "state", "", "rollcall's $action ended as $new: $error"},

	{events.KindHorizon, "*", "", ""},
	{events.KindCluster, "version", "", "Kubernetes went from $old to $new."},
	{events.KindCapabilities, "evidence.*", "", ""},

	{"", "severity", "", "Became $new."},
	{"", "status", "", "Went from $old to $new ($reason)."},
	{"", "state", "", "Went from $old to $new ($reason)."},
	{"", "silencedBy", absent, "Is no longer silenced."},
	{"", "silencedBy", "", "Was silenced."},
	{events.KindIncident, "*", "", ""},
	{events.KindFinding, "*", "", ""},
	{"", "findings[*", "", ""},
	{"", "*since", "", ""},
	{"", "*Since", "", ""},
	{"", "*message", "", ""},
}

// lives has, by kind, the texts for an object's first and last event.
var lives = map[events.Kind]struct{ added, deleted string }{
	events.KindProbe:        {"Was found $verdict ($reason).", ""},
	events.KindInstance:     {"", "The machine is gone."},
	events.KindCapabilities: {"", ""},
	events.KindReach:        {"", ""},
	events.KindMesh:         {"", ""},
	events.KindProber:       {"", ""},
	events.KindHealthCheck:  {"Was first seen ($state).", "Is no longer tracked."},
	events.KindFinding:      {"$message", "Was resolved."},
	events.KindIncident:     {"Opened as $severity ($reason).", ""},
	events.KindWrite:        {"rollcall is about to $action it. $reason", ""},
	events.KindFailure:      {"Work on it keeps failing: $error", "Work on it no longer fails."},
	events.KindPause:        {"Outside writes were paused ($reason).", "Outside writes were resumed."},
	events.KindSilence:      {"A silence was set ($comment).", "The silence was removed."},
}

// mostPhrases is how many things one change tells of.
const mostPhrases = 3

// sentence tells of a change as a person would. before and after are the object's
// fields, and nil where it did not exist.
func sentence(c Change, before, after map[string]string) string {
	life, known := lives[c.Kind]
	if !known {
		life.added, life.deleted = "Was first seen.", "Was deleted."
	}
	switch {
	case c.Action == ActionInvalid:
		return "Its event is invalid: " + text.Sentence(c.Summary)
	case c.Kind == events.KindFinding && cmp.Or(after["mergedInto"], before["mergedInto"]) != "":
		return "" // its common cause speaks for it
	case c.Kind == events.KindGap && after != nil:
		return gapSentence(after)
	case c.Action == ActionAdded:
		return fill(life.added, after)
	case c.Action == ActionDeleted:
		return life.deleted
	}

	var said []string
	rest := slices.Clone(c.Fields)
	for _, p := range phrases {
		rest = slices.DeleteFunc(rest, func(f FieldChange) bool {
			key, fits := p.fits(c.Kind, f)
			if fits && p.text != "" && !isFirstReport(c.Kind, f) {
				said = append(said, fill(p.text, map[string]string{"old": cmp.Or(f.Old, absent), "new": cmp.Or(f.New, absent), "key": key}, after))
			}
			return fits
		})
	}
	if len(said) > 0 {
		return strings.Join(said[:min(len(said), mostPhrases)], " ")
	}
	if c.Kind == events.KindProbe && after["verdict"] != string(events.VerdictHealthy) && before["reason"] != after["reason"] {
		return fill("Is still $verdict, but for another reason ($reason).", after)
	}
	return plainSentence(rest)
}

// gapSentence tells of a gap. Each version of that object is another gap.
func gapSentence(fields map[string]string) string {
	from, _ := time.Parse(time.RFC3339, fields["from"]) // its event is valid
	to, _ := time.Parse(time.RFC3339, fields["to"])
	return fill("Nobody had done the work of $role for "+text.Age(to.Sub(from))+", so its results of that time are unknown.", fields)
}

// fits reports whether the phrase is for a field's change, and what its * stood for.
func (p phrase) fits(kind events.Kind, f FieldChange) (key string, ok bool) {
	if p.kind != "" && p.kind != kind || p.to != "" && p.to != cmp.Or(f.New, absent) {
		return "", false
	}
	prefix, suffix, wild := strings.Cut(p.path, "*")
	if !wild {
		return "", p.path == f.Path
	}
	key, begins := strings.CutPrefix(f.Path, prefix)
	key, ends := strings.CutSuffix(key, suffix)
	return key, begins && ends
}

// isFirstReport reports whether a Node has merely told its identity for the first
// time, which is no reboot and no replacement.
func isFirstReport(kind events.Kind, f FieldChange) bool {
	return kind == events.KindNode && f.Old == "" && (f.Path == "bootID" || f.Path == "uid")
}

// fill puts values into a text, each from the first of the maps that has it.
func fill(template string, values ...map[string]string) string {
	filled := os.Expand(template, func(name string) string {
		for _, known := range values {
			if value := known[name]; value != "" {
				return text.Excerpt(value, 300)
			}
		}
		return ""
	})
	return text.Sentence(strings.ReplaceAll(filled, " ()", ""))
}

// plainSentence tells of fields that have no phrase.
func plainSentence(fields []FieldChange) string {
	switch len(fields) {
	case 0:
		return ""
	case 1:
		f := fields[0]
		return fill("Its $path went from $old to $new.", map[string]string{"path": f.Path, "old": cmp.Or(f.Old, absent), "new": cmp.Or(f.New, absent)})
	}
	var names []string
	for _, f := range fields {
		name, _, _ := strings.Cut(f.Path, ".")
		name, _, _ = strings.Cut(name, "[")
		names = append(names, name)
	}
	return "Its " + text.Some(slices.Compact(names), 4) + " changed."
}
