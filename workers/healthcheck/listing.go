package healthcheck

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"
)

// listing is what a project held at one resync. Each part may have failed by
// itself. It is not changed once made.
type listing struct {
	project string
	// version is the index's when the listing began, and started is when that was.
	version uint64
	started time.Time

	shelves map[shelfKey]*shelf

	// balancers are by collection and name: the controllers' names are unique
	// across regions.
	balancers    map[[2]string]*Balancer
	users        map[ID][]*Balancer
	balancersErr error

	firewalls firewalls
}

type shelfKey struct{ api, collection string }

// shelf is one collection of checks, as one API shows it.
type shelf struct {
	checks      map[ID]*Check
	unreachable []string
	err         error
}

// list reads a project. Its cost grows with pages, not with Services.
func list(ctx context.Context, config *Config, project string, d demand) *listing {
	l := &listing{project: project, version: d.version, started: time.Now(), shelves: map[shelfKey]*shelf{}}
	keys := []shelfKey{{apiV1, HealthChecks}, {apiV1, HTTPHealthChecks}, {apiV1, HTTPSHealthChecks}}
	if d.alpha {
		// Apart from v1's, because few projects may use alpha, and one
		// annotation must not blind us to every check.
		keys = append(keys, shelfKey{apiAlpha, HealthChecks})
	}
	var parts sync.WaitGroup
	for _, key := range keys {
		s := &shelf{checks: map[ID]*Check{}}
		l.shelves[key] = s
		parts.Go(func() {
			var checks []Check
			checks, s.unreachable, s.err = config.Cloud.Checks(ctx, project, key.api, key.collection)
			for i := range checks {
				s.checks[checks[i].ID] = &checks[i]
			}
		})
	}
	parts.Go(func() { l.listBalancers(ctx, config.Cloud) })
	parts.Go(func() { l.firewalls = listFirewalls(ctx, config.Cloud, cmp.Or(config.NetworkProject, project), d) })
	parts.Wait()
	return l
}

func (l *listing) listBalancers(ctx context.Context, cloud Cloud) {
	var balancers []Balancer
	balancers, l.balancersErr = cloud.Balancers(ctx, l.project)
	slices.SortFunc(balancers, func(a, b Balancer) int { return cmp.Compare(a.String(), b.String()) })
	l.balancers, l.users = map[[2]string]*Balancer{}, map[ID][]*Balancer{}
	for i := range balancers {
		b := &balancers[i]
		l.balancers[[2]string{b.Collection, b.Name}] = b
		for _, check := range b.Checks {
			l.users[check] = append(l.users[check], b)
		}
	}
}

// balancer returns a Service's target pool or backend service, or nil.
func (l *listing) balancer(e *expectation) *Balancer {
	return l.balancers[[2]string{e.variant.balancers, e.name}]
}

// find returns a check, nil if it is known to be absent, or why it is not known.
func (l *listing) find(api string, id ID) (*Check, error) {
	s := l.shelves[shelfKey{api, id.Collection}]
	switch {
	case s == nil:
		return nil, nil
	case s.err != nil:
		return nil, s.err
	case s.checks[id] == nil && slices.Contains(s.unreachable, id.Scope):
		return nil, fmt.Errorf("scope %s was unreachable", id.Scope)
	default:
		return s.checks[id], nil
	}
}

// checks returns every check that v1 listed.
func (l *listing) checks() []*Check {
	var checks []*Check
	for key, s := range l.shelves {
		if key.api == apiV1 {
			checks = slices.AppendSeq(checks, maps.Values(s.checks))
		}
	}
	return checks
}

// failures returns the errors of the parts that failed.
func (l *listing) failures() []error {
	errs := []error{l.balancersErr, l.firewalls.err}
	for _, s := range l.shelves {
		errs = append(errs, s.err)
	}
	return slices.DeleteFunc(errs, func(err error) bool { return err == nil })
}
