package projection

import (
	"cmp"
	"regexp"
	"slices"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/adapters/providerid"
	"github.com/rollcall/rollcall/internal/text"
)

// These keep the cluster event far below the size limit.
const (
	maxPendingMachines = 100
	maxBudgets         = 100
	maxConfigPools     = 100
)

var machineAPI = API{Group: "cluster.x-k8s.io", Versions: []string{"v1beta2", "v1beta1"}, Kind: events.MachineClusterAPI, Resource: "machines"}

// machinePoolLabels name a Machine's pool, by what outlasts a rollout.
var machinePoolLabels = []string{
	"rke.cattle.io/rke-machine-pool-name",
	"cluster.x-k8s.io/deployment-name",
	"cluster.x-k8s.io/pool-name",
	"cluster.x-k8s.io/control-plane-name",
}

type machineCondition struct {
	Type    string        `json:"type"`
	Status  events.Status `json:"status"`
	Reason  string        `json:"reason"`
	Message string        `json:"message"`
}

type machineConditions []machineCondition

func (cs machineConditions) get(name string) machineCondition {
	for _, c := range cs {
		if c.Type == name {
			c.Message = text.Clip(c.Message, maxMessage)
			return c
		}
	}
	return machineCondition{}
}

// firstUnmet returns the message of the first of these conditions that is unmet.
func (cs machineConditions) firstUnmet(names ...string) string {
	for _, name := range names {
		if c := cs.get(name); c.Status != events.StatusTrue && c.Message != "" {
			return c.Message
		}
	}
	return ""
}

type nodeClaimObject struct {
	Object
	Status struct {
		NodeName   string            `json:"nodeName"`
		ProviderID string            `json:"providerID"`
		Conditions machineConditions `json:"conditions"`
	} `json:"status"`
}

type machineObject struct {
	Object
	Spec struct {
		ClusterName string `json:"clusterName"`
		ProviderID  string `json:"providerID"`
	} `json:"spec"`
	Status struct {
		NodeRef struct {
			Name string `json:"name"`
		} `json:"nodeRef"`
		Conditions machineConditions `json:"conditions"`
		// Next is where v1beta1 keeps the conditions of v1beta2.
		Next struct {
			Conditions machineConditions `json:"conditions"`
		} `json:"v1beta2"`
	} `json:"status"`
}

type budgetObject struct {
	Object
	Status struct {
		DisruptionsAllowed int `json:"disruptionsAllowed"`
		ExpectedPods       int `json:"expectedPods"`
	} `json:"status"`
}

// rollouts returns the resources that tell which machines are outdated, and
// what may keep them from being replaced.
func rollouts() []*Resource {
	return []*Resource{
		machines(API{Group: "karpenter.sh", Versions: []string{"v1", "v1beta1"}, Kind: events.MachineKarpenter, Resource: "nodeclaims"}, nodeClaim),
		machines(machineAPI, machine),
		budgets(),
		machineConfigPools(),
	}
}

// machines folds each object into its node, or the cluster while it has none.
func machines[O any](api API, project func(*O) (node string, m events.Machine)) *Resource {
	trim := func(o *O) (string, events.Machine) {
		node, m := project(o)
		if node == "" && !m.Deleting {
			return toCluster, m
		}
		return node, m
	}
	r := partOf(api, trim, func(node *events.Node, l listing[events.Machine]) {
		for _, m := range l.Items {
			JoinMachine(node, m)
		}
	})
	r.inCluster = func(c *events.Cluster, values []string, unlisted error) {
		// The oldest are the ones that may be stuck.
		all := slices.Concat(c.PendingMachines, decode[events.Machine](values, unlisted).Items)
		slices.SortStableFunc(all, func(a, b events.Machine) int { return a.Created.Compare(b.Created) })
		c.PendingMachines = all[:min(len(all), maxPendingMachines)]
	}
	return r
}

// JoinMachine adds a Machine or NodeClaim to the node that it names, if both are
// of one server: a management cluster's Machines name the Nodes of other clusters.
func JoinMachine(node *events.Node, m events.Machine) {
	if key := providerid.Key(m.ProviderID); key != "" && key == providerid.Key(node.ProviderID) {
		node.Machine, node.Pool = &m, cmp.Or(m.Pool, node.Pool)
	}
}

// Machines returns the resource of Cluster API's Machines. Its items are
// [events.Machine] values, each under the name of its Node if it has one.
func Machines() *Resource { return machines(machineAPI, machine) }

