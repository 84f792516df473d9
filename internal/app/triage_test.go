package app

import (
	"encoding/json"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/app/config"
	"github.com/rollcall/rollcall/internal/dev/eventually"
	"github.com/rollcall/rollcall/internal/pool/control"
	"github.com/rollcall/rollcall/internal/pool/lease"
	"github.com/rollcall/rollcall/internal/pool/roster"
	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/report/source"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/stream/streamtest"
)

func TestTriagesSummariesMakeTheSameStatus(t *testing.T) {
	url := streamtest.Server(t)
	s := streamtest.Connect(t, stream.Options{URL: url})
	src := &source.Source{Stream: s}
	put := func(cluster, name string, data events.Payload) {
		streamtest.Publish(t, s, events.Changed("test", cluster, name, data))
	}
	for _, cluster := range []string{"a", "b", "unserved"} {
		put(cluster, events.Self, events.Cluster{UID: cluster, Version: "v1.34.3"})
		put(cluster, "n1", events.Node{UID: "1", Zone: "z"})
		probe := events.Probe{UID: "1", Verdict: events.VerdictUnhealthy, Reason: "KubeletDown"}
		probe.Findings = []events.Finding{{Kind: events.KindNode, Reason: probe.Reason, Severity: events.SeverityCritical}}
		put(cluster, "n1", probe)
	}
	put("b", "s1", events.Silence{Reason: "KubeletDown", Until: time.Now().Add(time.Hour)})
	put("only-paused", events.Self, events.Pause{Reason: "upgrade"})
	put(events.Fleet, "healthcheck", events.Pause{Reason: "audit"})

	if _, err := src.Overview(t.Context()); !errors.Is(err, control.ErrNoOwner) {
		t.Fatalf("with no triage: %v", err)
	}

	// A member that names a cluster keeps it from the others. This one answers nothing.
	table := lease.NewTable(s, nil)
	streamtest.Go(t, table.Run)
	streamtest.Go(t, lease.NewHolder(table, lease.Options{
		Role: roster.RoleTriage, Only: []string{"unserved"}, Clusters: func() []string { return nil },
	}).Run)
	cfg := config.New()
	cfg.NATS.URL, cfg.Serve.Listen = url, "127.0.0.1:0"
	server, err := NewServer(t.Context(), cfg, []string{"triage"})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	streamtest.Go(t, server.Run)

	shown := func(state *report.State) string {
		status := state.Status()
		status.Time, status.Heartbeat, status.StreamFill = time.Time{}, time.Time{}, 0
		text, err := json.Marshal(status)
		if err != nil || len(status.Clusters) != 3 || len(status.Pauses) != 2 || len(status.Silences) != 1 {
			t.Fatalf("got %s, %v", text, err)
		}
		return string(text) + status.Findings[0].Next()
	}
	eventually.NoError(t, func() error {
		asked, err := src.Overview(t.Context())
		if err != nil {
			return err
		}
		if read := asked.View.Clusters(); len(read) != 1 || read[0] != "unserved" {
			return fmt.Errorf("it read the clusters %v", read)
		}
		gathered, err := src.State(t.Context(), source.Need{})
		if err == nil && shown(asked) != shown(gathered) {
			err = fmt.Errorf("from summaries:\n%s\ngathered:\n%s", shown(asked), shown(gathered))
		}
		return err
	})
}
