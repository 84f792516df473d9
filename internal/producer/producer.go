// Package producer publishes a source's objects. It compares each with the
// stream, and publishes only the difference.
package producer

import (
	"bytes"
	"context"
	"errors"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/view"
)

// inFlight is how many objects a producer should publish at once: each waits
// for a round trip.
const inFlight = 256

// Stream is where events go: a [stream.Mirror].
type Stream interface {
	View() *view.View
	Swap(context.Context, events.Event) (published bool, err error)
}

// Effect is what publishing does to an object.
type Effect string

// Effects.
const (
	Unchanged Effect = "unchanged"
	Created   Effect = "created"
	Changed   Effect = "changed"
	// Replaced is a new UID under an old name: a delete, then an add.
	Replaced Effect = "replaced"
	Deleted  Effect = "deleted"
)

// Compare returns the effect of event on an object whose record is last, or nil
// if it is absent. A source overwrites anyone's object, but deletes only its own.
func Compare(last *events.Record, event events.Event) Effect {
	if last == nil {
		if event.Data == nil {
			return Unchanged
		}
		return Created
	}
	// A record keeps what it decodes, which would double a watcher's memory.
	last = &events.Record{Ref: last.Ref, Body: last.Body, Unmarshal: last.Unmarshal}
	old, _ := last.Event() // an invalid record has no source and no data
	own := old.Source == event.Source
	switch was, is := uid(old.Data), uid(event.Data); {
	case event.Data == nil && own:
		return Deleted
	case event.Data == nil, own && last.Holds(event.Data):
		return Unchanged
	case was != "" && is != "" && was != is:
		return Replaced
	}
	return Changed
}

func uid(data events.Payload) string {
	switch data := data.(type) {
	case *events.Node:
		return data.UID
	case events.Node:
		return data.UID
	case *events.Service:
		return data.UID
	case events.Service:
		return data.UID
	}
	return ""
}

// Put publishes event as far as [Compare] calls for. If another writer comes
// first, it compares again.
func Put(ctx context.Context, to Stream, event events.Event) (Effect, error) {
	for {
		effect, err := put(ctx, to, event)
		if _, conflict := errors.AsType[*stream.ConflictError](err); !conflict {
			return effect, err
		}
	}
}

func put(ctx context.Context, to Stream, event events.Event) (Effect, error) {
	last := to.View().Get(event.Ref)
	effect := Changed
	// Decoding is the dearest step of the usual change, and Swap does without it.
	if !hasUID(last, uid(event.Data)) {
		effect = Compare(last, event)
	}
	switch effect { //nolint:exhaustive // the others need only the Swap below
	case Unchanged:
		return effect, nil
	case Replaced:
		gone := events.Deleted(event.Source, event.Ref)
		gone.Time = event.Time
		if _, err := to.Swap(ctx, gone); err != nil {
			return effect, err
		}
	}
	published, err := to.Swap(ctx, event)
	if err == nil && !published {
		effect = Unchanged
	}
	return effect, err
}

// hasUID reports whether a record is certainly of the object with this UID.
func hasUID(record *events.Record, uid string) bool {
	return record != nil && uid != "" && bytes.Contains(record.Body, []byte(`"data":{"uid":"`+uid+`"`))
}
