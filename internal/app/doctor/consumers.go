package doctor

import (
	"fmt"
	"slices"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// consumersPerSpoke is what the chart's four pods take on the stream of events. On the
	// lease bucket they take half as many, unless the hub works on their cluster too.
	consumersPerSpoke = 8
	// defaultMaxConsumers is a stream's limit from NATS 2.15 on, where nothing sets another.
	defaultMaxConsumers = 1000
)

// consumers checks that the fuller of the two streams that every process reads has
// room for more readers. account is nil if it may not be read.
func (c *Checks) consumers(version string, account *jetstream.AccountInfo, events, leases *jetstream.StreamInfo) {
	const name = "consumers"
	used := max(events.State.Consumers, leases.State.Consumers)
	limit, assumed := consumerLimit(version, account, events, leases)
	switch {
	case limit == 0 && account == nil:
		c.Add(name, OK, "", "%d on a stream; only the hub's NATS user may read their limit", used)
		return
	case limit == 0:
		c.Add(name, OK, "", "%d on a stream, with no limit", used)
		return
	}

	result, fix := OK, "Set max_consumers in the account's jetstream block, as deploy/nats/server.conf does. "+
		"At the limit, no process can start and no command can read."
	switch {
	case assumed && used > limit: // so the server's default was raised, which no client can see
		c.Add(name, Warning, fix, "%d on a stream, and only the server knows their limit", used)
		return
	case limit-used < consumersPerSpoke:
		result = Failed
	case 5*used >= 4*limit:
		result = Warning
	default:
		fix = ""
	}
	whose := "allowed"
	if assumed {
		whose = "that NATS allows by default"
	}
	c.Add(name, result, fix, "%d on a stream, of the %d %s; a spoke takes %d", used, limit, whose, consumersPerSpoke)
}

// consumerLimit returns the lowest limit on the streams, or 0 if none is known.
func consumerLimit(version string, account *jetstream.AccountInfo, streams ...*jetstream.StreamInfo) (limit int, assumed bool) {
	var limits []int
	for _, info := range streams {
		limits = append(limits, info.Config.MaxConsumers)
	}
	if account != nil {
		// Every reader's consumer has one replica, which decides its tier.
		limits = append(limits, account.Limits.MaxConsumers, account.Tiers["R1"].Limits.MaxConsumers)
	}
	limits = slices.DeleteFunc(limits, func(n int) bool { return n <= 0 })
	if len(limits) > 0 {
		return slices.Min(limits), false
	}
	release := make([]int, 2)
	_, _ = fmt.Sscanf(version, "%d.%d", &release[0], &release[1]) // connecting has checked it
	if account != nil && slices.Compare(release, []int{2, 15}) >= 0 {
		return defaultMaxConsumers, true
	}
	return 0, false
}
