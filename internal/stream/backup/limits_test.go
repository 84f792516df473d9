package backup_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/pool/roster"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/stream/backup"
	"github.com/rollcall/rollcall/internal/stream/streamtest"
	"github.com/rollcall/rollcall/workers"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// copied backs a stream up, and restores it into a new one. With firstRelease, the
// backup gets that release's header.
func copied(t *testing.T, s *stream.Stream, firstRelease bool) *stream.Stream {
	t.Helper()
	var file bytes.Buffer
	_, err := backup.Write(t.Context(), s, &file)
	must(t, err)
	if firstRelease {
		in, err := gzip.NewReader(&file)
		must(t, err)
		lines, err := io.ReadAll(in)
		must(t, err)
		_, rest, _ := bytes.Cut(lines, []byte("\n"))
		out := gzip.NewWriter(&file)
		fmt.Fprintf(out, "{\"rollcallBackup\":1,\"taken\":%q}\n%s", time.Now().Format(time.RFC3339Nano), rest)
		must(t, out.Close())
	}
	to := streamtest.New(t)
	must(t, restore(t, file.Bytes(), to))
	return to
}

func TestABackupKnowsWhichVersionsItLacks(t *testing.T) {
	t.Parallel()
	s := streamtest.New(t)
	before := time.Now()
	for i := range stream.FormerDepth {
		streamtest.Publish(t, s, events.Changed("test", "prod", "noisy", events.Node{Pool: fmt.Sprint(i)}))
	}
	limited := copied(t, s, true)
	for name, row := range map[string]struct {
		s    *stream.Stream
		lost int
	}{
		"a backup":                   {copied(t, s, false), 0},
		"the first release's backup": {limited, 1},
		"a backup of its restore":    {copied(t, limited, false), 1},
	} {
		if past, err := row.s.SnapshotAt(t.Context(), stream.Scope{}, before); err != nil || len(past.Lost) != row.lost {
			t.Errorf("%s: lost are %v, want %d; %v", name, past.Lost, row.lost, err)
		}
	}
}

func TestTheTimeSinceABackupIsAGap(t *testing.T) {
	t.Parallel()
	s := streamtest.New(t)
	beat, err := json.Marshal(roster.Entry{
		Role: "watch", RecordsGaps: true,
		WasFresh: []roster.WasFresh{{Cluster: "prod", Partitions: 1, Ago: time.Hour}},
	})
	must(t, err)
	must(t, s.Append(t.Context(), &nats.Msg{Subject: stream.LeasePrefix + "_fleet.member.m", Data: beat}))

	gaps := streamtest.History(t, copied(t, s, false), stream.Query{Cluster: "prod", Kind: events.KindGap})
	if len(gaps) != 1 {
		t.Fatalf("the gaps are %v", gaps)
	}
	if gap := workers.Decode[events.Gap](gaps[0]).Value; gap.To.Sub(gap.From).Round(10*time.Minute) != time.Hour {
		t.Errorf("the gap is %v", gap)
	}
}
