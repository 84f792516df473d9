package instancegroup

import (
	"reflect"
	"slices"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/text"
)

// The reasons of findings.
const (
	reasonNeverJoined   = "NeverJoined"
	reasonNoInstance    = "NoInstance"
	reasonDuplicate     = "DuplicateProviderID"
	reasonInheritedNode = "InheritedNode"
	reasonBelowTarget   = "BelowTarget"
	reasonStalled       = "RolloutStalled"
	reasonOutdated      = "Outdated"
)

// assessment is what must be written to the stream.
type assessment struct {
	in  *inputs
	now time.Time
	// groups and instances are the results that differ from the stored ones.
	// Nil means that the stored one must go.
	groups    map[string]*events.Group
	instances map[string]*events.Instance
	// wake is when time alone may change a result. Zero means never.
	wake time.Time
}

// assess works out the results of what is dirty in a join, and leaves each
// machine's summary there for the next time. It reads nothing but its arguments.
func assess(j *join, now time.Time) *assessment {
	a := &assessment{in: j.in, now: now, wake: j.wake, groups: map[string]*events.Group{}, instances: map[string]*events.Instance{}}
	groups := map[*group]bool{}
	for _, g := range j.dirty.groups {
		groups[g] = true
	}
	// Put would notice a result that is stored already, but only after encoding it.
	for _, m := range j.dirty.machines {
		if j.machines[m.name] != m {
			continue // it has left since
		}
		result := a.instance(m)
		if !reflect.DeepEqual(result, m.before) {
			a.instances[m.name] = result
		}
		if s := summarize(m, result); s != m.summary && m.isMember() {
			m.group.setSummary(m, s)
			groups[m.group] = true
		}
	}
	for g := range groups {
		if result := a.group(g); !reflect.DeepEqual(result, j.in.groups[g.name]) {
			a.groups[g.name] = result
		}
	}
	for _, name := range j.dirty.leftInstances {
		if j.machines[name] == nil { // or else another node has brought it back
			a.instances[name] = nil
		}
	}
	for _, name := range j.dirty.leftGroups {
		a.groups[name] = nil
	}
	return a
}

// outlasted reports whether period has passed since a time. If not, it asks for
// another assessment when it has.
func (a *assessment) outlasted(since time.Time, period time.Duration) bool {
	end := since.Add(period)
	if !end.After(a.now) {
		return true
	}
	if a.wake.IsZero() || end.Before(a.wake) {
		a.wake = end
	}
	return false
}

// stamp returns a time as it will read back from the stream.
func stamp(t time.Time) time.Time { return t.UTC().Truncate(time.Millisecond) }

// kept returns the findings with one of the reasons. A finding must not end
// merely because its evidence cannot be read.
func kept(findings []events.Finding, reasons ...string) []events.Finding {
	var out []events.Finding
	for _, f := range findings {
		if slices.Contains(reasons, f.Reason) {
			out = append(out, f)
		}
	}
	return out
}

// sentence makes a sentence, of bounded length, of a phrase that may quote others' text.
func sentence(phrase string) string { return text.Sentence(text.Clip(phrase, maxMessage)) }

// some names the first few of a list.
func some(names []string) string { return text.Some(names, 5) }
