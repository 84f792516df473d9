package gce

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/api/compute/v1"

	"github.com/rollcall/rollcall/internal/adapters/providerid"
	"github.com/rollcall/rollcall/internal/adapters/request"
	"github.com/rollcall/rollcall/internal/ports/groups"
)

// groupsAtOnce is how many groups' instances are read at the same time.
const groupsAtOnce = 8

// Groups lists managed instance groups. It implements [groups.Cloud].
//
// GCE lists groups, VMs and autoscalers only for a whole project, so the clusters
// of a project share those lists. Each reads the instances of its own groups.
type Groups struct {
	client *Client

	outlines shared[outline]
	vms      shared[map[string]*groups.Machine]
	limits   shared[map[string]sizeLimits]
}

// Groups returns the client's lister of managed instance groups.
func (c *Client) Groups() *Groups { return c.groups }

// outline is a project's groups, without their instances.
type outline struct {
	managers []*compute.InstanceGroupManager
	// templates are those that the groups use, by path.
	templates    map[string]template
	templatesErr error
}

func (g *Groups) outline(ctx context.Context, project string, r *recency) (outline, error) {
	return g.outlines.get(ctx, project, r, func(last outline) (o outline, err error) {
		o.managers, err = g.client.managers(ctx, project)
		if err != nil && len(o.managers) == 0 {
			return outline{templates: last.templates}, err
		}
		o.templates, o.templatesErr = g.client.templatesOf(ctx, project, o.managers, last.templates)
		return o, err
	})
}

// managed is a managed group on its way to becoming a Group.
type managed struct {
	groups.Group
	api       *compute.InstanceGroupManager
	read      bool
	instances []*compute.ManagedInstance
}

// List implements [groups.Cloud].
func (g *Groups) List(ctx context.Context, q groups.Query) (groups.Listing, error) {
	recent := &recency{asked: time.Now(), maxAge: q.MaxAge}
	project, groupsErr := g.outline(ctx, q.Scope, recent)
	if groupsErr != nil && len(project.managers) == 0 {
		return groups.Listing{Reused: recent.reused}, groupsErr
	}
	all := make([]*managed, len(project.managers))
	for i, api := range project.managers {
		all[i] = newManaged(api, project.templates)
	}

	// GCE has no call that names a VM's group, short of fetching all its
	// metadata. So the groups that the Nodes are named after are read first.
	likely, sure := namesakes(all, q.Machines)
	g.readInstances(ctx, q, likely)
	for _, m := range sure {
		m.Joined = m.Joined || m.Err != nil
	}
	g.readInstances(ctx, q, selected(q, all))

	var vms map[string]*groups.Machine
	var vmsErr error
	if len(q.Machines)+len(selected(q, all)) > 0 {
		vms, vmsErr = g.vmsOf(ctx, q.Scope, recent)
	}
	g.readInstances(ctx, q, suspects(q, all, vms))
	chosen := selected(q, all)
	g.readInstances(ctx, q, chosen)
	limitsErr := g.setLimits(ctx, q.Scope, recent, chosen)

	// Without its template a group is untagged, and is kept if it was the cluster's.
	listing := groups.Listing{DetailErr: cmp.Or(project.templatesErr, limitsErr), Reused: recent.reused}
	for _, m := range chosen {
		if errors.Is(m.Err, request.NotFound) {
			continue // deleted since it was listed
		}
		for _, instance := range m.instances {
			m.Machines = append(m.Machines, m.machine(instance, vms[providerID(instance.Instance)], project.templates))
		}
		listing.Groups = append(listing.Groups, &m.Group)
	}
	for id := range q.Machines {
		if vm := vms[id]; vm != nil {
			listing.Others = append(listing.Others, *vm)
		}
	}
	var instancesErr error
	for _, m := range all {
		if !errors.Is(m.Err, request.NotFound) {
			instancesErr = cmp.Or(instancesErr, m.Err)
		}
	}
	return listing, cmp.Or(groupsErr, instancesErr, vmsErr)
}

func newManaged(api *compute.InstanceGroupManager, templates map[string]template) *managed {
	wanted := wantedTemplates(api)
	m := &managed{api: api, Group: groups.Group{
		Location: path.Base(cmp.Or(api.Zone, api.Region)), Name: api.Name,
		Min: int(api.TargetSize), Target: int(api.TargetSize), Max: int(api.TargetSize),
		Wanted: baseNames(wanted),
	}}
	if len(wanted) > 0 {
		t := templates[wanted[0]]
		m.Owner, m.Pool, m.Roles = t.owner, t.pool, t.roles
	}
	if api.UpdatePolicy != nil && api.Status != nil && api.Status.VersionTarget != nil {
		m.Rolling = api.UpdatePolicy.Type == "PROACTIVE" && !api.Status.VersionTarget.IsReached
	}
	return m
}

func selected(q groups.Query, all []*managed) []*managed {
	outlines := make([]*groups.Group, len(all))
	byGroup := make(map[*groups.Group]*managed, len(all))
	for i, m := range all {
		outlines[i], byGroup[&m.Group] = &m.Group, m
	}
	var chosen []*managed
	for _, group := range q.Select(outlines) {
		chosen = append(chosen, byGroup[group])
	}
	return chosen
}

// namesakes returns the groups after which a machine is named, and those among
// them that share that name with no other.
func namesakes(all []*managed, machines map[string]bool) (likely, sure []*managed) {
	type family struct{ zone, base string }
	families := map[family]bool{}
	for key := range machines {
		id, _ := providerid.Parse(key)
		families[family{id.Zone, id.Name[:max(0, strings.LastIndex(id.Name, "-"))]}] = true
	}
	for f := range families {
		before := len(likely)
		for _, m := range all {
			if m.api.BaseInstanceName == f.base && m.covers(f.zone) {
				likely = append(likely, m)
			}
		}
		if len(likely) == before+1 {
			sure = append(sure, likely[before])
		}
	}
	return likely, sure
}

// suspects returns the groups that could hold a Node's VM which no group read
// so far holds, as happens when its name was chosen by hand.
func suspects(q groups.Query, all []*managed, vms map[string]*groups.Machine) []*managed {
	strays := maps.Clone(q.Machines)
	ownerKnown := false
	for _, m := range all {
		ownerKnown = ownerKnown || m.Joined && m.Owner.Name != ""
		for _, instance := range m.instances {
			delete(strays, providerID(instance.Instance))
		}
	}
	zones := map[string]bool{}
	for id := range strays {
		if vm := vms[id]; vm != nil {
			zones[vm.Zone] = true
		}
	}
	strayZones := slices.Collect(maps.Keys(zones))
	return slices.DeleteFunc(slices.Clone(all), func(m *managed) bool {
		return ownerKnown && m.Owner.Name != "" || !slices.ContainsFunc(strayZones, m.covers)
	})
}

func (m *managed) covers(zone string) bool {
	return strings.HasPrefix(zone+"-", m.Location+"-")
}

// readInstances reads those of the groups that have not been read.
func (g *Groups) readInstances(ctx context.Context, q groups.Query, groups []*managed) {
	var running errgroup.Group
	running.SetLimit(groupsAtOnce)
	for _, m := range groups {
		if m.read {
			continue
		}
		m.read = true
		running.Go(func() error {
			m.instances, m.Err = g.client.managedInstances(ctx, q.Scope, m)
			m.Joined = slices.ContainsFunc(m.instances, func(i *compute.ManagedInstance) bool { return q.Machines[providerID(i.Instance)] })
			return nil
		})
	}
	_ = running.Wait()
}
