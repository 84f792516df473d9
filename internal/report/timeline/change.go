// Package timeline turns stored events into what each of them changed, field by
// field. It knows no kind's schema, so it serves an outside worker's too.
package timeline

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/text"
	"github.com/rollcall/rollcall/workers"
)

// Actions say what an event did to its object.
const (
	ActionAdded   = "added"
	ActionChanged = "changed"
	ActionDeleted = "deleted"
	ActionInvalid = "invalid"
)

// Change is an event as a line of a timeline.
type Change struct {
	Sequence uint64      `json:"sequence"`
	Time     time.Time   `json:"time"`
	Cluster  string      `json:"cluster"`
	Kind     events.Kind `json:"kind"`
	Name     string      `json:"name"`
	Source   string      `json:"source,omitempty"`
	// Action is added, changed, deleted or invalid. The oldest version that the
	// stream still holds reads as added.
	Action string `json:"action"`
	// Summary says what happened in one line.
	Summary string `json:"summary"`
	// Sentence says it as a person would. It is absent where the change is only
	// bookkeeping, or echoes that of another object.
	Sentence string `json:"sentence,omitempty"`
	// Fields are those that changed, sorted by path.
	Fields []FieldChange `json:"fields,omitempty"`
}

// FieldChange is one field's values before and after. Empty means absent.
type FieldChange struct {
	// Path is the field's JSON path. An element of a list of objects is named
	// by its key, as in conditions[Ready].status.
	Path string `json:"path"`
	Old  string `json:"old"`
	New  string `json:"new"`
}

// String writes path: old -> new.
func (f FieldChange) String() string {
	return f.Path + ": " + cmp.Or(f.Old, "<none>") + " -> " + cmp.Or(f.New, "<none>")
}

// brief is String with long values cut.
func (f FieldChange) brief() string {
	for _, value := range []*string{&f.Old, &f.New} {
		if short := fmt.Sprintf("%.80s", *value); short != *value {
			*value = short + "..."
		}
	}
	return f.String()
}

// Differ turns records, in the order of the stream, into changes. The zero
// value is ready.
type Differ struct {
	last map[events.Ref]*events.Record
}

// Note remembers a record as its object's last, without making a change of it.
func (d *Differ) Note(record *events.Record) {
	if d.last == nil {
		d.last = map[events.Ref]*events.Record{}
	}
	if record.Deleted() {
		delete(d.last, record.Ref)
	} else {
		d.last[record.Ref] = record
	}
}

// Reset forgets all records.
func (d *Differ) Reset() { d.last = nil }

// Add returns what a record changed since the last one of its object.
func (d *Differ) Add(record *events.Record) Change {
	defer d.Note(record)
	return Compare(d.last[record.Ref], record)
}

// Compare returns what a record changed since before, which may be nil.
func Compare(before, record *events.Record) Change {
	change := Change{
		Sequence: record.Sequence, Time: record.Time().UTC(), Source: record.Source(),
		Cluster: record.Cluster, Kind: record.Kind, Name: record.Name,
	}
	event, err := record.Event()
	old, fields := fieldsOf(before), fieldsOf(record)
	switch {
	case err != nil:
		change.Action, change.Summary = ActionInvalid, err.Error()
	case event.Data == nil:
		change.Action = ActionDeleted
		if record.Kind == events.KindFinding && old["mergedInto"] == "" {
			change.Summary = "resolved"
		}
	case record.Kind == events.KindGap: // each version is another gap
		change.Action, change.Summary = ActionAdded, describeGap(workers.Decode[events.Gap](record).Value)
	case old == nil && record.Kind == events.KindFinding:
		change.Action, change.Summary = ActionAdded, fields["severity"]+": "+fields["message"]
	case old == nil:
		change.Action, change.Summary = ActionAdded, headline(fields)
	default:
		change.Action, change.Fields = ActionChanged, diff(old, fields)
		change.Summary = Summarize(change.Fields)
	}
	change.Sentence = sentence(change, old, fields)
	return change
}

func describeGap(gap *events.Gap) string {
	summary := fmt.Sprintf("no %s worker was at work for %s", gap.Role, text.Duration(gap.To.Sub(gap.From).Round(time.Second)))
	if gap.Partitions > 0 {
		summary += fmt.Sprintf(" on %d of %d partitions", len(gap.Affected), gap.Partitions)
	}
	return summary
}

// fieldsOf returns nil for a record without valid data.
func fieldsOf(record *events.Record) map[string]string {
	if record == nil {
		return nil
	}
	if event, err := record.Event(); err != nil || event.Data == nil {
		return nil
	}
	return Flatten(Data(record))
}

func diff(before, after map[string]string) []FieldChange {
	paths := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(paths)
	var changes []FieldChange
	for _, path := range slices.Compact(paths) {
		if before[path] != after[path] {
			changes = append(changes, FieldChange{path, before[path], after[path]})
		}
	}
	return changes
}

// headlines are the fields that say most about an object of any kind.
var headlines = []string{"verdict", "ready", "status", "state", "severity", "action", "type", "version", "capabilities.version", "pool", "reason", "error"}

func headline(fields map[string]string) string {
	var parts []string
	for _, path := range headlines {
		if value := fields[path]; value != "" {
			parts = append(parts, path+"="+value)
		}
	}
	return strings.Join(parts, " ")
}

// Summarize writes changes in one line. It puts headline fields first, and leaves
// out those that only echo them, unless nothing else changed.
func Summarize(fields []FieldChange) string {
	var first, rest, echoes []string
	for _, path := range headlines {
		if i := slices.IndexFunc(fields, func(f FieldChange) bool { return f.Path == path }); i >= 0 {
			first = append(first, fields[i].brief())
		}
	}
	for _, f := range fields {
		switch leaf := f.Path[strings.LastIndex(f.Path, ".")+1:]; {
		case slices.Contains(headlines, f.Path):
		case leaf == "since" || leaf == "message" || strings.HasPrefix(f.Path, "findings["):
			echoes = append(echoes, f.brief())
		default:
			rest = append(rest, f.brief())
		}
	}
	parts := slices.Concat(first, rest)
	if len(parts) == 0 {
		parts = echoes
	}
	const most = 6
	if len(parts) > most {
		parts = append(parts[:most], fmt.Sprintf("and %d more", len(parts)-most))
	}
	return strings.Join(parts, "; ")
}
