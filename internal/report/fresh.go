package report

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/pool/roster"
	"github.com/rollcall/rollcall/internal/report/findings"
	"github.com/rollcall/rollcall/internal/stream/freshness"
	"github.com/rollcall/rollcall/internal/stream/view"
	"github.com/rollcall/rollcall/workers"
)

// Roles whose results are reported.
const (
	roleNodeProbe     = "nodeprobe"
	roleNetwork       = "network"
	roleCapability    = "capability"
	roleHealthCheck   = "healthcheck"
	roleBalancer      = "balancer"
	roleInstanceGroup = "instancegroup"
	roleTriage        = roster.RoleTriage
)

// Stale says why a recorded value cannot be believed.
type Stale struct {
	// Reason is NoWorker, WatchBroken or InvalidEvent, or for a past moment
	// NotWatched or HistoryLost.
	Reason string `json:"reason"`
	// Message says it in a sentence.
	Message string `json:"message"`
	// Since is when the value could last be believed, if that is known.
	Since time.Time `json:"since,omitzero"`
}

// unserved returns nil if a live worker of role keeps the key with this name current.
func (c *scope) unserved(role, name string) *Stale {
	if c.Roster == nil {
		return c.notWatched(role, name)
	}
	if c.servers().Fresh(role, c.Name, name) {
		return nil
	}
	return &Stale{
		Reason:  findings.ReasonNoWorker,
		Message: "No " + role + " worker keeps this current.",
		Since:   c.servers().LastFresh(role, c.Name, name).UTC(),
	}
}

// servers returns the cluster's part of the roster.
func (c *scope) servers() *roster.Roster {
	if c.serving == nil {
		c.serving = new(c.Roster.Of(c.Name))
	}
	return c.serving
}

// unlisted returns nil unless the listing of this kind is stale. Objects that
// come with no sync at all count as they are.
func (c *scope) unlisted(kind events.Kind) *Stale {
	stale, ok := c.listings[kind]
	if !ok {
		stale = c.staleListing(freshness.Of(c, kind, c.watched()))
		c.listings[kind] = stale
	}
	return stale
}

// unsynced is [scope.unlisted] for all that one source lists.
func (c *scope) unsynced(sync workers.Object[events.Sync]) *Stale {
	return c.staleListing(freshness.BySource(sync, "", c.watched()))
}

func (c *scope) watched() bool { return c.unserved(roster.RoleWatch, events.Self) == nil }

func (c *scope) staleListing(status freshness.Status) *Stale {
	switch status.Cause {
	case freshness.Invalid:
		return invalid(workers.Get[events.Sync](c, status.Source))
	case freshness.Unwatched:
		return c.unserved(roster.RoleWatch, events.Self)
	case freshness.Broken:
		message := fmt.Sprintf("Source %s is broken: %s", status.Source, status.Detail)
		return &Stale{Reason: findings.ReasonWatchBroken, Message: message, Since: status.Since}
	case freshness.Dropped:
		return &Stale{Reason: findings.ReasonWatchBroken, Message: status.Detail, Since: status.Since}
	default:
		return nil // one refused object casts no doubt on the others
	}
}

// invalid returns nil unless an object's last event is invalid.
func invalid[T events.Payload](object workers.Object[T]) *Stale {
	if object.Err == nil {
		return nil
	}
	var zero T
	return invalidRecord(zero.EventKind(), object.Time, object.Err)
}

func invalidRecord(kind events.Kind, stored time.Time, err error) *Stale {
	if errors.Is(err, view.ErrLost) {
		return &Stale{Reason: findings.ReasonHistoryLost, Message: fmt.Sprintf("History no longer has the %s event of that moment.", kind)}
	}
	return &Stale{Reason: findings.ReasonInvalidEvent, Message: fmt.Sprintf("The last %s event is invalid: %v", kind, err), Since: stored.UTC()}
}

// staleResult is the freshness rule for a result of role, made from a listing
// of the kind input.
func staleResult[T events.Payload](c *scope, result workers.Object[T], role string, input events.Kind) *Stale {
	return cmp.Or(invalid(result), c.unserved(role, result.Name), c.unlisted(input))
}
