package instancegroup

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcall/rollcall/events"
	"github.com/rollcall/rollcall/internal/pool/workertest"
	"github.com/rollcall/rollcall/internal/ports/groups"
	"github.com/rollcall/rollcall/workers"
)

// fakeCloud holds groups that all belong to the cluster.
type fakeCloud struct {
	groups         []*groups.Group
	others         []groups.Machine
	err, detailErr error
	listings       int
	// older, if set, answers each query that allows an old answer.
	older *fakeCloud
}

func (c *fakeCloud) List(ctx context.Context, q groups.Query) (groups.Listing, error) {
	if c.older != nil && q.MaxAge > 0 {
		listing, err := c.older.List(ctx, q)
		listing.Reused = true
		return listing, err
	}
	c.listings++
	listing := groups.Listing{Others: slices.Clone(c.others), DetailErr: c.detailErr}
	for _, g := range c.groups {
		g := *g
		g.Machines = slices.Clone(g.Machines)
		listing.Groups = append(listing.Groups, &g)
	}
	return listing, c.err
}

type rig struct {
	*workertest.Harness
	t     *testing.T
	cloud *fakeCloud
	// web is the cloud's one group, which wants template v2.
	web *groups.Group
}

// newRig returns a rig that has no harness yet, and the role for one.
func newRig(t *testing.T, withCloud bool) (*rig, workers.Role) {
	r := &rig{t: t, web: &groups.Group{Location: "z", Name: "web", Pool: "web", Wanted: "v2"}}
	r.cloud = &fakeCloud{groups: []*groups.Group{r.web}}
	var config Config
	if withCloud {
		config.Sources = []groups.Source{{Name: "gce", Scopes: []string{"p"}, Cloud: r.cloud}}
	}
	return r, New(func(string) Config { return config })
}

// scenario runs a test on a clock of its own, with the Nodes' listing complete.
func scenario(t *testing.T, withCloud bool, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r, role := newRig(t, withCloud)
		r.Harness = workertest.New(t, role)
		r.Sync(events.KindNode)
		test(r)
	})
}

func gce(name string) string { return "gce://p/z/" + name }

func vm(name, template string) groups.Machine {
	return groups.Machine{
		ProviderID: gce(name), UID: name + "-1", State: events.StateRunning, Started: time.Now(),
		Judgement: groups.Compare("template", "TemplateChanged", template, "v2"),
	}
}

type edit func(*events.Node)

func cordoned(n *events.Node) { n.Unschedulable = true }

func withID(id string) edit { return func(n *events.Node) { n.ProviderID = id } }

func inPool(pool string) edit { return func(n *events.Node) { n.Pool = pool } }

func kubelet(version string) edit { return func(n *events.Node) { n.KubeletVersion = version } }

func taint(key string) edit {
	return func(n *events.Node) { n.Taints = append(n.Taints, events.Taint{Key: key}) }
}

func annotated(key, value string) edit { return func(n *events.Node) { n.Annotations[key] = value } }

func labelled(key, value string) edit { return func(n *events.Node) { n.Labels[key] = value } }

func withResource(m events.Machine) edit { return func(n *events.Node) { n.Machine = &m } }

// node puts a Node of pool web, on the VM of the same name.
func (r *rig) node(name string, edits ...edit) {
	n := events.Node{UID: name, Created: time.Now(), Pool: "web", ProviderID: gce(name), Labels: map[string]string{}, Annotations: map[string]string{}}
	if old := workers.Get[events.Node](r.View, name).Value; old != nil {
		n.Created = old.Created
	}
	for _, edit := range edits {
		edit(&n)
	}
	r.Put(name, n)
}

// boot adds joined machines to the group, and raises its target.
func (r *rig) boot(template string, names ...string) {
	for _, name := range names {
		r.web.Machines = append(r.web.Machines, vm(name, template))
		r.web.Target++
		r.node(name)
	}
}

// terminate removes a machine and its Node, and lowers the target.
func (r *rig) terminate(name string) {
	r.web.Machines = slices.DeleteFunc(r.web.Machines, func(m groups.Machine) bool { return m.ProviderID == gce(name) })
	r.web.Target--
	r.Delete(events.KindNode, name)
}

// pass lets time go by, whether or not the cloud can be read.
func (r *rig) pass(d time.Duration) {
	for range d / time.Second {
		_ = r.Try()
		time.Sleep(time.Second)
	}
	_ = r.Try()
}

func (r *rig) group(name string) events.Group {
	r.t.Helper()
	g := workers.Get[events.Group](r.View, name).Value
	if g == nil {
		r.t.Fatalf("there is no group %s", name)
	}
	return *g
}

func (r *rig) instance(name string) events.Instance {
	r.t.Helper()
	i := workers.Get[events.Instance](r.View, name).Value
	if i == nil {
		r.t.Fatalf("there is no instance %s", name)
	}
	return *i
}

func (r *rig) expect(what string, got []string, want []string) {
	r.t.Helper()
	if !slices.Equal(got, want) {
		r.t.Fatalf("the %s are\n\t%s\nwant\n\t%s", what, strings.Join(got, "\n\t"), strings.Join(want, "\n\t"))
	}
}

// groups expects "name status reason upToDate/needUpdate/nodes" of each group.
func (r *rig) groups(want ...string) {
	r.t.Helper()
	_ = r.Try()
	var got []string
	for _, g := range workers.List[events.Group](r.View) {
		got = append(got, fmt.Sprintf("%s %s %s %d/%d/%d", g.Name, g.Value.Status, g.Value.Reason, g.Value.UpToDate, g.Value.NeedUpdate, g.Value.Nodes))
	}
	r.expect("groups", got, want)
}

// instances expects "id status reason" of each instance.
func (r *rig) instances(want ...string) {
	r.t.Helper()
	_ = r.Try()
	var got []string
	for _, i := range workers.List[events.Instance](r.View) {
		got = append(got, fmt.Sprint(i.Value.ID, " ", i.Value.Status, " ", i.Value.Reason))
	}
	r.expect("instances", got, want)
}

// findings expects "object reason severity" of each finding, and returns their messages.
func (r *rig) findings(want ...string) string {
	r.t.Helper()
	_ = r.Try()
	var got []string
	var messages strings.Builder
	for _, record := range slices.Concat(r.View.List(events.KindGroup), r.View.List(events.KindInstance)) {
		event, _ := record.Event()
		for _, f := range event.Findings() {
			got = append(got, fmt.Sprint(path.Base(record.Name), " ", f.Reason, " ", f.Severity))
			messages.WriteString(f.Message)
		}
	}
	r.expect("findings", got, want)
	return messages.String()
}

func (r *rig) mentions(text string, parts ...string) {
	r.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			r.t.Errorf("%q does not mention %q", text, part)
		}
	}
}

func (r *rig) quiet() {
	r.t.Helper()
	if published := r.Published(); len(published) > 0 {
		r.t.Fatalf("it published %s: %+v", published[0].Ref, published[0].Data)
	}
}
