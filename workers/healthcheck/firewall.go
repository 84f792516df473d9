package healthcheck

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall/rollcall/events"
)

// proberRanges are where Google's IPv4 probes of passthrough load balancers come from.
var proberRanges = []netip.Prefix{
	netip.MustParsePrefix("130.211.0.0/22"), netip.MustParsePrefix("35.191.0.0/16"),
	netip.MustParsePrefix("209.85.152.0/22"), netip.MustParsePrefix("209.85.204.0/22"),
}

// opening is a way in that probes need.
type opening struct {
	// rule is the controller's name for it. sibling names another of its rules
	// for the same nodes.
	rule, sibling string
	// ipv6 is the probers' range, if they use IPv6.
	ipv6 netip.Prefix
	// addresses are the load balancers', to which probes are sent.
	addresses []netip.Addr
}

// sources returns where the probes come from. Configured ranges replace
// Google's usual ones of the same family.
func (o opening) sources(configured []netip.Prefix) []netip.Prefix {
	ranges := slices.DeleteFunc(slices.Clone(configured), func(p netip.Prefix) bool { return p.Addr().Is6() != o.ipv6.IsValid() })
	switch {
	case len(ranges) > 0:
		return ranges
	case o.ipv6.IsValid():
		return []netip.Prefix{o.ipv6}
	default:
		return proberRanges
	}
}

// firewalls are a project's rules.
type firewalls struct {
	project string
	// rules are in the order in which they are tried.
	rules  []*Rule
	byName map[string]*Rule
	// node is one of the cluster's machines, if it was needed and could be read.
	node Target
	err  error
}

func listFirewalls(ctx context.Context, cloud Cloud, project string, d demand) firewalls {
	if len(d.openings) == 0 {
		return firewalls{project: project}
	}
	rules, err := cloud.Firewalls(ctx, project)
	f := newFirewalls(project, rules)
	f.err = err

	// The controller's own rules mostly show the nodes' network and tags.
	needsNode := slices.ContainsFunc(f.rules, func(r *Rule) bool { return r.Deny && !r.Disabled && r.targeted() }) ||
		slices.ContainsFunc(d.openings, func(o opening) bool { return f.byName[o.rule] == nil && f.byName[o.sibling] == nil })
	if err == nil && needsNode && d.node.Name != "" {
		// Failing this, the audit goes by the rules alone.
		f.node, _ = cloud.Target(ctx, d.node.Account, d.node.Zone, d.node.Name)
	}
	return f
}

func newFirewalls(project string, rules []Rule) firewalls {
	f := firewalls{project: project, byName: map[string]*Rule{}}
	for i := range rules {
		f.rules = append(f.rules, &rules[i])
		f.byName[rules[i].Name] = &rules[i]
	}
	// At one priority, a deny wins.
	rank := func(r *Rule) int {
		if r.Deny {
			return 2 * r.Priority
		}
		return 2*r.Priority + 1
	}
	slices.SortFunc(f.rules, func(a, b *Rule) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Name, b.Name)) })
	return f
}

// openingsOf merges the openings of the Services that share a check.
func openingsOf(claims []dated) []opening {
	var merged []opening
	for _, c := range claims {
		for _, o := range c.balancer.firewalls {
			i := slices.IndexFunc(merged, func(m opening) bool { return m.rule == o.rule })
			if i >= 0 {
				merged[i].addresses = append(merged[i].addresses, o.addresses...)
			} else if len(merged) < maxListed {
				o.addresses = slices.Clone(o.addresses)
				merged = append(merged, o)
			}
		}
	}
	return merged
}

// uncheckedFirewalls names the rules that are expected.
func (d *decision) uncheckedFirewalls(claims []dated) {
	for _, o := range openingsOf(claims) {
		d.result.Firewalls = append(d.result.Firewalls, events.FirewallAudit{Name: o.rule, Reason: firewallUnknown})
	}
}

