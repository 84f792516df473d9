package doctor

import (
	"testing"

	"github.com/nats-io/nats.go/jetstream"
)

func TestTheLimitOnConsumersIsSeenComing(t *testing.T) {
	const unreadable = 0
	for name, tc := range map[string]struct {
		version                       string
		accountLimit, ownLimit, inUse int
		want                          Result
	}{
		"a few":                        {"2.15.3", -1, -1, 16, OK},
		"100 spokes by default":        {"2.15.3", -1, -1, 800, Warning},
		"no room for another":          {"2.15.3", -1, -1, 996, Failed},
		"a raised default":             {"2.15.3", -1, -1, 1200, Warning},
		"a release with no default":    {"2.11.9", -1, -1, 996, OK},
		"1,000 spokes as shipped":      {"2.15.3", 30000, -1, 8000, OK},
		"the stream's limit is lower":  {"2.15.3", 30000, 9000, 8000, Warning},
		"a spoke cannot see the limit": {"2.15.3", unreadable, -1, 996, OK},
	} {
		var account *jetstream.AccountInfo
		if tc.accountLimit != unreadable {
			account = new(jetstream.AccountInfo)
			account.Limits.MaxConsumers = tc.accountLimit
		}
		var events, leases jetstream.StreamInfo
		leases.Config.MaxConsumers, leases.State.Consumers = tc.ownLimit, tc.inUse
		var c Checks
		c.consumers(tc.version, account, &events, &leases)
		if len(c.List) != 1 || c.List[0].Result != tc.want {
			t.Errorf("%s: got %+v, want %s", name, c, tc.want)
		}
	}
}
