package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/app"
	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/report/source"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/text"
)

// pauseSource is the source of the events that set and lift pauses.
const pauseSource = "rollcall/pause"

func (c *cli) pause() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "pause",
		Short:   "Stop writes to clouds and clusters",
		GroupID: groupOperate,
		Long: `Stop outside writes: everywhere, or of one cluster or role. Watching, probing and
findings go on. A write that is already under way is finished.`,
		Example: `  rollcall pause --reason "moving load balancers"
  rollcall pause --cluster prod --role healthcheck`,
	}
	return c.pauseCommand(cmd, func(ctx context.Context, src *source.Source, state *report.State, refs []events.Ref, reason string) error {
		// A pause for a mistyped name would let the writes through.
		if err := absentCluster(ctx, src, slices.DeleteFunc(slices.Clone(c.cfg.Scope.Clusters), state.HasCluster)); err != nil {
			return err
		}
		if role := refs[0].Name; role != events.Self {
			if err := checkRole(role, state); err != nil {
				return err
			}
		}
		for _, ref := range refs {
			if err := putPause(ctx, src, ref, reason); err != nil {
				return err
			}
			c.notef("Paused %s.", paused(ref))
		}
		return nil
	})
}

func (c *cli) resume() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "resume",
		Short:   "Let writes go on after a pause",
		GroupID: groupOperate,
		Long: `Lift every pause within the given clusters and role, or all pauses. Exit with 1 if
a wider pause still holds there. rollcall plan shows what will then be written.`,
		Example: `  rollcall resume
  rollcall resume --cluster prod --role healthcheck`,
	}
	return c.pauseCommand(cmd, func(ctx context.Context, src *source.Source, state *report.State, refs []events.Ref, reason string) error {
		var lifted int
		var wider []error
		for _, cluster := range append(state.View.Clusters(), events.Fleet) {
			for _, pause := range state.View.Cluster(cluster).List(events.KindPause) {
				switch {
				case slices.ContainsFunc(refs, func(asked events.Ref) bool { return covers(asked, pause.Ref) }):
					if err := liftPause(ctx, src, pause.Ref, reason); err != nil {
						return err
					}
					lifted++
					c.notef("Resumed %s.", paused(pause.Ref))
				case slices.ContainsFunc(refs, func(asked events.Ref) bool { return overlap(asked, pause.Ref) }):
					wider = append(wider, no("still paused: %s", paused(pause.Ref)))
				}
			}
		}
		if lifted == 0 && wider == nil {
			c.notef("Nothing was paused there.")
		}
		return errors.Join(wider...)
	})
}

func putPause(ctx context.Context, src *source.Source, ref events.Ref, reason string) (err error) {
	pause := events.Pause{Reason: reason, By: whoami()}
	if ref == stream.PauseAll() {
		// It may be the record of a loss, which only a resume ends.
		if pause.Lost, err = src.Stream.Lost(ctx); err != nil {
			return err
		}
	}
	_, err = src.Stream.Publish(ctx, events.Changed(pauseSource, ref.Cluster, ref.Name, pause))
	return err
}

// liftPause deletes a pause. A delete event has no data, so a reason is written into
// the pause first, for the timeline.
func liftPause(ctx context.Context, src *source.Source, ref events.Ref, reason string) error {
	if reason != "" {
		if err := putPause(ctx, src, ref, "resuming: "+reason); err != nil {
			return err
		}
	}
	_, err := src.Stream.Publish(ctx, events.Deleted(pauseSource, ref))
	return err
}

// pauseCommand gives pause and resume their flags, and calls do with the pauses
// that those name.
func (c *cli) pauseCommand(cmd *cobra.Command, do func(context.Context, *source.Source, *report.State, []events.Ref, string) error) *cobra.Command {
	c.settings(cmd, &c.cfg.Scope)
	role := cmd.Flags().String("role", events.Self, "only the writes of this `role`")
	cmd.Flags().Lookup("role").DefValue = ""
	reason := cmd.Flags().String("reason", "", "free `text` that says why, for the next person on call")
	c.settings(cmd, &c.cfg.NATS)
	cmd.Args = noArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx := cmd.Context()
		src, err := c.connect(ctx, app.SourceOptions{})
		if err != nil {
			return err
		}
		defer src.Close()
		clusters, kinds := c.cfg.Scope.Clusters, []events.Kind{events.KindPause, events.KindCluster, events.KindSync}
		state, err := src.State(ctx, source.Need{Clusters: clusters, Kinds: kinds})
		if err != nil {
			return err
		}
		if len(clusters) == 0 {
			clusters = []string{events.Fleet}
		}
		var refs []events.Ref
		for _, cluster := range clusters {
			refs = append(refs, events.Ref{Cluster: cluster, Kind: events.KindPause, Name: *role})
		}
		return do(ctx, src, state, refs, *reason)
	}
	return cmd
}

// covers reports whether pause a stops all that pause b does.
func covers(a, b events.Ref) bool {
	return (a.Cluster == events.Fleet || a.Cluster == b.Cluster) && (a.Name == events.Self || a.Name == b.Name)
}

// overlap reports whether some writes are stopped by both pauses.
func overlap(a, b events.Ref) bool {
	return (a.Cluster == b.Cluster || a.Cluster == events.Fleet || b.Cluster == events.Fleet) &&
		(a.Name == b.Name || a.Name == events.Self || b.Name == events.Self)
}

func paused(ref events.Ref) string {
	who, where := "all writes", "every cluster"
	if ref.Name != events.Self {
		who = "the writes of " + ref.Name
	}
	if ref.Cluster != events.Fleet {
		where = "cluster " + ref.Cluster
	}
	return who + " in " + where
}

// checkRole accepts the built-in roles, and any that has had a member.
func checkRole(role string, state *report.State) error {
	roles := app.Roles()
	for _, m := range state.Roster.Members {
		roles = append(roles, m.Role)
	}
	if !slices.Contains(roles, role) {
		return fmt.Errorf("there is no role %q%s", role, text.DidYouMean(role, roles))
	}
	return nil
}
