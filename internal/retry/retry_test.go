package retry_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall/rollcall/internal/retry"
)

func TestDelaysNeverRunOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		delays := retry.Forever(time.Second, time.Minute)
		for began := time.Now(); time.Since(began) < 24*time.Hour; {
			delay := delays.NextBackOff()
			if delay <= 0 || delay > 91*time.Second {
				t.Fatalf("after %s the delay is %s", time.Since(began), delay)
			}
			retry.Sleep(t.Context(), delay)
		}
	})
}
