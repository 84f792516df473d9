package app

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/pool/roster"
	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/stream/view"
)

func TestWhatStopsTheHeartbeat(t *testing.T) {
	const all = "watch nodeprobe triage"
	watched, broken := events.SyncWatched, events.SyncBroken
	for _, row := range []struct {
		syncs   []events.SyncState
		running string
		fill    float64
		want    string
	}{
		{[]events.SyncState{watched, watched}, all, 0, "<nil>"},
		{[]events.SyncState{watched, broken}, all, 0, "<nil>"},
		{[]events.SyncState{broken, broken}, all, 0, "cluster c0"},
		{[]events.SyncState{watched}, "nodeprobe triage", 0, "watch"},
		{[]events.SyncState{watched}, "watch triage", 0, "nodeprobe"},
		{[]events.SyncState{watched}, "watch nodeprobe", 0, "triage"},
		{[]events.SyncState{watched}, all, 1, "stream is full"},
		{nil, all, 0, "no cluster"},
	} {
		now, v, clusters := time.Now(), new(view.View), map[string]uint64{}
		for i, state := range row.syncs {
			cluster := fmt.Sprint("c", i)
			clusters[cluster] = 1
			for _, event := range []events.Event{
				events.Changed("watch", cluster, "watch", events.Sync{State: state, Kinds: []events.Kind{events.KindNode}}),
				events.Changed("watch", cluster, events.Self, events.Cluster{}),
			} {
				body, err := event.MarshalJSON()
				if err != nil {
					t.Fatal(err)
				}
				v.Apply(events.NewRecord(event.Subject(), 1, now.Add(-time.Hour), body))
			}
		}
		members := &roster.Roster{Now: now}
		for _, role := range slices.Sorted(strings.FieldsSeq(all)) {
			entry := roster.Entry{Role: role, Partitions: 1, TTL: time.Second, Fresh: clusters, Seen: now.Add(-time.Minute)}
			if strings.Contains(row.running, role) {
				entry.Seen = now
			}
			members.Members = append(members.Members, entry)
		}
		if got := fmt.Sprint(upstreamFault(&report.State{View: v, Roster: members, StreamFill: row.fill})); !strings.Contains(got, row.want) {
			t.Errorf("%+v: got %s", row, got)
		}
	}
}
