package stream

import (
	"bytes"
	"sync"

	"github.com/rollcall/rollcall/events"
)

// outbox holds what a mirror is publishing, so that it recognises its own events
// when they come back, without decoding them. Of two writes of one object at once it
// may miss one, which costs the writer only a needless reconcile.
type outbox struct {
	mu     sync.Mutex
	events map[events.Ref]outgoing
}

type outgoing struct {
	source string
	body   []byte
}

func (o *outbox) add(ref events.Ref, source string, body []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.events == nil {
		o.events = map[events.Ref]outgoing{}
	}
	o.events[ref] = outgoing{source, body}
}

func (o *outbox) remove(ref events.Ref) {
	o.mu.Lock()
	defer o.mu.Unlock()
	delete(o.events, ref)
}

// sourceOf returns the source of a message that is in the outbox, or "".
func (o *outbox) sourceOf(ref events.Ref, body []byte) string {
	o.mu.Lock()
	defer o.mu.Unlock()
	if sent := o.events[ref]; bytes.Equal(sent.body, body) {
		return sent.source
	}
	return ""
}
