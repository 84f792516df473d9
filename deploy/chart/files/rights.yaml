# Every Kubernetes right that the chart can grant, in sets; templates/rbac.yaml
# says who gets which. A rule with a namespace goes into a Role there.

watch:
  - {apiGroups: [""], resources: [nodes, services], verbs: [list, watch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
  - {apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get]}
  - {namespace: kube-node-lease, apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, watch]}
  - {namespace: kube-system, apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [kube-scheduler], verbs: [get]}
  - {namespace: kube-system, apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [kube-controller-manager], verbs: [get]}
  - {namespace: kube-system, apiGroups: [""], resources: [configmaps], resourceNames: [ingress-uid], verbs: [get]}

# To notice at once that an optional API has been installed.
definitions:
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [list, watch]}

capabilities:
  - {apiGroups: [networking.k8s.io], resources: [ingressclasses, ingresses, servicecidrs], verbs: [list, watch]}
  - {apiGroups: [gateway.networking.k8s.io], resources: [gatewayclasses], verbs: [list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [storageclasses, csidrivers], verbs: [list, watch]}
  - {apiGroups: [metallb.io], resources: [ipaddresspools], verbs: [list, watch]}
  - {apiGroups: [cilium.io], resources: [ciliumloadbalancerippools], verbs: [list, watch]}
  - {apiGroups: [config.openshift.io], resources: [networks], resourceNames: [cluster], verbs: [list, watch]}
  - {apiGroups: [kops.k8s.io], resources: [clusters], verbs: [list]}
  - {namespace: kube-system, apiGroups: [""], resources: [configmaps], resourceNames: [kubeadm-config], verbs: [list, watch]}
  - {namespace: kube-system, apiGroups: [""], resources: [serviceaccounts], resourceNames: [svclb], verbs: [list, watch]}
  - {namespace: kube-system, apiGroups: [apps], resources: [deployments], resourceNames: [l7-default-backend], verbs: [list, watch]}

machines:
  - {apiGroups: [karpenter.sh], resources: [nodeclaims], verbs: [list, watch]}
  - {apiGroups: [cluster.x-k8s.io], resources: [machines], verbs: [list, watch]}
  - {apiGroups: [machineconfiguration.openshift.io], resources: [machineconfigpools], verbs: [list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}

workloads:
  - {apiGroups: [apps], resources: [daemonsets], verbs: [list, watch]}
  - {namespace: kube-system, apiGroups: [""], resources: [pods], verbs: [list, watch]}

# To say who was hit when a node fails.
impact:
  - {apiGroups: [""], resources: [pods], verbs: [list]}

rancher:
  - {apiGroups: [management.cattle.io], resources: [clusters, nodes, kontainerdrivers], verbs: [list, watch]}
  - {apiGroups: [provisioning.cattle.io], resources: [clusters], verbs: [list, watch]}
  - {apiGroups: [cluster.x-k8s.io], resources: [machines], verbs: [list, watch]}

# This is confined to the release's namespace.
beacons:
  - {apiGroups: [""], resources: [pods, events], verbs: [list, watch]}

# These two are confined to the namespaces in the value "discover".
argocd:
  - {apiGroups: [""], resources: [secrets], verbs: [get, list, watch]}

capi:
  - {apiGroups: [""], resources: [secrets], verbs: [get, list, watch]}
  - {apiGroups: [cluster.x-k8s.io], resources: [clusters], verbs: [list, watch]}

probe-token:
  - {apiGroups: [""], resources: [nodes/healthz], verbs: [get]}

probe-apiserver:
  - {apiGroups: [""], resources: [nodes/proxy], verbs: [get]}

node-conditions:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list]}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
  - {namespace: default, apiGroups: [""], resources: [events], verbs: [create]}

# RBAC cannot confine this to the agent's own node.
agent:
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
