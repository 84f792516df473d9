# single: one pod runs every role, with embedded NATS and a volume.
# pooled: a Deployment per role, on your NATS cluster.
# spoke:  watch, nodeprobe and network only, reporting to a central NATS.
shape: single

image:
  # Required. No image is published: build one with "task image" and push it.
  # It may include a tag or a digest.
  repository: ""
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# What rollcall calls the cluster that it runs in. Empty means "in-cluster".
# A spoke needs a name of its own.
clusterName: ""

# Labels and recurring maintenance windows for every cluster, as {env: prod} and
# as in the config file. Those of a single cluster go under config.clusters.
clusterLabels: {}
maintenanceWindows: []

# A Secret whose key "kubeconfig" lists the clusters to watch, in place of this
# one. It may be as EKS, GKE or AKS hands it out: see docs/sign-in.md.
kubeconfigSecret: ""
# Read every key of that Secret as a kubeconfig of its own. Either way, a change
# to the Secret needs no restart.
kubeconfigFolder: false

# Also watch the clusters that Argo CD or Cluster API manages from this one.
# This lets rollcall read every Secret in their namespace, and with those, act
# as an administrator of each cluster: see docs/fleets.md.
discover:
  argocd: false
  argocdNamespace: argocd
  capi: false
  # Empty means every Secret of every namespace.
  capiNamespace: ""
  # The hosts, *.suffixes and CIDRs to which such a Secret may have a token of
  # EKS, GKE or AKS sent.
  tokenServers: []

# Also read Rancher's management objects in this cluster.
rancher: false

# The clouds to call: gce, aws, azure.
cloud: []

# What rollcall may change: healthchecks, repair, node-conditions.
allowWrite: []

probe:
  # anonymous: no credential and no right.
  # token:     sends nodeprobe's own token, which may get nodes/healthz, to
  #            kubelets (1.33 or later) whose certificate the cluster's CA signed.
  # apiserver: goes through the API server. Its right, nodes/proxy, allows exec
  #            in every container.
  mode: anonymous

rbac:
  create: true
  # Optional reads. Without one, what rests on it is unknown or assumed.
  # Classes, load balancers' address pools, and a few named objects in kube-system.
  capabilities: true
  # Karpenter's and Cluster API's machines, and disruption budgets.
  machines: true
  # Pods in kube-system and every DaemonSet, for the node port range and for
  # k3s's load balancer. Their specs may hold secrets in plain environment values.
  workloads: false
  # Pods in every namespace, listed only when a node fails, to say who was hit. Only
  # names and counts are kept, but the right also shows plain environment values.
  impact: false

# Any other setting, as in the file that --config reads.
config: {}

nats:
  # Required for pooled and spoke, and for the agent. Put no password here.
  url: ""
  # A Secret with the credentials. Each role can have its own (roles.NAME.natsSecret).
  secret: ""
  # The keys of that Secret to use.
  keys:
    creds: ""     # a credentials file
    nkey: ""      # an NKey seed
    token: ""
    user: ""
    password: ""
    ca: ""        # PEM, like the next two
    cert: ""
    key: ""
  # Empty means _INBOX, and for a spoke _INBOX_<clusterName>.
  inboxPrefix: ""

# A spoke leaves these to its hub.
stream:
  # Zero means 3 for pooled, and otherwise 1 or whatever the stream has.
  replicas: 0
  # Such as 4GiB. Empty means 1 GiB or whatever the stream has.
  maxBytes: ""

# The volume of embedded NATS. Uninstalling keeps it.
persistence:
  size: 2Gi
  storageClass: ""
  existingClaim: ""
  # The data folder on that volume. Change it to switch to a restored one.
  folder: rollcall

api:
  # A Secret whose key "token" guards the page and the API. If empty, the chart
  # makes one, which "helm template" cannot keep stable between renders.
  tokenSecret: ""

