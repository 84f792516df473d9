package publish_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/dev/eventually"
	"github.com/rollcall/rollcall/internal/producers/publish"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/stream/streamtest"
)

func TestRetireWorksInAStreamThatStateFillsToTheLastByte(t *testing.T) {
	t.Parallel()
	s := streamtest.Connect(t, stream.Options{URL: streamtest.Server(t), MaxBytes: 256 << 10})
	streamtest.Publish(t, s, events.Changed("test", "small", "n", events.Node{}))
	var err error
	for i := 0; err == nil; i++ {
		_, err = s.Publish(t.Context(), events.Changed("test", "big", fmt.Sprint("n", i), events.Node{Pool: "a pool with a name of some length"}))
	}
	if !errors.Is(err, stream.ErrFull) {
		t.Fatal(err)
	}
	if _, err := publish.Retire(t.Context(), streamtest.Mirror(t, s), "big", 0); err != nil {
		t.Fatal(err)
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
