package report

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/report/timeline"
)

// Object is an item of a kind that has no listing of its own, such as an outside
// worker's results.
type Object struct {
	Meta
	// Kind is the kind of its events.
	Kind events.Kind `json:"kind"`
	// Source is its writer.
	Source string `json:"source"`
	// Time is when it last changed.
	Time time.Time `json:"time"`
	// Data is its last event's data. It is absent if that event is invalid.
	Data json.RawMessage `json:"data,omitempty"`

	findings []events.Finding
}

// spellings returns the kinds of event that someone who types name may mean.
func spellings(name string) []events.Kind {
	kinds := []events.Kind{events.Kind(name)}
	for _, ending := range [][2]string{{"s", ""}, {"es", ""}, {"ies", "y"}} {
		if stem, ok := strings.CutSuffix(name, ending[0]); ok && stem != "" {
			kinds = append(kinds, events.Kind(stem+ending[1]))
		}
	}
	return kinds
}

// objectKind returns the kind for a name that no built-in listing goes by.
func objectKind(name string) Kind {
	kinds := spellings(name)
	if i := slices.IndexFunc(kinds, func(k events.Kind) bool { return slices.Contains(events.Kinds(), k) }); i >= 0 {
		return objectsOf(kinds[i])
	}
	k := objectsOf(kinds[0])
	k.Plural, k.Reads, k.Outside = name, kinds, true
	return k
}

// outsideKind returns the kind of event that the view holds under a name.
func (s *State) outsideKind(name string) (Kind, error) {
	for _, kind := range spellings(name) {
		if len(s.View.Clusters(kind)) > 0 || len(s.View.Cluster(events.Fleet).List(kind)) > 0 {
			return objectsOf(kind), nil
		}
	}
	return Kind{}, NoKind(name, s.OutsideKinds())
}

// OutsideKinds returns the kinds in the view that rollcall itself does not write.
func (s *State) OutsideKinds() []string {
	var names []string
	for _, cluster := range s.clusters(nil, inBoth) {
		for _, kind := range s.scope(cluster).outsideKinds() {
			names = append(names, string(kind))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (c *scope) outsideKinds() []events.Kind {
	known := append(events.Kinds(), events.KindUnreadable)
	return slices.DeleteFunc(c.Kinds(), func(k events.Kind) bool { return slices.Contains(known, k) })
}

func objectsOf(kind events.Kind) Kind {
	return Kind{
		Plural: string(kind) + " objects", Singular: string(kind), Event: kind, Reads: []events.Kind{kind}, ByName: true,
		lister: spec[Object]{
			items: func(c *scope, name string) (objects []Object) {
				for _, record := range c.records(kind, name) {
					objects = append(objects, c.object(record))
				}
				return objects
			},
			place: inBoth,
			columns: []column[Object]{
				nameCol[Object](),
				col("FINDINGS", func(o Object) Cell {
					reasons := make([]string, len(o.findings))
					for i, f := range o.findings {
						reasons[i] = f.Reason
					}
					return shortList(reasons, 3)
				}),
				col("CHANGED", func(o Object) Cell { return age(o.Time) }),
				wideCol("SOURCE", func(o Object) Cell { return textCell(o.Source) }),
				col("DATA", Object.dataCell),
			},
		},
	}
}

func (c *scope) object(record *events.Record) Object {
	o := Object{Meta: Meta{Cluster: c.Name, Name: record.Name}, Kind: record.Kind, Source: record.Source(), Time: record.Time().UTC()}
	event, err := record.Event()
	if err != nil {
		o.Stale = invalidRecord(record.Kind, o.Time, err)
		return o
	}
	o.Data, o.findings = timeline.Data(record), event.Findings()
	// A source that is no pool is a producer, whose objects count as they come.
	if role, ok := strings.CutPrefix(o.Source, "rollcall/"); ok && (c.Roster == nil || len(poolOf(c.Roster, role).members) > 0) {
		o.Stale = c.unserved(role, o.Name)
	}
	return o
}

func (o Object) dataCell() Cell {
	var parts []string
	if o.Stale != nil {
		parts = append(parts, "(stale)")
	}
	fields := timeline.Flatten(o.Data)
	for _, path := range slices.Sorted(maps.Keys(fields)) {
		if fields[path] != "" && !strings.HasPrefix(path, "findings[") {
			parts = append(parts, path+"="+fields[path])
		}
	}
	const most = 8
	if len(parts) > most {
		parts = append(parts[:most], "...")
	}
	return textCell(strings.Join(parts, " "))
}
