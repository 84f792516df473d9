package publish_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/dev/eventually"
	"github.com/rollcall/rollcall/internal/producers/publish"
	"github.com/rollcall/rollcall/internal/report/availability"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/stream/archive"
	"github.com/rollcall/rollcall/internal/stream/streamtest"
)

func TestRetireWorksInAStreamThatStateFillsToTheLastByte(t *testing.T) {
	t.Parallel()
	s := streamtest.Connect(t, stream.Options{URL: streamtest.Server(t), MaxBytes: 256 << 10})
	streamtest.Publish(t, s, events.Changed("test", "small", "n", events.Node{}))
	kept := archive.Archive{Stream: s}
	var err error
	nodes := -1
	for ; err == nil; nodes++ {
		_, err = s.Publish(t.Context(), events.Changed("test", "big", fmt.Sprint("n", nodes), events.Node{Pool: "a pool with a name of some length"}))
	}
	if !errors.Is(err, stream.ErrFull) {
		t.Fatal(err)
	}
	if _, err := publish.Retire(t.Context(), streamtest.Mirror(t, s), "big", 0, kept.CatchUp); err != nil {
		t.Fatal(err)
	}
	// The archive has the nodes, and has them ended, though their events made room.
	rows := func(since time.Time) int {
		query := availability.Query{Clusters: []string{"big"}, Since: since, Until: time.Now().Add(time.Hour), By: availability.ByNode}
		answer, err := kept.Availability(t.Context(), query, nil)
		if err != nil {
			t.Fatal(err)
		}
		return answer.Total
	}
	if before, after := rows(time.Now().Add(-time.Hour)), rows(time.Now().Add(time.Second)); before != nodes || after != 0 {
		t.Errorf("of %d nodes, the archive has %d, and %d go on", nodes, before, after)
	}
	state, err := s.Snapshot(t.Context(), stream.Scope{})
	if err != nil || fmt.Sprint(state.Clusters()) != "[small]" {
		t.Fatalf("the clusters are %v, %v", state.Clusters(), err)
	}
	m := streamtest.Mirror(t, s)
	eventually.NoError(t, func() error {
		_, err := m.Put(t.Context(), events.Changed("test", "small", "another", events.Node{}))
		return err
	})
}
