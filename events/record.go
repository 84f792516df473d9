package events

import (
	"bytes"
	"encoding/json"
	"reflect"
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
	// Body is the message, valid or not. See also [Record.DropBody].
	Body []byte
	// Unmarshal decodes Body. Nil means [json.Unmarshal], with which any other,
	// faster one must agree.
	Unmarshal func(data []byte, v any) error

	// undecoded stands in for Body from DropBody until it is decoded.
	undecoded []byte

	// The rest is what decoding gives. An Event would hold the Ref a second time.
	once       sync.Once
	id, source string
	time       time.Time
	data       Payload
	err        error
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
	r.once.Do(r.decode)
	if r.err != nil {
		return Event{}, r.err
	}
	return Event{Ref: r.Ref, ID: r.id, Source: r.source, Time: r.time, Data: r.data}, nil
}

func (r *Record) decode() {
	body := r.Body
	if r.undecoded != nil {
		body, r.undecoded = r.undecoded, nil
	}
	if r.err != nil {
		return
	}
	event, err := decode(r.Ref, body, r.Unmarshal)
	r.id, r.source, r.time, r.data, r.err = event.ID, event.Source, event.Time, event.Data, err
}

// DropBody has the record keep its message only until that is decoded, which halves
// its size. Body may be nil afterwards. It must be called before the record is shared.
func (r *Record) DropBody() {
	if r.plain() {
		r.undecoded, r.Body = r.Body, nil
	}
}

// plain reports whether the body has no escape, and so survives decoding, and is no
// delete. A delete's type has the word in it, or else an escape.
func (r *Record) plain() bool {
	return !bytes.Contains(r.Body, []byte(deleted)) && !bytes.Contains(r.Body, []byte(`\u`))
}

// Deleted reports whether the record is a valid delete event.
func (r *Record) Deleted() bool {
	// A view asks this of every record, and decoding them all would more than double
	// the time to fill it.
	if r.plain() {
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

// Holds reports whether the record is valid and has this data, so that publishing
// the data would change nothing. How the record's JSON is laid out does not matter.
func (r *Record) Holds(data Payload) bool {
	event, err := r.Event()
	if err != nil || event.Data == nil {
		return false
	}
	want, err := json.Marshal(data)
	if err != nil {
		return false
	}
	if opaque, ok := event.Data.(*Opaque); ok {
		return sameJSON(opaque.JSON, want)
	}
	// Data that is stored byte for byte need not survive decoding: text that is not
	// UTF-8 does not, for one.
	if bytes.Contains(r.Body, want) && bytes.Equal(r.storedData(), want) {
		return true
	}
	have, err := json.Marshal(event.Data)
	return err == nil && bytes.Equal(have, want)
}

// storedData returns the data of a valid record, as its writer spelled it.
func (r *Record) storedData() json.RawMessage {
	unmarshal := r.Unmarshal
	if unmarshal == nil {
		unmarshal = json.Unmarshal
	}
	var body struct {
		Data json.RawMessage `json:"data"`
	}
	_ = unmarshal(r.Body, &body) // it has been decoded once already
	return body.Data
}

// sameJSON reports whether two documents differ only in spacing, escapes and the
// order of fields.
func sameJSON(a, b []byte) bool {
	parse := func(text []byte) (value any) {
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()        // as floats, large integers that differ could be equal
		_ = decoder.Decode(&value) // both are known to be valid
		return value
	}
	return bytes.Equal(a, b) || reflect.DeepEqual(parse(a), parse(b))
}
