package report

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/ports/checks"
	"github.com/rollcall/rollcall/internal/report/balancers"
	"github.com/rollcall/rollcall/internal/text"
	"github.com/rollcall/rollcall/workers"
)

// cloudVerdicts is what a cloud thinks of a load balancer's backends.
type cloudVerdicts struct {
	// cloud is Google or AWS, or empty if none was asked.
	cloud string
	// hint says where to look if it calls a node unhealthy that answers rollcall.
	hint string
	// byMachine holds healthy, unhealthy, or another of the cloud's states.
	byMachine map[string]events.Verdict
	// complaint is a sentence on unhealthy backends that are not nodes.
	complaint string
}

// note keeps the worst of several verdicts on a machine.
func (v *cloudVerdicts) note(machine string, verdict events.Verdict) {
	if old := v.byMachine[machine]; old == "" || old == events.VerdictHealthy {
		v.byMachine[machine] = verdict
	}
}

// askGoogle has the healthcheck worker call getHealth.
func (c *scope) askGoogle(ctx context.Context, e *Explanation, service string) cloudVerdicts {
	verdicts := cloudVerdicts{
		cloud: "Google", byMachine: map[string]events.Verdict{},
		hint: "Google sends its probes to the load balancer's address, so look at firewall policies, " +
			"and at whether the node's network plugin and guest agent accept that address",
	}
	var all []checks.BalancerHealth
	if err := c.ask(ctx, roleHealthCheck, workers.Key{Kind: events.KindService, Name: service}, struct{}{}, &all); err != nil {
		e.Notes = append(e.Notes, fmt.Sprintf("What Google thinks of the backends: %v.", err))
		return cloudVerdicts{}
	}
	if len(all) == 0 {
		e.Notes = append(e.Notes, "What Google thinks of the backends: no target pool or backend service was found for this Service.")
		return cloudVerdicts{}
	}
	s := e.section("Google's verdicts")
	s.Table = newTable("LOAD BALANCER", "HEALTHY", "UNHEALTHY")
	for _, b := range all {
		s.Table.add(textCell(b.ID), number(len(b.Healthy)), number(len(b.Unhealthy)))
		if b.Skipped > 0 {
			s.notef("%s of %s were not asked about: each costs a call.", text.Count(b.Skipped, "backend"), b.ID)
		}
		if b.Error != "" {
			e.Notes = append(e.Notes, fmt.Sprintf("What Google thinks of some backends of %s: %s", b.ID, text.Sentence(b.Error)))
		}
		if b.Own { // its verdicts may be on pods, and on any port
			if len(b.Unhealthy) > 0 {
				verdicts.complaint = fmt.Sprintf("Google calls %s of %s unhealthy. See that they answer its health check, "+
					"and that a firewall rule admits Google's probers.", text.Count(len(b.Unhealthy), "backend"), b.ID)
			}
			continue
		}
		for _, machine := range b.Healthy {
			verdicts.note(machine, events.VerdictHealthy)
		}
		for _, machine := range b.Unhealthy {
			verdicts.note(machine, events.VerdictUnhealthy)
		}
	}
	return verdicts
}

// askAWS shows the target groups beside what is expected, and has the balancer
// worker ask for their targets' health.
func (c *scope) askAWS(ctx context.Context, e *Explanation, plan balancers.Plan, stored Balancer) cloudVerdicts {
	if len(stored.TargetGroups) == 0 {
		e.Notes = append(e.Notes, "The real target groups: "+cmp.Or(stored.CloudNote, "they show with --cloud aws, for a Service that has an address."))
		return cloudVerdicts{}
	}
	verdicts := cloudVerdicts{
		cloud: "AWS", byMachine: map[string]events.Verdict{},
		hint: "See that the security groups and network ACLs admit the load balancer to that port, " +
			"and whether the target group has PROXY protocol on",
	}
	var all []checks.GroupHealth
	if err := c.ask(ctx, roleBalancer, workers.Key{Kind: events.KindBalancer, Name: stored.Name}, struct{}{}, &all); err != nil {
		e.Notes = append(e.Notes, fmt.Sprintf("What AWS thinks of the targets: %v.", err))
	}
	targets := map[string][]checks.TargetHealth{}
	for _, health := range all {
		targets[health.Name] = health.Targets
		if health.Error != "" {
			e.Notes = append(e.Notes, fmt.Sprintf("What AWS thinks of the targets of %s: %s", health.Name, text.Sentence(health.Error)))
		}
	}

	s := e.section("Target groups")
	s.Table = newTable("NAME", "TYPE", "CHECK", "EXPECTED", "TARGETS")
	for _, group := range stored.TargetGroups {
		check, expected := textCell(balancers.Describe(group.Check)), Cell{}
		if want, ok := plan.CheckOf(group); ok {
			expected = textCell(balancers.Describe(want.CheckValues))
		}
		for _, field := range group.Diff {
			check.Tone = ToneWarning
			s.notef("%s: %s is %s, not %s.", group.Name, field.Field, field.Current, field.Wanted)
		}
		s.Table.add(textCell(group.Name), textCell(group.TargetType), check, expected, countTargets(targets[group.Name]))
		for _, target := range targets[group.Name] {
			verdicts.note(target.ID, events.Verdict(target.State))
			switch {
			case target.State == "unhealthy" && group.TargetType == "ip":
				verdicts.complaint = fmt.Sprintf("AWS calls the pod at %s unhealthy in %s. %s.", target.ID, group.Name, verdicts.hint)
			case target.Reason == "Target.NotInUse":
				verdicts.complaint = fmt.Sprintf("AWS sends nothing to %s: its zone is not enabled on the load balancer, or no listener uses %s.",
					target.ID, group.Name)
			}
		}
	}
	return verdicts
}

// countTargets counts targets by state and reason.
func countTargets(targets []checks.TargetHealth) Cell {
	counts := map[string]int{}
	for _, target := range targets {
		state := target.State
		if target.Reason != "" {
			state += " (" + target.Reason + ")"
		}
		counts[state]++
	}
	var parts []string
	for _, state := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprint(counts[state], " ", state))
	}
	return textCell(strings.Join(parts, ", "))
}
