//go:build linux

package lab

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/dev/tools/oci"
)

// DNSImage is what [DNS] runs. Import it with ImportProgram(DNSImage, "coredns").
const DNSImage = "lab.invalid/coredns:1"

// dnsServiceIP is every pod's resolver. Nothing answers there until [DNS] is applied.
const dnsServiceIP = "198.18.128.10"

// DNS is the manifest of the cluster's DNS: the DaemonSet kube-system/coredns,
// which runs on the nodes that have the label dns=true.
const DNS = `
apiVersion: v1
kind: ServiceAccount
metadata: {name: coredns, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: coredns}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
subjects: [{kind: ServiceAccount, name: coredns, namespace: kube-system}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: coredns, namespace: kube-system}
data:
  Corefile: |
    . {
      errors
      ready
      kubernetes cluster.local
    }
---
apiVersion: v1
kind: Service
metadata: {name: kube-dns, namespace: kube-system}
spec:
  clusterIP: ` + dnsServiceIP + `
  selector: {app: coredns}
  ports: [{name: dns, port: 53, protocol: UDP}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: coredns, namespace: kube-system}
spec:
  selector: {matchLabels: {app: coredns}}
  template:
    metadata: {labels: {app: coredns}}
    spec:
      serviceAccountName: coredns
      nodeSelector: {dns: "true"}
      terminationGracePeriodSeconds: 1
      containers:
        - name: coredns
          image: ` + DNSImage + `
          args: [-conf, /etc/coredns/Corefile]
          readinessProbe: {httpGet: {path: /ready, port: 8181}}
          volumeMounts: [{name: config, mountPath: /etc/coredns}]
      volumes: [{name: config, configMap: {name: coredns}}]
`

// ImportProgram gives every node an image that runs one of this machine's
// programs, with the libraries that it is linked to.
func (l *Lab) ImportProgram(name, program string) error {
	program, err := exec.LookPath(program)
	if err != nil {
		return fmt.Errorf("%w (CONTRIBUTING.md says how to install it)", err)
	}
	linked, _ := exec.Command("ldd", program).Output() // it fails for a static program
	image := oci.Image{Names: []string{name}, Arch: runtime.GOARCH, Config: oci.Config{Entrypoint: []string{program}}}
	for _, file := range append(regexp.MustCompile(`/\S+`).FindAllString(string(linked), -1), program) {
		data, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		image.Files = append(image.Files, oci.File{Path: file[1:], Mode: 0o755, Data: data})
		for dir := path.Dir(file); dir != "/"; dir = path.Dir(dir) {
			image.Files = append(image.Files, oci.File{Path: dir[1:], Mode: fs.ModeDir | 0o755})
		}
	}
	slices.SortFunc(image.Files, func(a, b oci.File) int { return strings.Compare(a.Path, b.Path) })
	var archive bytes.Buffer
	if err := image.Write(&archive); err != nil {
		return err
	}
	return l.Import(archive.Bytes())
}
