package beacons

import (
	"strings"
	"testing"
)

func TestCheckCountsItsLatestTries(t *testing.T) {
	for tries, want := range map[string][3]int{
		"":                            {0, 0, 0},
		"..":                          {0, 2, 0},
		"x.xx":                        {2, 0, 3},
		"xx.":                         {0, 1, 2},
		strings.Repeat("x", 20):       {Window, 0, Window},
		"x" + strings.Repeat(".", 16): {0, Window, 0},
	} {
		var c Check
		for _, try := range tries {
			c = c.With(map[rune]Cause{'x': Timeout, '.': Passed}[try])
		}
		if got := [3]int{c.FailedInARow(), c.PassedInARow(), c.Failed()}; got != want || (c.Cause == Timeout) != (want[2] > 0) {
			t.Errorf("%q gives %v and the cause %q, want %v", tries, got, c.Cause, want)
		}
	}
}
