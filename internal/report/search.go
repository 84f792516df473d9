package report

import (
	"cmp"
	"net/netip"
	"path"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/workers"
)

// Searched are the kinds that a search looks through, in the order of its results.
func Searched() []Kind {
	return []Kind{clusterKind(), nodeKind(), serviceKind(), groupKind(), healthCheckKind(), incidentKind()}
}

// Matches is the answer to a search.
type Matches struct {
	// Items are the best matches, the best first. It is never nil.
	Items []Match `json:"items"`
	// Total counts all that match, returned or not.
	Total int `json:"total"`
	// Notes say what could not be searched.
	Notes []string `json:"notes,omitempty"`
}

// Match is an object that a search has found.
type Match struct {
	Cluster string      `json:"cluster"`
	Kind    events.Kind `json:"kind"`
	Name    string      `json:"name"`
	// Exact says that the text is its whole name or address.
	Exact bool `json:"exact,omitempty"`
	// State is its verdict, status or severity, if it has one.
	State string `json:"state,omitempty"`
	// Detail tells it from others in a few words.
	Detail string `json:"detail,omitempty"`
	// Time is when an incident opened.
	Time time.Time `json:"time,omitzero"`
	// Gone says that it no longer exists, and Deleted since when.
	Gone    bool      `json:"gone,omitempty"`
	Deleted time.Time `json:"deleted,omitzero"`

	// order is its kind's place in [Searched].
	order int
}

// Ref returns the reference of its event.
func (m Match) Ref() events.Ref {
	if m.Kind == events.KindCluster {
		return events.Ref{Cluster: m.Cluster, Kind: m.Kind, Name: events.Self}
	}
	return events.Ref{Cluster: m.Cluster, Kind: m.Kind, Name: m.Name}
}

// rank puts whole names before parts, and within each what exists before what is gone.
func (m Match) rank() int {
	rank := 0
	if !m.Exact {
		rank += 2
	}
	if m.Gone {
		rank++
	}
	return rank
}

// Known is what a search finds although the view lacks it.
type Known struct {
	// Objects are those that history knows. They are found as gone.
	Objects []events.Ref
	// Incidents are those of the archive.
	Incidents ClosedIncidents
}

// Search finds objects by a part of their name, as it may be pasted: in any letter
// case, in quotes, or as KIND/NAME. Each further word must fit too: the name, the
// kind or the cluster.
func (s *State) Search(typed string, clusters []string, known Known, limit int) Matches {
	words := searchWords(typed)
	found := s.matches(words, clusters, known)
	if len(found) == 0 && len(words) > 1 {
		found = s.matches(words[:1], clusters, known) // a row of kubectl's begins with the name
	}
	slices.SortFunc(found, func(a, b Match) int {
		return cmp.Or(a.rank()-b.rank(), a.order-b.order, b.Time.Compare(a.Time),
			len(a.Name)-len(b.Name), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Cluster, b.Cluster))
	})
	reply := Matches{Items: append([]Match{}, found[:min(len(found), limit)]...), Total: len(found)}
	for i, m := range reply.Items {
		if !m.Gone {
			s.scope(m.Cluster).describeMatch(&reply.Items[i])
		}
	}
	return reply
}

// searchWords drops what comes along when a name is copied from a chat or a log.
func searchWords(typed string) []string {
	var words []string
	for _, word := range strings.FieldsFunc(strings.ToLower(typed), func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }) {
		word = strings.Trim(word, "\"'`“”‘’()[]<>*,;:.")
		if word != "" {
			words = append(words, word)
		}
	}
	return words
}

func (s *State) matches(words, clusters []string, known Known) []Match {
	if len(words) == 0 {
		return nil
	}
	var found []Match
	for order, kind := range Searched() {
		w := wantedOf(kind, words)
		for _, cluster := range s.clusters(clusters, inBoth) {
			for _, record := range s.View.Cluster(cluster).List(kind.Event) {
				if m, ok := w.matchRecord(record); ok {
					m.order = order
					found = append(found, m)
				}
			}
		}
		for _, m := range w.matchKnown(kind.Event, known) {
			chosen := len(clusters) == 0 || slices.Contains(clusters, m.Cluster)
			if chosen && s.View.Get(m.Ref()) == nil {
				m.order = order
				found = append(found, m)
			}
		}
	}
	return found
}

