{{- range $component, $w := omit (include "rollcall.workloads" . | fromYaml) "all" }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "rollcall.metadata" (list $ $w.name $component) | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow # a NATS outage must not block a drain
  selector:
    matchLabels:
      {{- include "rollcall.selector" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $component }}
{{- if $w.autoscaling.enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "rollcall.metadata" (list $ $w.name $component) | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ $w.name }}}
  minReplicas: {{ $w.autoscaling.minReplicas }}
  maxReplicas: {{ $w.autoscaling.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ $w.autoscaling.targetCPUUtilization }}}
{{- end }}
{{- end }}
