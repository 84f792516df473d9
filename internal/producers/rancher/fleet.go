// Package rancher makes clusters and nodes of the objects that a Rancher server
// keeps about the clusters it manages, from a watch or from files. It never
// writes to them.
//
// That holds for a Cluster's status.capabilities too. Up to Rancher 2.14 its own
// controller recomputes the field, so the two would overwrite each other, and from
// 2.15 nothing fills it. A Cluster also has no status subresource, so the write
// would take the right to edit whole Clusters.
package rancher

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/producers/projection"
)

// Fleet holds the trimmed objects of one Rancher server. It is safe for
// concurrent use.
type Fleet struct {
	// Clusters are the management Clusters, filed by name.
	Clusters *Table
	// provisioning is filed by cluster, nodes by cluster/name and drivers by their
	// own name.
	provisioning, nodes, drivers *Table
	// Machines are Cluster API's, filed by the name of their node. They alone know
	// a node's pool and whether it is current, and may be denied with no other harm.
	Machines *Table

	changed func(cluster string, kind events.Kind, name string)
	mu      sync.RWMutex
}

// Table holds the objects of one of Rancher's resources.
type Table struct {
	projection.API
	// Trim is as in [projection.Resource].
	Trim trimmer

	fleet   *Fleet
	targets map[string]string            // by key
	values  map[string]map[string]string // by target, then key
	listed  bool
}

// NewFleet returns an empty fleet. changed, which may be nil, is told of each
// payload that may have changed, and must not call back into the fleet. An
// empty cluster means every cluster.
func NewFleet(changed func(cluster string, kind events.Kind, name string)) *Fleet {
	if changed == nil {
		changed = func(string, events.Kind, string) {}
	}
	f := &Fleet{changed: changed}
	table := func(group, version, kind string, trim trimmer) *Table {
		api := projection.API{Group: group + ".cattle.io", Versions: []string{version}, Kind: kind, Resource: strings.ToLower(kind) + "s"}
		return &Table{API: api, Trim: named(trim), fleet: f, targets: map[string]string{}, values: map[string]map[string]string{}}
	}
	f.Clusters = table("management", "v3", "Cluster", projection.Trimmer(trimCluster))
	f.nodes = table("management", "v3", "Node", projection.Trimmer(trimNode))
	f.drivers = table("management", "v3", "KontainerDriver", projection.Trimmer(trimDriver))
	f.provisioning = table("provisioning", "v1", "Cluster", projection.Trimmer(trimProvisioning))
	machines := projection.Machines()
	f.Machines = table("", "", machines.Kind, machines.Trim)
	f.Machines.API = machines.API
	return f
}

type trimmer = func(object []byte) (projection.Meta, projection.Item, error)

// named refuses an object with no name, which would be dropped without a word.
func named(trim trimmer) trimmer {
	return func(object []byte) (projection.Meta, projection.Item, error) {
		meta, item, err := trim(object)
		if err == nil && meta.Name == "" {
			err = errors.New("metadata.name is missing")
		}
		return meta, item, err
	}
}

// Tables returns a table for each resource.
func (f *Fleet) Tables() []*Table {
	return []*Table{f.Clusters, f.nodes, f.drivers, f.provisioning, f.Machines}
}

// Put adds or replaces an item. One with no target is a removal.
func (t *Table) Put(item projection.Item) {
	t.fleet.mu.Lock()
	defer t.fleet.mu.Unlock()
	t.put(item)
}

func (t *Table) put(item projection.Item) {
	if old, had := t.targets[item.Key]; had {
		if old == item.Target && t.values[old][item.Key] == item.Value {
			return
		}
		delete(t.targets, item.Key)
		delete(t.values[old], item.Key)
		if len(t.values[old]) == 0 {
			delete(t.values, old)
		}
		t.announce(old)
	}
	if item.Target != "" {
		if t.values[item.Target] == nil {
			t.values[item.Target] = map[string]string{}
		}
		t.targets[item.Key] = item.Target
		t.values[item.Target][item.Key] = item.Value
		t.announce(item.Target)
	}
}

func (t *Table) announce(target string) {
	switch f := t.fleet; t {
	case f.nodes:
		cluster, name, _ := strings.Cut(target, "/")
		f.changed(cluster, events.KindNode, name)
	case f.Machines:
		for cluster := range f.Clusters.values {
			if len(f.nodes.values[cluster+"/"+target]) > 0 {
				f.changed(cluster, events.KindNode, target)
			}
		}
	case f.drivers:
		f.changed("", events.KindCluster, events.Self)
	default:
		f.changed(target, events.KindCluster, events.Self)
	}
}

// Replace makes items the table's whole content, and the table listed.
func (t *Table) Replace(items []projection.Item) {
	t.fleet.mu.Lock()
	defer t.fleet.mu.Unlock()
	gone := maps.Clone(t.targets)
	for _, item := range items {
		delete(gone, item.Key)
		t.put(item)
	}
	for key := range gone {
		t.put(projection.Item{Key: key})
	}
	t.listed = true
}

