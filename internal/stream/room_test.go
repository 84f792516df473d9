package stream_test

import (
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/stream/streamtest"
)

func TestManyWritersTogetherKeepToTheirLimits(t *testing.T) {
	t.Parallel()
	s := streamtest.Connect(t, stream.Options{URL: streamtest.Server(t), MaxBytes: 1 << 20})
	var mirrors []*stream.Mirror
	for range 3 {
		mirrors = append(mirrors, streamtest.Mirror(t, s))
	}
	for _, test := range []struct {
		data  events.Payload
		limit float64
	}{{events.Node{}, 0.95}, {events.Sync{State: events.SyncWatched}, 0.99}} {
		var writers sync.WaitGroup
		for i, m := range mirrors {
			writers.Go(func() {
				var err error
				for n := 0; err == nil; n++ {
					_, err = m.Put(t.Context(), events.Changed("test", "prod", fmt.Sprint(i, "-", n), test.data))
				}
				if !errors.Is(err, stream.ErrFull) {
					t.Error(err)
				}
			})
		}
		writers.Wait()
		if usage, err := s.Usage(t.Context()); err != nil || usage.Fill() < test.limit-0.005 || usage.Fill() > test.limit+0.007 {
			t.Errorf("%s events stopped at %.3f, want %.2f: %v", test.data.EventKind(), usage.Fill(), test.limit, err)
		}
	}
	put(t, mirrors[0], events.Changed("test", events.Fleet, events.Self, events.Pause{}), true)
}