func (d *decision) auditFirewalls(e evidence, port int, built []dated) {
	f := e.listing.firewalls
	if f.err != nil {
		d.partly("firewall rules", f.err)
		return
	}
	d.result.Firewalls = nil
	for _, o := range openingsOf(built) {
		audit := f.audit(o, port, o.sources(e.config.ProberRanges))
		d.result.Firewalls = append(d.result.Firewalls, audit)
		if audit.Reason == firewallOpen || audit.Reason == firewallUnknown {
			continue
		}
		d.find(events.Finding{Reason: audit.Reason, Severity: events.SeverityCritical, Message: audit.Message + " Run: " + audit.Fix})
		if d.result.Reason == reasonUpToDate {
			d.result.Reason, d.result.Message = audit.Reason, audit.Message
		}
	}
}

// audit works out whether probes get through, by whichever rule, and if they
// do not, what is wrong with the controller's.
func (f firewalls) audit(o opening, port int, sources []netip.Prefix) events.FirewallAudit {
	own, nodes := f.byName[o.rule], f.nodes(o)
	result := func(reason, fix, format string, args ...any) events.FirewallAudit {
		return events.FirewallAudit{Name: o.rule, Reason: reason, Message: fmt.Sprintf(format, args...), Fix: fix}
	}
	if host := strings.Split(nodes.Network, "/"); own == nil && len(host) > 1 && host[1] != f.project && !f.covers(nodes.Network) {
		return result(firewallUnknown, "", "The nodes' network belongs to project %s; set --gce-network-project to audit its rules.", host[1])
	}

	var matching []*Rule
	for _, r := range f.rules {
		// The cloud controller puts one Service's address on a shared rule, to no known effect.
		if !r.Disabled && r.matchesPort(port) && r.appliesTo(nodes) && (r == own || r.matchesAddresses(o.addresses)) {
			matching = append(matching, r)
		}
	}
	allow, deny, blocked := admit(matching, sources)
	if len(blocked) == 0 {
		return result(firewallOpen, "", "The rule %s admits Google's probers to port %d.", allow.Name, port)
	}

	fix := mending{project: f.project, name: o.rule, own: own, nodes: nodes, port: port, sources: sources, deny: deny}.command()
	switch {
	case own == nil || own.Deny:
		var blanks string
		if nodes.Network == "" || len(nodes.Tags) == 0 {
			blanks = " The nodes' network or tags are not known, so fill in the command's words in capitals."
		}
		return result(firewallMissing, fix, "No firewall rule admits Google's probers to port %d: project %s has no allow rule %s.%s", port, f.project, o.rule, blanks)
	case own.Disabled:
		return result(firewallDisabled, fix, "The firewall rule %s, which admits Google's probers, is disabled.", o.rule)
	case !own.matchesPort(port):
		return result(firewallWrongPort, fix, "The firewall rule %s allows %.200s, but Google's probers need tcp:%d.", o.rule, strings.Join(own.Traffic, ","), port)
	case len(own.lacks(sources)) > 0 || deny == nil:
		return result(firewallWrongRanges, fix, "The firewall rule %s does not admit Google's probers from %s.", o.rule, joinRanges(blocked))
	default:
		return result(firewallShadowed, fix, "The deny rule %s (priority %d) comes before %s (priority %d), and blocks Google's probers from %s.",
			deny.Name, deny.Priority, o.rule, own.Priority, joinRanges(blocked))
	}
}

// admit returns a rule that lets some of the sources in, the earliest that
// keeps any out, and the sources that do not get through.
func admit(rules []*Rule, sources []netip.Prefix) (allow, deny *Rule, blocked []netip.Prefix) {
	for _, source := range sources {
		rule := decisive(rules, source)
		if rule != nil && !rule.Deny {
			allow = cmp.Or(allow, rule)
			continue
		}
		blocked = append(blocked, source)
		if rule != nil && (deny == nil || rule.Priority < deny.Priority) {
			deny = rule // a fix must come before them all
		}
	}
	return allow, deny, blocked
}

// covers reports whether any rule is for a network. Links name a project by
// its id, and the flags may by its number.
func (f firewalls) covers(network string) bool {
	return slices.ContainsFunc(f.rules, func(r *Rule) bool { return r.Network == network })
}

