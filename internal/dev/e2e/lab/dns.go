//go:build linux

package lab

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
