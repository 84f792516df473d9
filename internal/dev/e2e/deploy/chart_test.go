//go:build e2e

package deploy

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/dev/e2e/apiserver"
	"github.com/rollcall/rollcall/internal/dev/e2e/binary"
	"github.com/rollcall/rollcall/internal/dev/e2e/proc"
)

// everything turns on every option that can be on at once.
const everything = "--values=testdata/everything.yaml"

func TestChartAppliesUnderPodSecurity(t *testing.T) {
	api := apiserver.Start(t)
	api.Apply(read(t, "testdata/operator.yaml"))
	api.Kubectl("wait", "--for=condition=Established", "--timeout=3m", "--filename=testdata/operator.yaml")

	for name, tc := range map[string]struct {
		values      []string
		deployments int
	}{
		"single":        {nil, 1},
		"pooled":        {[]string{pooled}, 8},
		"spoke":         {[]string{spoke, "--set=probe.mode=token"}, 2},
		"everything":    {[]string{pooled, everything}, 10},
		"beacons":       {[]string{beacons}, 1},
		"spoke-beacons": {[]string{spoke, beacons, "--set=network.service=false"}, 3},
		"kubeconfig":    {[]string{"--set=kubeconfigSecret=fleet,persistence.existingClaim=old,api.tokenSecret=mine"}, 1},
	} {
		proc.Output(t, proc.Command(t, "helm", append([]string{"lint", "--strict", chart, image}, tc.values...)...))
		r := render(t, name, tc.values...)
		r.apply(api)
		if got := len(r.all("Deployment")); got != tc.deployments {
			t.Errorf("%s has %d Deployments, want %d", name, got, tc.deployments)
		}
		// Admission judges pods, not their templates, and no controller makes any here.
		for _, o := range r.all("Deployment", "DaemonSet") {
			template := o.pod(t)
			template.Name = o.Metadata.Name
			err := api.Do(http.MethodPost, "/api/v1/namespaces/"+name+"/pods", corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}, nil)
			switch agent := o.Metadata.Name == "rollcall-agent"; {
			case !agent && err != nil:
				t.Errorf("%s: %v", name, err)
			case agent && (err == nil || !strings.Contains(err.Error(), "violates PodSecurity")):
				t.Errorf("the agent was not refused, so the level is not enforced: %v", err)
			}
		}
	}
}

func TestChartConfinesDiscoveryToItsNamespaces(t *testing.T) {
	const discover = "--set=discover.argocd=true,discover.capi=true,discover.capiNamespace=fleet"
	watcher := []string{"argocd/ns:rollcall-watch", "fleet/ns:rollcall-watch"}
	for mode, want := range map[string][]string{
		"token":     watcher, // every kubelet sees this prober's token
		"apiserver": append([]string{"argocd/ns:rollcall-nodeprobe", "fleet/ns:rollcall-nodeprobe"}, watcher...),
	} {
		var readers []string
		for _, role := range render(t, "ns", pooled, discover, "--set=probe.mode="+mode).all("ClusterRole", "Role") {
			for _, rule := range role.Rules {
				if slices.Contains(rule.Resources, "secrets") {
					readers = append(readers, role.Metadata.Namespace+"/"+role.Metadata.Name)
				}
			}
		}
		if diff := cmp.Diff(want, readers); diff != "" {
			t.Errorf("with probe.mode=%s, who may read Secrets (-want +got):\n%s", mode, diff)
		}
	}
}

