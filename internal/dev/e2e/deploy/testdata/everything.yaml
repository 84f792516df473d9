rancher: true
cloud: [gce, aws]
allowWrite: [healthchecks, node-conditions]
probe: {mode: apiserver}
rbac: {workloads: true}
config: {grace: 5m}
stream: {maxBytes: 4Gi}
image: {tag: 7, pullSecrets: [{name: registry}]}
nats: {keys: {user: user, password: password}}
clusterLabels: {env: prod}
maintenanceWindows: [{name: patching, days: [Tue], weeks: [2], start: "22:00", for: 4h, time-zone: UTC}]
notify:
  secret: destinations
  filesSecret: pagers
  destinations: {oncall: {pagerduty: key, changes: true}, rest: {teams: flow}}
  heartbeat: monitor
  routes: [{match: "env=prod,severity=critical", to: [oncall], after: 1m}, {to: [rest]}]
  after: 0s
  externalURL: https://rollcall.example.com
defaults:
  tolerations: [{operator: Exists}]
  priorityClassName: system-cluster-critical
  podAnnotations: {example.com/team: platform}
  extraEnv: [{name: TZ, value: UTC}]
  extraVolumes: [{name: scratch, emptyDir: {}}]
  extraVolumeMounts: [{name: scratch, mountPath: /scratch}]
roles:
  instancegroup:
    serviceAccountAnnotations: {iam.gke.io/gcp-service-account: reader@example.iam.gserviceaccount.com}
    podLabels: {azure.workload.identity/use: "true"}
agent: {enabled: true}
network: {enabled: true}
networkPolicy:
  from: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
  egress: [{ports: [{port: 4222}]}]
serviceMonitor: {enabled: true, labels: {release: prometheus}}
prometheusRule: {enabled: true}
dashboard: {enabled: true}
