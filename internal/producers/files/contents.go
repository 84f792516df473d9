package files

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/producers/projection"
	"github.com/rollcall/rollcall/internal/producers/rancher"
	"github.com/rollcall/rollcall/internal/text"
	"github.com/rollcall/rollcall/workers"
)

// envelopeBytes is room for all of an event but its data.
const envelopeBytes = 4 << 10

// spacedTime is a time with a space for its T, as Python's client prints them.
var spacedTime = regexp.MustCompile(`("\w*[Tt]ime\w*":"\d{4}-\d\d-\d\d) `)

// Contents gathers what the input says, trimmed, so that all of it can be
// checked before any is published.
type Contents struct {
	state   *projection.State
	rancher *rancher.Fleet
	readers []reader
	// changed are the state's payloads that no batch has taken yet.
	// Those that a watch saw deleted are also in gone.
	changed, gone map[workers.Key]bool
	// lines are the versions of each event, as JSON, that no batch has taken yet.
	lines map[events.Ref][][]byte
	// eventClusters are those that events have named so far.
	eventClusters map[string]bool

	// held are the kinds of which there is an object or a typed list, and listed
	// those of them that came in a list.
	held, listed map[events.Kind]bool
	lastAt       map[events.Kind]Position // of each kind's latest object
	firstPages   map[string]Position      // by Kubernetes kind: lists that lack their next page
	describes    bool                     // something concerns the cluster event
	fromRancher  bool

	version serverVersion
	// kinds are the Kubernetes resources that were used or listed, and needs what they call for.
	kinds map[string]bool
	needs map[need]bool

	skipped     map[string]int
	unusedFiles int
}

// reader is one way in which objects of a kind are used.
type reader struct {
	projection.API
	trim func([]byte) (projection.Meta, projection.Item, error)
	put  func(projection.Item)
	// list says that the objects of the input are taken to be all there are.
	list func()
	// eventKind is the kind of event that each object makes, if it makes one.
	eventKind events.Kind
}

// NewContents returns contents that hold nothing.
func NewContents() *Contents {
	c := &Contents{
		rancher:       rancher.NewFleet(nil),
		changed:       map[workers.Key]bool{},
		gone:          map[workers.Key]bool{},
		lines:         map[events.Ref][][]byte{},
		eventClusters: map[string]bool{},
		held:          map[events.Kind]bool{},
		listed:        map[events.Kind]bool{},
		lastAt:        map[events.Kind]Position{},
		firstPages:    map[string]Position{},
		kinds:         map[string]bool{},
		needs:         map[need]bool{},
		skipped:       map[string]int{},
	}
	c.state = projection.NewState(projection.FileResources(), func(kind events.Kind, name string) {
		c.changed[workers.Key{Kind: kind, Name: name}] = true
	})
	for _, t := range c.state.Tables() {
		r := reader{API: t.API, trim: t.Trim, put: t.Put, list: func() {
			t.MarkListed()
			c.describes = c.describes || t.DescribesCluster()
		}}
		if t.Primary {
			r.eventKind = t.Into
		}
		c.readers = append(c.readers, r)
	}
	for _, t := range c.rancher.Tables() {
		c.readers = append(c.readers, reader{API: t.API, trim: t.Trim, put: t.Put, list: func() {
			c.fromRancher = true
			t.SetListed(t != c.rancher.Clusters) // nodes count even without their Cluster
		}})
	}
	return c
}

// Uses returns what Add has a use for.
func (c *Contents) Uses() []projection.API {
	var apis []projection.API
	for _, r := range c.readers {
		apis = append(apis, r.API)
	}
	for _, source := range versionSources {
		apis = append(apis, source.API)
	}
	return apis
}

// Add takes in one object. An error is an [*Error], and leaves the object out.
func (c *Contents) Add(o Object) error {
	var err error
	switch o.Form {
	case Present, Deleted, Version:
		err = c.addObject(o)
	case ListEnd, PageEnd:
		c.endList(o)
	case Event:
		err = c.addEvent(o.JSON)
	case Other:
		c.skipped["without a kind"]++
	case UnusedFile:
		c.unusedFiles++
	}
	if err != nil {
		return &Error{o.Position, err}
	}
	return nil
}

func (c *Contents) addObject(o Object) error {
	used := c.version.consider(o)
	c.describes = c.describes || used
	var decoded bool
	var meta projection.Meta
	for _, r := range c.readers {
		// Skipping a misspelt Node would let a complete listing delete it.
		if r.eventKind != "" && o.APIVersion == "v1" && isMisspelling(o.Kind, r.Kind) {
			return fmt.Errorf("the kind %q should be %q", o.Kind, r.Kind)
		}
		if !r.reads(o) || decoded && !r.Selects(meta) {
			continue
		}
		var item projection.Item
		var err error
		meta, item, err = r.trim(o.JSON)
		if errors.As(err, new(*time.ParseError)) {
			meta, item, err = r.trim(spacedTime.ReplaceAll(o.JSON, []byte("${1}T")))
		}
		decoded = true
		if err == nil && r.eventKind != "" {
			err = checkPublishable(r.eventKind, meta, item)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", cmp.Or(o.Kind, "version"), withoutGoTypes(err))
		}
		if !r.Selects(meta) {
			continue
		}
		used = true
		c.markHeld(r, o.Position)
		c.noteNeeds(r.API, item)
		if r.eventKind != "" && o.Form == Deleted {
			key := workers.Key{Kind: r.eventKind, Name: item.Target}
			c.changed[key], c.gone[key] = true, true
		}
		if o.Form == Deleted {
			item = projection.Item{Key: item.Key}
		}
		r.put(item)
	}
	if !used {
		c.skipped[fmt.Sprintf("%.63s", o.Kind)]++
	}
	return nil
}

