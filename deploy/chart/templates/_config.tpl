{{/* The config file, as YAML: the value "config", and what other values add to it. Empty if there is none. */}}
{{- define "rollcall.config" -}}
{{- $v := .Values -}}
{{- $folder := "@/etc/rollcall/notify/" -}}
{{- $destinations := dict -}}
{{- range $name, $given := $v.notify.destinations -}}
  {{- $destination := pick $given "url" "changes" -}}
  {{- range $field, $key := omit $given "url" "changes" }}{{ $_ := set $destination $field (print $folder $key) }}{{ end -}}
  {{- $_ := set $destinations $name $destination -}}
{{- end -}}
{{- $added := dict "cluster-label" $v.clusterLabels "maintenance-window" $v.maintenanceWindows "destinations" $destinations
  "routes" $v.notify.routes "notify-after" $v.notify.after "external-url" $v.notify.externalURL -}}
{{- with $v.notify.heartbeat }}{{ $_ := set $added "heartbeat-url" (print $folder .) }}{{ end -}}
{{- $config := deepCopy ($v.config | default dict) -}}
{{- range $key, $value := $added -}}
  {{- if and $value (hasKey $config $key) }}{{ fail (printf "config.%s is also set by a value of its own: keep one" $key) }}{{ end -}}
  {{- if $value }}{{ $_ := set $config $key $value }}{{ end -}}
{{- end -}}
{{- if and ($v.network).enabled (include "rollcall.watchesOthers" .) -}}
  {{- $_ := merge $config (dict "clusters" (dict (include "rollcall.cluster" .) (dict "beacon-namespace" .Release.Namespace))) -}}
{{- end -}}
{{- with $config }}{{ toYaml . }}{{ end -}}
{{- end -}}

{{/* Not empty if the notify role has anything to do. */}}
{{- define "rollcall.notifies" -}}
{{- if or .Values.notify.secret .Values.notify.filesSecret (.Values.config).destinations }}yes{{ end -}}
{{- end -}}
