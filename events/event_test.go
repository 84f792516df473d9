package events_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	cloudevents "github.com/cloudevents/sdk-go/v2/event"

	"github.com/rollcall/rollcall/events"
)

const (
	probeSubject = "rollcall.v1.prod.probe.n1"
	probeBody    = `{"specversion":"1.0","id":"1","source":"me","type":"dev.rollcall.v1.probe.changed","subject":"n1",` +
		`"time":"2026-01-31T14:05:00Z","cluster":"prod","data":{"verdict":"healthy"}}`
)

func record(subject, body string) *events.Record {
	return events.NewRecord(subject, 1, time.Time{}, []byte(body))
}

func TestInvalidEventsSayWhy(t *testing.T) {
	for _, c := range []struct{ old, new, want string }{
		{`}}`, `}`, "bad JSON"},
		{`"1.0"`, `"0.3"`, `specversion is "0.3"`},
		{`"id":"1",`, ``, "id is missing"},
		{`"source":"me",`, ``, "source is missing"},
		{`"time":"2026-01-31T14:05:00Z",`, ``, "time is missing"},
		{`probe.changed`, `node.changed`, "its subject calls for"},
		{`probe.changed`, `node.deleted`, "its subject calls for"},
		{`"prod"`, `"other"`, `names cluster "other"`},
		{`"n1"`, `"n2"`, `names object "n2"`},
		{`,"data":{"verdict":"healthy"}`, ``, "data is missing"},
		{`{"verdict":"healthy"}`, `null`, "data is missing"},
		{`{"verdict":"healthy"}`, `{}`, "verdict is missing"},
		{`"healthy"`, `7`, "bad JSON"},
		{`"healthy"`, `"healthy","findings":[{"severity":"info"}]`, "findings[0]: reason is missing"},
		{`"healthy"`, `"healthy","message":"` + strings.Repeat("x", events.MaxEventBytes) + `"`, "the limit is 256 KiB"},
	} {
		r := record(probeSubject, strings.Replace(probeBody, c.old, c.new, 1))
		if _, err := r.Event(); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("with %.40s for %s the error is %v, want %q", c.new, c.old, err, c.want)
		}
		if r.Deleted() {
			t.Errorf("with %.40s for %s the object counts as deleted", c.new, c.old)
		}
	}
}

func TestReadersTolerateLaterReleases(t *testing.T) {
	event, err := record(probeSubject, strings.Replace(probeBody, `"healthy"}`, `"splendid","mood":1},"traceparent":"x"`, 1)).Event()
	if probe, ok := event.Data.(*events.Probe); err != nil || !ok || probe.Verdict != events.VerdictUnknown {
		t.Errorf("decoded %+v, %v", event.Data, err)
	}

	const data = `{"degrees":91,"findings":[{"reason":"Hot","severity":"dire"}]}`
	body := strings.NewReplacer("probe", "heat", `{"verdict":"healthy"}`, data).Replace(probeBody)
	event, err = record("rollcall.v1.prod.heat.n1", body).Event()
	if err != nil || len(event.Findings()) != 1 || event.Findings()[0].Severity != events.SeverityWarning {
		t.Fatalf("an unknown kind gave findings %v, %v", event.Findings(), err)
	}
	if again, err := json.Marshal(event); err != nil || !strings.Contains(string(again), data) {
		t.Errorf("an unknown kind was written again as %s, %v", again, err)
	}
}

func TestHoldsComparesMeaning(t *testing.T) {
	healthy := events.Probe{Verdict: events.VerdictHealthy}
	ours, err := json.Marshal(events.Changed("me", "prod", "n1", healthy))
	if err != nil {
		t.Fatal(err)
	}
	for _, body := range []string{string(ours), strings.Replace(probeBody, `{"verdict"`, `{ "mood": 1, "findings": [], "verdict"`, 1)} {
		if r := record(probeSubject, body); !r.Holds(healthy) || r.Holds(events.Probe{Verdict: events.VerdictDraining}) {
			t.Errorf("Holds is wrong about %s", body)
		}
	}
}

func TestDeleteSpelledWithEscapes(t *testing.T) {
	if !record(probeSubject, strings.Replace(probeBody, "changed", `\u0064eleted`, 1)).Deleted() {
		t.Error("the delete was missed")
	}
}

func TestCloudEventsSDKAgrees(t *testing.T) {
	changed := events.Changed("rollcall/test", "prod", "shop/web", events.Service{Type: "NodePort"})
	for _, event := range []events.Event{changed, events.Deleted("rollcall/test", changed.Ref)} {
		body, err := json.Marshal(event)
		if err != nil {
			t.Fatal(err)
		}
		var theirs cloudevents.Event
		if err := json.Unmarshal(body, &theirs); err != nil || theirs.Validate() != nil {
			t.Fatalf("the SDK refuses %s: %v, %v", body, err, theirs.Validate())
		}
		if theirs.Type() != event.Type() || theirs.Subject() != "shop/web" || theirs.Extensions()["cluster"] != "prod" {
			t.Errorf("the SDK reads %s as %s", body, theirs)
		}

		if body, err = json.Marshal(theirs); err != nil {
			t.Fatal(err)
		}
		if r := record(event.Subject(), string(body)); r.Deleted() != (event.Data == nil) || event.Data != nil && !r.Holds(event.Data) {
			t.Errorf("we misread the SDK's %s", body)
		}
	}
}

func FuzzEnvelope(f *testing.F) {
	f.Add(probeBody)
	f.Add(strings.Replace(probeBody, "changed", "deleted", 1))
	f.Add(strings.NewReplacer("probe", "heat", `"verdict"`, `"findings":[],"x"`).Replace(probeBody))
	f.Fuzz(func(t *testing.T, body string) {
		var event events.Event
		if json.Unmarshal([]byte(body), &event) != nil {
			return
		}
		again, err := json.Marshal(event)
		if err != nil {
			return // such as a year past 9999 in UTC
		}
		r := record(event.Subject(), string(again))
		if _, err := r.Event(); err != nil || r.Deleted() != (event.Data == nil) || event.Data != nil && !r.Holds(event.Data) {
			t.Errorf("%s does not survive as %s: %v", body, again, err)
		}
	})
}