// isMisspelling reports whether a kind differs from the right one only as "nodes" does from "Node".
func isMisspelling(kind, right string) bool {
	return kind != right && strings.EqualFold(strings.Trim(kind, " .s"), right)
}

// markHeld notes that the input has objects that r reads, or a list of them.
func (c *Contents) markHeld(r reader, at Position) {
	r.list()
	c.kinds[r.String()] = true
	if r.eventKind != "" {
		c.held[r.eventKind] = true
		c.lastAt[r.eventKind] = at
	}
}

func (r reader) reads(o Object) bool {
	if o.Form == Version {
		return r.Path == projection.PathVersion
	}
	// Without an apiVersion, a Node is Kubernetes' and not Rancher's, and a
	// Cluster could be anyone's.
	if o.APIVersion == "" {
		return r.Serves("", o.Kind) && (r.Group == "" || strings.HasSuffix(r.Group, ".k8s.io"))
	}
	return r.Serves(o.APIVersion, o.Kind)
}

func checkPublishable(kind events.Kind, meta projection.Meta, item projection.Item) error {
	if meta.Name == "" {
		return errors.New("metadata.name is missing")
	}
	if size := len(item.Value) + envelopeBytes; size > events.MaxEventBytes {
		return fmt.Errorf("%.100q makes an event of %d bytes; the limit is %d KiB", meta.Name, size, events.MaxEventBytes>>10)
	}
	return events.Ref{Cluster: events.Fleet, Kind: kind, Name: item.Target}.Validate()
}

// withoutGoTypes takes Go's type names out of a decoding error.
func withoutGoTypes(err error) error {
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && mismatch.Field != "" {
		return fmt.Errorf("the field %s cannot be a JSON %s", strings.TrimPrefix(mismatch.Field, "Object."), mismatch.Value)
	}
	if bad, ok := errors.AsType[*time.ParseError](err); ok {
		return fmt.Errorf("%.60q is not a time such as 2026-01-31T14:05:00Z", bad.Value)
	}
	return err
}

func (c *Contents) endList(o Object) {
	delete(c.firstPages, o.Kind)
	if o.Form == PageEnd {
		c.firstPages[o.Kind] = o.Position
	}
	for _, r := range c.readers {
		if o.Kind == "" || !r.reads(o) {
			continue
		}
		c.kinds[r.String()] = true
		// An empty list says nothing of another namespace, or of other labels.
		if r.Namespace == "" && r.Name == "" && r.LabelSelector == "" {
			c.markHeld(r, o.Position)
		}
	}
	// o's position is where the list began. What came before that was not in it.
	for kind, at := range c.lastAt {
		if at.File == o.File && at.Line >= o.Line {
			c.listed[kind] = true
		}
	}
}

func (c *Contents) addEvent(line []byte) error {
	var event events.Event
	if err := json.Unmarshal(line, &event); err != nil {
		return fmt.Errorf("invalid event: %w", withoutGoTypes(err))
	}
	// These say how complete their own stream was, and the input may be only a part of it.
	if event.Kind == events.KindSync || event.Kind == events.KindHorizon {
		c.skipped[string(event.Kind)+" event"]++
		return nil
	}
	c.lines[event.Ref] = append(c.lines[event.Ref], line)
	return nil
}

// Skipped returns what was of no use, such as "3 Pod, 1 Secret", or "".
func (c *Contents) Skipped() string {
	const most = 12
	kinds := slices.SortedFunc(maps.Keys(c.skipped), func(a, b string) int {
		return cmp.Or(c.skipped[b]-c.skipped[a], cmp.Compare(a, b))
	})
	var counts []string
	for _, kind := range kinds[:min(len(kinds), most)] {
		counts = append(counts, fmt.Sprintf("%d %s", c.skipped[kind], kind))
	}
	if len(kinds) > most {
		counts = append(counts, fmt.Sprintf("%d more kinds", len(kinds)-most))
	}
	if c.unusedFiles > 0 {
		counts = append(counts, text.Count(c.unusedFiles, "file"))
	}
	return strings.Join(counts, ", ")
}

// Partial returns why the input cannot be a full listing, or nil.
func (c *Contents) Partial() error {
	for _, kind := range []string{"", "Node", "Service"} {
		if at, cut := c.firstPages[kind]; cut {
			return &Error{at, errors.New("this list is one page of a longer one (metadata.continue is set)")}
		}
	}
	return nil
}
