package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/ports/groups"
	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/report/source"
)

const (
	stateDeleted = "deleted"
	// stateSettled is a Ready group that is at its target, with every member joined.
	stateSettled = "Settled"
)

// waiter is one run of wait.
type waiter struct {
	*cli
	kind report.Kind
	// query chooses the items, and where those of them that have arrived. It is
	// nil when they should all be gone.
	query report.Query
	where map[string][]string

	// arrived are the items once all have. Until then, obstacle says why not.
	arrived  report.Listing
	obstacle string
}

func (c *cli) wait() *cobra.Command {
	w := &waiter{cli: c}
	cmd := &cobra.Command{
		Use:     "wait KIND [NAME] --for STATE",
		Short:   "Block until a node is healthy, a group Ready, a check InSync",
		GroupID: groupLook,
		Long: `Wait until every item that goes by NAME, or that -l or --all chooses, is in a
state: a node's verdict, a group's or an instance's status, a health check's state,
a cluster's health, or "deleted". An item that does not exist yet is waited for.
A stale one is unknown. A group is "Settled" when it is Ready, at its target, and
all its machines have joined. Exit with 1 if the time runs out.`,
		Example: `  rollcall wait node web-3 --for healthy --timeout 5m
  rollcall wait group workers --for Ready --timeout 30m
  rollcall wait healthcheck shop/web --for InSync    # by its Service, or by its name
  rollcall wait nodes -l pool=gpu --for healthy`,
		ValidArgsFunction: c.completeKindAndName(func() []string { return []string{"node", "group", "healthcheck", "instance", "cluster"} }),
	}
	flags := cmd.Flags()
	goal := flags.String("for", "", "the `state` to wait for")
	timeout := flags.Duration("timeout", 5*time.Minute, "how long to wait; 0 looks once")
	flags.StringVarP(&w.query.Selector, "selector", "l", "", "wait for the nodes or instances whose labels match this `selector`")
	all := flags.Bool("all", false, "wait for every item of the kind")
	output := outputFlag(cmd)
	from := c.sourceFlags(cmd)
	_ = cmd.RegisterFlagCompletionFunc("for", completeGoal) // the flag is new

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if w.kind, w.query.Name, err = kindAndName(args); err != nil {
			return err
		}
		switch {
		case w.kind.Outside:
			return report.NoKind(w.kind.Plural, nil)
		case w.query.Name == "" && w.query.Selector == "" && !*all:
			return fmt.Errorf("name the %s to wait for, or pass -l or --all", w.kind.Singular)
		case *timeout < 0:
			return errors.New("--timeout is negative")
		}
		if w.where, err = parseGoal(w.kind, *goal); err != nil {
			return err
		}
		if err := w.kind.Check(w.query); err != nil {
			return err
		}
		from.wait = *timeout > 0 && from.at.IsZero()
		if from.wait && flags.Changed("timeout") {
			from.timeout = *timeout
		}
		if err := w.run(cmd.Context(), from, *timeout); err != nil {
			return err
		}
		return w.print(output.value, *goal)
	}
	return cmd
}

// goals returns the states that an item of a kind can be waited for.
func goals(kind report.Kind) []string {
	filter, _ := kind.Goal()
	states := slices.Clone(filter.Values)
	if kind.Event == events.KindNode {
		states = append(states, "Ready")
	}
	if kind.Event == events.KindGroup {
		states = append(states, stateSettled)
	}
	return append(states, stateDeleted)
}

