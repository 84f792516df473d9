package stream

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall/rollcall/internal/pool/roster"
)

func spokeAmong(consumers int64) *Stream {
	s := new(Stream)
	s.spoke.Store(true)
	s.consumers.Store(consumers)
	return s
}

func TestASpokeReplaysWhileItsResultsAreStillFresh(t *testing.T) {
	for consumers, want := range map[int64]time.Duration{8: 0, 1000: 0, 3000: 4 * time.Second, 30_000: roster.FreshFor / 2} {
		if got := spokeAmong(consumers).stagger(); got != want {
			t.Errorf("among %d consumers it waits up to %s, want %s", consumers, got, want)
		}
	}
}

func TestTheTimeToACheckCountsFromTheLastMessageOnlyInACrowd(t *testing.T) {
	for consumers, want := range map[int64]time.Duration{8: checkInterval, 8000: checkInterval + slowestCheck} {
		synctest.Test(t, func(t *testing.T) {
			c := &consumer{s: spokeAmong(consumers)}
			time.AfterFunc(time.Second, func() { c.advance(position{delivered: 1, sequence: 1}) })
			began := time.Now()
			if !c.awaitCheck(t.Context(), false) || time.Since(began) != want {
				t.Errorf("among %d consumers the check came after %s, want %s", consumers, time.Since(began), want)
			}
		})
	}
}
