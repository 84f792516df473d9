package instancegroup

import (
	"fmt"
	"slices"
	"strings"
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

// maxMessage limits text that comes from a cloud or a cluster, in bytes.
const maxMessage = 1024

// assessment is the results that the stream should hold.
type assessment struct {
	*inputs
	groups    map[string]*events.Group
	instances map[string]*events.Instance
	// wake is when time alone will change them. Zero means never.
	wake time.Time
}

// assess works out every result of a cluster. It is pure.
func assess(in *inputs) *assessment {
	r := call(in)
	a := &assessment{
		inputs:    in,
		groups:    make(map[string]*events.Group, len(r.groups)),
		instances: make(map[string]*events.Instance, len(r.members)),
	}
	for _, g := range r.groups {
		markSkew(g.members)
	}
	for _, m := range r.order {
		m.result = a.instance(m)
		a.instances[m.name] = m.result
	}
	for name, g := range r.groups {
		a.groups[name] = a.group(g)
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

func clip(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	return strings.ToValidUTF8(s[:limit], "")
}

// sentence ends a phrase that may quote others' text with one full stop.
func sentence(phrase string) string {
	return strings.TrimRight(clip(phrase, maxMessage), ". \n") + "."
}

// some names the first few of a list.
func some(names []string) string {
	const few = 5
	if len(names) <= few {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:few], ", "), len(names)-few)
}

// brief writes 10m rather than 10m0s.
func brief(d time.Duration) string {
	s := d.Round(time.Millisecond).String()
	if strings.HasSuffix(s, "m0s") {
		s = strings.TrimSuffix(s, "0s")
	}
	return strings.Replace(s, "h0m", "h", 1)
}
