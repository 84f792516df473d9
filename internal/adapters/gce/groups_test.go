package gce_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/api/compute/v1"

	"github.com/rollcall/rollcall/internal/adapters/gce"
	"github.com/rollcall/rollcall/internal/ports/groups"
	sim "github.com/rollcall/rollcall/internal/sim/gce"
)

const groupZone = "us-east1-b"

type groupRig struct {
	*sim.Server
	t      *testing.T
	groups *gce.Groups
	query  groups.Query
}

// newGroupRig serves groups two to a page, to a cluster with the named Nodes.
func newGroupRig(t *testing.T, listed []sim.Group, nodes ...string) *groupRig {
	r := &groupRig{Server: sim.New(), t: t, query: groups.Query{Scope: "p", Machines: map[string]bool{}}}
	server := httptest.NewServer(r)
	t.Cleanup(server.Close)
	r.groups = gce.New(gce.Config{Endpoint: server.URL + sim.Path}).Groups()
	r.SetPageSize(2)
	for _, g := range listed {
		r.PutGroup(g)
	}
	for _, name := range nodes {
		r.query.Machines["gce://p/"+groupZone+"/"+name] = true
	}
	return r
}

func (r *groupRig) list() (lines []string, listing groups.Listing, err error) {
	listing, err = r.groups.List(r.t.Context(), r.query)
	for _, g := range listing.Groups {
		lines = append(lines, fmt.Sprintf("%s/%s %d %d %d", g.Location, g.Name, g.Min, g.Target, g.Max))
		for _, m := range g.Machines {
			lines = append(lines, strings.Join(strings.Fields(fmt.Sprintln(m.Name, m.State, m.Status, m.Reason, m.Current, m.Problem)), " "))
		}
	}
	return lines, listing, err
}

func (r *groupRig) expect(want ...string) groups.Listing {
	r.t.Helper()
	got, listing, err := r.list()
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		r.t.Fatal(err, diff)
	}
	return listing
}

func managedGroup(name, cluster string, vms ...sim.VM) sim.Group {
	return sim.Group{Project: "p", Location: groupZone, Name: name, Cluster: cluster, Templates: []string{name + "-v2"}, VMs: vms}
}

func TestGroupMembers(t *testing.T) {
	web := managedGroup("web", "shop",
		sim.VM{Name: "web-a", InternalIP: "127.0.0.5", ExternalIP: "127.0.1.5"}, sim.VM{Name: "web-b", Template: "web-v1"}, sim.VM{Name: "web-c", Template: "web-v3"},
		sim.VM{Name: "web-d", Action: "DELETING"}, sim.VM{Name: "web-e", Action: "RECREATING"}, sim.VM{Name: "web-f", Error: "QUOTA_EXCEEDED: Quota 'CPUS' exceeded."})
	web.Templates, web.Min, web.Max, web.Paginated, web.Proactive = []string{"web-v2", "web-v3"}, 1, 9, true, true
	wide := managedGroup("wide", "shop", sim.VM{Name: "wide-a", Zone: "us-east1-c"})
	wide.Location = "us-east1"

	listing := newGroupRig(t, []sim.Group{web, wide}, "web-a").expect(
		"us-east1/wide 1 1 1",
		"wide-a Running UpToDate Current wide-v2",
		"us-east1-b/web 1 6 9",
		"web-a Running UpToDate Current web-v2",
		"web-b Running NeedsUpdate TemplateChanged web-v1",
		"web-c Running UpToDate Current web-v3",
		"web-d Terminating Unknown Leaving",
		"web-e Recreating Unknown Recreating",
		"web-f Creating UpToDate Current web-v2 QUOTA_EXCEEDED: Quota 'CPUS' exceeded.",
	)
	g := listing.Groups[1]
	if g.Wanted != "web-v2 or web-v3" || g.Pool != "web" || !g.Rolling {
		t.Errorf("the group is %+v", g)
	}
	if m := g.Machines[0]; m.InternalIP != "127.0.0.5" || m.ExternalIP != "127.0.1.5" || m.Type != "e2-standard-4" || m.UID == "" || m.Started.IsZero() {
		t.Errorf("its first member is %+v", m)
	}
}

