package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/adapters/kube"
	"github.com/rollcall/rollcall/internal/app"
	"github.com/rollcall/rollcall/internal/cli/printer"
	"github.com/rollcall/rollcall/internal/pool/lease"
	"github.com/rollcall/rollcall/internal/pool/roster"
	"github.com/rollcall/rollcall/internal/producers/publish"
	"github.com/rollcall/rollcall/internal/producers/watch"
	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/stream/archive"
	"github.com/rollcall/rollcall/internal/text"
)

// deleteSource is the source of the events that delete writes.
const deleteSource = "rollcall/delete"

// deleter is one run of delete.
type deleter struct {
	*cli
	yes    bool
	stream *stream.Stream
	out    *printer.Printer
}

func (c *cli) delete() *cobra.Command {
	d := &deleter{cli: c}
	cmd := &cobra.Command{
		Use:     "delete KIND NAME...",
		Short:   "Remove objects from rollcall, or retire a cluster",
		GroupID: groupRun,
		Long: `Remove objects from rollcall's stream. Their history stays, and nothing is
deleted in Kubernetes. What is still watched or computed comes back.

delete cluster retires a cluster with all its objects, after confirmation, and
leaves its cloud resources as they are. delete workers frees a cluster that is
reserved for workers which named it with --cluster.`,
		Example: `  rollcall delete node db-1 --cluster lab
  rollcall delete cluster old-staging --yes
  rollcall delete workers --cluster edge-7`,
		RunE: func(cmd *cobra.Command, args []string) error { return d.run(cmd.Context(), args) },
	}
	cmd.Flags().BoolVarP(&d.yes, "yes", "y", false, "retire a cluster without asking")
	c.settings(cmd, &c.cfg.Scope, &c.cfg.NATS)
	return cmd
}

func (d *deleter) run(ctx context.Context, args []string) error {
	if len(args) == 0 {
		return errors.New("say what to delete, as in: rollcall delete node NAME")
	}
	kind, err := report.FindKind(args[0])
	if err != nil {
		return err
	}
	names, workers := args[1:], kind.Plural == "workers"
	switch {
	case workers && (len(names) > 0 || len(d.cfg.Scope.Clusters) == 0):
		return errors.New("delete workers takes no name, but the --cluster to free")
	case !workers && len(names) == 0:
		return fmt.Errorf("name the %s to delete", kind.Singular)
	}
	src, err := d.connect(ctx, app.SourceOptions{})
	if err != nil {
		return err
	}
	defer src.Close()
	d.stream, d.out = src.Stream, d.printer()

	switch {
	case workers:
		err = forEach(ctx, d.cfg.Scope.Clusters, d.free)
	case kind.Event == events.KindCluster:
		err = forEach(ctx, names, d.retire)
	default:
		err = d.objects(ctx, kind, names)
	}
	return cmp.Or(err, d.out.Err())
}

func forEach(ctx context.Context, clusters []string, do func(context.Context, string) error) error {
	for _, cluster := range clusters {
		if err := do(ctx, cluster); err != nil {
			return err
		}
	}
	return nil
}

// objects deletes all the named objects, or none.
func (d *deleter) objects(ctx context.Context, kind report.Kind, names []string) error {
	state, err := d.stream.Snapshot(ctx, stream.Scope{Clusters: d.cfg.Scope.Clusters, Kinds: kind.Events()})
	if err != nil {
		return err
	}
	var records []*events.Record
	for _, name := range names {
		var clusters []string
		for _, cluster := range append(state.Clusters(), events.Fleet) {
			if len(d.cfg.Scope.Clusters) > 0 && !slices.Contains(d.cfg.Scope.Clusters, cluster) {
				continue
			}
			for _, event := range kind.Events() {
				if record := state.Cluster(cluster).Get(event, name); record != nil {
					records = append(records, record)
					clusters = append(clusters, cluster)
					break
				}
			}
		}
		if len(clusters) == 0 {
			return no("There is no %s %q.", kind.Singular, name)
		}
		if len(clusters) > 1 {
			return fmt.Errorf("%s %q is in the clusters %s: choose one with --cluster", kind.Singular, name, strings.Join(clusters, ", "))
		}
	}
	for _, record := range records {
		if _, err := d.stream.Publish(ctx, events.Deleted(deleteSource, record.Ref)); err != nil {
			return err
		}
		d.out.Linef("%s: %s/%s deleted", record.Cluster, record.Kind, record.Name)
		if record.Source() == watch.Source {
			d.notef("It came from a watch, which puts it back for as long as Kubernetes has it.")
		}
	}
	return nil
}

func (d *deleter) free(ctx context.Context, cluster string) error {
	roles, err := lease.Unreserve(ctx, d.stream, cluster)
	if err != nil {
		return err
	}
	if len(roles) == 0 {
		return no("Cluster %q is not reserved for any role.", cluster)
	}
	d.out.Linef("%s: no longer reserved for %s", cluster, strings.Join(roles, ", "))
	return nil
}

func (d *deleter) retire(ctx context.Context, cluster string) error {
	if err := kube.ValidateName(cluster); err != nil {
		return err
	}
	return d.stream.WithMirror(ctx, stream.Scope{Clusters: []string{cluster}}, func(ctx context.Context, mirror *stream.Mirror) error {
		if !slices.Contains(mirror.View().Clusters(), cluster) {
			return no("There is no cluster %q.", cluster)
		}
		members, err := lease.ReadRoster(ctx, d.stream, nil)
		if err != nil {
			return err
		}
		var quiet time.Duration
		for _, member := range members.Live() {
			if member.Role == roster.RoleWatch && member.Fresh[cluster] != 0 {
				return fmt.Errorf("%s is watching cluster %q and would put it back: take the cluster out of its kubeconfig, which retires it", member.Name, cluster)
			}
			quiet = time.Second
		}
		state := mirror.View().Cluster(cluster)
		if err := d.confirm(ctx, fmt.Sprintf("Retire cluster %q, with %s and %s? Its cloud is not touched.", cluster,
			text.Count(len(state.List(events.KindNode)), "node"), text.Count(len(state.List(events.KindService)), "service"))); err != nil {
			return err
		}
		count, err := publish.Retire(ctx, mirror, cluster, quiet, archive.Archive{Stream: d.stream}.CatchUp)
		if err != nil {
			return fmt.Errorf("retiring cluster %q: %w", cluster, err)
		}
		d.out.Linef("%s: retired, %s deleted", cluster, text.Count(count, "object"))
		_, err = lease.Unreserve(ctx, d.stream, cluster)
		return err
	})
}

func (d *deleter) confirm(ctx context.Context, question string) error {
	if d.yes {
		return nil
	}
	fmt.Fprint(d.stderr, printer.Clean(question), " [y/N] ")
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(d.stdin).ReadString('\n') // no answer is no
		answers <- answer
	}()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case answer := <-answers:
		if !isTerminal(d.stdin) {
			fmt.Fprintln(d.stderr)
		}
		if word := strings.ToLower(strings.TrimSpace(answer)); word != "y" && word != "yes" {
			return errors.New("not confirmed, so nothing was deleted; --yes skips the question")
		}
		return nil
	}
}
