{{/* The prefix of every object's name. It leaves room for the longest role. */}}
{{- define "rollcall.name" -}}
{{- ternary .Release.Name (printf "%s-rollcall" .Release.Name) (contains "rollcall" .Release.Name) | trunc 49 | trimSuffix "-" -}}
{{- end -}}

{{- define "rollcall.selector" -}}
app.kubernetes.io/name: rollcall
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "rollcall.labels" -}}
{{ include "rollcall.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
{{- end -}}

{{/* Takes (list $ name component). An empty component is the whole release. */}}
{{- define "rollcall.metadata" -}}
{{- $ := index . 0 -}}
name: {{ index . 1 }}
namespace: {{ $.Release.Namespace | quote }}
labels:
  {{- include "rollcall.labels" $ | nindent 2 }}
  {{- with index . 2 }}
  app.kubernetes.io/component: {{ . }}
  {{- end }}
{{- end -}}

{{/* A tag of digits comes from a values file as a float, which prints as 2.0260131e+07. */}}
{{- define "rollcall.image" -}}
{{- $tag := .Values.image.tag | default "" -}}
{{- printf "%s:%v" .Values.image.repository (ternary (int64 $tag) $tag (kindIs "float64" $tag)) | trimSuffix ":" | quote -}}
{{- end -}}

{{- define "rollcall.cluster" -}}
{{- .Values.clusterName | default "in-cluster" -}}
{{- end -}}

{{- define "rollcall.tokenSecret" -}}
{{- .Values.api.tokenSecret | default (printf "%s-api" (include "rollcall.name" .)) -}}
{{- end -}}

{{/* Beacons go by another name, so that what selects the release's pods leaves out one on every node. */}}
{{- define "rollcall.beaconSelector" -}}
app.kubernetes.io/name: rollcall-beacon
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: beacon
{{- end -}}