func TestGroupMembersThatAreOdd(t *testing.T) {
	web := managedGroup("web", "shop", sim.VM{Name: "web-a"})
	r := newGroupRig(t, []sim.Group{web}, "web-a")
	link := "https://compute.googleapis.com/compute/beta/projects/p/"
	version := sim.Object{"instanceTemplate": link + "global/instanceTemplates/web-v2"}
	r.SetMembers(web.Path(),
		sim.Object{"name": "nowhere", "currentAction": "CREATING"},
		sim.Object{"name": "web-a", "instance": link + "zones/us-east1-b/instances/web-a", "instanceStatus": "RUNNING", "version": version},
		sim.Object{"name": "web-b", "instance": link + "zones/us-east1-b/instances/web-b", "instanceStatus": "RUNNING"},
		sim.Object{"name": "web-c", "instance": link + "zones/us-east1-b/instances/web-c", "instanceStatus": "TERMINATED", "targetStatus": "STOPPED", "version": version})
	r.expect("us-east1-b/web 1 1 1", "web-a Running UpToDate Current web-v2",
		"web-b Running NeedsUpdate TemplateMissing", "web-c WarmPool UpToDate Current web-v2", "nowhere Creating Unknown Creating")

	r.PutGroup(web)
	r.Patch(web.Path(), sim.Object{"status": sim.Object{"allInstancesConfig": sim.Object{"currentRevision": "2", "effective": false}}})
	r.expect("us-east1-b/web 1 1 1", "web-a Running Unknown ConfigPending")
}

func TestGroupsAreTiedByTemplatesAndNodes(t *testing.T) {
	twin := managedGroup("twin", "blog", sim.VM{Name: "web-z"})
	twin.Base = "web" // kops gives every cluster's VMs the same base name
	r := newGroupRig(t, []sim.Group{
		managedGroup("web", "shop", sim.VM{Name: "web-a"}), managedGroup("idle", "shop"), twin,
		managedGroup("other", "blog", sim.VM{Name: "other-a"}), managedGroup("database", "", sim.VM{Name: "database-a"}),
		managedGroup("pets", "", sim.VM{Name: "rex"}),
	}, "web-a", "rex", "alone", "gone")
	r.Put("projects/p/zones/us-east1-b/instances/alone", compute.Instance{Status: "RUNNING"})
	listing := r.expect("us-east1-b/idle 0 0 0", "us-east1-b/pets 1 1 1", "rex Running UpToDate Current pets-v2", "us-east1-b/web 1 1 1", "web-a Running UpToDate Current web-v2")

	if len(listing.Others) != 3 {
		t.Errorf("the Nodes' machines are %+v", listing.Others)
	}
	if slices.ContainsFunc(r.Calls(), func(c sim.Call) bool { return c.Name == "other" }) {
		t.Error("the members of another cluster's group were read")
	}
}

func TestGroupCallsDoNotGrowWithVMs(t *testing.T) {
	calls := func(size int) (first, second int) {
		web := managedGroup("web", "shop")
		for i := range size {
			web.VMs = append(web.VMs, sim.VM{Name: fmt.Sprint("web-", i)})
		}
		r := newGroupRig(t, []sim.Group{web}, "web-0")
		r.SetPageSize(500)
		_, _, _ = r.list()
		first = len(r.Calls())
		_, _, _ = r.list()
		return first, len(r.Calls()) - first
	}
	for _, size := range []int{1, 400} {
		if first, second := calls(size); first != 4 || second != 3 {
			t.Errorf("%d VMs took %d calls, then %d; want 4, then 3 without the templates", size, first, second)
		}
	}
}

func TestGroupListingsThatFail(t *testing.T) {
	members := func(c sim.Call) sim.Fault {
		if c.Verb == "listManagedInstances" {
			return sim.Denied
		}
		return ""
	}
	for name, c := range map[string]struct {
		fault       func(sim.Call) sim.Fault
		unreachable []string
		err         string
		lines       int
	}{
		"throttled":        {fault: sim.Next("listManagedInstances", sim.RateLimited, sim.TooManyRequests), lines: 2},
		"groups denied":    {fault: sim.Always("instanceGroupManagers", sim.Denied), err: "instanceGroupManagers.aggregatedList"},
		"members denied":   {fault: members, err: "listManagedInstances", lines: 1},
		"VMs denied":       {fault: sim.Always("instances", sim.Denied), err: "compute.instances", lines: 2},
		"templates denied": {fault: sim.Always("instanceTemplates", sim.Denied), err: "compute.instanceTemplates", lines: 2},
		"our zone is out":  {unreachable: []string{"zones/us-east1-b"}, err: "partial: no answer from zones/us-east1-b"},
		"another is out":   {unreachable: []string{"zones/asia-east1-a"}, err: "partial", lines: 2},
	} {
		r := newGroupRig(t, []sim.Group{managedGroup("web", "shop", sim.VM{Name: "web-a"})}, "web-a")
		r.Inject(c.fault)
		r.SetUnreachable(c.unreachable...)
		lines, listing, err := r.list()
		if name == "templates denied" {
			if err != nil {
				t.Errorf("a detail failed the listing: %v", err)
			}
			err = listing.DetailErr
		}
		if len(lines) != c.lines || (err == nil) != (c.err == "") || !strings.Contains(fmt.Sprint(err), c.err) {
			t.Errorf("%s: got %q, %v", name, lines, err)
		}
	}
}

