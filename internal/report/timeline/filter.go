package timeline

import (
	"path"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/events"
)

// Filter chooses events. The zero value chooses all.
type Filter struct {
	Clusters []string
	Kinds    []events.Kind
	// Name is an object's name. A group, an instance or a health check also goes
	// by the last part of its name, and a finding that Kinds asks for by the
	// names of what it concerns.
	Name string
	// Text is a part of an object's name, in any letter case.
	Text         string
	Since, Until time.Time
}

// Narrowest returns the parts of their reference that all chosen events share,
// so that no others need be read. The remaining parts are empty.
func (f Filter) Narrowest() (ref events.Ref) {
	if len(f.Clusters) == 1 {
		ref.Cluster = f.Clusters[0]
	}
	if len(f.Kinds) == 1 {
		ref.Kind = f.Kinds[0]
		if !hasShortNames(ref.Kind) && ref.Kind != events.KindFinding {
			ref.Name = f.Name
		}
	}
	return ref
}

// Concerns reports whether an object is among those chosen.
func (f Filter) Concerns(ref events.Ref) bool {
	return (len(f.Clusters) == 0 || slices.Contains(f.Clusters, ref.Cluster)) &&
		(len(f.Kinds) == 0 || slices.Contains(f.Kinds, ref.Kind)) &&
		(f.Name == "" || f.named(ref.Kind, ref.Name)) &&
		(f.Text == "" || strings.Contains(strings.ToLower(ref.Name), strings.ToLower(f.Text)))
}

// Within reports whether a record is of the time chosen. It decodes the record
// only if there is a bound to compare with.
func (f Filter) Within(record *events.Record) bool {
	return (f.Since.IsZero() || !record.Time().Before(f.Since)) && (f.Until.IsZero() || !record.Time().After(f.Until))
}

func (f Filter) named(kind events.Kind, name string) bool {
	if kind == events.KindFinding && len(f.Kinds) > 0 && f.Name != name {
		about, rest, _ := strings.Cut(name, "/")
		kind, name = events.Kind(about), rest[:max(0, strings.LastIndex(rest, "/"))]
	}
	return f.Name == name || hasShortNames(kind) && f.Name == path.Base(name)
}

func hasShortNames(kind events.Kind) bool {
	return kind == events.KindGroup || kind == events.KindHealthCheck || kind == events.KindInstance
}
