//go:build e2e

package deploy

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// The rules are those of "oc get scc restricted-v2".
func TestChartMeetsOpenShiftsRestrictedConstraint(t *testing.T) {
	const openShift = "--api-versions=security.openshift.io/v1"
	for _, values := range [][]string{{openShift}, {openShift, pooled, everything}, {openShift, spoke}} {
		for _, o := range render(t, "ns", append(values, "--set=agent.enabled=false")...).all("Deployment", "DaemonSet") {
			pod := o.pod(t).Spec
			shared, own := pod.SecurityContext, pod.Containers[0].SecurityContext
			otherVolume := func(v corev1.Volume) bool {
				return v.ConfigMap == nil && v.EmptyDir == nil && v.PersistentVolumeClaim == nil && v.Secret == nil && v.Projected == nil
			}
			for fault, found := range map[string]bool{
				"names an ID":            shared.RunAsUser != nil || shared.RunAsGroup != nil || shared.FSGroup != nil || own.RunAsUser != nil,
				"names an SELinux label": shared.SELinuxOptions != nil || own.SELinuxOptions != nil,
				"may gain privileges":    *own.AllowPrivilegeEscalation || own.Privileged != nil || len(own.Capabilities.Add) > 0,
				"has its own seccomp":    own.SeccompProfile.Type != corev1.SeccompProfileTypeRuntimeDefault,
				"shares the host's":      pod.HostNetwork || pod.HostPID || pod.HostIPC,
				"has another volume":     slices.ContainsFunc(pod.Volumes, otherVolume),
			} {
				if found {
					t.Errorf("%s %s", o.Metadata.Name, fault)
				}
			}
		}
	}
}

func TestChartTakesAnotherUser(t *testing.T) {
	got := render(t, "ns", "--set=defaults.podSecurityContext.runAsUser=1000660000").all("Deployment")[0].pod(t).Spec.SecurityContext
	if *got.RunAsUser != 1000660000 || *got.FSGroup != 65532 || !*got.RunAsNonRoot {
		t.Errorf("got %v", got)
	}
}

func TestChartKeepsDaemonSetsToNodesThatCanRunThem(t *testing.T) {
	const (
		linux    = "kubernetes.io/os=linux,"
		twoPools = `--set-json=agent.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms=[` +
			`{"matchExpressions": [{"key": "pool", "operator": "In", "values": ["a"]}]},` +
			`{"matchExpressions": [{"key": "pool", "operator": "In", "values": ["b"]}]}]`
	)
	nodes := []string{
		linux + "pool=a",
		linux + "pool=b,eks.amazonaws.com/compute-type=auto",
		linux + "pool=c",
		linux + "pool=b,eks.amazonaws.com/compute-type=fargate",
		linux + "pool=b,type=virtual-kubelet",
		linux + "pool=b,node-role.kubernetes.io/virtual-node=",
		"kubernetes.io/os=windows,pool=b",
	}
	for value, want := range map[string][]string{
		"--set=agent.affinity=null": nodes[:3],
		twoPools:                    nodes[:2],
	} {
		affinity := render(t, "ns", "--set=agent.enabled=true,nats.url=nats://hub", value).all("DaemonSet")[0].pod(t).Spec.Affinity
		terms := affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
		var got []string
		for _, node := range nodes {
			if slices.ContainsFunc(terms, func(term corev1.NodeSelectorTerm) bool { return termMatches(t, term, node) }) {
				got = append(got, node)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("with %s the agent runs on %q, want %q", value, got, want)
		}
	}
}

func termMatches(t *testing.T, term corev1.NodeSelectorTerm, node string) bool {
	t.Helper()
	set, err := labels.ConvertSelectorToLabelsMap(node)
	check(t, err)
	selector := labels.NewSelector()
	for _, expression := range term.MatchExpressions {
		operator := selection.Operator(strings.ToLower(string(expression.Operator)))
		if expression.Operator == corev1.NodeSelectorOpDoesNotExist {
			operator = selection.DoesNotExist
		}
		requirement, err := labels.NewRequirement(expression.Key, operator, expression.Values)
		check(t, err)
		selector = selector.Add(*requirement)
	}
	return selector.Matches(set)
}