// nodes returns what is known of the machines behind an opening.
func (f firewalls) nodes(o opening) Target {
	nodes := f.node
	if rule := cmp.Or(f.byName[o.rule], f.byName[o.sibling]); rule != nil {
		return Target{rule.Network, slices.Concat(rule.Tags, nodes.Tags), slices.Concat(rule.ServiceAccounts, nodes.ServiceAccounts)}
	}
	if nodes.Network == "" && len(f.rules) > 0 && !slices.ContainsFunc(f.rules, func(r *Rule) bool { return r.Network != f.rules[0].Network }) {
		nodes.Network = f.rules[0].Network
	}
	return nodes
}

// decisive returns the rule that decides on traffic from a range. Where parts
// of the range fare differently, it is that of a part which is refused. Nil
// means the network's implied deny.
func decisive(rules []*Rule, source netip.Prefix) *Rule {
	for i, r := range rules {
		if slices.ContainsFunc(r.Sources, func(p netip.Prefix) bool { return p.Bits() <= source.Bits() && p.Contains(source.Addr()) }) {
			return r
		}
		if slices.ContainsFunc(r.Sources, source.Overlaps) {
			low, high := halves(source)
			if rule := decisive(rules[i:], low); rule == nil || rule.Deny {
				return rule
			}
			return decisive(rules[i:], high)
		}
	}
	return nil
}

func halves(p netip.Prefix) (low, high netip.Prefix) {
	base := p.Masked().Addr()
	bytes := base.AsSlice()
	bytes[p.Bits()/8] |= 0x80 >> (p.Bits() % 8)
	upper, _ := netip.AddrFromSlice(bytes)
	return netip.PrefixFrom(base, p.Bits()+1), netip.PrefixFrom(upper, p.Bits()+1)
}

// lacks returns the ranges that an allow rule does not wholly match.
func (r *Rule) lacks(sources []netip.Prefix) []netip.Prefix {
	return slices.DeleteFunc(slices.Clone(sources), func(p netip.Prefix) bool { return decisive([]*Rule{r}, p) != nil })
}

func (r *Rule) targeted() bool { return len(r.Tags)+len(r.ServiceAccounts) > 0 }

func (r *Rule) appliesTo(nodes Target) bool {
	shares := func(a, b []string) bool {
		return slices.ContainsFunc(a, func(s string) bool { return slices.Contains(b, s) })
	}
	return r.Network == nodes.Network && (!r.targeted() || shares(r.Tags, nodes.Tags) || shares(r.ServiceAccounts, nodes.ServiceAccounts))
}

func (r *Rule) matchesPort(port int) bool {
	return slices.ContainsFunc(r.Traffic, func(traffic string) bool {
		protocol, ports, limited := strings.Cut(traffic, ":")
		if protocol != "tcp" && protocol != "6" && protocol != "all" {
			return false
		}
		from, to, _ := strings.Cut(ports, "-")
		low, _ := strconv.Atoi(from)
		high, _ := strconv.Atoi(cmp.Or(to, from))
		return !limited || low <= port && port <= high
	})
}

// matchesAddresses errs towards a fault: a deny counts if it covers any of the
// addresses, and an allow only if it covers all.
func (r *Rule) matchesAddresses(addresses []netip.Addr) bool {
	covered := func(addr netip.Addr) bool {
		return slices.ContainsFunc(r.Destinations, func(p netip.Prefix) bool { return p.Contains(addr) })
	}
	switch {
	case len(r.Destinations) == 0:
		return true
	case r.Deny:
		return slices.ContainsFunc(addresses, covered)
	default:
		return len(addresses) > 0 && !slices.ContainsFunc(addresses, func(addr netip.Addr) bool { return !covered(addr) })
	}
}

func joinRanges(ranges []netip.Prefix) string {
	texts := make([]string, len(ranges))
	for i, p := range ranges {
		texts[i] = p.String()
	}
	return strings.Join(texts, ",")
}
