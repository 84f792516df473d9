package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/report/postmortem"
	"github.com/rollcall/rollcall/internal/report/source"
)

func (c *cli) explain() *cobra.Command {
	cmd := &cobra.Command{
		Use:        "explain KIND NAME",
		Short:      "Join all that is known of a node, service, group, cluster or incident",
		GroupID:    groupLook,
		SuggestFor: []string{"describe"},
		Long: `Show one item with its findings and recent changes, and end with the likely
cause and the command to run next. A health check shows how it differs, and what
holds up its repair. Items of other kinds are shown field by field.`,
		Example: `  rollcall explain node web-3
  rollcall explain service shop/web          # or its load balancer's address
  rollcall explain group workers --cluster prod
  rollcall explain cluster prod --at 03:10
  rollcall explain incident ID -o markdown   # the first draft of a post-mortem`,
		ValidArgsFunction: c.completeKindAndName(func() []string { return []string{"node", "service", "group", "cluster", "incident"} }),
	}
	output := outputFlag(cmd, formatMarkdown)
	from := c.sourceFlags(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		kind, name, err := kindAndName(args)
		if err != nil {
			return err
		}
		if name == "" && kind.Outside {
			return fmt.Errorf("give a kind and a name, as in: %s explain node NAME", c.program())
		}
		if name == "" && kind.Event != events.KindCluster {
			return fmt.Errorf("name the %s to explain; rollcall get %s lists them", kind.Singular, args[0])
		}
		if output.value == formatMarkdown && kind.Event != events.KindIncident {
			return errors.New("-o markdown drafts a post-mortem, so it goes only with explain incident")
		}
		src, err := c.openFor(ctx, from, kind)
		if err != nil {
			return err
		}
		defer src.Close()

		explanation, err := c.explanation(ctx, src, kind, name)
		if errors.Is(err, report.ErrNotFound) || errors.Is(err, report.ErrNoKind) {
			return notFound(ctx, src, kind, name, c.cfg.Scope.Clusters)
		} else if err != nil {
			return err
		}
		p := c.printer()
		switch {
		case printEncoded(p, output.value, explanation):
		case output.value == formatMarkdown:
			_, err := io.WriteString(c.stdout, postmortem.Draft(explanation))
			return err
		case output.value == formatName:
			p.Linef("%s", explanation.Name)
		default:
			p.Explanation(explanation)
		}
		return p.Err()
	}
	return cmd
}

// explanation finds the item's cluster first, so that it reads only that one whole.
func (c *cli) explanation(ctx context.Context, src *source.Source, kind report.Kind, name string) (*report.Explanation, error) {
	clusters := c.cfg.Scope.Clusters
	if len(clusters) != 1 {
		cluster, err := locate(ctx, src, kind, name, clusters)
		if err != nil {
			return nil, err
		}
		clusters = []string{cluster}
	}
	state, err := c.read(ctx, src, source.Need{Clusters: clusters})
	if err != nil {
		return nil, err
	}
	return state.Explain(ctx, kind, name, clusters...)
}

// locate returns the cluster of the one item that goes by a name.
func locate(ctx context.Context, src *source.Source, kind report.Kind, name string, clusters []string) (string, error) {
	if kind.Event == events.KindCluster && name != "" && (len(clusters) == 0 || slices.Contains(clusters, name)) {
		// Unless it is a display name, there is nothing to look for.
		state, err := src.State(ctx, source.Need{Clusters: []string{name}, Kinds: []events.Kind{events.KindCluster}})
		if err != nil || state.HasCluster(name) {
			return name, err
		}
	}
	state, err := src.State(ctx, source.NeedFor(kind, name, clusters))
	if err != nil {
		return "", err
	}
	item, err := state.Recall(ctx, kind, report.Query{Clusters: clusters, Name: name}).One(kind, name, clusters...)
	if err != nil {
		return "", err
	}
	return item.Metadata().Cluster, nil
}