func nodeClaim(o *nodeClaimObject) (string, events.Machine) {
	m := events.Machine{
		Kind: events.MachineKarpenter, Name: o.Name, Pool: o.Labels["karpenter.sh/nodepool"],
		ProviderID: o.Status.ProviderID, Created: o.Created.UTC(), Deleting: !o.Deleted.IsZero(),
	}
	switch drifted := o.Status.Conditions.get("Drifted"); {
	case drifted.Status == events.StatusTrue:
		m.Outdated, m.Reason, m.Message = events.StatusTrue, drifted.Reason, drifted.Message
	case drifted.Status != events.StatusUnknown && m.ProviderID != "":
		m.Outdated = events.StatusFalse // Karpenter removes the condition rather than make it False
	}
	if o.Status.NodeName == "" {
		m.Problem = o.Status.Conditions.firstUnmet("Launched", "Registered")
	}
	return o.Status.NodeName, m
}

func machine(o *machineObject) (string, events.Machine) {
	m := events.Machine{
		Kind: events.MachineClusterAPI, Name: o.Name, Cluster: o.Namespace + "/" + o.Spec.ClusterName,
		ProviderID: o.Spec.ProviderID, Created: o.Created.UTC(), Deleting: !o.Deleted.IsZero(),
	}
	for _, label := range machinePoolLabels {
		m.Pool = cmp.Or(m.Pool, o.Labels[label])
	}
	conditions := slices.Concat(o.Status.Next.Conditions, o.Status.Conditions)
	switch c := conditions.get("UpToDate"); {
	case o.Labels["cluster.x-k8s.io/pool-name"] != "":
		// A MachinePool calls each of its Machines up to date until it is being deleted.
	case c.Status == events.StatusTrue:
		m.Outdated = events.StatusFalse
	case c.Status == events.StatusFalse:
		m.Outdated, m.Reason, m.Message = events.StatusTrue, c.Reason, c.Message
	}
	if o.Status.NodeRef.Name == "" {
		m.Problem = conditions.firstUnmet("BootstrapConfigReady", "BootstrapReady", "InfrastructureReady", "NodeHealthy")
	}
	return o.Status.NodeRef.Name, m
}

func budgets() *Resource {
	return partOf(API{Group: "policy", Kind: "PodDisruptionBudget", Resource: "poddisruptionbudgets"},
		func(o *budgetObject) (string, string) {
			// One that covers no pod allows nothing, and holds nothing up.
			if o.Status.DisruptionsAllowed > 0 || o.Status.ExpectedPods == 0 {
				return "", ""
			}
			return events.Self, o.Key()
		},
		func(c *events.Cluster, l listing[string]) {
			c.BlockingBudgets = append(c.BlockingBudgets, l.Items[:min(len(l.Items), maxBudgets)]...)
		})
}

type machineConfigPoolObject struct {
	Object
	Spec struct {
		Configuration struct {
			Name string `json:"name"`
		} `json:"configuration"`
	} `json:"spec"`
}

func machineConfigPools() *Resource {
	type pool struct{ Name, Config string }
	return partOf(API{Group: "machineconfiguration.openshift.io", Kind: "MachineConfigPool", Resource: "machineconfigpools"},
		func(o *machineConfigPoolObject) (string, pool) {
			return selfIf(o.Spec.Configuration.Name != ""), pool{o.Name, o.Spec.Configuration.Name}
		},
		func(c *events.Cluster, l listing[pool]) {
			for _, p := range l.Items[:min(len(l.Items), maxConfigPools)] {
				if c.MachineConfigs == nil {
					c.MachineConfigs = map[string]string{}
				}
				c.MachineConfigs[p.Name] = p.Config
			}
		})
}

var (
	// machineSetSuffix matches what a MachineDeployment adds to its name for a
	// MachineSet: letters from the alphabet of Kubernetes' generated names.
	machineSetSuffix = regexp.MustCompile(`-[bcdfghjklmnpqrstvwxz2456789]{5,}$`)
	// renderedConfig matches the name of an OpenShift pool's config, rendered-POOL-HASH.
	renderedConfig = regexp.MustCompile(`^rendered-(.+)-[^-]+$`)
)

// clusterAPIPool names a Node's pool by its Machine's owner. A MachineSet lasts
// for one rollout, so its MachineDeployment stands in for it.
func clusterAPIPool(annotations map[string]string) string {
	owner := annotations["cluster.x-k8s.io/owner-name"]
	if annotations["cluster.x-k8s.io/owner-kind"] == "MachineSet" {
		return machineSetSuffix.ReplaceAllString(owner, "")
	}
	return owner
}

// openShiftPool returns a Node's MachineConfigPool, which no label names.
func openShiftPool(annotations map[string]string) string {
	if match := renderedConfig.FindStringSubmatch(annotations["machineconfiguration.openshift.io/desiredConfig"]); match != nil {
		return match[1]
	}
	return ""
}
