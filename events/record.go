package events

import (
	"bytes"
	"encoding/json"
	"sync"
	"time"
)

// KindUnreadable is the kind of a record whose subject names no object. Such
// records are filed under [Fleet] and are always invalid.
const KindUnreadable Kind = "unreadable"

// Record is a message as the stream holds it. Its body is decoded once, on
// first use, so a reader pays only for what it looks at. A Record is safe for
// concurrent use; neither it nor its event's data may be changed.
type Record struct {
	Ref
	// Sequence is the message's place in the stream.
	Sequence uint64
	// Stored is when the server stored it.
	Stored time.Time
	// Body is the message, valid or not.
	Body []byte
	// Unmarshal decodes Body. Nil means [json.Unmarshal], with which any other,
	// faster one must agree.
	Unmarshal func(data []byte, v any) error

	once  sync.Once
	event Event
	err   error
}

// NewRecord returns the record of a stored message. It keeps body.
func NewRecord(subject string, sequence uint64, stored time.Time, body []byte) *Record {
	r := &Record{Sequence: sequence, Stored: stored, Body: body}
	if r.Ref, r.err = ParseSubject(subject); r.err != nil {
		r.Ref = Ref{Cluster: Fleet, Kind: KindUnreadable, Name: ClusterToken(subject)}
		r.Name = r.Name[:min(len(r.Name), MaxNameBytes)]
	}
	return r
}

// Event returns the decoded event, or why the record is invalid. An invalid
// record makes its object unknown, not deleted.
func (r *Record) Event() (Event, error) {
	r.once.Do(func() {
		if r.err == nil {
			r.event, r.err = decode(r.Ref, r.Body, r.Unmarshal)
		}
	})
	return r.event, r.err
}

// Deleted reports whether the record is a valid delete event.
func (r *Record) Deleted() bool {
	// The type could be spelled with escapes, but nearly all bodies have neither.
	if !bytes.Contains(r.Body, []byte(deleted)) && !bytes.Contains(r.Body, []byte(`\u`)) {
		return false
	}
	event, err := r.Event()
	return err == nil && event.Data == nil
}

// Time returns when the change was observed, or for an invalid record, when it
// was stored.
func (r *Record) Time() time.Time {
	if event, err := r.Event(); err == nil {
		return event.Time
	}
	return r.Stored
}

// Source returns the event's source, or "" for an invalid record.
func (r *Record) Source() string {
	event, _ := r.Event()
	return event.Source
}

// Holds reports whether the record is valid and its data encodes as data does,
// so that publishing data would change nothing.
func (r *Record) Holds(data Payload) bool {
	event, err := r.Event()
	if err != nil || event.Data == nil {
		return false
	}
	want, err := json.Marshal(data)
	if err != nil {
		return false
	}
	// In our own envelopes the data comes last.
	if head, ok := bytes.CutSuffix(r.Body[:len(r.Body)-1], want); ok && bytes.HasSuffix(head, []byte(`"application/json","data":`)) {
		return true
	}
	have, err := json.Marshal(event.Data)
	return err == nil && bytes.Equal(have, want)
}
