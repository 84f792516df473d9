package instancegroup

import (
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/rollcall/rollcall/events"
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

// assess works out the results of what is stale in a roll, and leaves each
// member's share there for the next time. It reads nothing but its arguments.
func assess(r *roll, now time.Time) *assessment {
	a := &assessment{in: r.in, now: now, wake: r.wake, groups: map[string]*events.Group{}, instances: map[string]*events.Instance{}}
	groups := map[string]bool{}
	maps.Copy(groups, r.stale.groups)
	for name := range r.stale.instances {
		var result *events.Instance
		if m := r.members[name]; m != nil {
			result = a.instance(m)
			if s := shareOf(m, result); s != m.share && m.group != nil {
				m.share, groups[m.group.name] = s, true
			}
		}
		propose(a.instances, r.in.instances, name, result)
	}
	for name := range groups {
		var result *events.Group
		if g := r.groups[name]; g != nil {
			result = a.group(g)
		}
		propose(a.groups, r.in.groups, name, result)
	}
	return a
}

// propose adds a result to the writes, unless it is stored already. Put would
// notice too, but only after encoding it.
func propose[T any](writes, stored map[string]*T, name string, result *T) {
	if result == nil || !reflect.DeepEqual(result, stored[name]) {
		writes[name] = result
	}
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
