package healthcheck

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/workers"
)

// errOvertaken withdraws a write whose decision no longer holds.
var errOvertaken = errors.New("the health check or its Service changed before the write")

// reconcile publishes the result for one check and makes its write, if any is
// due. After a write it decides again, so that the result shows the outcome.
func (w *worker) reconcile(ctx context.Context, id ID) error {
	done, err := w.turns.take(ctx, id)
	if err != nil {
		return err
	}
	defer done()

	for range 3 {
		e, err := w.gather(ctx, id)
		if err != nil {
			return err
		}
		d := decide(e)
		if workers.Requested(ctx) {
			e.previous.Reason = "" // a person's request ends a fight
		}
		w.history.restrain(id, &d, e.previous)
		if err := w.publish(ctx, e, d); err != nil {
			return err
		}
		if !w.due(ctx, id, d) {
			return nil
		}
		if err := w.write(ctx, e, d); err != nil {
			return err
		}
	}
	return fmt.Errorf("the health check %s keeps changing", id)
}

// gather collects the evidence on one check.
func (w *worker) gather(ctx context.Context, id ID) (evidence, error) {
	e := evidence{id: id, site: w.site(), config: &w.config, incomplete: w.env.Complete(events.KindService)}
	e.lapsed = e.incomplete != nil && slices.ContainsFunc(workers.List[events.Sync](w.env.View), func(s workers.Object[events.Sync]) bool {
		return s.Value == nil || slices.Contains(s.Value.Kinds, events.KindService)
	})
	if err := w.ensureListing(ctx, e.site, anyListing); err != nil {
		return e, err
	}
	if previous := workers.Get[events.HealthCheck](w.env.View, id.String()).Value; previous != nil {
		e.previous = *previous
	}
	e.claims, _ = w.index.claims(id)
	if err := w.observe(ctx, &e); err != nil {
		return e, err
	}

	e.holder = holderOf(e.previous)
	if mark := markerOf(e.actual); mark.of(e.site) {
		e.holder = mark.asker()
	}
	if e.holder != (asker{}) {
		// The index may lag behind the view, and must not do so for a delete.
		if unclear := w.index.update(e.holder).unclear; unclear != nil && (unclear.reason == reasonInputInvalid || e.actual != nil) {
			e.unclear = unclear
		}
	}
	if e.holder.kind == events.KindCheckSpec && w.env.View.Get(e.holder.kind, e.holder.name) == nil {
		e.specGone = true
		e.specDeleted = w.env.View.Deleted(e.holder.kind, e.holder.name) || e.previous.CheckSpecDeleted && e.previous.CheckSpec == e.holder.name
	}
	e.claims, e.version = w.index.claims(id)
	e.unreadable, e.paused = w.index.anyUnreadable(), w.paused()
	return e, nil
}

func (w *worker) paused() bool {
	return slices.ContainsFunc([]workers.View{w.env.View, w.env.Fleet}, func(view workers.View) bool {
		return view.Get(events.KindPause, roleName) != nil || view.Get(events.KindPause, events.Self) != nil
	})
}

// observe finds out what the cloud holds: from the cache, unless that is in
// doubt or was read through too old an API.
func (w *worker) observe(ctx context.Context, e *evidence) error {
	switch {
	case w.config.Cloud == nil:
		e.unread = verdictf(events.CheckUnknown, reasonCloudOff, "This is what is expected; --cloud gce compares it with the project.")
		return nil
	case e.site.project == "":
		e.unread = verdictf(events.CheckUnknown, reasonProjectUnknown, "No node has a GCE provider ID that names the project; set --gce-project.")
		return nil
	}
	l, seen, sighted := w.cache.lookup(e.id)
	e.listing = l
	if w.config.Project != "" && (w.config.WriteOwn || w.config.Repair) {
		if err := w.guard.check(ctx, w.env, e.site, l); err != nil {
			return err
		}
	}

	api := apiV1
	if slices.ContainsFunc(e.claims, func(c dated) bool { return needsAlpha(c.claim) }) {
		api = apiAlpha
	}
	var err error
	switch {
	case sighted && !seen.doubtful && (api == apiV1 || seen.api == api):
		e.actual = seen.check
	case sighted || api == apiAlpha && l.shelves[shelfKey{api, e.id.Collection}] == nil && !strings.Contains(e.id.Name, unknown):
		if e.actual, err = w.read(ctx, l.project, api, e.id); err != nil && !errors.Is(err, ErrDenied) {
			return err
		}
	default:
		e.actual, err = l.find(api, e.id)
	}
	if err != nil {
		e.unread = verdictf(events.CheckUnknown, reasonUnreadable, "The health checks of project %s cannot be read: %v.", l.project, err)
	}
	return nil
}

