package gce

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"google.golang.org/api/compute/v1"
)

// vmFields leaves out a VM's metadata, which is large and can hold secrets.
const vmFields = "nextPageToken,unreachables,warning/code,items/*/warning/code,items/*/instances(" +
	"id,name,selfLink,zone,status,machineType,creationTimestamp,lastStartTimestamp,networkInterfaces(networkIP,accessConfigs/natIP))"

// missed collects the scopes that an aggregated list left out. Such a list
// succeeds all the same.
type missed map[string]bool

func (m missed) add(scopes ...string) {
	for _, scope := range scopes {
		m[strings.Join(strings.Split(scope, "/")[max(0, strings.Count(scope, "/")-1):], "/")] = true
	}
}

func (m missed) warn(scope, code string) {
	if code == "UNREACHABLE" || code == "PARTIAL_SUCCESS" {
		m.add(scope)
	}
}

// or returns err, or if there is none, an error that names what was missed.
func (m missed) or(err error, resource string) error {
	if err != nil || len(m) == 0 {
		return err
	}
	return newError("", 0, "the list of "+resource+" is partial: no answer from "+strings.Join(slices.Sorted(maps.Keys(m)), ", "))
}

// managers returns a project's zonal and regional managed groups, sorted.
func (c *Client) managers(ctx context.Context, project string) ([]*compute.InstanceGroupManager, error) {
	var found []*compute.InstanceGroupManager
	gaps := missed{}
	m := method{project: project, resource: "instanceGroupManagers", verb: "aggregatedList"}
	err := c.pages(ctx, m, func(ctx context.Context, conn *conn, token string) (string, error) {
		page, err := conn.InstanceGroupManagers.AggregatedList(project).PageToken(token).Context(ctx).Do()
		if err != nil {
			return "", err
		}
		gaps.add(page.Unreachables...)
		if page.Warning != nil {
			gaps.warn("some locations", page.Warning.Code)
		}
		for scope, list := range page.Items {
			found = append(found, list.InstanceGroupManagers...)
			if list.Warning != nil {
				gaps.warn(scope, list.Warning.Code)
			}
		}
		return page.NextPageToken, nil
	})
	found = slices.DeleteFunc(found, func(g *compute.InstanceGroupManager) bool { return g == nil })
	slices.SortFunc(found, func(a, b *compute.InstanceGroupManager) int { return strings.Compare(a.SelfLink, b.SelfLink) })
	return found, gaps.or(err, m.resource)
}

// managedInstances returns a group's members, whether or not it pages them.
func (c *Client) managedInstances(ctx context.Context, project string, group *managed) ([]*compute.ManagedInstance, error) {
	var found []*compute.ManagedInstance
	m := method{project: project, resource: "instanceGroupManagers", verb: "listManagedInstances"}
	err := c.pages(ctx, m, func(ctx context.Context, conn *conn, token string) (string, error) {
		if group.api.Zone == "" {
			page, err := conn.RegionInstanceGroupManagers.ListManagedInstances(project, group.Location, group.Name).PageToken(token).Context(ctx).Do()
			if err != nil {
				return "", err
			}
			found = append(found, page.ManagedInstances...)
			return page.NextPageToken, nil
		}
		page, err := conn.InstanceGroupManagers.ListManagedInstances(project, group.Location, group.Name).PageToken(token).Context(ctx).Do()
		if err != nil {
			return "", err
		}
		found = append(found, page.ManagedInstances...)
		return page.NextPageToken, nil
	})
	found = slices.DeleteFunc(found, func(i *compute.ManagedInstance) bool { return i == nil })
	slices.SortStableFunc(found, func(a, b *compute.ManagedInstance) int { return strings.Compare(a.Instance+a.Name, b.Instance+b.Name) })
	return found, err
}

// vms returns a project's VMs by provider ID.
func (c *Client) vms(ctx context.Context, project string) (map[string]*compute.Instance, error) {
	found := map[string]*compute.Instance{}
	gaps := missed{}
	m := method{project: project, resource: "instances", verb: "aggregatedList"}
	err := c.pages(ctx, m, func(ctx context.Context, conn *conn, token string) (string, error) {
		page, err := conn.Instances.AggregatedList(project).Fields(vmFields).PageToken(token).Context(ctx).Do()
		if err != nil {
			return "", err
		}
		gaps.add(page.Unreachables...)
		if page.Warning != nil {
			gaps.warn("some locations", page.Warning.Code)
		}
		for scope, list := range page.Items {
			for _, vm := range list.Instances {
				if vm != nil {
					// A VM that is dropped here would read as deleted.
					vm.SelfLink = cmp.Or(vm.SelfLink, "projects/"+project+"/"+scope+"/instances/"+vm.Name)
					found[providerID(vm.SelfLink)] = vm
				}
			}
			if list.Warning != nil {
				gaps.warn(scope, list.Warning.Code)
			}
		}
		return page.NextPageToken, nil
	})
	delete(found, "")
	return found, gaps.or(err, m.resource)
}

// setLimits takes the groups' least and greatest sizes from their autoscalers.
func (c *Client) setLimits(ctx context.Context, project string, groups []*managed) error {
	scaled := map[string]*managed{}
	for _, g := range groups {
		if g.api.Status != nil && g.api.Status.Autoscaler != "" {
			scaled[resourcePath(g.api.Status.Autoscaler)] = g
		}
	}
	if len(scaled) == 0 {
		return nil
	}
	m := method{project: project, resource: "autoscalers", verb: "aggregatedList"}
	return c.pages(ctx, m, func(ctx context.Context, conn *conn, token string) (string, error) {
		page, err := conn.Autoscalers.AggregatedList(project).PageToken(token).Context(ctx).Do()
		if err != nil {
			return "", err
		}
		for _, list := range page.Items {
			for _, a := range list.Autoscalers {
				if a == nil || a.AutoscalingPolicy == nil {
					continue
				}
				if g := scaled[resourcePath(a.SelfLink)]; g != nil {
					g.Min, g.Max = int(a.AutoscalingPolicy.MinNumReplicas), int(a.AutoscalingPolicy.MaxNumReplicas)
				}
			}
		}
		return page.NextPageToken, nil
	})
}
