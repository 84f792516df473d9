{{- $name := include "rollcall.name" . }}
{{- with .Values.serviceMonitor }}
{{- if .enabled }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "rollcall.metadata" (list $ (printf "%s-metrics" $name) "metrics") | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true # a pod that has lost NATS is the one to look at
  selector:
    {{- include "rollcall.selector" $ | nindent 4 }}
  ports:
    - {name: http, port: 8480, targetPort: http}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "rollcall.metadata" (list $ $name "") | nindent 2 }}
    {{- with .labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "rollcall.selector" $ | nindent 6 }}
      app.kubernetes.io/component: metrics
  endpoints:
    - port: http
      interval: {{ .interval }}
      honorLabels: true # rollcall's "cluster" is the one observed, not the one that it runs in
      {{- range $w := include "rollcall.workloads" $ | fromYaml }}
      {{- if has "api" $w.roles }}
      authorization:
        credentials: {name: {{ include "rollcall.tokenSecret" $ | quote }}, key: token}
      {{- end }}
      {{- end }}
{{- end }}
{{- end }}
{{- with .Values.prometheusRule }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "rollcall.metadata" (list $ $name "") | nindent 2 }}
    {{- with .labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  {{- $alerts := $.Files.Get "files/alerts.yaml" | fromYaml }}
  {{- /* A spoke runs no triage, so that alert would never end. */}}
  {{- range $group := ternary $alerts.groups list (eq $.Values.shape "spoke") }}
  {{- $kept := list }}
  {{- range .rules }}{{ if ne .alert "RollcallNoTriage" }}{{ $kept = append $kept . }}{{ end }}{{ end }}
  {{- $_ := set $group "rules" $kept }}
  {{- end }}
  {{- toYaml $alerts | nindent 2 }}
{{- end }}
{{- end }}
{{- with .Values.dashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "rollcall.metadata" (list $ (printf "%s-dashboard" $name) "") | nindent 2 }}
    {{- with .labels }}{{ toYaml . | nindent 4 }}{{ end }}
data:
  rollcall.json: |
    {{- $.Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
{{- end }}
