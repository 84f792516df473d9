package lease

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestTermThatRanOutCannotBeExtended(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		current := newTerm(t.Context(), time.Now().Add(3*time.Second))
		<-time.After(2 * time.Second)
		if !current.extend(time.Now().Add(3 * time.Second)) {
			t.Fatal("a running term was not extended")
		}
		current.timer.Stop() // as in a frozen process, whose timers have yet to fire
		<-time.After(3 * time.Second)
		if current.valid() || current.extend(time.Now().Add(time.Hour)) || current.ctx.Err() == nil {
			t.Error("a term outlived its deadline")
		}
	})
}
