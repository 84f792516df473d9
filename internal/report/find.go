package report

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/text"
	"github.com/rollcall/rollcall/workers"
)

// ErrAmbiguous says that several items go by a name.
var ErrAmbiguous = errors.New("ambiguous name")

// One returns the one item that goes by a name, in some clusters or in any. An
// item's own name wins over what others are also called.
func (s *State) One(kind Kind, name string, clusters ...string) (Item, error) {
	l, err := s.Select(kind, Query{Clusters: clusters, Name: name})
	if err != nil {
		return nil, err
	}
	exact := slices.DeleteFunc(slices.Clone(l.Items), func(i Item) bool { return i.Metadata().Name != name })
	if len(exact) > 0 {
		l.Items = exact
	}
	switch len(l.Items) {
	case 0:
		if s.Recalled.failure != "" {
			return nil, errors.New(s.Recalled.failure)
		}
		return nil, s.NotFound(kind, name, clusters...)
	case 1:
		return l.Items[0], nil
	}
	if name == "" {
		return nil, fmt.Errorf("%w: there are %d %s; name one", ErrAmbiguous, len(l.Items), kind.Plural)
	}
	var matches []string
	for _, item := range l.Items {
		meta := item.Metadata()
		matches = append(matches, cmp.Or(meta.id, meta.Name)+" in "+meta.Cluster)
	}
	return nil, fmt.Errorf("%w: %s %q could be %s; give the cluster or the full name",
		ErrAmbiguous, kind.Singular, name, text.Some(matches, 8))
}

// NotFound returns the error for an absent item, with a name that comes close.
func (s *State) NotFound(kind Kind, name string, clusters ...string) error {
	var names []string
	if l, err := s.Select(kind, Query{Clusters: clusters}); err == nil {
		for _, item := range l.Items {
			names = append(names, item.Metadata().Name)
		}
	}
	where := ""
	if len(clusters) > 0 && kind.Event != events.KindCluster {
		where = " in cluster " + strings.Join(clusters, " or ")
	}
	if s.Past {
		where += " at " + s.Now.Format(time.RFC3339)
	}
	if !s.Horizon.IsZero() {
		return fmt.Errorf("%s %.200q %w%s, but history no longer reaches back that far, so it may have existed", kind.Singular, name, ErrNotFound, where)
	}
	return fmt.Errorf("%s %.200q %w%s%s", kind.Singular, name, ErrNotFound, where, text.DidYouMean(name, names))
}

// Ref returns the object behind an item of the kind.
func (k Kind) Ref(item Item) events.Ref {
	meta := item.Metadata()
	ref := events.Ref{Cluster: meta.Cluster, Kind: k.Event, Name: cmp.Or(meta.id, meta.Name)}
	switch item := item.(type) {
	case Cluster, Capabilities:
		ref.Name = events.Self
	case Object:
		ref.Kind = item.Kind // an outside kind may have been typed in the plural
	}
	return ref
}

// ClusterCalled returns the name of the cluster that has a display name, or "".
// It needs the cluster events in the view.
func (s *State) ClusterCalled(displayName string) (string, error) {
	names := slices.DeleteFunc(s.View.Clusters(events.KindCluster), func(name string) bool {
		return valueOf(workers.Get[events.Cluster](s.View.Cluster(name), events.Self)).DisplayName != displayName
	})
	if len(names) > 1 {
		return "", fmt.Errorf("%w: cluster %.200q could be %s; give one of those names", ErrAmbiguous, displayName, strings.Join(names, " or "))
	}
	return cmp.Or(names...), nil
}
