package lease

import (
	"fmt"
	"testing"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/dev/eventually"
	"github.com/rollcall/rollcall/internal/pool/roster"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/stream/streamtest"
)

// beating returns the heartbeater of a role of two partitions, with other members.
func beating(s *stream.Stream, others ...roster.Entry) *heartbeater {
	table := NewTable(s, nil)
	for i, other := range others {
		other.Role, other.Partitions = "role", 2
		table.contents.heartbeats[fmt.Sprint(i)] = heartbeat{Entry: other, ID: fmt.Sprint(i)}
	}
	holder := NewHolder(table, Options{Role: "role", Partitions: 2, Clusters: func() []string { return []string{"c"} }})
	return &heartbeater{Holder: holder, gaps: gapQueue{added: make(chan struct{}, 1)}}
}

// beat has the member report some partitions as fresh, as it would have some time ago.
func (h *heartbeater) beat(ago time.Duration, partitions uint64) []roster.WasFresh {
	fresh, now := map[string]uint64{"c": partitions}, time.Now().Add(-ago)
	h.noteGaps(fresh, now)
	return h.freshHistory.update(fresh, now, h.unresumed())
}

func describeGaps(list []events.Event) (text string) {
	for _, event := range list {
		gap := event.Data.(events.Gap)
		text += fmt.Sprint(gap.To.Sub(gap.From).Round(time.Minute), gap.Affected)
	}
	return text
}

func TestGapsAreRecordedOnlyWhereNobodyWorked(t *testing.T) {
	member := func(ago time.Duration, partitions uint64) roster.Entry {
		return roster.Entry{Seen: time.Now().Add(-ago), Fresh: map[string]uint64{"c": partitions}, RecordsGaps: true}
	}
	firstRelease := member(time.Hour, 0b11)
	firstRelease.RecordsGaps = false
	for name, row := range map[string]struct {
		others []roster.Entry
		want   string
	}{
		"the first start":       {nil, ""},
		"a restart":             {[]roster.Entry{member(time.Second, 0b11)}, ""},
		"a second restart":      {[]roster.Entry{member(time.Hour, 0b11), member(time.Second, 0b11)}, ""},
		"an upgrade":            {[]roster.Entry{firstRelease}, ""},
		"an outage":             {[]roster.Entry{member(time.Hour, 0b11)}, "1h0m0s []"},
		"an outage of one half": {[]roster.Entry{member(time.Hour, 0b10), member(time.Second, 0b01)}, "1h0m0s [1]"},
	} {
		h := beating(nil, row.others...)
		h.beat(0, 0b11)
		h.beat(0, 0b11)
		if got := describeGaps(h.gaps.take()); got != row.want {
			t.Errorf("%s: got %q, want %q", name, got, row.want)
		}
	}
}

func TestAMemberRemembersWhatNobodyResumed(t *testing.T) {
	h := beating(nil, roster.Entry{Seen: time.Now(), Fresh: map[string]uint64{"c": 0b01}, RecordsGaps: true})
	h.beat(time.Hour, 0b11)
	if was := h.beat(0, 0); len(was) != 1 || was[0].Partitions != 0b10 {
		t.Errorf("the heartbeat has %v", was)
	}
	h.beat(0, 0b11)
	if got := describeGaps(h.gaps.take()); got != "1h0m0s [1]" {
		t.Errorf("the gaps are %q", got)
	}
}

func TestAGapIsStoredAfterAnOutage(t *testing.T) {
	t.Parallel()
	url := streamtest.Server(t)
	s := streamtest.Connect(t, stream.Options{URL: url})
	far, link := streamtest.Linked(t, url)
	h := beating(far, roster.Entry{Seen: time.Now().Add(-time.Hour), Fresh: map[string]uint64{"c": 0b11}, RecordsGaps: true})
	link.Cut()
	h.beat(0, 0b11)
	unstored := storeGaps(t.Context(), far, h.gaps.take())
	link.Heal()
	eventually.True(t, "the gap is stored", func() bool {
		unstored = storeGaps(t.Context(), far, unstored)
		return len(streamtest.History(t, s, stream.Query{Kind: events.KindGap})) > 0
	})
}

func TestAGapThatHasNotEndedIsInTheRoster(t *testing.T) {
	now := time.Now()
	dead := roster.Entry{Role: "role", Seen: now.Add(-time.Hour), Fresh: map[string]uint64{"c": 1, "taken": 1, events.Fleet: 1}, RecordsGaps: true}
	live := roster.Entry{Role: "role", Seen: now, Fresh: map[string]uint64{"taken": 1}, RecordsGaps: true}
	open := roster.Roster{Now: now, Members: []roster.Entry{dead, live}}.OpenGaps()
	if len(open) != 1 || len(open["c"]) != 1 || !open["c"][0].From.Equal(dead.Seen) {
		t.Errorf("the open gaps are %v", open)
	}
}