// SetListed says whether the items put so far are all there are.
func (t *Table) SetListed(listed bool) {
	t.fleet.mu.Lock()
	defer t.fleet.mu.Unlock()
	t.listed = listed
}

// first decodes the value of a target. Of several, it is always the same one.
func first[T any](t *Table, target string) *T {
	values := t.values[target]
	if len(values) == 0 {
		return nil
	}
	key := slices.Min(slices.Collect(maps.Keys(values)))
	value := new(T)
	if err := json.Unmarshal([]byte(values[key]), value); err != nil {
		return nil
	}
	return value
}

// Names returns the names of the clusters, sorted. Where the management
// Clusters are listed, nodes and mirrors make no cluster: they outlast theirs.
func (f *Fleet) Names() []string {
	f.mu.RLock()
	defer f.mu.RUnlock()
	names := slices.Collect(maps.Keys(f.Clusters.values))
	for name := range f.provisioning.values {
		if !f.Clusters.listed || f.described(name) {
			names = append(names, name)
		}
	}
	if !f.Clusters.listed {
		for target := range f.nodes.values {
			cluster, _, _ := strings.Cut(target, "/")
			names = append(names, cluster)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Cluster is one cluster of a fleet, and follows it. It implements
// publish.Objects.
type Cluster struct {
	fleet *Fleet
	name  string
}

// Cluster returns the cluster of this name, which need not exist.
func (f *Fleet) Cluster(name string) Cluster { return Cluster{f, name} }

// Described reports whether the fleet says how the cluster is built, rather than
// holding only its nodes or its mirror.
func (c Cluster) Described() bool {
	c.fleet.mu.RLock()
	defer c.fleet.mu.RUnlock()
	return c.fleet.described(c.name)
}

func (f *Fleet) described(name string) bool {
	if len(f.Clusters.values[name]) > 0 {
		return true
	}
	provisioned := first[events.Cluster](f.provisioning, name)
	return provisioned != nil && provisioned.Rancher.Engine != imported
}

// Names returns the names of the cluster's objects of a kind, sorted.
func (c Cluster) Names(kind events.Kind) []string {
	if kind == events.KindCluster {
		return []string{events.Self}
	}
	c.fleet.mu.RLock()
	defer c.fleet.mu.RUnlock()
	var names []string
	for target := range c.fleet.nodes.values {
		if cluster, name, _ := strings.Cut(target, "/"); kind == events.KindNode && cluster == c.name {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Payload returns an object, or nil. known says whether that absence rests on a
// complete listing.
func (c Cluster) Payload(kind events.Kind, name string) (payload events.Payload, known bool) {
	f := c.fleet
	f.mu.RLock()
	defer f.mu.RUnlock()
	switch {
	case kind == events.KindNode:
		if node := first[events.Node](f.nodes, c.name+"/"+name); node != nil {
			f.joinMachine(node, name)
			return node, true
		}
		return nil, f.nodes.listed
	case kind == events.KindCluster && name == events.Self:
		if cluster := merge(first[events.Cluster](f.Clusters, c.name), first[events.Cluster](f.provisioning, c.name)); cluster != nil {
			r := cluster.Rancher
			absent := f.drivers.listed && len(f.drivers.values[strings.ToLower(r.Driver)]) == 0
			r.DriverRemoved = r.Engine == generic && r.Driver != "" && absent
			return cluster, true
		}
	}
	return nil, false
}

// joinMachine gives a node its Machine. Nodes of several clusters may share a name.
func (f *Fleet) joinMachine(node *events.Node, name string) {
	values := f.Machines.values[name]
	for _, key := range slices.Sorted(maps.Keys(values)) {
		var m events.Machine
		if json.Unmarshal([]byte(values[key]), &m) == nil {
			projection.JoinMachine(node, m)
		}
	}
}

// merge joins a management Cluster and its provisioning Cluster. Either may be
// nil. Rancher records a cluster that it provisions as imported in the first,
// and how it is built only in the second.
func merge(managed, provisioned *events.Cluster) *events.Cluster {
	if managed == nil || provisioned == nil {
		return cmp.Or(managed, provisioned)
	}
	was := managed.Rancher
	overrides := map[string]string{}
	maps.Copy(overrides, provisioned.Rancher.Overrides)
	maps.Copy(overrides, was.Overrides)
	if was.Engine == imported {
		managed.Rancher, managed.Signals = provisioned.Rancher, provisioned.Signals
		managed.Rancher.Provider, managed.Rancher.TaintSupport = was.Provider, was.TaintSupport
	}
	managed.Rancher.Overrides = overrides
	managed.Deleting = managed.Deleting || provisioned.Deleting
	return managed
}
