package gce

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"google.golang.org/api/compute/v1"

	"github.com/rollcall/rollcall/internal/ports/groups"
)

// What is read of each resource.
const (
	managerFields = "name,selfLink,zone,region,baseInstanceName,targetSize,instanceTemplate,versions/instanceTemplate," +
		"updatePolicy/type,status(autoscaler,versionTarget,allInstancesConfig)"
	instanceFields   = "id,name,instance,instanceStatus,targetStatus,currentAction,version/instanceTemplate,lastAttempt/errors/errors(code,message)"
	autoscalerFields = "selfLink,autoscalingPolicy(minNumReplicas,maxNumReplicas)"
	// vmFields leaves out a VM's metadata, which is large and can hold secrets.
	vmFields = "id,name,selfLink,zone,status,machineType,creationTimestamp,lastStartTimestamp,networkInterfaces(networkIP,accessConfigs/natIP)"
)

// managers returns a project's zonal and regional managed groups, sorted.
func (c *Client) managers(ctx context.Context, project string) (found []*compute.InstanceGroupManager, err error) {
	col := collection{project: project, name: "instanceGroupManagers", fields: managerFields}
	err = listWhole(ctx, c, col, func(_ string, g *compute.InstanceGroupManager) { found = append(found, g) })
	slices.SortFunc(found, func(a, b *compute.InstanceGroupManager) int { return strings.Compare(a.SelfLink, b.SelfLink) })
	return found, err
}

// managedInstances returns a group's instances, whether or not it pages them.
func (c *Client) managedInstances(ctx context.Context, project string, group *managed) ([]*compute.ManagedInstance, error) {
	const fields = "nextPageToken,managedInstances(" + instanceFields + ")"
	var found []*compute.ManagedInstance
	m := method{project: project, resource: "instanceGroupManagers", verb: "listManagedInstances"}
	err := c.pages(ctx, m, func(ctx context.Context, conn *conn, token string) (string, error) {
		if group.api.Zone == "" {
			list := conn.RegionInstanceGroupManagers.ListManagedInstances(project, group.Location, group.Name)
			page, err := list.Fields(fields).PageToken(token).Context(ctx).Do()
			if err != nil {
				return "", err
			}
			found = append(found, page.ManagedInstances...)
			return page.NextPageToken, nil
		}
		list := conn.InstanceGroupManagers.ListManagedInstances(project, group.Location, group.Name)
		page, err := list.Fields(fields).PageToken(token).Context(ctx).Do()
		if err != nil {
			return "", err
		}
		found = append(found, page.ManagedInstances...)
		return page.NextPageToken, nil
	})
	found = slices.DeleteFunc(found, func(i *compute.ManagedInstance) bool { return i == nil })
	slices.SortStableFunc(found, func(a, b *compute.ManagedInstance) int {
		return cmp.Or(cmp.Compare(cmp.Or(a.Instance, a.Name), cmp.Or(b.Instance, b.Name)), cmp.Compare(a.Name, b.Name))
	})
	return found, err
}

// vmsOf returns a project's VMs by provider ID.
func (g *Groups) vmsOf(ctx context.Context, project string, r *recency) (map[string]*groups.Machine, error) {
	return g.vms.get(ctx, project, r, func(map[string]*groups.Machine) (map[string]*groups.Machine, error) {
		return g.client.vms(ctx, project)
	})
}

func (c *Client) vms(ctx context.Context, project string) (map[string]*groups.Machine, error) {
	found := map[string]*groups.Machine{}
	err := listWhole(ctx, c, collection{project: project, name: "instances", fields: vmFields}, func(scope string, vm *compute.Instance) {
		if vm.SelfLink == "" { // a VM that is dropped here would read as deleted
			vm.SelfLink = "projects/" + project + "/" + scope + "/instances/" + vm.Name
		}
		m := fromVM(vm)
		found[m.ProviderID] = &m
	})
	delete(found, "")
	return found, err
}

// sizeLimits are the least and the greatest size that an autoscaler allows.
type sizeLimits struct{ least, greatest int }

// autoscalers returns the limits of a project's autoscalers, by path.
func (c *Client) autoscalers(ctx context.Context, project string) (map[string]sizeLimits, error) {
	found := map[string]sizeLimits{}
	err := listWhole(ctx, c, collection{project: project, name: "autoscalers", fields: autoscalerFields}, func(_ string, a *compute.Autoscaler) {
		if policy := a.AutoscalingPolicy; policy != nil {
			found[resourcePath(a.SelfLink)] = sizeLimits{int(policy.MinNumReplicas), int(policy.MaxNumReplicas)}
		}
	})
	return found, err
}

// setLimits takes the groups' least and greatest sizes from their autoscalers.
func (g *Groups) setLimits(ctx context.Context, project string, r *recency, chosen []*managed) error {
	scaled := slices.DeleteFunc(slices.Clone(chosen), func(m *managed) bool { return m.api.Status == nil || m.api.Status.Autoscaler == "" })
	if len(scaled) == 0 {
		return nil
	}
	found, err := g.limits.get(ctx, project, r, func(map[string]sizeLimits) (map[string]sizeLimits, error) {
		return g.client.autoscalers(ctx, project)
	})
	var missed error // whatever else the list left out is not these groups'
	for _, m := range scaled {
		if limits, ok := found[resourcePath(m.api.Status.Autoscaler)]; ok {
			m.Min, m.Max = limits.least, limits.greatest
		} else {
			missed = err
		}
	}
	return missed
}
