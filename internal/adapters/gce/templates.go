package gce

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"google.golang.org/api/compute/v1"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/adapters/request"
)

const templateFields = "selfLink,properties(machineType,labels,metadata/items)"

// template is all that is kept of an instance template, whose metadata can
// hold secrets.
type template struct {
	owner       events.GroupOwner
	pool        string
	roles       []string
	machineType string
}

// templatesOf returns the templates that the groups use, by path. A template cannot
// change, and a GKE one is large, so they are listed only if one is not yet known.
func (c *Client) templatesOf(
	ctx context.Context, project string, groups []*compute.InstanceGroupManager, known map[string]template,
) (map[string]template, error) {
	used, missing := map[string]template{}, map[string]bool{}
	for _, group := range groups {
		for _, at := range wantedTemplates(group) {
			if t, ok := known[at]; ok {
				used[at] = t
			} else if strings.HasPrefix(at, "projects/"+project+"/") {
				missing[at] = true
			}
		}
	}
	if len(missing) == 0 {
		return used, nil
	}
	return used, c.fillTemplates(ctx, project, missing, used)
}

func (c *Client) fillTemplates(ctx context.Context, project string, missing map[string]bool, into map[string]template) error {
	keep := func(t *compute.InstanceTemplate) {
		if at := resourcePath(t.SelfLink); missing[at] && t.Properties != nil {
			into[at] = readTemplate(t.Properties)
		}
	}
	col := collection{project: project, name: "instanceTemplates", fields: templateFields}
	err := listWhole(ctx, c, col, func(_ string, t *compute.InstanceTemplate) { keep(t) })
	if failure, ok := errors.AsType[*request.Error](err); ok && failure.Code == "404" {
		// An endpoint without the aggregated list may still have the global one.
		return listGlobal(ctx, c, col, keep)
	}
	return err
}

// readTemplate reads the marks that GKE and kops leave on a template.
func readTemplate(p *compute.InstanceProperties) template {
	metadata := map[string]string{}
	if p.Metadata != nil {
		for _, item := range p.Metadata.Items {
			if item != nil && item.Value != nil {
				metadata[item.Key] = *item.Value
			}
		}
	}
	t := template{
		owner: events.GroupOwner{
			Name:     cmp.Or(strings.TrimSpace(metadata["cluster-name"]), p.Labels["goog-k8s-cluster-name"], p.Labels["k8s-io-cluster-name"]),
			Location: metadata["cluster-location"],
			UID:      metadata["cluster-uid"],
		},
		pool:        cmp.Or(metadata["kops-k8s-io-instance-group-name"], p.Labels["k8s-io-instance-group"], p.Labels["goog-k8s-node-pool-name"]),
		machineType: p.MachineType,
	}
	for label := range strings.SplitSeq(metadata["kube-labels"], ",") {
		if pool, ok := strings.CutPrefix(label, "cloud.google.com/gke-nodepool="); ok {
			t.pool = pool
		}
	}
	for label := range p.Labels {
		if role, ok := strings.CutPrefix(label, "k8s-io-role-"); ok {
			t.roles = append(t.roles, role)
		}
	}
	slices.Sort(t.roles)
	return t
}

// wantedTemplates returns the paths of the templates that a member may have.
// Versions, which a canary has two of, override the group's own template.
func wantedTemplates(group *compute.InstanceGroupManager) []string {
	var paths []string
	for _, version := range group.Versions {
		if version != nil && version.InstanceTemplate != "" {
			paths = append(paths, resourcePath(version.InstanceTemplate))
		}
	}
	if len(paths) == 0 && group.InstanceTemplate != "" {
		return []string{resourcePath(group.InstanceTemplate)}
	}
	return slices.Compact(paths)
}

func baseNames(paths []string) string {
	names := make([]string, len(paths))
	for i, at := range paths {
		names[i] = path.Base(at)
	}
	return strings.Join(names, " or ")
}