# The notify role runs if either Secret is set. See docs/notifications.md.
notify:
  # A Secret with any of the keys ROLLCALL_NOTIFY_WEBHOOK, ROLLCALL_NOTIFY_SLACK,
  # ROLLCALL_NOTIFY_ALERTMANAGER and ROLLCALL_NOTIFY_WEBHOOK_SECRET. Those
  # destinations get everything.
  secret: ""
  # A Secret that is mounted as files. The next two values name its keys.
  filesSecret: ""
  # Such as {oncall: {pagerduty: KEY}, shop: {slack: KEY}}.
  destinations: {}
  # The key that holds the URL of a heartbeat.
  heartbeat: ""
  # Such as [{match: "env=prod,severity=critical", to: [oncall]}, {to: [shop]}].
  routes: []
  # How long trouble must last. Empty means 30s.
  after: ""
  # Where people reach the page, for the links in notices.
  externalURL: ""

# Settings for every Deployment. An entry of "roles" overrides them for one.
defaults:
  enabled: true
  # The single shape always has one, and no autoscaling.
  replicas: 2
  autoscaling:
    enabled: false
    minReplicas: 2
    maxReplicas: 8
    targetCPUUtilization: 70
  # GOMEMLIMIT is set to 80% of a memory limit, here and for the DaemonSets. The
  # request suits a small fleet: see "Sizing" in docs/operations.md.
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 2Gi}
  # For workload identity, set these on healthcheck, balancer and instancegroup.
  serviceAccountAnnotations: {}
  podLabels: {}
  podAnnotations: {}
  # Overrides fields of the pod's securityContext, whose user, group and fsGroup
  # are 65532. On OpenShift the chart leaves those three to the cluster.
  podSecurityContext: {}
  natsSecret: ""
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  extraArgs: []
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []

# Keys: watch, nodeprobe, network, capability, healthcheck, balancer,
# instancegroup, triage, notify, api; and all, the pod of the single shape. A key
# that the shape lacks is refused.
roles: {}

# Reports each node's container runtime. It runs as root with the runtime's
# socket, so its namespace needs the privileged Pod Security level.
agent:
  enabled: false
  socket: /run/containerd/containerd.sock
  natsSecret: ""
  resources:
    requests: {cpu: 10m, memory: 48Mi}
    limits: {memory: 128Mi}
  nodeSelector:
    kubernetes.io/os: linux
  tolerations:
    - operator: Exists
  # Whatever this says, the agent stays off Windows, Fargate and virtual nodes.
  affinity: {}
  priorityClassName: ""
  extraArgs: []

# Finds nodes that are Ready and carry no traffic: see docs/network.md. It adds
# the role network, and a beacon on every node, which has no privilege and no right.
# The values below are the beacons'; those of the role are under roles.network.
network:
  enabled: false
  # The beacons try Service rules through a Service of their own. It has an endpoint
  # on every node, which every kube-proxy follows. Without it they use the API server's.
  service: true
  # A Secret whose key "token" the beacons and the role share. If empty, the chart
  # makes one, which "helm template" cannot keep stable between renders.
  tokenSecret: ""
  # Set no CPU limit: the results of a beacon that is held back are unknown.
  resources:
    requests: {cpu: 5m, memory: 24Mi}
    limits: {memory: 96Mi}
  nodeSelector: {}
  tolerations:
    - operator: Exists
  # Whatever this says, beacons stay off Windows, Fargate and virtual nodes.
  affinity: {}
  # Without one, a node that is already full gets no beacon.
  priorityClassName: ""
  podLabels: {}
  podAnnotations: {}
  podSecurityContext: {}
  # Such as --probe-allow-cidr=10.0.0.0/8, which must cover pods, nodes and Services.
  extraArgs: []

networkPolicy:
  enabled: false
  # The peers that may reach the HTTP port. Empty means this namespace.
  from: []
  # Egress rules. Empty allows all: only you know where the nodes, the API
  # server, NATS and the cloud are.
  egress: []

# The first two need the Prometheus Operator; the last, Grafana's sidecar.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"
