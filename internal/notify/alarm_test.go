package notify

import (
	"encoding/json"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/dev/eventually"
	"github.com/rollcall/rollcall/internal/pool/roster"
)

func storageFailing() *events.OpenFinding {
	return &events.OpenFinding{Finding: events.Finding{
		Kind: "stream", Name: events.Self, Reason: "StorageFailing", Severity: events.SeverityCritical, Message: "The disk is full.",
	}}
}

func TestTheAlarmNeedsNoStream(t *testing.T) {
	r := newRig(t)
	var failing atomic.Bool
	r.options.Unstorable = func() *events.OpenFinding {
		if failing.Load() {
			return storageFailing()
		}
		return nil
	}
	r.start()
	r.stream.Close()

	r.answerWith(func(w http.ResponseWriter, _ string) bool { w.WriteHeader(http.StatusBadGateway); return false })
	failing.Store(true)
	eventually.True(t, "a first attempt fails", func() bool { return len(r.all()) > 0 })
	r.answerWith(nil)
	r.expect("opened stream/self/StorageFailing")
	failing.Store(false)
	r.expect("resolved stream/self/StorageFailing")
}

func TestWhenTheAlarmSounds(t *testing.T) {
	slack := func(url string) Destination { d, _ := Slack(url); return d }
	alertmanager := func(url string) Destination { d, _ := Alertmanager(url); return d }
	pagerDuty := func(url string) Destination { d, _ := PagerDuty("key", url, false); return d[0] }
	for name, test := range map[string]struct {
		destination func(url string) Destination
		// Each character of these is 5 s. The trouble is there at x, and silenced at s.
		trouble, requests string
	}{
		"a short fault is not sent":        {slack, "xxx......", "........."},
		"a flicker is one fault":           {slack, "xxxx.xx....", "...1.....1."},
		"a silence holds it back":          {pagerDuty, "ssssssx...", "......1..1"},
		"Alertmanager hears it each round": {alertmanager, "xxxxxxxxxx...", "...1.....1..1"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			var present *events.OpenFinding
			n := New(r.mirror, Options{
				Destinations: []Destination{test.destination(r.url)},
				Routing:      Routing{Wait: func(string) time.Duration { return 30 * time.Second }},
				Unstorable:   func() *events.OpenFinding { return present },
			})
			a := &alarm{sender: n.senders[n.Destinations[0].id]}
			var got strings.Builder
			began := time.Now()
			for i, state := range test.trouble {
				present = storageFailing()
				switch state {
				case '.':
					present = nil
				case 's':
					present.SilencedBy = "maintenance"
				}
				before := len(r.all())
				if err := a.step(t.Context(), began.Add(time.Duration(i)*5*time.Second)); err != nil {
					t.Fatal(err)
				}
				got.WriteByte(".12"[len(r.all())-before])
			}
			if got.String() != test.requests {
				t.Errorf("for %s the requests are %s, want %s", test.trouble, &got, test.requests)
			}
		})
	}
}

func TestAnAlarmThatWasLeftOpenIsResolved(t *testing.T) {
	r := newRig(t)
	pager, _ := PagerDuty("key", r.url, false)
	slack, _ := Slack(r.url)
	present := storageFailing()
	n := New(r.mirror, Options{
		Destinations: []Destination{pager[0], slack},
		Routing:      Routing{Wait: func(string) time.Duration { return 0 }},
		Unstorable:   func() *events.OpenFinding { return present },
	})
	step := func(a *alarm) {
		if err := a.step(t.Context(), time.Now()); err != nil {
			t.Fatal(err)
		}
	}
	step(&alarm{sender: n.senders[pager[0].id]})
	present = nil
	for _, s := range n.senders {
		s.mayHaveOrphan.Store(true)
		successor := &alarm{sender: s}
		step(successor)
		step(successor)
	}
	var sent []pagerDutyEvent
	for _, request := range r.all() {
		var event pagerDutyEvent
		_ = json.Unmarshal(request.body, &event)
		sent = append(sent, event)
	}
	if len(sent) != 2 || sent[0].Action != "trigger" || sent[1].Action != "resolve" || sent[0].DedupKey != sent[1].DedupKey {
		t.Errorf("the requests are %+v", sent)
	}
}

func TestOnlyAReplicaThatVanishedCanHaveLeftAnAlarmOpen(t *testing.T) {
	now := time.Now()
	for name, test := range map[string]struct {
		member roster.Entry
		want   bool
	}{
		"it could not say that it stops": {roster.Entry{Role: "notify-a", Seen: now.Add(-time.Minute)}, true},
		"a rollout":                      {roster.Entry{Role: "notify-a", Seen: now.Add(-time.Minute), Left: true}, false},
		"a quick takeover":               {roster.Entry{Role: "notify-a", Seen: now.Add(-6 * time.Second)}, false},
		"other destinations":             {roster.Entry{Role: "notify-b", Seen: now.Add(-time.Minute)}, false},
	} {
		if got := vanished(roster.Roster{Now: now, Members: []roster.Entry{test.member}}, "notify-a"); got != test.want {
			t.Errorf("%s: vanished = %v", name, got)
		}
	}
}