// parseGoal also takes kubectl's condition=Ready and delete.
func parseGoal(kind report.Kind, goal string) (map[string][]string, error) {
	filter, _ := kind.Goal()
	goal = strings.TrimPrefix(strings.TrimPrefix(goal, "condition="), filter.Name+"=")
	switch goal {
	case "":
		return nil, fmt.Errorf("say what to wait for with --for: %s", strings.Join(goals(kind), ", "))
	case "delete":
		goal = stateDeleted
	}
	switch state, err := (report.Filter{Name: "state of " + kind.Plural, Values: goals(kind)}).Parse(goal); {
	case err != nil:
		return nil, fmt.Errorf("--for: %w", err)
	case state == stateDeleted:
		return nil, nil
	case state == stateSettled:
		return map[string][]string{filter.Name: {string(events.GroupReady)}, "reason": {groups.ReasonCurrent, groups.ReasonPartlyKnown}}, nil
	case state == "Ready" && kind.Event == events.KindNode:
		return map[string][]string{"ready": {string(events.StatusTrue)}}, nil
	default:
		return map[string][]string{filter.Name: {state}}, nil
	}
}

func completeGoal(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	kind, _, err := kindAndName(args)
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return goals(kind), cobra.ShellCompDirectiveNoFileComp
}

func (w *waiter) run(ctx context.Context, from *sourceFlags, timeout time.Duration) error {
	src, err := w.open(ctx, from)
	if err != nil {
		return err
	}
	defer src.Close()
	w.query.Clusters = w.cfg.Scope.Clusters

	// The first look is not under the timeout, so that a short one still gets an answer.
	deadline := time.Now().Add(timeout)
	state, err := w.read(ctx, src, source.NeedFor(w.kind, w.query.Name, w.query.Clusters))
	if err != nil {
		return err
	}
	if done, err := w.look(state); done || err != nil {
		return err
	}
	if timeout == 0 || !src.Moves() {
		return no("%s", w.obstacle)
	}

	waiting, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	told := ""
	err = src.Watch(waiting, source.NeedFor(w.kind, "", w.query.Clusters), func(state *report.State) (bool, error) {
		done, err := w.look(state)
		if !done && err == nil && w.obstacle != told {
			told = w.obstacle
			w.notef("Waiting: %s", told)
		}
		return done, err
	})
	if err != nil && ctx.Err() == nil && waiting.Err() != nil {
		return no("timed out after %s: %s", timeout, w.obstacle)
	}
	return err
}

// look reports whether the wait is over.
func (w *waiter) look(state *report.State) (bool, error) {
	all, err := state.Select(w.kind, w.query)
	if err != nil {
		return false, err
	}
	behind := all.Items
	if w.where != nil {
		query := w.query
		query.Where = w.where
		if w.arrived, err = state.Select(w.kind, query); err != nil {
			return false, err
		}
		arrived := map[[2]string]bool{}
		for _, item := range w.arrived.Items {
			arrived[item.Metadata().Identity()] = true
		}
		behind = slices.DeleteFunc(behind, func(item report.Item) bool { return arrived[item.Metadata().Identity()] })
	}
	switch {
	case len(behind) > 0:
		w.obstacle = state.Brief(w.kind, behind[0])
		if len(behind) > 1 {
			w.obstacle += fmt.Sprintf(", and %d more", len(behind)-1)
		}
	case !state.Horizon.IsZero() && (w.where == nil || w.query.Name == ""):
		w.obstacle = "history no longer reaches back that far, so " + w.kind.Plural + " may be missing"
	case w.where == nil || len(w.arrived.Items) > 0:
		return true, nil
	case w.query.Name != "":
		w.obstacle = state.NotFound(w.kind, w.query.Name, w.query.Clusters...).Error()
	default:
		w.obstacle = "no " + w.kind.Singular + " matches"
	}
	return false, nil
}

func (w *waiter) print(format, goal string) error {
	p := w.printer()
	if printEncoded(p, format, listOf(w.arrived.Items)) {
		return p.Err()
	}
	for _, item := range w.arrived.Items {
		if meta := item.Metadata(); format == formatName {
			p.Linef("%s", meta.Name)
		} else {
			p.Linef("%s %s in %s: %s", w.kind.Singular, meta.Name, meta.Cluster, goal)
		}
	}
	return p.Err()
}
