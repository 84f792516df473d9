package stream_test

import (
	"testing"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/stream/streamtest"
)

// An event that is removed stands for one that a replica has yet to receive.
func TestACheckpointClaimsOnlyWhatWasRead(t *testing.T) {
	t.Parallel()
	s := streamtest.New(t)
	publishNodes(t, s, 0, 10, "A")
	usage, _ := s.Usage(t.Context())
	withhold := func(sequence uint64) {
		if err := s.Remove(t.Context(), stream.Events, usage.Created, []uint64{sequence}); err != nil {
			t.Fatal(err)
		}
	}

	err := s.CheckpointAround(t.Context(), func() { withhold(10) })
	if through, _ := s.Checkpointed(t.Context()); err == nil || through != 0 {
		t.Errorf("after a short second reading, a checkpoint reaches %d, and the error is %v", through, err)
	}
	err = s.CheckpointAround(t.Context(), func() {})
	if through, _ := s.Checkpointed(t.Context()); err != nil || through != 9 {
		t.Errorf("after a short first reading, a checkpoint reaches %d, and the error is %v", through, err)
	}
}

func TestAReaderOfAllDeletesDoesWithoutCheckpoints(t *testing.T) {
	t.Parallel()
	url := streamtest.Server(t)
	s := streamtest.Connect(t, stream.Options{URL: url})
	streamtest.Publish(t, s, events.Deleted("test", node("gone", "").Ref))
	for range 10 {
		publishNodes(t, s, 0, 100, "A")
	}
	if err := s.Checkpoint(t.Context()); err != nil {
		t.Fatal(err)
	}
	for _, all := range []bool{false, true} {
		m := streamtest.Mirror(t, streamtest.Connect(t, stream.Options{URL: url, AllDeletes: all}))
		if got := m.View().Cluster("prod").Deleted(events.KindNode, "gone"); got != all {
			t.Errorf("with AllDeletes %v, Deleted = %v", all, got)
		}
	}
}
