package stream

import (
	"encoding/json"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/rollcall/rollcall/events"
)

// Message is a stored message.
type Message struct {
	Subject  string
	Sequence uint64
	Stored   time.Time
	Body     []byte
}

// Record returns a message of the stream [Events] as a record.
func (m Message) Record() *events.Record {
	record := events.NewRecord(m.Subject, m.Sequence, m.Stored, m.Body)
	record.Unmarshal = unmarshal
	return record
}

// asV1 has the rules of encoding/json, less its first pass over the input.
var asV1 = jsonv2.JoinOptions(jsonv1.DefaultOptionsV1(), jsonv1.ReportErrorsWithLegacySemantics(false))

// unmarshal is [json.Unmarshal] in under half the time, by way of Go 1.27's
// implementation. That one words its errors differently in each process, and an
// error ends up in a finding, so bad input is decoded again.
func unmarshal(data []byte, v any) error {
	if jsonv2.Unmarshal(data, v, asV1) == nil {
		return nil
	}
	return json.Unmarshal(data, v)
}
