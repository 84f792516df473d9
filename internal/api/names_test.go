package api

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestASlowReadIsSharedAndHoldsNoRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var shared sharedRead[int32]
		var reads atomic.Int32
		get := func(ctx context.Context) (int32, error) {
			return shared.get(ctx, incidentsKept, func(ctx context.Context) (int32, error) {
				time.Sleep(time.Minute)
				return reads.Add(1), ctx.Err()
			})
		}
		began := time.Now()

		typing, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := get(typing); err == nil || time.Since(began) != time.Second {
			t.Errorf("a request that was given up after 1s ended after %s with %v", time.Since(began), err)
		}
		for range 3 {
			if _, err := get(t.Context()); !errors.Is(err, errStillReading) || time.Since(began) != readPatience {
				t.Errorf("a patient request ended after %s with %v", time.Since(began), err)
			}
		}
		time.Sleep(incidentsKept)
		for range 20 {
			if got, err := get(t.Context()); got != 1 || err != nil {
				t.Fatalf("got read %d and %v, want the first", got, err)
			}
		}
		time.Sleep(time.Minute)
		_, _ = get(t.Context())
		time.Sleep(time.Minute)
		if got, err := get(t.Context()); got != 2 || err != nil {
			t.Errorf("once the first is old, got read %d and %v", got, err)
		}
	})
}

func TestAFailedReadIsNotRepeatedAtEachKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var shared sharedRead[int32]
		var reads atomic.Int32
		for _, want := range []int32{1, 1, 2} {
			got, err := shared.get(t.Context(), incidentsKept, func(context.Context) (int32, error) { return reads.Add(1), errors.New("no responders") })
			if got != want || err == nil {
				t.Errorf("got read %d and %v, want read %d and its error", got, err, want)
			}
			time.Sleep(failureKept * 2 / 3)
		}
	})
}
