package events_test

import (
	"testing"
	"time"

	"github.com/rollcall/rollcall/events"
)

func TestARecordWithoutItsBodyReadsTheSame(t *testing.T) {
	for name, tc := range map[string]struct {
		data    events.Payload
		dropped bool
	}{
		"plain":                  {events.Node{Pool: "a"}, true},
		"text that is not UTF-8": {events.Node{Pool: "a\xff"}, false},
		"a delete":               {nil, false},
	} {
		event := events.Event{Ref: events.Ref{Cluster: "c", Kind: events.KindNode, Name: "n"}, Source: "test", Data: tc.data}
		body, err := event.MarshalJSON()
		if err != nil {
			t.Fatal(err)
		}
		record := events.NewRecord(event.Subject(), 1, time.Now(), body)
		record.DropBody()
		switch {
		case (record.Body == nil) != tc.dropped:
			t.Errorf("%s: the body is %q", name, record.Body)
		case record.Source() != "test" || record.Deleted() != (tc.data == nil):
			t.Errorf("%s: source %q, deleted %t", name, record.Source(), record.Deleted())
		case tc.data != nil && !record.Holds(tc.data), record.Holds(events.Node{Pool: "b"}):
			t.Errorf("%s: it does not tell its own data from other data", name)
		}
	}
}
