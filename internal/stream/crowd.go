package stream

import (
	"context"
	"time"

	"github.com/rollcall/rollcall/internal/retry"
)

const (
	// slowestCheck is the longest that a spoke lets a consumer be silent before it checks it.
	slowestCheck = 30 * time.Second
	// longestStagger is half the time for which results stay fresh. A spoke reports none
	// as fresh until it has replayed, so a longer wait would make them unknown.
	longestStagger = 10 * time.Second
)

// crowd returns how many consumers a spoke shares the stream with. It is 0 in any other
// process, which never holds back.
func (s *Stream) crowd() int64 {
	if !s.spoke.Load() {
		return 0
	}
	return s.consumers.Load()
}

// checkEvery is checkInterval, or longer in a spoke that is one of many. A check costs NATS
// more than a heartbeat does, so together they aim at 100 a second on each stream.
func (s *Stream) checkEvery() time.Duration {
	return min(max(checkInterval, time.Duration(s.crowd())*10*time.Millisecond), slowestCheck)
}

func (s *Stream) crowded() bool { return s.checkEvery() > checkInterval }

// stagger is the time over which spokes spread their replays, to make about 500 consumers
// a second. The first thousand need not wait.
func (s *Stream) stagger() time.Duration {
	return min(time.Duration(max(s.crowd()-1000, 0))*2*time.Millisecond, longestStagger)
}

// awaitCheck waits until the consumer is due for a check, which is sooner if the last
// found it behind. It reports false if ctx ends first.
func (c *consumer) awaitCheck(ctx context.Context, behind bool) bool {
	left := c.s.checkEvery()
	if behind {
		left = max(left/4, checkInterval)
	}
	for last := c.position(); left > 0; {
		step := min(left, checkInterval)
		if !retry.Sleep(ctx, step) {
			return false
		}
		left -= step
		// Among many spokes, a message that has come in its turn is proof enough.
		if now := c.position(); now != last && c.s.crowded() {
			last, left = now, c.s.checkEvery()
		}
	}
	return true
}
