package deploy_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"

	"github.com/rollcall/rollcall/internal/producers/controlplane"
	"github.com/rollcall/rollcall/internal/producers/projection"
	"github.com/rollcall/rollcall/internal/producers/rancher"
)

// The chart's table and the code's tables of what is read must agree, so that
// a right is neither missing nor left behind.
func TestWatchHasExactlyTheRightsThatItUses(t *testing.T) {
	apis := []projection.API{{Group: "apiextensions.k8s.io", Resource: "customresourcedefinitions"}, {Resource: "pods", Poll: true}}
	for _, resource := range append(projection.Resources(), projection.Beacons("any")...) {
		if resource.Namespace == "any" {
			resource.Namespace = "" // the table leaves it to the template
		}
		apis = append(apis, resource.API)
	}
	for _, leader := range controlplane.Leaders() {
		apis = append(apis, projection.LeaderAPI(leader))
	}
	for _, table := range rancher.NewFleet(nil).Tables() {
		apis = append(apis, table.API)
	}
	var used []string
	for _, api := range apis {
		switch {
		case api.Path != "": // open to every authenticated user
		case api.Poll && api.Name != "":
			used = append(used, right("get", api))
		case api.Poll:
			used = append(used, right("list", api))
		default:
			used = append(used, right("list", api), right("watch", api))
		}
	}
	slices.Sort(used)

	granted := grants(t, "watch", "definitions", "capabilities", "machines", "workloads", "impact", "rancher", "beacons")
	if diff := cmp.Diff(slices.Compact(used), slices.Compact(granted)); diff != "" { // two sets may need one right
		t.Errorf("chart/files/rights.yaml needs mending (-missing +unused):\n%s", diff)
	}
}

func right(verb string, api projection.API) string {
	return strings.TrimSpace(verb + " " + api.String() + " " + strings.Trim(api.Namespace+"/"+api.Name, "/"))
}

func grants(t *testing.T, sets ...string) (rights []string) {
	t.Helper()
	text, err := os.ReadFile("chart/files/rights.yaml")
	if err != nil {
		t.Fatal(err)
	}
	var table map[string][]struct {
		rbacv1.PolicyRule

		Namespace string `json:"namespace"`
	}
	if err := yaml.UnmarshalStrict(text, &table); err != nil {
		t.Fatal(err)
	}
	for _, set := range sets {
		for _, rule := range table[set] {
			api := projection.API{Group: strings.Join(rule.APIGroups, ","), Namespace: rule.Namespace, Name: strings.Join(rule.ResourceNames, ",")}
			for _, api.Resource = range rule.Resources {
				for _, verb := range rule.Verbs {
					rights = append(rights, right(verb, api))
				}
			}
		}
	}
	slices.Sort(rights)
	return rights
}
