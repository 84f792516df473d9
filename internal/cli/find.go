package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/report"
	"github.com/rollcall/rollcall/internal/report/source"
	"github.com/rollcall/rollcall/internal/stream"
	"github.com/rollcall/rollcall/internal/text"
)

// kindAndName reads the arguments KIND [NAME], or KIND/NAME.
func kindAndName(args []string) (report.Kind, string, error) {
	if len(args) == 0 {
		return report.Kind{}, "", fmt.Errorf("name a kind: %s", strings.Join(plurals(), ", "))
	}
	word, name, _ := strings.Cut(args[0], "/")
	if len(args) > 2 || len(args) == 2 && name != "" {
		return report.Kind{}, "", errors.New("give one kind and at most one name")
	}
	if len(args) == 2 {
		// An unset shell variable must not turn a question about one into one about all.
		name = args[1]
		if name == "" {
			return report.Kind{}, "", errors.New("the name is empty")
		}
	}
	kind, err := report.FindKind(word)
	return kind, name, err
}

func plurals() []string {
	var names []string
	for _, kind := range report.Kinds() {
		names = append(names, kind.Plural)
	}
	return names
}

// notFound returns the "no" for an absent item, with the best hint to be had.
func notFound(ctx context.Context, src *source.Source, kind report.Kind, name string, clusters []string) error {
	if err := absentCluster(ctx, src, clusters); err != nil {
		return err
	}
	state, err := src.State(ctx, source.NeedFor(kind, "", clusters))
	if err != nil {
		return err
	}
	if _, err := state.Select(kind, report.Query{Limit: 1}); err != nil {
		return err
	}
	state = state.Recall(ctx, kind, report.Query{Clusters: clusters})
	return no("%v", state.NotFound(kind, name, clusters...))
}

// absentCluster returns a "no" if one of the names is no cluster's.
func absentCluster(ctx context.Context, src *source.Source, names []string) error {
	for _, name := range names {
		state, err := src.State(ctx, source.Need{Clusters: []string{name}})
		if err != nil {
			return err
		}
		if state.HasCluster(name) {
			continue
		}
		// A user who is confined to some clusters gets no suggestion.
		known, _ := clusterNames(ctx, src)
		return no("cluster %q not found%s", name, text.DidYouMean(name, known))
	}
	return nil
}

func clusterNames(ctx context.Context, src *source.Source) ([]string, error) {
	state, err := src.State(ctx, source.Need{Kinds: []events.Kind{events.KindCluster, events.KindSync, events.KindCapabilities}})
	if err != nil {
		return nil, err
	}
	return state.View.Clusters(), nil
}

// clusterName returns the name of the cluster that someone means. A cluster's
// own name wins over another's display name, and any other text stays as it is.
func clusterName(ctx context.Context, src *source.Source, typed string) (string, error) {
	// Most names are a present cluster's, which takes no walk through history to tell.
	present := *src
	present.At = time.Time{}
	self := []events.Kind{events.KindCluster}
	if state, err := present.State(ctx, source.Need{Clusters: []string{typed}, Kinds: self}); err != nil || state.HasCluster(typed) {
		return typed, err
	}
	all, err := src.State(ctx, source.Need{Kinds: self})
	if errors.Is(err, stream.ErrRefused) {
		return typed, nil // a user who is confined to some clusters must give their names
	} else if err != nil {
		return "", err
	}
	name, ambiguous := all.ClusterCalled(typed)
	if name == "" && ambiguous == nil {
		return typed, nil
	}
	// A cluster need not have a cluster event.
	if state, err := src.State(ctx, source.Need{Clusters: []string{typed}}); err != nil || state.HasCluster(typed) {
		return typed, err
	}
	return name, ambiguous
}
