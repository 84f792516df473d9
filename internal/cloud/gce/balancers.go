package gce

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"google.golang.org/api/compute/v1"
	"google.golang.org/api/googleapi"

	"github.com/rollcall/rollcall/workers/healthcheck"
)

// Balancers implements [healthcheck.Cloud].
func (c *Client) Balancers(ctx context.Context, project string) ([]healthcheck.Balancer, error) {
	list := balancerList{project: project}
	err := cmp.Or(
		c.pages(ctx, method{project: project, resource: healthcheck.TargetPools, verb: "aggregatedList"}, list.poolPage),
		c.pages(ctx, method{project: project, resource: healthcheck.BackendServices, verb: "aggregatedList"}, list.servicePage),
	)
	if err == nil && len(list.gaps) > 0 {
		err = &Error{Class: Unavailable, Message: fmt.Sprintf("the list of load balancers leaves out %s", slices.Min(list.gaps))}
	}
	return list.balancers, err
}

// balancerList collects the pages of two aggregated lists.
type balancerList struct {
	project   string
	balancers []healthcheck.Balancer
	gaps      []string
}

func (l *balancerList) poolPage(ctx context.Context, conn *conn, token string) (string, error) {
	page, err := conn.TargetPools.AggregatedList(l.project).Context(ctx).Do(fromPage(token)...)
	if err != nil {
		return "", err
	}
	l.gaps = append(l.gaps, page.Unreachables...)
	for scope, list := range page.Items {
		if list.Warning != nil && isGap(list.Warning.Code) {
			l.gaps = append(l.gaps, scope)
		}
		for _, pool := range list.TargetPools {
			l.add(healthcheck.TargetPools, scope, pool.Name, pool.HealthChecks, pool.Instances)
		}
	}
	return page.NextPageToken, nil
}

func (l *balancerList) servicePage(ctx context.Context, conn *conn, token string) (string, error) {
	page, err := conn.BackendServices.AggregatedList(l.project).Context(ctx).Do(fromPage(token)...)
	if err != nil {
		return "", err
	}
	l.gaps = append(l.gaps, page.Unreachables...)
	for scope, list := range page.Items {
		if list.Warning != nil && isGap(list.Warning.Code) {
			l.gaps = append(l.gaps, scope)
		}
		for _, service := range list.BackendServices {
			var groups []string
			for _, backend := range service.Backends {
				groups = append(groups, backend.Group)
			}
			l.add(healthcheck.BackendServices, scope, service.Name, service.HealthChecks, groups)
		}
	}
	return page.NextPageToken, nil
}

// fromPage makes a generated list call go on from a token, if there is one.
func fromPage(token string) []googleapi.CallOption {
	if token == "" {
		return nil
	}
	return []googleapi.CallOption{googleapi.QueryParameter("pageToken", token)}
}

func (l *balancerList) add(collection, scope, name string, checks, members []string) {
	b := healthcheck.Balancer{ID: healthcheck.ID{Collection: collection, Scope: scopeName(scope), Name: name}, Members: members}
	for _, link := range checks {
		// A link ends in global/COLLECTION/NAME or regions/REGION/COLLECTION/NAME.
		if parts := strings.Split(link, "/"); len(parts) >= 3 {
			parts = parts[len(parts)-3:]
			b.Checks = append(b.Checks, healthcheck.ID{Scope: parts[0], Collection: parts[1], Name: parts[2]})
		}
	}
	l.balancers = append(l.balancers, b)
}

// Health implements [healthcheck.Cloud].
func (c *Client) Health(ctx context.Context, project string, balancer healthcheck.ID, member string) ([]healthcheck.Backend, error) {
	var statuses []*compute.HealthStatus
	err := c.do(ctx, method{project: project, resource: balancer.Collection, verb: "getHealth"}, func(ctx context.Context, conn *conn) (err error) {
		statuses, err = getHealth(ctx, conn, project, balancer, member)
		return err
	})
	var backends []healthcheck.Backend
	for _, status := range statuses {
		backends = append(backends, healthcheck.Backend{
			Instance: path.Base(status.Instance),
			Healthy:  status.HealthState+status.Ipv6HealthState != "" && status.HealthState != "UNHEALTHY" && status.Ipv6HealthState != "UNHEALTHY",
		})
	}
	return backends, err
}

func getHealth(ctx context.Context, conn *conn, project string, balancer healthcheck.ID, member string) ([]*compute.HealthStatus, error) {
	if balancer.Collection == healthcheck.TargetPools {
		health, err := conn.TargetPools.GetHealth(project, balancer.Scope, balancer.Name, &compute.InstanceReference{Instance: member}).Context(ctx).Do()
		if err != nil {
			return nil, err
		}
		return health.HealthStatus, nil
	}
	group := &compute.ResourceGroupReference{Group: member}
	get := conn.RegionBackendServices.GetHealth(project, balancer.Scope, balancer.Name, group).Context(ctx).Do
	if balancer.Scope == healthcheck.Global {
		get = conn.BackendServices.GetHealth(project, balancer.Name, group).Context(ctx).Do
	}
	health, err := get()
	if err != nil {
		return nil, err
	}
	return health.HealthStatus, nil
}
