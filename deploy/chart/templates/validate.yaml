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
{{- if contains "@" $v.nats.url -}}
  {{- fail "nats.url holds a credential, which anyone who can read a Deployment would see: use nats.secret" -}}
{{- end -}}
{{- if and $v.nats.secret (not (compact (values $v.nats.keys))) -}}
  {{- fail "nats.secret is set, but nats.keys names none of its keys" -}}
{{- end -}}
{{- if eq $v.shape "spoke" -}}
  {{- if not $v.clusterName -}}
    {{- fail "a spoke needs a clusterName that no other cluster has" -}}
  {{- end -}}
  {{- if or $v.kubeconfigSecret $v.rancher $v.cloud $v.notify.secret (without $v.allowWrite "node-conditions") -}}
    {{- fail "a spoke serves only its own cluster's nodes: set kubeconfigSecret, rancher, cloud, notify and cloud writes on the hub" -}}
  {{- end -}}
{{- end -}}
{{- if and (without $v.allowWrite "node-conditions") (not (has "gce" $v.cloud)) -}}
  {{- fail "allowWrite of healthchecks or repair needs gce in cloud" -}}
{{- end -}}
{{- if and (eq $v.probe.mode "token") (or (eq $v.shape "single") $v.kubeconfigSecret (has "node-conditions" $v.allowWrite)) -}}
  {{- fail "probe.mode=token shows every kubelet a token, which must allow nothing else: use the pooled or spoke shape, without kubeconfigSecret or node-conditions" -}}
{{- end -}}
