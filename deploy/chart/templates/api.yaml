{{- range $component, $w := include "rollcall.workloads" . | fromYaml }}
{{- if has "api" $w.roles }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "rollcall.metadata" (list $ (include "rollcall.name" $) $component) | nindent 2 }}
spec:
  selector:
    {{- include "rollcall.selector" $ | nindent 4 }}
    app.kubernetes.io/component: {{ $component }}
  ports:
    - {name: http, port: 8480, targetPort: http}
{{- if not $.Values.api.tokenSecret }}
{{- $secret := include "rollcall.tokenSecret" $ }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "rollcall.metadata" (list $ $secret $component) | nindent 2 }}
data:
  token: {{ lookup "v1" "Secret" $.Release.Namespace $secret | dig "data" "token" (randAlphaNum 40 | b64enc) | quote }}
{{- end }}
{{- end }}
{{- end }}
