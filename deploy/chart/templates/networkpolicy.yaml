{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "rollcall.metadata" (list . (include "rollcall.name" .) "") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "rollcall.selector" . | nindent 6 }}
  policyTypes: [Ingress{{ if .Values.networkPolicy.egress }}, Egress{{ end }}]
  ingress:
    - from: {{ .Values.networkPolicy.from | default (list (dict "podSelector" dict)) | toJson }}
      ports:
        - port: http
  {{- with .Values.networkPolicy.egress }}
  {{- $beacons := dict "podSelector" (dict "matchLabels" (include "rollcall.beaconSelector" $ | fromYaml)) }}
  egress: {{ concat . (ternary (list (dict "to" (list $beacons))) list (not (empty ($.Values.network).enabled))) | toJson }}
  {{- end }}
{{- end }}
