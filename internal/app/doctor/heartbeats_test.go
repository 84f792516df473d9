package doctor

import (
	"slices"
	"testing"
	"time"

	"github.com/rollcall/rollcall/internal/pool/roster"
)

func TestTooManyHeartbeatsAreSeenComing(t *testing.T) {
	for name, tc := range map[string]struct {
		spokes int
		ttl    time.Duration
		want   Result
	}{
		"nothing runs":                 {0, 0, OK},
		"100 spokes by default":        {100, 5 * time.Second, OK},
		"250 spokes by default":        {250, 5 * time.Second, Warning},
		"1,000 spokes, as measured":    {1000, 30 * time.Second, OK},
		"a heartbeat that has no time": {1, 0, OK},
	} {
		var c Checks
		c.heartbeats(slices.Repeat([]roster.Entry{{TTL: tc.ttl}}, 4*tc.spokes))
		if len(c.List) != 1 || c.List[0].Result != tc.want {
			t.Errorf("%s: got %+v, want %s", name, c, tc.want)
		}
	}
}
