package report

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/report/timeline"
	"github.com/rollcall/rollcall/workers"
)

// Explanation is all that is known of one item.
type Explanation struct {
	Cluster string `json:"cluster"`
	Kind    string `json:"kind"`
	Name    string `json:"name"`
	// Time is the moment shown.
	Time time.Time `json:"time"`
	// Item is the item as a listing gives it.
	Item Item `json:"item"`
	// Sections hold the facts.
	Sections []*Section `json:"sections"`
	// Findings concern it or what it depends on, worst first.
	Findings []Finding `json:"findings"`
	// Changes are its latest, oldest first.
	Changes []timeline.Change `json:"changes"`
	// Notes say what could not be found out.
	Notes []string `json:"notes,omitempty"`
	// Cause is the likely cause of what is wrong, or says that nothing is.
	Cause string `json:"cause"`
	// FirstStep is the manual's advice on that cause, with commands in backticks.
	FirstStep string `json:"firstStep,omitempty"`
	// Next are commands to run next, the most useful first, quoted for a shell.
	Next []string `json:"next"`

	// about are the objects whose findings and changes belong here.
	about []events.Ref
	// also picks further findings. It may be nil.
	also func(Finding) bool
	// unchecked names the checks that could not be made.
	unchecked []string
	// outlook follows the cause, and says what will happen next. It begins with a space.
	outlook string
}

// Section is a titled part of an explanation: fields, then a table, then notes.
type Section struct {
	Title  string   `json:"title"`
	Fields []Field  `json:"fields,omitempty"`
	Table  *Table   `json:"table,omitempty"`
	Notes  []string `json:"notes,omitempty"`
}

// Field is a named value.
type Field struct {
	Name string `json:"name"`
	Cell
}

func (e *Explanation) section(title string) *Section {
	s := &Section{Title: title}
	e.Sections = append(e.Sections, s)
	return s
}

// field adds a field, unless it has no value.
func (s *Section) field(name string, value Cell) {
	if value.Text != "" || !value.Time.IsZero() {
		s.Fields = append(s.Fields, Field{name, value})
	}
}

func (s *Section) notef(format string, args ...any) {
	s.Notes = append(s.Notes, fmt.Sprintf(format, args...))
}

// explainer adds the sections for e.Item. It may add to e.about, which starts
// as the item's own object, and may set Cause and Next where it knows better
// than the findings do. What it cannot find out is a note, never an error.
type explainer func(*scope, context.Context, *Explanation)

// explainers are by singular kind. Any other kind gets explainItem.
var explainers = map[string]explainer{
	"node":        (*scope).explainNode,
	"group":       (*scope).explainGroup,
	"instance":    (*scope).explainInstance,
	"service":     (*scope).explainService,
	"cluster":     (*scope).explainCluster,
	"incident":    (*scope).explainIncident,
	"capability":  (*scope).explainCapabilities,
	"healthcheck": (*scope).explainHealthCheck,
	"finding":     (*scope).explainFinding,
	"reach":       (*scope).explainReach,
}

// Explain joins all that is known of the one item that goes by a name. It needs
// every object of that item's cluster in the view.
func (s *State) Explain(ctx context.Context, kind Kind, name string, clusters ...string) (*Explanation, error) {
	s = s.Recall(ctx, kind, Query{Clusters: clusters, Name: name})
	item, err := s.One(kind, name, clusters...)
	if err != nil {
		return nil, err
	}
	meta := item.Metadata()
	c := s.scope(meta.Cluster)
	e := &Explanation{
		Cluster: meta.Cluster, Kind: kind.Singular, Name: meta.Name, Time: s.Now.UTC(), Item: item,
		Findings: []Finding{}, Changes: []timeline.Change{}, about: []events.Ref{kind.Ref(item)},
	}
	explain := explainers[kind.Singular]
	if explain == nil {
		explain = (*scope).explainItem
	}
	explain(c, ctx, e)
	c.addChecklist(e)
	if meta.Stale != nil {
		e.Notes = append(e.Notes, "Stale: "+s.describe(meta.Stale))
	}
	c.addFindings(e)
	c.addChanges(ctx, e)
	c.conclude(e)
	e.dropEchoes()
	e.fillAges()
	return e, nil
}

