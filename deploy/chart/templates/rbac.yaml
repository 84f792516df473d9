{{- $v := .Values }}
{{- $table := .Files.Get "files/rights.yaml" | fromYaml }}
{{- $accounts := include "rollcall.workloads" . | fromYaml }}
{{- if $v.agent.enabled }}
{{- $_ := set $accounts "agent" (dict "name" (printf "%s-agent" (include "rollcall.name" .)) "roles" (list "agent")) }}
{{- end }}
{{- $discover := $v.discover | default dict }}
{{- $namespaces := dict "argocd" $discover.argocdNamespace "capi" $discover.capiNamespace "beacons" .Release.Namespace }}
{{- $proberSignsIn := include "rollcall.signsIn" (list $ (list "nodeprobe")) }}
{{- /* For each role, the sets of rights in the table, and whether it needs them. */}}
{{- $needs := dict "agent" (dict "agent" true) }}
{{- if not $v.kubeconfigSecret }}
{{- $_ := set $needs "watch" (dict
      "watch" true
      "capabilities" $v.rbac.capabilities
      "machines" $v.rbac.machines
      "workloads" $v.rbac.workloads
      "impact" $v.rbac.impact
      "rancher" $v.rancher
      "beacons" ($v.network).enabled
      "argocd" $discover.argocd
      "capi" $discover.capi
      "definitions" (or $v.rbac.capabilities $v.rbac.machines $v.rancher)) }}
{{- $_ := set $needs "nodeprobe" (dict
      "argocd" (and $discover.argocd $proberSignsIn)
      "capi" (and $discover.capi $proberSignsIn)
      "probe-token" (eq $v.probe.mode "token")
      "probe-apiserver" (eq $v.probe.mode "apiserver")
      "node-conditions" (has "node-conditions" $v.allowWrite)) }}
{{- end }}

{{- range $component, $w := $accounts }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "rollcall.metadata" (list $ $w.name $component) | nindent 2 }}
  {{- with $w.serviceAccountAnnotations }}
  annotations: {{ toJson . }}
  {{- end }}
automountServiceAccountToken: false

{{- /* Its rules by namespace, "" being the whole cluster. */}}
{{- $scopes := dict }}
{{- range $role := $w.roles }}
{{- range $set, $needed := get $needs $role | default dict }}
{{- range ternary (get $table $set) list (not (empty (and $needed $v.rbac.create))) }}
{{- $scope := .namespace | default (get $namespaces $set) | default "" }}
{{- $_ := set $scopes $scope (append (get $scopes $scope | default list) (omit . "namespace")) }}
{{- end }}
{{- end }}
{{- end }}

{{- /* These lie outside the release's namespace, so their names include it. */}}
{{- $name := printf "%s:%s" $.Release.Namespace $w.name }}
{{- range $namespace, $rules := $scopes }}
{{- $kind := empty $namespace | ternary "ClusterRole" "Role" }}
{{- range list $kind (printf "%sBinding" $kind) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ . }}
metadata:
  name: {{ $name }}
  {{- with $namespace }}
  namespace: {{ . }}
  {{- end }}
  labels:
    {{- include "rollcall.labels" $ | nindent 4 }}
{{- if eq . $kind }}
rules:
  {{- toYaml $rules | nindent 2 }}
{{- else }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ quote $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $w.name }}, namespace: {{ quote $.Release.Namespace }}}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
