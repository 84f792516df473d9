package stream_test

import (
	"fmt"
	"sync"
	"testing"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/stream/streamtest"
)

// A server acknowledges a message before it counts it as pending. Several busy
// writers make it likely that a reader asks in between.
func TestCatchUpShowsWhatWasJustStored(t *testing.T) {
	t.Parallel()
	var writers sync.WaitGroup
	for _, scope := range []stream.Scope{{}, {Clusters: []string{"prod"}}, {}, {Clusters: []string{"prod"}}} {
		s := streamtest.New(t)
		m := s.Mirror(scope)
		streamtest.Go(t, m.Run)
		writers.Go(func() {
			for i := range 500 {
				want := fmt.Sprint(i)
				for _, event := range []events.Event{node("a", want), events.Changed("test", "other", "a", events.Node{})}[:1+i%2] {
					if _, err := s.Publish(t.Context(), event); err != nil {
						t.Error(err)
						return
					}
				}
				if err := m.CatchUp(t.Context()); err != nil || pool(m, "a") != want {
					t.Errorf("after version %s the view shows %s: %v", want, pool(m, "a"), err)
					return
				}
			}
		})
	}
	writers.Wait()
}
