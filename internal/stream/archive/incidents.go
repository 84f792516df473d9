package archive

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/codec/fastjson"
	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/report/findings"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/stream/view"
	"github.com/rollcall/rollcall/workers"
)

const (
	// minor stands for the day in the subject of the incidents that needed nobody.
	// Each node that an autoscaler adds or removes can be one, so they share a subject,
	// of which the stream keeps only the latest [stream.ArchiveDepth].
	minor     = "minor"
	dayLayout = "20060102"
	// clockSlack is how far the server's clock may be behind a writer's.
	clockSlack = time.Hour
)

// entry is the message of an incident, or of a notice about one.
type entry struct {
	// Time is when the incident closed, or the notice was delivered.
	Time     time.Time        `json:"time"`
	Cluster  string           `json:"cluster"`
	ID       string           `json:"id"`
	Incident *events.Incident `json:"incident,omitempty"`
	Told     *report.Delivery `json:"told,omitempty"`
}

// dayOf returns the token under which an incident is filed.
func dayOf(id string) string {
	opened, ok := findings.OpenedAt(id)
	if !ok {
		return minor
	}
	return opened.Format(dayLayout)
}

func (e entry) message() (*nats.Msg, error) {
	msg := &nats.Msg{Subject: subject(e.Cluster, "incident", dayOf(e.ID))}
	switch {
	case e.Incident == nil:
		msg.Subject = subject(e.Cluster, "told", dayOf(e.ID))
	case !e.Incident.Confirmed, e.Incident.Severity == events.SeverityInfo:
		msg.Subject = subject(e.Cluster, "incident", minor)
	}
	var err error
	msg.Data, err = json.Marshal(e)
	return msg, err
}

// ended returns the entry of the incident that a record ends, or nil.
func (a Archive) ended(ctx context.Context, record *events.Record) (*entry, error) {
	if record.Kind != events.KindIncident {
		return nil, nil
	}
	incident := workers.Decode[events.Incident](record).Value
	if record.Deleted() && record.Source() == view.RetireSource {
		// What was still open when its cluster was deleted ends there.
		err := a.Stream.History(ctx, stream.Query{Cluster: record.Cluster, Kind: record.Kind, Name: record.Name}, func(version *events.Record) error {
			if value := workers.Decode[events.Incident](version).Value; value != nil && version.Sequence < record.Sequence {
				incident = new(*value)
			}
			return nil
		})
		if err != nil || incident == nil || !incident.Open() {
			return nil, err
		}
		incident.Closed = record.Time().UTC()
	}
	if incident == nil || incident.Open() {
		return nil, nil
	}
	return &entry{Time: incident.Closed, Cluster: record.Cluster, ID: record.Name, Incident: incident}, nil
}

// Incidents returns the incidents that have closed, by cluster and id. They may
// include some that the query leaves out.
func (a Archive) Incidents(ctx context.Context, q report.Query) (report.ClosedIncidents, error) {
	b, err := a.backlog(ctx)
	if err != nil {
		return nil, err
	}
	found := report.ClosedIncidents{}
	add := func(e entry) {
		if e.Incident == nil || e.Time.Before(q.Since) || q.Name != "" && e.ID != q.Name {
			return
		}
		if found[e.Cluster] == nil {
			found[e.Cluster] = map[string]*events.Incident{}
		}
		found[e.Cluster][e.ID] = e.Incident
	}

	days, since := []string{"*"}, q.Since
	if q.Name != "" {
		days = slices.Compact([]string{dayOf(q.Name), minor})
		since, _ = findings.OpenedAt(q.Name)
	}
	for _, cluster := range orAll(q.Clusters) {
		for _, day := range days {
			if err := a.entries(ctx, subject(cluster, "incident", day), since, q.Name, add); err != nil {
				return nil, err
			}
		}
	}
	return found, a.read(ctx, b, q.Clusters, events.KindIncident, func(record *events.Record) error {
		e, err := a.ended(ctx, record)
		if e != nil {
			add(*e)
		}
		return err
	})
}

// entries hands over those that match a filter and are not much older than since.
// Given an id, it may leave out others. A damaged entry costs only itself.
func (a Archive) entries(ctx context.Context, filter string, since time.Time, id string, handle func(entry)) error {
	quoted, _ := json.Marshal(id)
	return a.Stream.ReadArchive(ctx, filter, func(msg stream.Message) error {
		if msg.Stored.Before(since.Add(-clockSlack)) {
			return nil
		}
		var e entry
		if (id == "" || bytes.Contains(msg.Body, quoted)) && fastjson.Unmarshal(msg.Body, &e) == nil {
			handle(e)
		}
		return nil
	})
}

// Tell records that a destination has taken a notice about an incident.
func (a Archive) Tell(ctx context.Context, cluster, id string, d report.Delivery) error {
	msg, err := entry{Time: d.Time, Cluster: cluster, ID: id, Told: &d}.message()
	if err == nil {
		err = a.Stream.EnsureArchive(ctx)
	}
	if err == nil {
		err = a.Stream.Append(ctx, msg)
	}
	if errors.Is(err, stream.ErrFull) {
		return fmt.Errorf("stream %s is full", stream.Archive)
	}
	return err
}

// Told returns the notices about an incident that were delivered, oldest first.
func (a Archive) Told(ctx context.Context, cluster, id string) (told []report.Delivery, err error) {
	err = a.entries(ctx, subject(cluster, "told", dayOf(id)), time.Time{}, id, func(e entry) {
		if e.ID == id && e.Told != nil && !slices.Contains(told, *e.Told) { // a restore may repeat one
			told = append(told, *e.Told)
		}
	})
	slices.SortStableFunc(told, func(a, b report.Delivery) int { return a.Time.Compare(b.Time) })
	return told, err
}