func TestGroupsOfASparseEndpoint(t *testing.T) {
	r := newGroupRig(t, []sim.Group{managedGroup("web", "shop", sim.VM{Name: "web-a"}), managedGroup("idle", "shop")}, "web-a", "alone")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		switch {
		case strings.HasSuffix(request.URL.Path, "/aggregated/instanceTemplates"):
			http.NotFound(w, request)
		case strings.HasSuffix(request.URL.Path, "/aggregated/instances"):
			fmt.Fprint(w, `{"items": {"zones/us-east1-b": {"instances": [null, {"name": "alone"}]}}}`)
		default:
			r.ServeHTTP(w, request)
		}
	}))
	defer server.Close()
	r.groups = gce.New(gce.Config{Endpoint: server.URL + sim.Path}).Groups()
	listing := r.expect("us-east1-b/idle 0 0 0", "us-east1-b/web 1 1 1", "web-a Running UpToDate Current web-v2")
	if len(listing.Others) != 1 || listing.Others[0].ProviderID != "gce://p/us-east1-b/alone" || listing.DetailErr != nil {
		t.Errorf("got %+v", listing)
	}
}

func TestSimulatedGroupsHaveOnlyTheSDKsFields(t *testing.T) {
	web := managedGroup("web", "shop", sim.VM{Name: "web-a", ExternalIP: "127.0.1.5"}, sim.VM{Name: "web-b", Error: "CODE: message"}, sim.VM{Name: "web-c"})
	web.Max, web.Paginated = 9, true
	r := newGroupRig(t, []sim.Group{web})
	for request, model := range map[string]any{
		"GET aggregated/instanceGroupManagers":                                 new(compute.InstanceGroupManagerAggregatedList),
		"GET aggregated/instanceTemplates":                                     new(compute.InstanceTemplateAggregatedList),
		"GET aggregated/instances":                                             new(compute.InstanceAggregatedList),
		"GET aggregated/autoscalers":                                           new(compute.AutoscalerAggregatedList),
		"POST zones/us-east1-b/instanceGroupManagers/web/listManagedInstances": new(compute.InstanceGroupManagersListManagedInstancesResponse),
	} {
		method, path, _ := strings.Cut(request, " ")
		reply := httptest.NewRecorder()
		r.ServeHTTP(reply, httptest.NewRequestWithContext(t.Context(), method, sim.Path+"projects/p/"+path, nil))
		decoder := json.NewDecoder(reply.Body)
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(model); err != nil || reply.Code != http.StatusOK {
			t.Errorf("%s: %d, %v", request, reply.Code, err)
		}
	}
}

func TestAutoscalerThatIsLeftOutIsReported(t *testing.T) {
	web := managedGroup("web", "shop", sim.VM{Name: "web-a"})
	web.Max = 9
	r := newGroupRig(t, []sim.Group{web}, "web-a")
	r.Inject(func(c sim.Call) sim.Fault {
		if c.Resource == "autoscalers" {
			r.SetUnreachable("zones/" + groupZone)
		}
		return ""
	})
	if _, listing, err := r.list(); err != nil || !strings.Contains(fmt.Sprint(listing.DetailErr), "autoscalers is partial") {
		t.Errorf("got %v, and of the details %v", err, listing.DetailErr)
	}
}

func TestMachineIsNotCurrentWhileItIsUpdatedInPlace(t *testing.T) {
	web := managedGroup("web", "shop", sim.VM{Name: "web-a", Action: "REFRESHING"}, sim.VM{Name: "web-b", Action: "RESTARTING"})
	newGroupRig(t, []sim.Group{web}, "web-a").expect("us-east1-b/web 2 2 2", "web-a Running Unknown Updating", "web-b Starting Unknown Updating")
}

func TestClustersShareTheListsOfTheirProject(t *testing.T) {
	shop, blog := managedGroup("shop", "shop", sim.VM{Name: "shop-a"}), managedGroup("blog", "blog", sim.VM{Name: "blog-a"})
	blog.Min, blog.Max = 1, 3
	shop.Min, shop.Max = 1, 9
	r := newGroupRig(t, []sim.Group{shop, blog}, "shop-a")
	r.expect("us-east1-b/shop 1 1 9", "shop-a Running UpToDate Current shop-v2")

	r.ResetCalls()
	blog.Max = 5
	r.PutGroup(blog)
	r.query.Machines, r.query.MaxAge = map[string]bool{"gce://p/" + groupZone + "/blog-a": true}, time.Hour
	listing := r.expect("us-east1-b/blog 1 1 3", "blog-a Running UpToDate Current blog-v2")
	if calls := r.Calls(); !listing.Reused || len(calls) != 1 || calls[0].Verb != "listManagedInstances" {
		t.Errorf("reused is %t after the calls %+v", listing.Reused, calls)
	}

	r.query.MaxAge = 0
	if r.expect("us-east1-b/blog 1 1 5", "blog-a Running UpToDate Current blog-v2").Reused {
		t.Error("a fresh listing is called reused")
	}
}
