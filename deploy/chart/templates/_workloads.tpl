{{/*
The Deployments of the chosen shape, as YAML: each one's settings, with its
"name" and the "roles" that it runs, under its component's name.
*/}}
{{- define "rollcall.workloads" -}}
{{- $every := list "watch" "nodeprobe" "capability" "healthcheck" "balancer" "instancegroup" "triage" "api" -}}
{{- if include "rollcall.notifies" . }}{{ $every = append $every "notify" }}{{ end -}}
{{- $network := ternary (list "network") list (not (empty (.Values.network).enabled)) -}}
{{- $every = concat $every $network -}}
{{- $shapes := dict "single" (list "all") "pooled" $every "spoke" (concat (list "watch" "nodeprobe") $network) -}}
{{- $workloads := dict -}}
{{- range $component := get $shapes .Values.shape -}}
  {{- $w := mergeOverwrite (deepCopy $.Values.defaults) (deepCopy (get $.Values.roles $component | default dict)) -}}
  {{- $_ := merge $w (dict "name" (printf "%s-%s" (include "rollcall.name" $) $component) "roles" (list $component)) -}}
  {{- $_ := set $w "autoscaling" ($w.autoscaling | default dict) -}}
  {{- if eq $component "all" -}}
    {{- $_ := mergeOverwrite $w (dict "name" (include "rollcall.name" $) "roles" $every "replicas" 1) -}}
    {{- $_ := set $w.autoscaling "enabled" false -}}
  {{- end -}}
  {{- if $w.enabled }}{{ $_ := set $workloads $component $w }}{{ end -}}
{{- end -}}
{{- toYaml $workloads -}}
{{- end -}}

{{/* Takes (list $ roles). Not empty if these roles call a Kubernetes API server. */}}
{{- define "rollcall.callsKubernetes" -}}
{{- $v := (index . 0).Values -}}
{{- $roles := index . 1 -}}
{{- $prober := or (ne $v.probe.mode "anonymous") (has "node-conditions" $v.allowWrite) -}}
{{- if or (has "watch" $roles) (and (has "nodeprobe" $roles) $prober) }}yes{{ end -}}
{{- end -}}

{{/* Takes (list $ roles). Not empty if these roles sign in to every watched cluster. */}}
{{- define "rollcall.signsIn" -}}
{{- if or (has "watch" (index . 1)) (ne (index . 0).Values.probe.mode "token") }}{{ include "rollcall.callsKubernetes" . }}{{ end -}}
{{- end -}}

{{/* Takes (list $ secret): how a pod reaches NATS. They are variables so that "kubectl exec" has them too. */}}
{{- define "rollcall.natsEnv" -}}
{{- $ := index . 0 -}}
{{- $secret := index . 1 -}}
{{- $nats := $.Values.nats -}}
- name: ROLLCALL_NATS_URL
  value: {{ $nats.url | quote }}
{{- with $nats.inboxPrefix | default (ternary (printf "_INBOX_%s" $.Values.clusterName) "" (eq $.Values.shape "spoke")) }}
- name: ROLLCALL_NATS_INBOX_PREFIX
  value: {{ . | quote }}
{{- end }}
{{- if and $secret (not (compact (values $nats.keys))) }}{{ fail (printf "the NATS Secret %s is set, but nats.keys names none of its keys" $secret) }}{{ end }}
{{- range $setting, $key := $nats.keys }}
{{- if $key }}
{{- if not $secret }}{{ fail (printf "nats.keys.%s names a key, but nats.secret names no Secret" $setting) }}{{ end }}
- name: ROLLCALL_NATS_{{ upper $setting }}
  {{- if has $setting (list "token" "user" "password") }}
  valueFrom:
    secretKeyRef: {name: {{ quote $secret }}, key: {{ quote $key }}}
  {{- else }}
  value: /etc/rollcall/nats/{{ $key }}
  {{- end }}
{{- end }}
{{- end }}
{{- end -}}

{{/* The token that the beacons and the network role share. */}}
{{- define "rollcall.beaconTokenEnv" -}}
- name: ROLLCALL_BEACON_TOKEN
  valueFrom:
    secretKeyRef: {name: {{ .Values.network.tokenSecret | default (printf "%s-beacon" (include "rollcall.name" .)) | quote }}, key: token}
{{- end -}}

{{/* Not empty if the release watches clusters besides the one that its beacons run in. */}}
{{- define "rollcall.watchesOthers" -}}
{{- if or .Values.kubeconfigSecret .Values.rancher (.Values.discover).argocd (.Values.discover).capi }}yes{{ end -}}
{{- end -}}

{{/*
Takes a container's settings, and gives GOMEMLIMIT as 80% of its memory limit,
unless extraEnv sets it. The heap grows right up to GOMEMLIMIT, so the limit
itself would leave no room for anything else.
*/}}
{{- define "rollcall.memoryEnv" -}}
{{- $limit := ((.resources).limits).memory -}}
{{- range .extraEnv }}{{ if eq .name "GOMEMLIMIT" }}{{ $limit = "" }}{{ end }}{{ end -}}
{{- with $limit -}}
{{- $unit := regexFind "[kKMGT]i?$" (toString .) -}}
{{- $bytes := dict "" 1 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 -}}
- name: GOMEMLIMIT
  value: {{ divf (mulf (toString . | trimSuffix $unit) (get $bytes $unit) 0.8) 1048576 | int }}MiB
{{- end -}}
{{- end -}}

{{/* What every container gives up. */}}
{{- define "rollcall.containerSecurity" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities:
  drop: [ALL]
seccompProfile:
  type: RuntimeDefault
{{- end -}}
