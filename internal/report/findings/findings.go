// Package findings collects the findings in all results and the pipeline's own,
// merges those with one cause, and groups them into incidents.
//
// [Index.Assess] is the whole decision. The triage worker only publishes what it
// returns, so a reader that calls it sees the same findings while triage is down.
package findings

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/stream/view"
	"github.com/rollcall/rollcall/internal/text"
	"github.com/rollcall/rollcall/workers"
)

// Input is what the findings of one cluster are made from.
type Input struct {
	// Cluster is the cluster's name, which goes into the ids of its incidents.
	Cluster string
	// View holds the cluster's objects.
	View workers.View
	// Fleet holds the objects of [events.Fleet], for its silences.
	Fleet workers.View
	// Pipeline holds the findings that no event shows, because they come from
	// leases or from the state of the stream. Each names its kind and object.
	Pipeline []events.Finding
	// Now decides which silences hold, and which waits have ended.
	Now time.Time
	// Wait is how long trouble must last for its incident to be confirmed, and
	// how long an incident stays open after its last finding has ended.
	Wait time.Duration
}

// Assessment is all that triage concludes about a cluster at one moment.
type Assessment struct {
	// Findings are sorted by [Name]. Those that a common cause stands for are
	// included, with MergedInto set.
	Findings []events.OpenFinding
	// Incidents are those that are open or have just closed, by id.
	Incidents map[string]events.Incident
	// Next is when a wait ends or a silence starts or ends, and the assessment
	// changes with no event. It is zero if none will.
	Next time.Time

	gathering *gathering
}

// gathering is one run of [Index.Assess].
type gathering struct {
	Input
	// probes are those of the records that gave the findings, by node.
	probes map[string]*events.Record
	set    Set
	byNode map[string][]*events.OpenFinding
	// blind and lost are the findings that no node answers, and that the API
	// server does not. Each may be nil.
	blind, lost *events.OpenFinding
	// nodes and census read the whole cluster, at most once.
	nodes  func() []workers.Object[events.Node]
	census func() census

	// outage is nil if there is none.
	outage *outage
	// open holds the published incidents that are open, by key.
	open map[string][]workers.Object[events.Incident]
	// drafts holds the incidents that have findings by id, and newest the last of each key.
	drafts, newest map[string]*draft
	next           time.Time
}

// Assess works out the findings and incidents of the cluster that x indexes. What it
// remembers of the past, it reads from the findings and incidents that are published.
func (x *Index) Assess(in Input) Assessment {
	g := &gathering{
		Input: in, probes: x.probes(), set: x.collect(in), open: openIncidents(in.View),
		drafts: map[string]*draft{}, newest: map[string]*draft{},
	}
	g.byNode, g.blind, g.lost = g.set.byNode(in.View), g.set.blindness(in.View), g.set.lostWatch(in.View)
	x.readAllNodes = false
	g.nodes = sync.OnceValue(func() []workers.Object[events.Node] {
		x.readAllNodes = true
		return workers.List[events.Node](in.View)
	})
	g.census = sync.OnceValue(func() census { return takeCensus(g.nodes()) })

	g.mergeOutage()
	g.mergeUnseen()
	g.mergeOnlyNode()
	g.set.mergeFloods()
	g.set.keepSince(in.View)
	g.silenceAll()
	g.assignIncidents()

	a := Assessment{Findings: make([]events.OpenFinding, 0, len(g.set)), Incidents: g.incidents(), gathering: g}
	for _, f := range g.set.sorted() {
		a.Findings = append(a.Findings, *f)
	}
	a.Next = g.next
	return a
}

// collect returns the findings in all results, and the pipeline's own.
func (x *Index) collect(in Input) Set {
	found := Set{}
	for _, f := range in.Pipeline {
		f.Since = cmp.Or(f.Since, in.Now.UTC())
		found.add(f)
	}
	for _, record := range x.sorted() {
		if abandoned(in.View, record) {
			continue
		}
		for _, f := range findingsIn(record) {
			found.add(f)
		}
	}
	found.keepSince(in.View)
	return found
}