func TestChartGrantsOnlyWhatIsEnabled(t *testing.T) {
	for _, tc := range []struct {
		name    string
		values  []string
		holders []string // the accounts with any right
		writes  []string
	}{
		{"single", nil, []string{"rollcall"}, nil},
		{"pooled", []string{pooled}, []string{"rollcall-watch"}, nil},
		{"cloud writes", []string{pooled, "--set=cloud={gce},allowWrite={healthchecks,repair}"}, []string{"rollcall-watch"}, nil},
		{"token", []string{spoke, "--set=probe.mode=token"}, []string{"rollcall-nodeprobe", "rollcall-watch"}, nil},
		{"other clusters", []string{pooled, "--set=kubeconfigSecret=fleet"}, nil, nil},
		{"own RBAC", []string{"--set=rbac.create=false"}, nil, nil},
		{
			"everything",
			[]string{pooled, everything},
			[]string{"rollcall-agent", "rollcall-nodeprobe", "rollcall-watch"},
			[]string{"rollcall-nodeprobe: patch nodes/status", "rollcall-nodeprobe: create events"},
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			var holders, writes []string
			for _, role := range render(t, "ns", tc.values...).all("ClusterRole", "Role") {
				holder := strings.TrimPrefix(role.Metadata.Name, "ns:")
				holders = append(holders, holder)
				for _, rule := range role.Rules {
					resources := strings.Join(rule.Resources, ",")
					if strings.Contains(resources, "secrets") || slices.Contains(slices.Concat(rule.APIGroups, rule.Resources), "*") {
						t.Errorf("%s may reach Secrets: %v", holder, rule)
					}
					for _, verb := range rule.Verbs {
						if !slices.Contains([]string{"get", "list", "watch"}, verb) {
							writes = append(writes, holder+": "+verb+" "+resources)
						}
					}
				}
			}
			slices.Sort(holders)
			if diff := cmp.Diff(tc.holders, slices.Compact(holders)) + cmp.Diff(tc.writes, writes); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestChartLetsPodsBeListedOnlyForImpact(t *testing.T) {
	for value, want := range map[string][]string{"false": nil, "true": {"ns:rollcall-watch list"}} {
		var got []string
		for _, role := range render(t, "ns", pooled, "--set=rbac.impact="+value).all("ClusterRole") {
			for _, rule := range role.Rules {
				if slices.Contains(rule.Resources, "pods") {
					got = append(got, role.Metadata.Name+" "+strings.Join(rule.Verbs, ","))
				}
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("with rbac.impact=%s, the rights to pods are %q, want %q", value, got, want)
		}
	}
}

func TestChartGivesEachRoleItsOwnSettings(t *testing.T) {
	r := render(t, "ns", pooled, everything, "--set=roles.capability.enabled=false,roles.api.natsSecret=reader")
	got := map[string]string{}
	for _, o := range r.all("Deployment") {
		pod := o.pod(t).Spec
		var traits []string
		for _, arg := range pod.Containers[0].Args {
			if strings.HasPrefix(arg, "--allow-write") || strings.HasPrefix(arg, "--cloud") {
				traits = append(traits, arg)
			}
		}
		for _, volume := range pod.Volumes {
			if volume.Secret != nil && volume.Secret.SecretName != "rollcall-nats" {
				traits = append(traits, volume.Secret.SecretName)
			}
		}
		for _, source := range pod.Containers[0].EnvFrom {
			traits = append(traits, source.SecretRef.Name)
		}
		if *pod.AutomountServiceAccountToken {
			traits = append(traits, "token")
		}
		got[strings.TrimPrefix(o.Metadata.Name, "rollcall-")] = strings.Join(traits, " ")
	}
	want := map[string]string{
		"watch":         "token",
		"nodeprobe":     "--allow-write=node-conditions token",
		"balancer":      "--cloud=gce,aws",
		"healthcheck":   "--cloud=gce,aws --allow-write=healthchecks",
		"instancegroup": "--cloud=gce,aws",
		"network":       "",
		"triage":        "",
		"notify":        "pagers destinations",
		"api":           "rollcall-api reader",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestChartJoinsBeaconsToTheirRole(t *testing.T) {
	for values, want := range map[string][]string{
		"--set=shape=single": {"rollcall: namespace", "rollcall: token", "rollcall-beacon: token"},
		pooled:               {"rollcall-network: namespace", "rollcall-network: token", "rollcall-watch: namespace", "rollcall-beacon: token"},
		spoke:                {"rollcall-network: namespace", "rollcall-network: token", "rollcall-watch: namespace", "rollcall-beacon: token"},
		// Rancher's clusters have none of this release's beacons.
		"--set=rancher=true": {"rollcall: token", "rollcall-beacon: token"},
	} {
		r := render(t, "ns", beacons, values)
		var got []string
		for _, o := range append(r.all("Deployment"), r.all("DaemonSet")...) {
			container := o.pod(t).Spec.Containers[0]
			if slices.Contains(container.Args, "--beacon-namespace=ns") {
				got = append(got, o.Metadata.Name+": namespace")
			}
			for _, v := range container.Env {
				if v.Name == "ROLLCALL_BEACON_TOKEN" && v.ValueFrom.SecretKeyRef.Name == "rollcall-beacon" {
					got = append(got, o.Metadata.Name+": token")
				}
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("with %s (-want +got):\n%s", values, diff)
		}
		if strings.Contains(r.manifest, "in-cluster:\n        beacon-namespace: ns") != strings.Contains(values, "rancher") {
			t.Errorf("with %s, the config file is wrong about the beacons' namespace", values)
		}
	}
}

func TestChartWritesRoutesThatRollcallReads(t *testing.T) {
	folder := t.TempDir()
	configMap := proc.Output(t, proc.Command(t, "helm", "template", chart, image, pooled, everything, "--show-only=templates/storage.yaml"))
	_, config, _ := strings.Cut(strings.ReplaceAll(configMap, "/etc/rollcall/notify", folder), "rollcall.yaml: |\n")
	for name, content := range map[string]string{"rollcall.yaml": config, "key": "k", "flow": "http://127.0.0.1:1", "monitor": "http://127.0.0.1:1"} {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	binary.Await(t, 0, "oncall", "notify", "test", "--dry-run", "--output=name", "--config", filepath.Join(folder, "rollcall.yaml"))
}

func TestChartLeavesRoomAboveTheHeap(t *testing.T) {
	const limit = "--set=defaults.resources.limits.memory="
	for _, tc := range []struct{ value, kind, want string }{
		{"--set=shape=single", "Deployment", "1638MiB"},
		{limit + "1.5Gi", "Deployment", "1228MiB"},
		{limit + "500M", "Deployment", "381MiB"},
		{limit + "268435456", "Deployment", "204MiB"},
		{`--set-json=roles.all.extraEnv=[{"name": "GOMEMLIMIT", "value": "1GiB"}]`, "Deployment", "1GiB"},
		{"--set=agent.enabled=true,nats.url=nats://hub", "DaemonSet", "102MiB"},
	} {
		env := render(t, "ns", tc.value).all(tc.kind)[0].pod(t).Spec.Containers[0].Env
		env = slices.DeleteFunc(env, func(v corev1.EnvVar) bool { return v.Name != "GOMEMLIMIT" })
		if len(env) != 1 || env[0].Value != tc.want {
			t.Errorf("%s gives %v, want %s once", tc.value, env, tc.want)
		}
	}
}

func TestChartTakesNullForNone(t *testing.T) {
	for _, value := range []string{"roles.all.resources.limits", "defaults.resources"} {
		r := render(t, "ns", "--set="+value+"=null,defaults.nodeSelector=null,defaults.autoscaling=null")
		if limits := r.all("Deployment")[0].pod(t).Spec.Containers[0].Resources.Limits; len(limits) > 0 || strings.Contains(r.manifest, "GOMEMLIMIT") {
			t.Errorf("without %s, there are limits %v or a GOMEMLIMIT", value, limits)
		}
	}
}

func TestChartKeepsATagOfDigits(t *testing.T) {
	got := render(t, "ns", "--set-json=image.tag=20260131").all("Deployment")[0].pod(t).Spec.Containers[0].Image
	if want := "localhost/rollcall:20260131"; got != want {
		t.Errorf("the image is %s, want %s", got, want)
	}
}

func TestChartExpectsNoTriageOfASpoke(t *testing.T) {
	for shape, want := range map[string]bool{pooled: true, spoke: false} {
		rules := string(render(t, "ns", shape, "--set=prometheusRule.enabled=true").all("PrometheusRule")[0].Spec)
		if strings.Contains(rules, "RollcallNoTriage") != want || !strings.Contains(rules, "RollcallViewLagging") {
			t.Errorf("%s has the rules %s", shape, rules)
		}
	}
}

func TestChartRefusesBadValues(t *testing.T) {
	const aSpoke = "shape=spoke,clusterName=edge,nats.url=nats://hub,"
	for values, want := range map[string]string{
		"image.repository=":                       "image.repository is required",
		"image.repository=x:1,image.tag=2":        "leave image.tag empty",
		"shape=huge":                              "shape",
		"replicas=3":                              "replicas",
		"roles.prober.replicas=3":                 "prober",
		"allowWrite={everything}":                 "allowWrite",
		"allowWrite={repair}":                     "needs gce in cloud",
		"clusterName=a.b":                         "clusterName",
		"shape=pooled":                            "needs nats.url",
		"shape=spoke,nats.url=nats://hub":         "needs a clusterName",
		"agent.enabled=true":                      "the agent needs nats.url",
		"network.enabled=true,kubeconfigSecret=a": "set clusterName",
		"nats.url=nats://me:secret@hub":           "use nats.secret",
		"nats.url=nats://hub,nats.keys.creds=my":  "nats.secret names no Secret",
		"nats.url=nats://hub,nats.secret=my":      "names none of its keys",
		"probe.mode=token":                        "must allow nothing else",

		// Values that would do nothing.
		"roles.instancegroup.podLabels.a=b":                     "no Deployment for roles.instancegroup",
		"shape=pooled,nats.url=nats://hub,roles.all.replicas=1": "no Deployment for roles.all",
		aSpoke + "roles.triage.replicas=1":                      "no Deployment for roles.triage",
		aSpoke + "stream.maxBytes=4Gi":                          "on the hub",
		aSpoke + "roles.watch.natsSecret=my":                    "names none of its keys",
		"nats.secret=my,nats.keys.creds=my":                     "need nats.url",
		"stream.replicas=3":                                     "need nats.url",
	} {
		r := proc.Run(t, proc.Command(t, "helm", "template", chart, image, "--set="+values))
		if r.Code == 0 || !strings.Contains(r.Stderr, want) {
			t.Errorf("--set %s: exit code %d and %q, want an error with %q", values, r.Code, r.Stderr, want)
		}
	}
}