// matchKnown returns the matches of one kind among what is known.
func (w wanted) matchKnown(kind events.Kind, known Known) (found []Match) {
	for _, ref := range known.Objects {
		if ref.Kind != kind || kind == events.KindIncident && known.Incidents[ref.Cluster][ref.Name] != nil {
			continue
		}
		if m, ok := w.match(ref, nil, ""); ok {
			m.Gone = true
			found = append(found, m)
		}
	}
	if kind != events.KindIncident {
		return found
	}
	for cluster, incidents := range known.Incidents {
		for id, incident := range incidents {
			if m, ok := w.matchIncident(events.Ref{Cluster: cluster, Kind: kind, Name: id}, *incident); ok {
				found = append(found, m)
			}
		}
	}
	return found
}

// matchIncident also looks at an incident's reason and at what it concerns.
func (w wanted) matchIncident(ref events.Ref, incident events.Incident) (Match, bool) {
	m, ok := w.match(ref, nil, incident.Reason+" "+incident.Object+" "+strings.Join(incident.Nodes, " "))
	m.Time, m.State, m.Detail = incident.Opened, string(incident.Severity), incident.Reason
	if incident.Object != "" && incident.Object != events.Self {
		m.Detail += " on " + incident.Object
	}
	if !incident.Open() {
		m.State = "closed"
	}
	return m, ok
}

// wanted is a search as it applies to one kind.
type wanted struct {
	// words lack those that only name the kind.
	words []string
	// typed are the same words with any KIND/ left on, as a namespace may be called so.
	typed []string
	// address says that one of the words is an IP address.
	address bool
}

func wantedOf(kind Kind, words []string) (w wanted) {
	spellings := append([]string{kind.Singular, kind.Plural}, kind.Aliases...)
	for _, word := range words {
		if len(words) > 1 && slices.Contains(spellings, word) {
			continue
		}
		w.typed = append(w.typed, word)
		if prefix, name, ok := strings.Cut(word, "/"); ok && slices.Contains(spellings, prefix) {
			word = name
		}
		_, err := netip.ParseAddr(word)
		w.words, w.address = append(w.words, word), w.address || err == nil
	}
	return w
}

// matchRecord decodes a Node or a Service only for an address: most searches need only names.
func (w wanted) matchRecord(record *events.Record) (Match, bool) {
	var aliases []string
	switch {
	case record.Kind == events.KindCluster:
		aliases = []string{valueOf(workers.Decode[events.Cluster](record)).DisplayName}
	case record.Kind == events.KindIncident:
		return w.matchIncident(record.Ref, valueOf(workers.Decode[events.Incident](record)))
	case record.Kind == events.KindNode && w.address:
		for _, a := range valueOf(workers.Decode[events.Node](record)).Addresses {
			aliases = append(aliases, a.Address)
		}
	case record.Kind == events.KindService && w.address:
		aliases = valueOf(workers.Decode[events.Service](record)).Ingress
	}
	return w.match(record.Ref, aliases, "")
}

// match reports whether every word fits an object, and one at least fits more than
// its cluster. aliases are its other names, and about is further text to look in.
func (w wanted) match(ref events.Ref, aliases []string, about string) (Match, bool) {
	m := Match{Cluster: ref.Cluster, Kind: ref.Kind, Name: ref.Name}
	if ref.Kind == events.KindCluster {
		m.Name = ref.Cluster
	}
	name, about, named := strings.ToLower(m.Name), strings.ToLower(about), false
	for i, word := range w.words {
		switch {
		case word == name, word == path.Base(name), w.typed[i] == name,
			slices.ContainsFunc(aliases, func(alias string) bool { return strings.EqualFold(alias, word) }):
			m.Exact, named = true, true
		case strings.Contains(name, word), strings.Contains(about, word),
			!w.address && slices.ContainsFunc(aliases, func(alias string) bool { return strings.Contains(strings.ToLower(alias), word) }):
			named = true
		case !strings.Contains(strings.ToLower(ref.Cluster), word):
			return m, false
		}
	}
	return m, named
}

func (c *scope) describeMatch(m *Match) {
	switch m.Kind {
	case events.KindCluster:
		m.Detail = valueOf(workers.Get[events.Cluster](c, events.Self)).DisplayName
	case events.KindNode:
		for _, n := range c.nodes(m.Name) {
			m.State, m.Detail = string(n.Verdict), strings.Join(strings.Fields(n.Pool+" "+n.Zone), ", ")
		}
	case events.KindService:
		m.Detail = valueOf(workers.Get[events.Service](c, m.Name)).Type
	}
}
