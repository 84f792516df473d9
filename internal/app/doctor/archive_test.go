package doctor

import (
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/stream/streamtest"
)

func TestTheArchivesRoomIsChecked(t *testing.T) {
	s := streamtest.Connect(t, stream.Options{URL: streamtest.Server(t), MaxBytes: 8 << 20})
	events, err := s.Info(t.Context(), stream.Events)
	if err != nil {
		t.Fatal(err)
	}
	want := func(when string, result Result, limits jetstream.AccountLimits) {
		t.Helper()
		var c Checks
		c.archive(t.Context(), s, &jetstream.AccountInfo{Tier: jetstream.Tier{Streams: 2, ReservedStore: 8 << 20, Limits: limits}}, events)
		if len(c.List) != 1 || c.List[0].Result != result {
			t.Errorf("%s: got %+v, want %s", when, c.List, result)
		}
	}
	unlimited := jetstream.AccountLimits{MaxStreams: -1, MaxStore: -1}
	want("before it is made", OK, unlimited)
	want("with no stream to spare", Warning, jetstream.AccountLimits{MaxStreams: 2})
	want("with no bytes to spare", Warning, jetstream.AccountLimits{MaxStore: 10 << 20})

	if err := s.EnsureArchive(t.Context()); err != nil {
		t.Fatal(err)
	}
	want("empty", OK, unlimited)
	for range 24 { // of 16 MiB
		if err := s.Append(t.Context(), &nats.Msg{Subject: stream.ArchivePrefix + "prod.filler", Data: make([]byte, 512<<10)}); err != nil {
			t.Fatal(err)
		}
	}
	want("three quarters full", Warning, unlimited)
}
