{{- $part := list . "gateway" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-gateway
  labels: {{- include "labels" $part | nindent 4 }}
spec:
  replicas: {{ .Values.gateway.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- include "labels" $part | nindent 6 }}
  template:
    metadata:
      labels: {{- include "labels" $part | nindent 8 }}
      annotations:
        # Settings are read at the start, so a change must start new pods.
        settings: {{ sha256sum .Values.settings | quote }}
    spec:
      {{- include "pod" $part | nindent 6 }}
      automountServiceAccountToken: false
      containers:
        - {{- include "container" $part | nindent 10 }}
          args: [serve, --no-worker, --listen, "0.0.0.0:8080"]
          lifecycle:
            # Senders still arrive until every node has heard that this pod is going.
            preStop:
              sleep: {seconds: 5}
          env:
            {{- include "env" . | nindent 12 }}
            - {name: SENTINEL_PUBLIC_URL, value: {{ include "publicUrl" . | quote }}}
            - {name: SENTINEL_TRUSTED_PROXIES, value: {{ join "," .Values.trustedProxies | quote }}}
            {{- range .Values.gateway.extraEnv }}
            - {{ toJson . }}
            {{- end }}
          volumeMounts: {{- include "mounts" . | nindent 12 }}
      volumes: {{- include "volumes" . | nindent 8 }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ quote .Release.Name }}
  labels: {{- include "labels" $part | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "labels" $part | nindent 4 }}
  ports:
    - {name: http, port: {{ .Values.service.port }}, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ .Release.Name }}-gateway
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "labels" $part | nindent 6 }}
