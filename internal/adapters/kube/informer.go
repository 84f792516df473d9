package kube

import (
	"context"
	"net/http"
	"time"

	"github.com/rollcall/rollcall/internal/producers/projection"
	"github.com/rollcall/rollcall/internal/retry"
)

// Sink receives a resource's objects, one call at a time. It must not block.
type Sink interface {
	// Replace gives a complete listing.
	Replace([]projection.Item)
	// Put gives one change. An item with no target is a removal.
	Put(projection.Item)
	// Fail says that changes may be missed until the next Replace. [Unlisted]
	// classifies the error.
	Fail(error)
}

// Unlisted returns what an informer's error means for a listing:
// [projection.ErrAbsent], [projection.ErrDenied] or [projection.ErrUnread].
func Unlisted(err error) error {
	switch Code(err) {
	case http.StatusNotFound:
		return projection.ErrAbsent
	case http.StatusForbidden:
		return projection.ErrDenied
	}
	return projection.ErrUnread
}

// Informer keeps a [Sink] in step with one resource. Nothing here notices a
// frozen server: that takes a ping.
//
// It stands in for client-go's Reflector, which retries a refused connection in
// silence, and for the dynamic client, which decodes every field of every object
// and so takes six times the processor time (see internal/dev/bench/watching).
type Informer struct {
	Client *Client
	API    projection.API
	// Trim is as in [projection.Resource].
	Trim func(object []byte) (projection.Meta, projection.Item, error)
	Sink Sink
	// Poll is the time between polls, and between tries of a resource that is
	// absent or denied. Zero means a minute.
	Poll time.Duration
	// Installed, if set, signals that an absent API may have appeared.
	Installed <-chan struct{}
	// MustWatch makes it a failure if the resource may be listed but not
	// watched. Otherwise it is then polled.
	MustWatch bool
	// BeforeRelist, if set, can fail every list but the first.
	BeforeRelist func(context.Context) error
}

// installTime is how long after a CRD appears its API may still be absent.
const installTime = 2 * time.Second

// Run blocks until ctx ends, and retries every failure.
func (i Informer) Run(ctx context.Context) {
	if i.Poll == 0 {
		i.Poll = time.Minute
	}
	delays := retry.Forever(100*time.Millisecond, min(i.Poll, 10*time.Second))
	var installedBy time.Time

	for first := true; ctx.Err() == nil; first = false {
		began := time.Now()
		polled, err := i.once(ctx, first)
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			i.Sink.Fail(err)
		}
		if polled || time.Since(began) > time.Minute {
			delays.Reset()
		}

		absent := Code(err) == http.StatusNotFound
		denied := Code(err) == http.StatusForbidden
		var installed <-chan struct{}
		if absent || polled {
			installed = i.Installed
		}
		var woken bool
		if polled || denied || absent && began.After(installedBy) {
			woken = i.awaitPoll(ctx, absent, installed)
		} else {
			woken = await(ctx, max(delays.NextBackOff(), RetryAfter(err)), installed)
		}
		if woken {
			delays.Reset()
			installedBy = time.Now().Add(installTime)
		}
	}
}

// once lists, and then watches until the watch cannot be resumed. polled says
// that the sink has a listing which no watch keeps current.
func (i Informer) once(ctx context.Context, first bool) (polled bool, err error) {
	if !first && i.BeforeRelist != nil {
		if err := i.BeforeRelist(ctx); err != nil {
			return false, err
		}
	}
	items, from, err := i.list(ctx)
	if err != nil {
		return false, err
	}
	if i.API.Poll || i.API.Path != "" {
		i.Sink.Replace(items)
		return true, nil
	}

	// The sink gets the listing only once the watch is open: one that nothing
	// keeps current would be withdrawn at once.
	changes, err := i.openWatch(ctx, from)
	unwatchable := Code(err) == http.StatusForbidden || Code(err) == http.StatusMethodNotAllowed
	if unwatchable && !i.MustWatch {
		i.Sink.Replace(items)
		return true, nil
	}
	if err == nil {
		i.Sink.Replace(items)
		err = i.follow(ctx, changes, from)
	}
	if Code(err) == http.StatusGone { // an expired watch only calls for a new list
		return false, nil
	}
	return false, err
}

// awaitPoll is [await] for the next poll. For an absent API, it skips those at
// which the server still lacks its whole group.
func (i Informer) awaitPoll(ctx context.Context, absent bool, wake <-chan struct{}) (woken bool) {
	for {
		delay := UntilTick(i.Poll)
		// Each informer of the client works out the same tick, give or take a moment.
		tick := time.Now().Add(delay - i.Poll/100)
		if await(ctx, delay, wake) {
			return true
		}
		if ctx.Err() != nil || !absent || !i.Client.lacks(ctx, i.API.Group, tick) {
			return false
		}
	}
}

// await returns after a delay, when ctx ends, or with true, on a signal.
func await(ctx context.Context, delay time.Duration, wake <-chan struct{}) (woken bool) {
	select {
	case <-ctx.Done():
	case <-time.After(delay):
	case <-wake:
		return true
	}
	return false
}

// UntilTick returns the time until the clock next shows a multiple of period.
// Waking the process costs more than a small request does, so the periodic
// requests to all clusters are made together.
func UntilTick(period time.Duration) time.Duration {
	now := time.Now()
	return now.Truncate(period).Add(period).Sub(now)
}