// Successor returns the name of the finding that now stands for a published one,
// or "" if that is still open or has ended. A zone has not recovered by growing
// into an outage of its cluster, nor a node by failing in another way.
func (a Assessment) Successor(name string, published events.OpenFinding) string {
	g := a.gathering
	f := g.set[name]
	switch {
	case f != nil:
	case IsOutage(published.Reason) && g.outage != nil:
		f = g.outage.finding
	case published.Kind == events.KindNode && published.Severity == events.SeverityCritical:
		f = g.failureOf(published.Name)
		if f == nil && g.wentDark() {
			f = g.blind
		}
	}
	if f == nil || Name(g.set.root(f).Finding) == name {
		return ""
	}
	return Name(g.set.root(f).Finding)
}

// Name returns the name of a finding's event: kind/name/reason. One that would
// pass the limit on names is cut, and ends in a hash.
func Name(f events.Finding) string {
	name := string(f.Kind) + "/" + f.Name + "/" + f.Reason
	if len(name) <= events.MaxNameBytes {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	suffix := fmt.Sprintf("~%x", sum[:8])
	return text.Clip(name, events.MaxNameBytes-len(suffix)) + suffix
}

// maxText limits each text of a finding, so that its event is always small
// enough to publish, whatever the result that carried it held.
const maxText = 4 << 10

// Set holds findings by [Name].
type Set map[string]*events.OpenFinding

// add keeps the more severe of two findings with one name, or else the first.
func (fs Set) add(f events.Finding) *events.OpenFinding {
	f.Kind = events.Kind(text.Clip(string(f.Kind), maxText))
	f.Name, f.Reason, f.Message = text.Clip(f.Name, maxText), text.Clip(f.Reason, maxText), text.Clip(f.Message, maxText)
	name := Name(f)
	if old := fs[name]; old == nil || old.Severity.Rank() < f.Severity.Rank() {
		fs[name] = &events.OpenFinding{Finding: f}
	}
	return fs[name]
}

func (fs Set) sorted() []*events.OpenFinding {
	sorted := make([]*events.OpenFinding, 0, len(fs))
	for _, name := range slices.Sorted(maps.Keys(fs)) {
		sorted = append(sorted, fs[name])
	}
	return sorted
}

// keepSince gives each finding that is already published its published start.
// A result is rewritten for many reasons, and none begins its findings anew.
// Only a finding that has just lost its excuse says for itself when it began.
func (fs Set) keepSince(view workers.View) {
	for name, f := range fs {
		published := workers.Get[events.OpenFinding](view, name).Value
		if published == nil || published.Severity == events.SeverityInfo && f.Severity == events.SeverityCritical {
			continue
		}
		if !published.Since.IsZero() && published.Since.Before(f.Since) {
			f.Since = published.Since
		}
	}
}

// findingsIn returns the findings that one record gives rise to.
func findingsIn(record *events.Record) []events.Finding {
	if record.Kind == events.KindFinding || record.Kind == events.KindIncident {
		return nil // the worker mends an invalid one itself
	}
	event, err := record.Event()
	if errors.Is(err, view.ErrLost) {
		return nil // one finding names all of a cluster's
	}
	if err != nil {
		return []events.Finding{invalidEvent(record, err)}
	}
	found := slices.Clone(event.Findings())
	switch data := event.Data.(type) {
	case *events.Sync:
		if data.State == events.SyncBroken {
			found = append(found, watchBroken(record.Name, data))
		}
	case *events.Failure:
		found = append(found, keyFailing(data))
	case *events.Pause:
		if data.Lost != "" {
			found = append(found, dataLost(data))
		}
	}
	for i := range found {
		f := &found[i]
		f.Kind, f.Name = cmp.Or(f.Kind, record.Kind), cmp.Or(f.Name, record.Name)
		if f.Since.IsZero() {
			f.Since = event.Time
		}
	}
	return found
}

// NoWorkerAfter is how long a role may have no worker before that is a finding.
const NoWorkerAfter = 30 * time.Second

// Recorded returns the published findings that [Input.Pipeline] gave. They
// stand in for it where leases cannot be read, as for a past moment.
func Recorded(view workers.View) []events.Finding {
	var found []events.Finding
	for _, f := range workers.List[events.OpenFinding](view) {
		if f.Value != nil && (f.Value.Reason == ReasonNoWorker || f.Value.Reason == ReasonStreamFull) {
			found = append(found, f.Value.Finding)
		}
	}
	return found
}
