// Package report holds the joins behind status, get and explain. It turns a
// [State] into items, tables and explanations: data that the CLI prints and the
// API serves. Text in them comes from outside and is not escaped.
package report

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/pool/roster"
	"github.com/rollcall/rollcall/internal/stream/view"
	"github.com/rollcall/rollcall/workers"
)

// State is a fleet at one moment. It is cheap to make: make one for each report.
type State struct {
	// View holds the objects.
	View *view.View
	// Summaries, by cluster, stand in for View's objects in a status. It is usually nil.
	Summaries map[string]Summary
	// Roster says which results are fresh. Nil believes all of them, as is right
	// for a one-off run, and for a past moment outside its Gaps.
	Roster *roster.Roster
	// Now is the moment: the present, or the past one that View shows.
	Now time.Time
	// Past says that View shows a past moment.
	Past bool
	// StreamFill is how much of its byte limit the stream uses, from 0 to 1.
	StreamFill float64
	// StorageFault says why nothing can be stored, if that is known.
	StorageFault error
	// Caveats say, in sentences, what a view of the past may lack.
	Caveats []string
	// Horizon is set if history was removed up to this time, which is after Now.
	// Lost are the objects that are known to be affected.
	Horizon time.Time
	Lost    []events.Ref
	// Gaps are, by cluster, those in which a past moment lies.
	Gaps map[string][]events.Gap

	// Archive is nil if there is none. Recalled is what [State.Recall] has read of it.
	Archive  Archive
	Recalled Recalled

	// History returns the latest stored versions of some objects, in any order. Nil
	// means that there is no history.
	History func(ctx context.Context, refs ...events.Ref) ([]*events.Record, error)
	// Ask puts a question to the workers.Answerer that owns a key. Nil means
	// that nobody can be asked, as of the past.
	Ask func(ctx context.Context, cluster, role string, key workers.Key, question json.RawMessage) (json.RawMessage, error)
}

// scope is one cluster of a state, and a workers.View. It remembers what it has
// worked out, so it serves one report and one goroutine.
type scope struct {
	view.Cluster
	*State
	listings map[events.Kind]*Stale
	// serving is the cluster's part of the roster.
	serving *roster.Roster
}

func (s *State) scope(cluster string) *scope {
	return &scope{Cluster: s.View.Cluster(cluster), State: s, listings: map[events.Kind]*Stale{}}
}

func (c *scope) ref(kind events.Kind, name string) events.Ref {
	return events.Ref{Cluster: c.Name, Kind: kind, Name: name}
}

// records returns the records of a kind, or only the one with this name.
func (c *scope) records(kind events.Kind, name string) []*events.Record {
	if name == "" {
		return c.List(kind)
	}
	if record := c.Get(kind, name); record != nil {
		return []*events.Record{record}
	}
	return nil
}

// Meta begins every item.
type Meta struct {
	// Cluster is the cluster's name, or _fleet.
	Cluster string `json:"cluster"`
	// Name is the item's name.
	Name string `json:"name"`
	// Stale says why the item, or part of it, reads as unknown.
	Stale *Stale `json:"stale,omitempty"`

	// id is unique within a kind and cluster, where Name is not.
	id string
}

// Item is one row of a listing. It marshals to the item's JSON.
type Item interface {
	// Metadata returns what all items have.
	Metadata() Meta
}

// Identity tells an item from every other of its kind.
func (m Meta) Identity() [2]string { return [2]string{m.Cluster, cmp.Or(m.id, m.Name)} }

// Metadata implements [Item].
func (m Meta) Metadata() Meta { return m }

// valueOf returns a copy of an object's value, which is empty if it is invalid.
func valueOf[T events.Payload](object workers.Object[T]) (value T) {
	if object.Value != nil {
		value = *object.Value
	}
	return value
}

func emptyState() *State { return &State{View: new(view.View)} }
