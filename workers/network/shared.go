package network

import (
	"github.com/rollcall/rollcall/internal/ports/beacons"
)

// sharedChecks are how some nodes fare with the things that they all try.
type sharedChecks struct{ service, api, dns sharedCheck }

func gatherShared(nodes []*node) *sharedChecks {
	s := &sharedChecks{
		service: gather(nodes, func(n *node) beacons.Check { return n.report.Service }),
		api:     gather(nodes, func(n *node) beacons.Check { return n.report.APIServer }),
		dns:     gather(nodes, func(n *node) beacons.Check { return n.report.DNS }),
	}
	if len(s.service.checks) == 0 {
		s.service = s.api // the beacons have no Service
	}
	return s
}

// ownFault returns the fault of a node that fails where the others pass, or zero.
// cluster is the number of nodes, to any of which bad luck could have come.
func (s *sharedChecks) ownFault(n *node, cluster int) conclusion {
	switch {
	case s.service.blames(n, cluster):
		return serviceRulesBroken
	case s.dns.blames(n, cluster) && (!s.service.misses(n) || s.service.down()): // DNS is behind a Service too
		return nodeDNSFailing
	}
	return conclusion{}
}

// sharedCheck is how the nodes fare with one of them: the beacons' Service, the
// API server's, or DNS.
type sharedCheck struct {
	// checks holds each node's, if it says anything.
	checks map[*node]beacons.Check
	// missing counts the nodes whose last try failed, and failing those where several did.
	missing, failing int
	// tries and failures count the nodes' tries by age, the latest first.
	tries, failures [beacons.Window]int
}

func gather(nodes []*node, of func(*node) beacons.Check) sharedCheck {
	s := sharedCheck{checks: make(map[*node]beacons.Check, len(nodes))}
	for _, n := range nodes {
		c := of(n)
		if !tells(c) {
			continue
		}
		s.checks[n] = c
		for age := range min(c.Tries, beacons.Window) {
			s.tries[age]++
			s.failures[age] += int(c.Failures >> age & 1)
		}
		if c.FailedInARow() > 0 {
			s.missing++
		}
		if c.FailedInARow() >= failAfter {
			s.failing++
		}
	}
	return s
}

func (s *sharedCheck) misses(n *node) bool { return s.checks[n].FailedInARow() > 0 }
func (s *sharedCheck) fails(n *node) bool  { return s.checks[n].FailedInARow() >= failAfter }

// works reports whether most nodes pass.
func (s *sharedCheck) works() bool { return 2*s.missing < len(s.checks) }

// down reports whether next to no node passes, and most have failed for a while.
func (s *sharedCheck) down() bool {
	return nearlyAll(s.missing, len(s.checks)) && 2*s.failing > len(s.checks)
}

// blames reports whether a node fails for longer than the other nodes' luck in the
// same rounds explains. While one of two DNS pods is dead, half of all queries fail,
// and some node will lose ten in a row.
func (s *sharedCheck) blames(n *node, cluster int) bool {
	run := s.checks[n].FailedInARow()
	if run < failAfter || s.missing == len(s.checks) {
		return false
	}
	rate := ratio(sum(s.failures[:run])-run, sum(s.tries[:run])-run)
	return beyondChance(run, rate, cluster)
}

// lossy reports whether a fifth of the tries fail, apart from those of nodes that
// fail throughout.
func (s *sharedCheck) lossy() bool {
	tries, failures := sum(s.tries[:]), sum(s.failures[:])
	for _, c := range s.checks {
		if c.FailedInARow() >= aloneAfter {
			tries, failures = tries-c.Tries, failures-c.Failed()
		}
	}
	return ratio(failures, tries) >= 0.2
}

func sum(numbers []int) int {
	total := 0
	for _, n := range numbers {
		total += n
	}
	return total
}