// read gets one check afresh. It is nil if it does not exist.
func (w *worker) read(ctx context.Context, project, api string, id ID) (*Check, error) {
	check, err := w.config.Cloud.Check(ctx, project, api, id)
	switch {
	case errors.Is(err, ErrNotFound):
		w.cache.note(id, sighting{api: api})
		return nil, nil
	case err != nil:
		return nil, err
	}
	w.cache.note(id, sighting{check: &check, api: api})
	return &check, nil
}

func (w *worker) publish(ctx context.Context, e evidence, d decision) error {
	if d.relist {
		w.env.Queue.Add(earlyKey)
	}
	w.index.hold(holderOf(e.previous), e.id, false)
	if d.result == nil {
		return w.env.Results.Delete(ctx, events.KindHealthCheck, e.id.String())
	}
	if holder := holderOf(*d.result); holder != (asker{}) {
		w.index.hold(holder, e.id, true)
	}
	return w.env.Results.Put(ctx, e.id.String(), d.result)
}

// due reports whether a decision has a write to make now.
func (w *worker) due(ctx context.Context, id ID, d decision) bool {
	wanted := d.write != nil && d.result.Pending.Needs == ""
	if !d.timed {
		w.grace.Reset(id)
		return wanted
	}
	left := w.grace.Left(id, w.config.Grace)
	if wanted && left > 0 {
		workers.Step(ctx, "the %s of %s waits until the fault has outlasted --grace", d.write.action, id)
		w.env.Queue.AddAfter(keyOf(id), left)
	}
	return wanted && left == 0
}

// write takes a decision's write through the gate. A nil error does not say
// that it was made, only that deciding again will show what became of it.
func (w *worker) write(ctx context.Context, e evidence, d decision) error {
	var current *Check
	err := w.env.Gate.Pass(ctx, workers.Write{
		Target: e.id.String(), Action: d.write.action, Reason: d.result.Message,
		Before: shown(d.write.before), After: shown(d.write.after),
		Check: func() (err error) {
			current, err = w.confirm(ctx, e, d)
			return err
		},
		Do: func(ctx context.Context) error { return w.apply(ctx, e.site.project, e.id, current, *d.write) },
	})
	switch {
	case errors.Is(err, errOvertaken), errors.Is(err, ErrExists), errors.Is(err, ErrNotFound) && current != nil:
		return nil
	case w.history.record(e.id, d, err):
		return nil
	case err != nil:
		return fmt.Errorf("%s: %w", d.write.action, err)
	}
	w.grace.Reset(e.id)
	workers.Step(ctx, "%sd %s", d.write.action, e.id)
	return nil
}

func shown(values events.CheckValues) json.RawMessage {
	if values == (events.CheckValues{}) {
		return nil
	}
	return encode(values)
}

// confirm reads the check and its askers afresh, and returns the check if the
// same write is still called for. The API has no compare-and-swap, so this is
// as near as a write can come to one.
func (w *worker) confirm(ctx context.Context, e evidence, d decision) (*Check, error) {
	current, err := w.read(ctx, e.site.project, d.write.api, e.id)
	if err != nil {
		return nil, err
	}
	for _, c := range e.claims {
		w.index.update(c.by)
	}
	fresh, err := w.gather(ctx, e.id)
	if err != nil {
		return nil, err
	}
	again := decide(fresh).write
	if again == nil || *again != *d.write || fresh.site.project != e.site.project || d.timed && w.grace.Left(e.id, w.config.Grace) > 0 {
		return nil, errOvertaken
	}
	if (current == nil) != (again.action == actionCreate) || current != nil && current.Values != again.before {
		return nil, errOvertaken // a listing came in between
	}
	return current, nil
}

func (w *worker) apply(ctx context.Context, project string, id ID, current *Check, change write) (err error) {
	after := &Check{ID: id, Values: change.after}
	switch change.action {
	case actionCreate:
		after.SelfLink, err = w.config.Cloud.Create(ctx, project, change.api, id, change.after)
	case actionUpdate:
		after.SelfLink, err = current.SelfLink, w.config.Cloud.Update(ctx, project, change.api, *current, change.after)
	default:
		after, err = nil, w.config.Cloud.Delete(ctx, project, change.api, id)
	}
	// Reading the check again gives the link, if its operation did not.
	w.cache.note(id, sighting{check: after, api: change.api, doubtful: err != nil || after != nil && after.SelfLink == ""})
	return err
}

// turns lets one goroutine at a time work on a check. The pool does so for a
// key, but a person's request for a Service reaches checks under another key.
type turns struct {
	taken sync.Map // ID to a channel that is closed when the turn ends
}

func (t *turns) take(ctx context.Context, id ID) (done func(), err error) {
	mine := make(chan struct{})
	for {
		other, busy := t.taken.LoadOrStore(id, mine)
		if !busy {
			return func() { t.taken.Delete(id); close(mine) }, nil
		}
		select {
		case <-other.(chan struct{}): //nolint:forcetypeassert // nothing else is stored
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
