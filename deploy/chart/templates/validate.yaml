{{- /* Combinations that the schema cannot refuse with a useful message. */ -}}
{{- $v := .Values -}}
{{- if not $v.image.repository -}}
  {{- fail "image.repository is required: build an image with \"task image\" and push it to your registry" -}}
{{- end -}}
{{- if and $v.image.tag (regexMatch ":[^/]*$" $v.image.repository) -}}
  {{- fail "image.repository already has a tag or a digest: leave image.tag empty" -}}
{{- end -}}
{{- if and (ne $v.shape "single") (not $v.nats.url) -}}
  {{- fail (printf "the %s shape needs nats.url" $v.shape) -}}
{{- end -}}
{{- if and $v.agent.enabled (not $v.nats.url) -}}
  {{- fail "the agent needs nats.url: embedded NATS listens only inside its pod" -}}
{{- end -}}
{{- if and ($v.network).enabled $v.kubeconfigSecret (not $v.clusterName) -}}
  {{- fail "the beacons run in this cluster: set clusterName to its name in kubeconfigSecret" -}}
{{- end -}}
{{- if contains "@" $v.nats.url -}}
  {{- fail "nats.url holds a credential, which anyone who can read a Deployment would see: use nats.secret" -}}
{{- end -}}
{{- if and (not $v.nats.url) (or $v.nats.secret $v.nats.inboxPrefix (compact (values $v.nats.keys)) (gt (int $v.stream.replicas) 1)) -}}
  {{- fail "embedded NATS is one server with a token of its own: the other nats values, and stream.replicas above 1, need nats.url" -}}
{{- end -}}
{{- range $component, $_ := $v.roles -}}
  {{- if or (ne (eq $component "all") (eq $v.shape "single")) (and (eq $v.shape "spoke") (not (has $component (list "watch" "nodeprobe" "network")))) -}}
    {{- fail (printf "the %s shape has no Deployment for roles.%s: single has all, a spoke has watch, nodeprobe and network, and pooled has each role" $v.shape $component) -}}
  {{- end -}}
{{- end -}}
{{- if and (or $v.notify.destinations $v.notify.heartbeat) (not $v.notify.filesSecret) -}}
  {{- fail "notify.destinations and notify.heartbeat name keys of a Secret: set notify.filesSecret" -}}
{{- end -}}
{{- range $route := $v.notify.routes }}{{ range $route.to -}}
  {{- if not (hasKey ($v.notify.destinations | default ($v.config).destinations | default dict) .) -}}
    {{- fail (printf "notify.routes names the destination %s, which notify.destinations lacks" .) -}}
  {{- end -}}
{{- end }}{{ end -}}
{{- if eq $v.shape "spoke" -}}
  {{- if not $v.clusterName -}}
    {{- fail "a spoke needs a clusterName that no other cluster has" -}}
  {{- end -}}
  {{- if or $v.kubeconfigSecret $v.rancher ($v.discover).argocd ($v.discover).capi $v.cloud (include "rollcall.notifies" .) $v.clusterLabels $v.maintenanceWindows $v.stream.replicas $v.stream.maxBytes (without $v.allowWrite "node-conditions") -}}
    {{- fail "a spoke serves only its own cluster's nodes: set kubeconfigSecret, rancher, discover, cloud, notify, labels, windows, stream and cloud writes on the hub" -}}
  {{- end -}}
{{- end -}}
{{- if and $v.kubeconfigFolder (not $v.kubeconfigSecret) -}}
  {{- fail "kubeconfigFolder says how to read kubeconfigSecret, which is not set" -}}
{{- end -}}
{{- if and $v.kubeconfigSecret (or ($v.discover).argocd ($v.discover).capi) -}}
  {{- fail "discover looks in this cluster, which kubeconfigSecret replaces: set config.clusters.NAME.discover for the context that the manager runs in" -}}
{{- end -}}
{{- if and (without $v.allowWrite "node-conditions") (not (has "gce" $v.cloud)) -}}
  {{- fail "allowWrite of healthchecks or repair needs gce in cloud" -}}
{{- end -}}
{{- if and (eq $v.probe.mode "token") (or (eq $v.shape "single") $v.kubeconfigSecret (has "node-conditions" $v.allowWrite)) -}}
  {{- fail "probe.mode=token shows every kubelet a token, which must allow nothing else: use the pooled or spoke shape, without kubeconfigSecret or node-conditions" -}}
{{- end -}}
