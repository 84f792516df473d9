package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/events"
)

// pod is all that is decoded of a Pod.
type pod struct {
	Metadata struct {
		Namespace, Name   string
		Labels            map[string]string
		OwnerReferences   []metav1.OwnerReference
		DeletionTimestamp string
	}
	Spec   struct{ NodeName string }
	Status struct {
		Conditions []struct{ Type, Status string }
	}
}

// workloadKey names a workload.
type workloadKey struct{ namespace, name, kind string }

// hashLabels has, for each label that a controller gives the pods of its ReplicaSets,
// that controller's kind. Such a ReplicaSet is named CONTROLLER-HASH, which saves
// reading it, and so a second right.
var hashLabels = map[string]string{"pod-template-hash": "Deployment", "rollouts-pod-template-hash": "Rollout"}

// withoutReplicas are the kinds of workload in which no pod stands in for another.
var withoutReplicas = []string{"DaemonSet", "Job", staticPod}

const staticPod = "StaticPod"

func (p pod) workload() workloadKey {
	key := workloadKey{p.Metadata.Namespace, p.Metadata.Name, "Pod"}
	for _, owner := range p.Metadata.OwnerReferences {
		switch {
		case owner.Controller == nil || !*owner.Controller:
		case owner.Kind == "Node":
			key.name, key.kind = strings.TrimSuffix(key.name, "-"+owner.Name), staticPod
		default:
			key.name, key.kind = owner.Name, owner.Kind
		}
	}
	for label, kind := range hashLabels {
		if name, ok := strings.CutSuffix(key.name, "-"+p.Metadata.Labels[label]); ok && key.kind == "ReplicaSet" {
			key.name, key.kind = name, kind
		}
	}
	return key
}

func (p pod) ready() bool {
	isReady := func(c struct{ Type, Status string }) bool { return c.Type == "Ready" && c.Status == "True" }
	return p.Metadata.DeletionTimestamp == "" && slices.ContainsFunc(p.Status.Conditions, isReady)
}

// Workloads returns those that have pods on some nodes, with how many ready pods each
// has left. A pod on any of the failing nodes does not count as ready, though it will
// say so for most of a minute. It needs the right to list pods, and no other.
func (c *Client) Workloads(ctx context.Context, nodes, failing []string) ([]events.Workload, error) {
	found := map[workloadKey]*events.Workload{}
	namespaces := map[string]bool{}
	for _, node := range slices.Sorted(slices.Values(nodes)) {
		// Version 0 is served from the API server's cache, which has an index by node.
		query := url.Values{"fieldSelector": {"spec.nodeName=" + node + ",status.phase!=Succeeded,status.phase!=Failed"}, "resourceVersion": {"0"}}
		err := c.eachPod(ctx, "/api/v1/pods", query, func(p pod) {
			key := p.workload()
			if found[key] == nil {
				found[key] = &events.Workload{Namespace: key.namespace, Kind: key.kind, Name: key.name}
			}
			w := found[key]
			w.Nodes, w.Pods = slices.Compact(append(w.Nodes, node)), w.Pods+1
			if !slices.Contains(withoutReplicas, key.kind) {
				w.Ready, namespaces[key.namespace] = new(0), true
			}
		})
		if err != nil {
			return nil, err
		}
	}

	lost := slices.Concat(nodes, failing)
	slices.Sort(lost)
	for _, namespace := range slices.Sorted(maps.Keys(namespaces)) {
		query := url.Values{"fieldSelector": {"status.phase=Running"}, "limit": {strconv.Itoa(pageSize)}}
		err := c.eachPod(ctx, path.Join("/api/v1/namespaces", url.PathEscape(namespace), "pods"), query, func(p pod) {
			_, isLost := slices.BinarySearch(lost, p.Spec.NodeName)
			if w := found[p.workload()]; w != nil && w.Ready != nil && p.ready() && !isLost {
				*w.Ready++
			}
		})
		if err != nil {
			return nil, err
		}
	}

	var workloads []events.Workload
	for _, w := range found {
		w.Down = w.Ready != nil && *w.Ready == 0
		workloads = append(workloads, *w)
	}
	slices.SortFunc(workloads, func(a, b events.Workload) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	})
	return workloads, nil
}

func (c *Client) eachPod(ctx context.Context, collection string, query url.Values, handle func(pod)) error {
	for {
		var page struct {
			Metadata metav1.ListMeta
			Items    []pod
		}
		_, err := WhileThrottled(ctx, func() ([]byte, error) { return nil, c.Get(ctx, collection+"?"+query.Encode(), &page) })
		switch {
		case Code(err) == http.StatusForbidden:
			return errors.New("rollcall lacks the right to list pods")
		case err != nil:
			return fmt.Errorf("listing pods: %w", err)
		}
		for _, p := range page.Items {
			handle(p)
		}
		if page.Metadata.Continue == "" {
			return nil
		}
		query.Del("resourceVersion")
		query.Set("continue", page.Metadata.Continue)
	}
}
