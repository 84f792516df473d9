{{- $v := .Values }}
{{- $name := include "rollcall.name" . }}
{{- $config := include "rollcall.config" . }}
{{- $embedded := not $v.nats.url }}
{{- range $component, $w := include "rollcall.workloads" . | fromYaml }}
{{- $natsSecret := $w.natsSecret | default $v.nats.secret }}
{{- $kubernetes := include "rollcall.callsKubernetes" (list $ $w.roles) }}
{{- $kubeconfig := and $kubernetes $v.kubeconfigSecret }}
{{- $checks := has "healthcheck" $w.roles }}
{{- $probes := has "nodeprobe" $w.roles }}
{{- $api := has "api" $w.roles }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "rollcall.metadata" (list $ $w.name $component) | nindent 2 }}
spec:
  {{- if not $w.autoscaling.enabled }}
  replicas: {{ $w.replicas }}
  {{- end }}
  strategy:
    {{- if $embedded }}
    type: Recreate # only one process can hold the data folder
    {{- else }}
    type: RollingUpdate # a member leaves only once its successor has caught up
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- end }}
  selector:
    matchLabels:
      {{- include "rollcall.selector" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $component }}
  template:
    metadata:
      labels:
        {{- include "rollcall.selector" $ | nindent 8 }}
        app.kubernetes.io/component: {{ $component }}
        {{- with $w.podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
      annotations:
        checksum/config: {{ $config | sha256sum | quote }}
        {{- with $w.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      serviceAccountName: {{ $w.name }}
      automountServiceAccountToken: {{ not (empty (and $kubernetes (not $kubeconfig))) }}
      enableServiceLinks: false # a Service named rollcall would set ROLLCALL_* variables
      securityContext: {{ include "rollcall.podSecurity" (list $ $w.podSecurityContext) }}
      {{- with $v.image.pullSecrets }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      nodeSelector: {{ merge ($w.nodeSelector | default dict) (dict "kubernetes.io/os" "linux") | toJson }}
      {{- range $field, $value := pick $w "tolerations" "affinity" "priorityClassName" }}
      {{- if $value }}
      {{ $field }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      {{- if ne $component "all" }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "rollcall.selector" $ | nindent 14 }}
              app.kubernetes.io/component: {{ $component }}
        {{- end }}
      {{- end }}
      containers:
        - name: rollcall
          image: {{ include "rollcall.image" $ }}
          imagePullPolicy: {{ $v.image.pullPolicy }}
          args:
            - run
            {{- range $w.roles }}
            - {{ . }}
            {{- end }}
            - --listen=:8480
            {{- if $kubeconfig }}
            - --kubeconfig=/etc/rollcall/kube{{ if not $v.kubeconfigFolder }}/kubeconfig{{ end }}
            - --all-contexts
            {{- else if $kubernetes }}
            - {{ printf "--cluster-name=%s" (include "rollcall.cluster" $) | quote }}
            {{- end }}
            {{- if eq $v.shape "spoke" }}
            - {{ printf "--cluster=%s" $v.clusterName | quote }}
            {{- else }}
            {{- with $v.stream.replicas | default (ternary 3 0 (eq $v.shape "pooled")) }}
            - --stream-replicas={{ . }}
            {{- end }}
            {{- with $v.stream.maxBytes }}
            - --stream-max-bytes={{ . }}
            {{- end }}
            {{- end }}
            {{- with and (include "rollcall.signsIn" (list $ $w.roles)) $v.discover }}
            {{- if .argocd }}
            - --discover=argocd
            - --argocd-namespace={{ .argocdNamespace }}
            {{- end }}
            {{- if .capi }}
            - --discover=capi
            - --capi-namespace={{ .capiNamespace }}
            {{- end }}
            {{- range .tokenServers }}
            - {{ printf "--discover-token-server=%s" . | quote }}
            {{- end }}
            {{- end }}
            {{- if and $v.rancher (has "watch" $w.roles) }}
            - --rancher
            {{- end }}
            {{- if and ($v.network).enabled (or (has "watch" $w.roles) (has "network" $w.roles)) (not (include "rollcall.watchesOthers" $)) }}
            - --beacon-namespace={{ $.Release.Namespace }}
            {{- end }}
            {{- if and $v.cloud (or $checks (has "balancer" $w.roles) (has "instancegroup" $w.roles)) }}
            - --cloud={{ join "," $v.cloud }}
            {{- end }}
            {{- range $v.allowWrite }}
            {{- if ternary $probes $checks (eq . "node-conditions") }}
            - --allow-write={{ . }}
            {{- end }}
            {{- end }}
            {{- if and $probes (eq $v.probe.mode "token") }}
            - --probe-token-file=/var/run/secrets/kubernetes.io/serviceaccount/token
            - --probe-ca-file=/var/run/secrets/kubernetes.io/serviceaccount/ca.crt
            {{- else if and $probes (eq $v.probe.mode "apiserver") }}
            - --probe-via=apiserver
            {{- end }}
            {{- if $api }}
            - --api-token-file=/etc/rollcall/api/token
            {{- end }}
            {{- range $w.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            {{- if $embedded }}
            - name: ROLLCALL_DATA_DIR
              value: /data/{{ $v.persistence.folder }}
            {{- else }}
            {{- include "rollcall.natsEnv" (list $ $natsSecret) | nindent 12 }}
            {{- end }}
            {{- if $config }}
            - name: ROLLCALL_CONFIG
              value: /etc/rollcall/config/rollcall.yaml
            {{- end }}
            {{- if has "network" $w.roles }}
            {{- include "rollcall.beaconTokenEnv" $ | nindent 12 }}
            {{- end }}
            {{- with include "rollcall.memoryEnv" $w }}{{ . | nindent 12 }}{{ end }}
            {{- with $w.extraEnv }}{{ toYaml . | nindent 12 }}{{ end }}
          {{- if and (has "notify" $w.roles) $v.notify.secret }}
          envFrom:
            - secretRef: {name: {{ quote $v.notify.secret }}}
          {{- end }}
          ports:
            - {name: http, containerPort: 8480}
          startupProbe: # opening a large store takes time
            httpGet: {path: "/livez?exclude=storage", port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe: # a restart does not mend a full disk
            httpGet: {path: "/livez?exclude=storage", port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
            periodSeconds: 5
          resources: {{ toJson $w.resources }}
          securityContext:
            {{- include "rollcall.containerSecurity" $ | nindent 12 }}
          {{- $secrets := dict "nats" $natsSecret "kube" $kubeconfig "notify" (and (has "notify" $w.roles) $v.notify.filesSecret) "api" (and $api (include "rollcall.tokenSecret" $)) }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp} # for restore, --once and dry runs
            {{- if $embedded }}
            - {name: data, mountPath: /data}
            {{- end }}
            {{- if $config }}
            - {name: config, mountPath: /etc/rollcall/config, readOnly: true}
            {{- end }}
            {{- range $volume, $secret := $secrets }}
            {{- if $secret }}
            - {name: {{ $volume }}, mountPath: /etc/rollcall/{{ $volume }}, readOnly: true}
            {{- end }}
            {{- end }}
            {{- with $w.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - name: tmp
          emptyDir: {}
        {{- if $embedded }}
        - name: data
          persistentVolumeClaim: {claimName: {{ $v.persistence.existingClaim | default $name | quote }}}
        {{- end }}
        {{- if $config }}
        - name: config
          configMap: {name: {{ $name }}}
        {{- end }}
        {{- range $volume, $secret := $secrets }}
        {{- if $secret }}
        - name: {{ $volume }}
          secret: {secretName: {{ quote $secret }}, defaultMode: 288} # 0440
        {{- end }}
        {{- end }}
        {{- with $w.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
{{- end }}