// explainItem shows any item field by field.
func (c *scope) explainItem(_ context.Context, e *Explanation) {
	section := e.section("Fields")
	body, err := json.Marshal(e.Item)
	if err != nil {
		section.notef("It cannot be shown: %v", err)
	}
	fields := timeline.Flatten(body)
	for _, path := range slices.Sorted(maps.Keys(fields)) {
		if path != "cluster" && path != "name" && !strings.Contains(path, "findings[") {
			section.field(path, toned(fields[path]))
		}
	}
}

// addFindings adds the findings about the item, and the causes that stand for them.
func (c *scope) addFindings(e *Explanation) {
	about := map[events.Ref]bool{}
	for _, ref := range e.about {
		about[ref] = true
	}
	_, whole := e.Item.(Cluster)
	all := c.findings("")
	chosen := map[string]bool{}
	for _, f := range all {
		switch {
		case whole:
			chosen[f.ID] = f.MergedInto == ""
		case about[c.ref(f.Kind, f.Name)], about[c.ref(events.KindFinding, f.ID)], e.also != nil && e.also(f):
			chosen[f.ID], chosen[f.MergedInto] = true, true
		}
	}
	e.Findings = append(e.Findings, slices.DeleteFunc(all, func(f Finding) bool { return !chosen[f.ID] })...)
	slices.SortStableFunc(e.Findings, worseFinding)
}

const (
	// recentChanges is how many changes an explanation shows.
	recentChanges = 12
	// historyObjects is of how many objects it reads the history: those that
	// changed last.
	historyObjects = 16
)

func (c *scope) addChanges(ctx context.Context, e *Explanation) {
	if c.History == nil {
		return
	}
	refs := slices.Clone(e.about)
	if _, whole := e.Item.(Cluster); whole {
		for _, kind := range c.Kinds() {
			for _, record := range c.List(kind) {
				if kind != events.KindFinding && record.Ref != refs[0] {
					refs = append(refs, record.Ref)
				}
			}
		}
	}
	last := map[events.Ref]uint64{}
	for _, ref := range refs {
		if record := c.View.Last(ref); record != nil {
			last[ref] = record.Sequence
		}
	}
	refs = slices.SortedFunc(maps.Keys(last), func(a, b events.Ref) int { return cmp.Compare(last[b], last[a]) })
	if len(refs) == 0 {
		return
	}
	records, err := c.History(ctx, refs[:min(len(refs), historyObjects)]...)
	if err != nil {
		e.Notes = append(e.Notes, fmt.Sprintf("Its history could not be read: %v", err))
		return
	}
	slices.SortFunc(records, func(a, b *events.Record) int { return cmp.Compare(a.Sequence, b.Sequence) })
	records = slices.DeleteFunc(records, func(r *events.Record) bool { return c.Past && r.Time().After(c.Now) })
	var differ timeline.Differ
	for i, record := range records {
		if i < len(records)-recentChanges {
			differ.Note(record)
		} else {
			e.Changes = append(e.Changes, differ.Add(record))
		}
	}
}

func (e *Explanation) fillAges() {
	for _, s := range e.Sections {
		for i, f := range s.Fields {
			s.Fields[i].Cell = f.at(e.Time)
		}
		if s.Table == nil {
			continue
		}
		for _, row := range s.Table.Rows {
			for i, cell := range row {
				row[i] = cell.at(e.Time)
			}
		}
	}
}

// errNotLive is the error of ask where nobody can be asked.
var errNotLive = errors.New("only a running deployment can be asked")

// ask puts a question to the owner of a key, and decodes the answer.
func (c *scope) ask(ctx context.Context, role string, key workers.Key, question, answer any) error {
	if c.Ask == nil {
		return errNotLive
	}
	body, err := json.Marshal(question)
	if err != nil {
		return err
	}
	if body, err = c.Ask(ctx, c.Name, role, key, body); err != nil {
		return err
	}
	return json.Unmarshal(body, answer)
}
