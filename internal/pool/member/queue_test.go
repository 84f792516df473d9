package member

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall/rollcall/workers"
)

// workers.Queue promises this, and leaves it to the library.
func TestTheShortestDelayWins(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, key := newQueue(nil, false, new(atomic.Int64)), workers.Key{Name: "a"}
		defer q.ShutDown()
		for range 2 {
			start := time.Now()
			for _, wait := range []time.Duration{time.Minute, time.Second, time.Hour} {
				q.TypedDelayingInterface.AddAfter(key, wait)
			}
			w, _ := q.next()
			q.done(w, outcome{})
			if took := time.Since(start); took != time.Second {
				t.Errorf("the key came after %s", took)
			}
			time.Sleep(2 * time.Hour)
			if q.Len() > 0 {
				t.Error("the key came again")
			}
		}
	})
}

func TestQueuesKeepTheirMembersCount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var total atomic.Int64
		want := func(keys int64, when string) {
			t.Helper()
			if got := total.Load(); got != keys {
				t.Errorf("%s, %d keys are counted, want %d", when, got, keys)
			}
		}
		first, second := newQueue(nil, false, &total), newQueue(nil, false, &total)
		defer second.close()
		for _, name := range []string{"a", "b", "a"} {
			first.TypedDelayingInterface.Add(workers.Key{Name: name})
		}
		second.TypedDelayingInterface.AddAfter(workers.Key{Name: "a"}, time.Minute)
		want(2, "with a repeat and a delay")
		time.Sleep(time.Minute)
		synctest.Wait()
		want(3, "after the delay")
		active, _ := first.next()
		first.TypedDelayingInterface.Add(active.key)
		want(2, "while one is reconciled")
		first.close()
		want(1, "after a run has ended")
		first.done(active, outcome{})
		want(1, "after its last reconcile")
	})
}
