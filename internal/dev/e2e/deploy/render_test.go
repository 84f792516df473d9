//go:build e2e

package deploy

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/rollcall/rollcall/internal/dev/e2e/apiserver"
	"github.com/rollcall/rollcall/internal/dev/e2e/binary"
	"github.com/rollcall/rollcall/internal/dev/e2e/proc"
)

const (
	chart   = deployDir + "/chart"
	image   = "--set=image.repository=localhost/rollcall"
	pooled  = "--values=" + chart + "/examples/pooled.yaml"
	spoke   = "--values=" + chart + "/examples/spoke.yaml"
	beacons = "--set=network.enabled=true"
)

// An object is any of the chart's, with the fields that these tests read.
type object struct {
	Kind     string
	Metadata metav1.ObjectMeta
	Rules    []rbacv1.PolicyRule
	Data     map[string]string
	Spec     json.RawMessage
}

// pod returns the template of a Deployment or a DaemonSet.
func (o object) pod(t *testing.T) corev1.PodTemplateSpec {
	t.Helper()
	var spec appsv1.DeploymentSpec
	check(t, json.Unmarshal(o.Spec, &spec))
	return spec.Template
}

// A release is the chart, rendered under the name rollcall.
type release struct {
	namespace, manifest string
	objects             []object
}

func render(t *testing.T, namespace string, values ...string) release {
	t.Helper()
	args := append([]string{"template", "rollcall", chart, "--namespace=" + namespace, image}, values...)
	r := release{namespace: namespace, manifest: proc.Output(t, proc.Command(t, "helm", args...))}
	for document := range strings.SplitSeq(r.manifest, "\n---\n") {
		var o object
		check(t, yaml.Unmarshal([]byte(document), &o))
		r.objects = append(r.objects, o)
	}
	return r
}

func (r release) all(kinds ...string) []object {
	return slices.DeleteFunc(slices.Clone(r.objects), func(o object) bool { return !slices.Contains(kinds, o.Kind) })
}

// apply installs the release in a new namespace that enforces the restricted Pod Security
// level, and waits until its accounts have their rights.
func (r release) apply(api *apiserver.Server) {
	api.Create("/api/v1/namespaces", corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: r.namespace, Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
	}})
	api.Apply(r.manifest)
	for _, role := range r.all("ClusterRole", "Role") { // each is named NAMESPACE:ACCOUNT
		api.AwaitRight("system:serviceaccount:"+role.Metadata.Name, role.Metadata.Namespace, role.Rules[0])
	}
}

// start stands in for the kubelet: it runs one process for each Deployment,
// with the container's own arguments and variables, and its account's token if
// the pod would mount it. Every Secret but the API's is the folder secrets. It
// returns the flag that leads a command to the single shape's data.
func (r release) start(t *testing.T, api *apiserver.Server, secrets string, flags ...string) (dataDir string) {
	t.Helper()
	data, tokens := t.TempDir(), t.TempDir()
	check(t, os.WriteFile(filepath.Join(tokens, "token"), []byte(strings.Repeat("t", 40)), 0o600))
	folders := map[string]string{"data": data, "api": tokens, "nats": secrets, "config": t.TempDir()}
	for _, config := range r.all("ConfigMap") {
		for name, text := range config.Data {
			check(t, os.WriteFile(filepath.Join(folders["config"], name), []byte(text), 0o600))
		}
	}

	for _, deployment := range r.all("Deployment") {
		pod := deployment.pod(t).Spec
		container := pod.Containers[0]
		moves := []string{"--listen=:8480", "--listen=127.0.0.1:0"}
		for _, mount := range container.VolumeMounts {
			moves = append(moves, "="+mount.MountPath+"/", "="+folders[mount.Name]+"/")
		}
		local := strings.NewReplacer(moves...)

		cmd := binary.Command(t)
		for _, arg := range slices.Concat(container.Args, flags) {
			cmd.Args = append(cmd.Args, local.Replace(arg))
		}
		for _, variable := range container.Env {
			if variable.ValueFrom != nil {
				variable.Value = "a secret of the test"
			}
			cmd.Env = append(cmd.Env, local.Replace(variable.Name+"="+variable.Value))
		}
		if *pod.AutomountServiceAccountToken {
			cmd.Env = append(cmd.Env, "KUBECONFIG="+api.ServiceAccount(r.namespace, pod.ServiceAccountName))
		}
		p := proc.Start(t, cmd)
		p.WaitFor(`"message":"running"`)
		t.Cleanup(func() {
			if result := p.Stop(); result.Code != 0 || strings.Contains(strings.ToLower(result.Stderr), "permission") {
				t.Errorf("%s: exit code %d, or NATS refused it something:\n%s", deployment.Metadata.Name, result.Code, result.Stderr)
			}
		})
	}
	return fmt.Sprintf("--data-dir=%s/rollcall", data)
}
