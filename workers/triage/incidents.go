package triage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/report/findings"
	"github.com/rollcall/rollcall/workers"
)

// maxClosed is how many closed incidents a cluster keeps in its state, whatever their age.
const maxClosed = 1000

// openIncidents publishes the incidents that go on. A new one waits until one of
// its findings is ready.
func (w *worker) openIncidents(ctx context.Context, assessment findings.Assessment, ready []events.OpenFinding) error {
	hasReady := map[string]bool{}
	for _, f := range ready {
		hasReady[f.Incident] = true
	}
	var errs []error
	for _, id := range slices.Sorted(maps.Keys(assessment.Incidents)) {
		incident, published := assessment.Incidents[id], workers.Get[events.Incident](w.View, id)
		switch {
		case !incident.Open(), !hasReady[id] && !published.Exists():
		case w.canWait(incident, published):
			w.wakeAt(published.Time.Add(w.config.Settle))
		default:
			errs = append(errs, w.putIncident(ctx, id, incident))
		}
	}
	return errors.Join(errs...)
}

// canWait reports whether a large incident was written a moment ago, and has
// only grown or shrunk since. Its event holds all of its nodes, so a version
// for each of them would crowd other history out of the stream.
func (w *worker) canWait(incident events.Incident, published workers.Object[events.Incident]) bool {
	was := published.Value
	if was == nil || !was.Confirmed || len(was.Nodes) < storm || time.Since(published.Time) >= w.config.Settle {
		return false
	}
	return incident.Reason == was.Reason && incident.Severity == was.Severity &&
		incident.SilencedBy == was.SilencedBy && incident.Recovered.Equal(was.Recovered)
}

// closeIncidents publishes the end of the incidents that are over. A merged one
// stays until the one that took it over is published.
func (w *worker) closeIncidents(ctx context.Context, assessment findings.Assessment) error {
	var errs []error
	for _, id := range slices.Sorted(maps.Keys(assessment.Incidents)) {
		incident := assessment.Incidents[id]
		awaitsWider := incident.MergedInto != "" && w.View.Get(events.KindIncident, incident.MergedInto) == nil
		if !incident.Open() && !awaitsWider {
			errs = append(errs, w.putIncident(ctx, id, incident))
		}
	}
	return errors.Join(errs...)
}

func (w *worker) putIncident(ctx context.Context, id string, incident events.Incident) error {
	if err := w.Results.Put(ctx, id, incident); err != nil {
		return fmt.Errorf("publishing incident %s: %w", id, err)
	}
	return nil
}

// expireIncidents deletes the incidents that are invalid, too old or too many.
// Where there are too many, those that nobody would have been told of go first.
func (w *worker) expireIncidents(ctx context.Context, now time.Time) error {
	retention := cmp.Or(w.config.Retention, 7*24*time.Hour)
	var expired []string
	var kept []workers.Object[events.Incident]
	for _, incident := range workers.List[events.Incident](w.View) {
		switch {
		case incident.Value == nil:
			expired = append(expired, incident.Name)
		case incident.Value.Open():
		case now.Sub(incident.Value.Closed) >= retention:
			expired = append(expired, incident.Name)
		default:
			kept = append(kept, incident)
		}
	}
	slices.SortFunc(kept, func(a, b workers.Object[events.Incident]) int {
		return cmp.Or(weight(a.Value)-weight(b.Value), a.Value.Closed.Compare(b.Value.Closed))
	})
	var oldest time.Time
	for i, incident := range kept {
		if len(kept)-i > maxClosed {
			expired = append(expired, incident.Name)
		} else if oldest.IsZero() || incident.Value.Closed.Before(oldest) {
			oldest = incident.Value.Closed
		}
	}
	if !oldest.IsZero() {
		w.wakeAt(oldest.Add(retention))
	}

	for _, id := range expired {
		if err := w.Results.Delete(ctx, events.KindIncident, id); err != nil {
			return fmt.Errorf("deleting incident %s: %w", id, err)
		}
	}
	return nil
}

// weight says how much a closed incident is worth keeping.
func weight(incident *events.Incident) int {
	if !incident.Confirmed {
		return 0
	}
	return incident.Severity.Rank()
}
