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
	if len(s.service.nodes) == 0 {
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
	// of picks the check from a node's report.
	of func(*node) beacons.Check
	// nodes are those whose check says anything.
	nodes []*node
	// missing counts the nodes whose last try failed, and failing those where several did.
	missing, failing int
	// tries and failures count the nodes' tries by age, the latest first.
	tries, failures [beacons.Window]int
}

func gather(nodes []*node, of func(*node) beacons.Check) sharedCheck {
	s := sharedCheck{of: of, nodes: make([]*node, 0, len(nodes))}
	for _, n := range nodes {
		c := of(n)
		if !tells(c) {
			continue
		}
		s.nodes = append(s.nodes, n)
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

// run returns how many of a node's latest tries are known to have failed.
func (s *sharedCheck) run(n *node) int {
	if !n.credible() || !tells(s.of(n)) {
		return 0
	}
	return s.of(n).FailedInARow()
}

func (s *sharedCheck) misses(n *node) bool { return s.run(n) > 0 }
func (s *sharedCheck) fails(n *node) bool  { return s.run(n) >= failAfter }

// works reports whether most nodes pass.
func (s *sharedCheck) works() bool { return 2*s.missing < len(s.nodes) }

// down reports whether next to no node passes, and most have failed for a while.
func (s *sharedCheck) down() bool {
	return nearlyAll(s.missing, len(s.nodes)) && 2*s.failing > len(s.nodes)
}

// blames reports whether a node fails for longer than the other nodes' luck in the
// same rounds explains. While one of two DNS pods is dead, half of all queries fail,
// and some node will lose ten in a row.
func (s *sharedCheck) blames(n *node, cluster int) bool {
	run := s.run(n)
	if run < failAfter || s.missing == len(s.nodes) {
		return false
	}
	rate := ratio(sum(s.failures[:run])-run, sum(s.tries[:run])-run)
	return beyondChance(run, rate, cluster)
}

// lossy reports whether a fifth of the tries fail, apart from those of nodes that
// fail throughout.
func (s *sharedCheck) lossy() bool {
	tries, failures := sum(s.tries[:]), sum(s.failures[:])
	for _, n := range s.nodes {
		if c := s.of(n); c.FailedInARow() >= aloneAfter {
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
