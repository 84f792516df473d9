package report

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/text"
	"github.com/rollcall/rollcall/workers"
)

// Incident is one stretch of trouble with one cause. Its name is its id.
type Incident struct {
	Meta
	events.Incident
	// Planned and Nodes stand here so that they always show.
	Planned bool     `json:"planned"`
	Nodes   []string `json:"nodes"`
	// Told are the notices that were delivered, oldest first. Only an explanation has them.
	Told []Delivery `json:"told,omitempty"`

	lasted time.Duration
}

func incidentKind() Kind {
	return Kind{
		Plural: "incidents", Singular: "incident", Aliases: []string{"inc"}, Event: events.KindIncident,
		lister: spec[Incident]{
			items:  (*scope).incidents,
			closed: func(i Incident) time.Time { return i.Closed },
			worse:  worseIncident,
			place:  inBoth,
			filters: []filter[Incident]{
				by("severity", func(i Incident) events.Severity { return i.Severity },
					events.SeverityCritical, events.SeverityWarning, events.SeverityInfo),
				by("reason", func(i Incident) string { return i.Reason }),
				by("pool", func(i Incident) string { return i.Pool }),
				by("zone", func(i Incident) string { return i.Zone }),
			},
			columns: []column[Incident]{
				col("ID", func(i Incident) Cell { return textCell(i.Name) }),
				col("SEVERITY", func(i Incident) Cell { return toned(i.Severity) }),
				col("STATE", Incident.stateCell),
				col("REASON", func(i Incident) Cell { return textCell(i.Reason) }),
				col("NODES", Incident.nodesCell),
				col("OPENED", func(i Incident) Cell { return age(i.Opened) }),
				wideCol("LASTED", Incident.lastedCell),
				wideCol("MERGED-INTO", func(i Incident) Cell { return textCell(i.MergedInto) }),
				col("SUMMARY", func(i Incident) Cell { return textCell(i.Summary) }),
			},
		},
	}
}

// incidents returns those that triage has published, those that were recalled, and
// those that triage has yet to publish, so that every finding's can be looked up.
func (c *scope) incidents(string) []Incident {
	var all []Incident
	add := func(meta Meta, i events.Incident) {
		item := Incident{Meta: meta, Incident: i, Planned: i.Planned, Nodes: append([]string{}, i.Nodes...)}
		if !i.Open() {
			item.lasted = i.Closed.Sub(i.Opened)
		}
		all = append(all, item)
	}
	for _, object := range workers.List[events.Incident](c) {
		meta := Meta{Cluster: c.Name, Name: object.Name, Stale: invalid(object)}
		if object.Value != nil && object.Value.Open() {
			meta.Stale = c.unserved(roleTriage, events.Self)
		}
		add(meta, valueOf(object))
	}
	archived := c.Recalled.incidents[c.Name]
	for _, id := range slices.Sorted(maps.Keys(archived)) {
		closedLater := c.Past && archived[id].Closed.After(c.Now)
		if c.Get(events.KindIncident, id) == nil && !closedLater {
			add(Meta{Cluster: c.Name, Name: id}, *archived[id])
		}
	}
	assessed := c.assess().Incidents
	for _, id := range slices.Sorted(maps.Keys(assessed)) {
		if incident := assessed[id]; c.Get(events.KindIncident, id) == nil && (archived[id] == nil || c.Past) {
			incident.Confirmed = false // only triage knows the cluster's wait
			add(Meta{Cluster: c.Name, Name: id}, incident)
		}
	}
	return all
}

func (i Incident) stateCell() Cell {
	cell := Cell{Text: "open"}
	switch {
	case i.MergedInto != "":
		cell = Cell{Text: "merged", Tone: ToneMuted}
	case !i.Open():
		cell = Cell{Text: "closed", Tone: ToneMuted}
	case !i.Recovered.IsZero():
		cell.Text = "recovered"
	case i.Silenced():
		cell = Cell{Text: "silenced", Tone: ToneMuted}
	}
	if i.Planned {
		cell.Text += ",planned"
	}
	return cell
}

func (i Incident) nodesCell() Cell {
	if count := len(i.Nodes) + i.MoreNodes; count > 1 {
		return number(count)
	}
	return list(i.Nodes)
}

func (i Incident) lastedCell() Cell {
	if i.Open() {
		return Cell{}
	}
	return textCell(text.Age(i.lasted))
}

// worseIncident puts the open ones first, by severity, and then the newest.
func worseIncident(a, b Incident) int {
	urgency := func(i Incident) int {
		if !i.Open() {
			return 0
		}
		return i.Severity.Rank()
	}
	return cmp.Or(urgency(b)-urgency(a), b.Opened.Compare(a.Opened))
}
