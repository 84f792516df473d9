package healthcheck

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/workers"
)

// maxHealthCalls bounds the cost of one question: a target pool takes a call
// for each of its instances.
const maxHealthCalls = 50

// Health is what Google's probers think of the backends of one load balancer.
// The worker answers any question on a Service's key with a list of them.
type Health struct {
	// Balancer is the target pool or backend service, as collection/scope/name.
	Balancer string `json:"balancer"`
	// Own says that it uses a check of rollcall's, and was not built by a controller.
	Own      bool      `json:"own,omitempty"`
	Backends []Backend `json:"backends,omitempty"`
	// Skipped counts the instances or groups that were not asked about.
	Skipped int `json:"skipped,omitempty"`
	// Error says why some backends are missing.
	Error string `json:"error,omitempty"`
}

// Expect returns the names of the results that a Service in the view calls for.
// If no controller builds it a GCE load balancer, notGCE says why.
func Expect(view workers.View, service string) (results []string, notGCE string) {
	at, _ := locate(view)
	s := readSite(view, at, "")
	for _, c := range readWishes(view, s, nil, asker{events.KindService, service}).claims {
		if c.balancer == nil || !c.balancer.former {
			results = append(results, c.id.String())
		}
	}
	if value := workers.Get[events.Service](view, service).Value; value != nil {
		_, _, notGCE = classify(s, value)
	}
	return results, notGCE
}

// Answer implements [workers.Answerer].
func (w *worker) Answer(ctx context.Context, key workers.Key, _ json.RawMessage) (json.RawMessage, error) {
	s := w.site()
	switch {
	case w.config.Cloud == nil:
		return nil, errors.New("the healthcheck worker runs without --cloud gce")
	case s.project == "":
		return nil, errors.New("the project is not known; set --gce-project")
	}
	if err := w.ensureListing(ctx, s, anyListing); err != nil {
		return nil, err
	}
	l, _ := w.cache.current()

	// Under policy Local the nodes that hold pods are the ones that matter.
	var important []string
	if service := workers.Get[events.Service](w.env.View, key.Name).Value; service != nil && service.Endpoints != nil {
		important = service.Endpoints.Nodes
	}
	answer, budget := []Health{}, maxHealthCalls
	for _, c := range w.index.update(asker{key.Kind, key.Name}).claims {
		var balancers []*Balancer
		if c.balancer == nil && c.refused == nil && slices.Contains(w.index.held(c.by), c.id) {
			balancers = first(l.users[c.id], maxListed)
		} else if c.balancer != nil && l.balancer(c.balancer) != nil {
			balancers = []*Balancer{l.balancer(c.balancer)}
		}
		for _, b := range balancers {
			members := first(sortMembers(b.Members, important), budget)
			budget -= len(members)
			health := w.health(ctx, s.project, b, members)
			health.Own = c.balancer == nil
			answer = append(answer, health)
		}
	}
	if len(answer) == 0 && l.balancersErr != nil {
		return nil, fmt.Errorf("listing load balancers: %w", l.balancersErr)
	}
	return json.Marshal(answer)
}

// sortMembers puts the links to some machines first.
func sortMembers(members, machines []string) []string {
	var front, back []string
	for _, link := range members {
		if _, found := slices.BinarySearch(machines, path.Base(link)); found {
			front = append(front, link)
		} else {
			back = append(back, link)
		}
	}
	return append(front, back...)
}

func (w *worker) health(ctx context.Context, project string, b *Balancer, members []string) Health {
	backends := make([][]Backend, len(members))
	var calls errgroup.Group
	calls.SetLimit(16)
	for i, member := range members {
		calls.Go(func() (err error) {
			backends[i], err = w.config.Cloud.Health(ctx, project, b.ID, member)
			return err
		})
	}
	health := Health{Balancer: b.String(), Skipped: len(b.Members) - len(members)}
	if err := calls.Wait(); err != nil {
		health.Error = err.Error()
	}
	health.Backends = slices.Concat(backends...)
	return health
}
