package probe

import (
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall/rollcall/internal/ports/nodes"
)

func TestSilenceCountsOnlyIfTheProcessCouldListen(t *testing.T) {
	const timeout = time.Second
	type attempt struct {
		stalled time.Duration
		err     error
	}
	for name, tc := range map[string]struct {
		attempts []attempt
		want     error
	}{
		"a dead node":                   {[]attempt{{0, nodes.ErrSilent}}, nodes.ErrSilent},
		"a dead node and a short stall": {[]attempt{{300 * time.Millisecond, nodes.ErrSilent}}, nodes.ErrSilent},
		"a refusal needs no listening":  {[]attempt{{time.Second, nodes.ErrRefused}}, nodes.ErrRefused},
		"an answer that lay unread":     {[]attempt{{time.Second, nodes.ErrSilent}, {time.Second, nil}}, nil},
		"a server that tired of us":     {[]attempt{{time.Second, errHungUp}, {0, nil}}, nil},
		"a dead node and a busy prober": {[]attempt{{time.Second, nodes.ErrSilent}, {1500 * time.Millisecond, nodes.ErrSilent}}, nodes.ErrSilent},
		"a starved prober":              {[]attempt{{time.Second, nodes.ErrSilent}, {3 * time.Second, nodes.ErrSilent}}, nodes.ErrStarved},
	} {
		synctest.Test(t, func(t *testing.T) {
			var m stallMeter
			var limits []time.Duration
			_, err := m.patiently(timeout, func(limit time.Duration) (nodes.Reply, error) {
				a := tc.attempts[len(limits)]
				limits = append(limits, limit)
				// The next tick comes this late, as it does to a process that was stopped.
				m.mu.Lock()
				m.timer.Reset(stallTick + a.stalled)
				m.mu.Unlock()
				time.Sleep(limit)
				return nodes.Reply{}, a.err
			})
			if want := []time.Duration{timeout, patience * timeout}[:len(tc.attempts)]; !errors.Is(err, tc.want) || !slices.Equal(limits, want) {
				t.Errorf("%s: got %v after %v, want %v after %v", name, err, limits, tc.want, want)
			}
		})
	}
}
