package report

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/text"
	"github.com/rollcall/rollcall/workers"
)

// explainHealthCheck shows how a check differs from what is wanted, and what stands
// between it and its repair.
func (c *scope) explainHealthCheck(_ context.Context, e *Explanation) {
	h := e.Item.(HealthCheck)
	e.about = append(e.about, c.ref(events.KindWrite, roleHealthCheck+"/"+h.ID))

	if len(h.Diff) > 0 {
		t := newTable("FIELD", "NOW", "WANTED")
		for _, d := range h.Diff {
			t.add(textCell(d.Field), Cell{Text: cmp.Or(d.Current, "none"), Tone: ToneWarning}, textCell(cmp.Or(d.Wanted, "none")))
		}
		e.section("Differences").Table = t
	}

	s := e.section("Health check")
	s.field("State", lastKnown(h.State, h.LastState))
	s.field("Reason", textCell(h.Reason))
	s.field("Message", textCell(h.Message))
	s.field("Owner", textCell(h.Owner))
	s.field("Project", textCell(h.Project))
	s.field("Scope", textCell(h.Scope))
	s.field("Services", shortList(h.Services, 10))
	s.field("Used by", list(h.UsedBy))
	if w := h.Wanted; w != nil {
		s.field("Should probe", textCell(strings.TrimSpace(w.Type+textIf(w.Port > 0, fmt.Sprint(" port ", w.Port))+" "+w.RequestPath)))
	}
	for _, rule := range h.Firewalls {
		s.field("Firewall", textf("%s: %s", rule.Name, cmp.Or(rule.Message, rule.Reason)))
		if rule.Fix != "" {
			e.Next = append(e.Next, rule.Fix)
		}
	}

	if h.Pending != nil && h.Stale == nil {
		c.explainRepair(e, h.Pending)
	}
	if len(h.Services) > 0 {
		e.Next = append(e.Next, command(c.Name, "explain", "service", h.Services[0]))
	}
}

// explainRepair adds to the cause all that holds up a pending write.
func (c *scope) explainRepair(e *Explanation, pending *events.PendingWrite) {
	e.Next = append(e.Next, command(c.Name, "plan"))
	var holds []string
	if record := c.View.Paused(c.Name, roleHealthCheck); record != nil {
		pause := valueOf(workers.Decode[events.Pause](record))
		holds = append(holds, fmt.Sprintf("outside writes%s were paused %s ago%s%s",
			textIf(record.Cluster == events.Fleet, " in all clusters"), text.Age(c.Now.Sub(record.Time())),
			textIf(pause.By != "", " by "+pause.By), textIf(pause.Reason != "", " ("+pause.Reason+")")))
		e.Next = append(e.Next, resumeCommand(record.Ref))
	}
	if pending.Needs != "" {
		holds = append(holds, "its worker runs without "+pending.Needs)
	}
	if pending.AfterGrace {
		holds = append(holds, "it waits until the fault has outlasted --grace")
	}
	repair := "rollcall is about to " + pending.Action + " it."
	if len(holds) > 0 {
		repair = "rollcall would " + pending.Action + " it, but " + strings.Join(holds, ", and ") + "."
	}
	e.outlook = " " + repair
}

// resumeCommand returns the command that lifts a pause.
func resumeCommand(pause events.Ref) string {
	args := []string{"resume"}
	if pause.Name != events.Self {
		args = append(args, "--role", pause.Name)
	}
	return command(textIf(pause.Cluster != events.Fleet, pause.Cluster), args...)
}

// explainFinding shows a finding with those that it stands for.
func (c *scope) explainFinding(_ context.Context, e *Explanation) {
	f := e.Item.(Finding)
	s := e.section("Finding")
	s.field("Severity", f.SeverityCell())
	s.field("Reason", textCell(f.Reason))
	s.field("About", textCell(f.Object()))
	s.field("For", age(f.Since))
	s.field("Incident", textCell(f.Incident))
	s.field("Merged into", textCell(f.MergedInto))
	s.field("Silenced by", textCell(f.SilencedBy))
	e.also = func(other Finding) bool { return other.MergedInto == f.ID }
}
