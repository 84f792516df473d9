{{- with .Values.network }}
{{- if .enabled }}
{{- $name := printf "%s-beacon" (include "rollcall.name" $) }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "rollcall.metadata" (list $ $name "beacon") | nindent 2 }}
spec:
  minReadySeconds: 5 # so that a beacon which ends at once stops the rollout
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  selector:
    matchLabels:
      {{- include "rollcall.beaconSelector" $ | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "rollcall.beaconSelector" $ | nindent 8 }}
        rollcall.dev/beacon: "true"
        sidecar.istio.io/inject: "false" # a mesh's proxy would take every connection, whatever the network does
        istio.io/dataplane-mode: none
        {{- with .podLabels }}{{ toYaml . | nindent 8 }}{{ end }}
      annotations: {{ merge (deepCopy (.podAnnotations | default dict)) (dict "linkerd.io/inject" "disabled") | toJson }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 5
      securityContext: {{ include "rollcall.podSecurity" (list $ .podSecurityContext) }}
      {{- with $.Values.image.pullSecrets }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      affinity: {{ include "rollcall.daemonAffinity" .affinity }}
      {{- range $field, $value := pick . "nodeSelector" "tolerations" "priorityClassName" }}
      {{- if $value }}
      {{ $field }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      containers:
        # It has no probes. They would fail with the node's pod network, and a
        # beacon that is restarted for it looks like one that is at fault itself.
        - name: beacon
          image: {{ include "rollcall.image" $ }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          args:
            - beacon
            {{- range .extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
            {{- include "rollcall.beaconTokenEnv" $ | nindent 12 }}
            {{- with include "rollcall.memoryEnv" . }}{{ . | nindent 12 }}{{ end }}
          ports:
            - {name: beacon, containerPort: 8481}
          resources: {{ toJson .resources }}
          securityContext:
            {{- include "rollcall.containerSecurity" $ | nindent 12 }}
{{- if .service }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "rollcall.metadata" (list $ $name "beacon") | nindent 2 }}
    rollcall.dev/beacon: "true"
spec:
  selector:
    {{- include "rollcall.beaconSelector" $ | nindent 4 }}
  ports:
    - {name: beacon, port: 8481, targetPort: beacon, appProtocol: tcp}
{{- end }}
{{- if not .tokenSecret }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "rollcall.metadata" (list $ $name "beacon") | nindent 2 }}
data:
  token: {{ lookup "v1" "Secret" $.Release.Namespace $name | dig "data" "token" (randAlphaNum 40 | b64enc) | quote }}
{{- end }}
{{- if $.Values.networkPolicy.enabled }}
---
# This lifts a namespace's default-deny from the beacons. It names no peers, since
# a connection through a Service may come from a node's address.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "rollcall.metadata" (list $ $name "beacon") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "rollcall.beaconSelector" $ | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: 8481}]
  egress: [{}]
{{- end }}
{{- end }}
{{- end }}
