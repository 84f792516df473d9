package config

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/labels"
)

func TestRoutesSelectAClusterByAnyName(t *testing.T) {
	for _, name := range []string{
		"prod", "_fleet", "arn:aws:eks:eu-west-1:111122223333:cluster/prod", "admin@prod", "shop/prod", "gke_" + strings.Repeat("x", 70),
	} {
		for match, want := range map[string]bool{
			"cluster=" + name:  true,
			"cluster!=" + name: false,
			"example.com/team=shop,cluster in (_other, " + name + ")": true,
			"example.com/team=ads,cluster==" + name:                   false,
		} {
			selector, err := parseMatch(match)
			if err != nil {
				t.Fatalf("%s: %v", match, err)
			}
			if got := selector.Matches(labels.Set{"cluster": name, "example.com/team": "shop"}); got != want {
				t.Errorf("%s: matches is %t", match, got)
			}
			if got := selector.Matches(labels.Set{"cluster": "edge", "example.com/team": "shop"}); got != strings.Contains(match, "!=") {
				t.Errorf("%s: for another cluster, matches is %t", match, got)
			}
		}
	}
	for _, match := range []string{"cluster=prod-*", "cluster=_fleet,env=a:b", "cluster=_fleet,_env", "cluster=_fleet prod", "cluster=_fleet,severity=high"} {
		if _, err := parseMatch(match); err == nil {
			t.Errorf("%s is taken", match)
		}
	}
}

// No placeholder is left in a selector that is taken.
func FuzzMatch(f *testing.F) {
	f.Add("env=prod,severity in (critical,warning),!pool")
	f.Add("cluster notin (_fleet,arn:aws:eks:eu-west-1:1:cluster/prod),example.com/team")
	f.Fuzz(func(t *testing.T, match string) {
		selector, err := parseMatch(match)
		if err == nil && strings.Contains(selector.String(), "placeholder") && !strings.Contains(match, "placeholder") {
			t.Errorf("%q was read as %s", match, selector)
		}
	})
}
