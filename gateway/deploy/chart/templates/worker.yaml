{{- $part := list . "worker" -}}
{{- $sandbox := .Values.sandbox -}}
{{- $folders := dict "rules" .Values.worker.rulesConfigMap "trusted-keys" .Values.worker.trustedKeysConfigMap -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Release.Name }}-worker
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-worker
  labels: {{- include "labels" $part | nindent 4 }}
spec:
  {{- if not .Values.worker.autoscaling.enabled }}
  replicas: {{ .Values.worker.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- include "labels" $part | nindent 6 }}
  template:
    metadata:
      labels: {{- include "labels" $part | nindent 8 }}
      annotations:
        settings: {{ sha256sum .Values.settings | quote }}
    spec:
      {{- include "pod" $part | nindent 6 }}
      serviceAccountName: {{ .Release.Name }}-worker
      containers:
        - {{- include "container" $part | nindent 10 }}
          args: [worker, --listen, "0.0.0.0:8080"]
          env:
            {{- include "env" . | nindent 12 }}
            - {name: SENTINEL_BACKEND, value: kubernetes}
            - {name: SENTINEL_REPLAYS, value: {{ int .Values.worker.replays | quote }}}
            - {name: SENTINEL_SANDBOX__IMAGE, value: {{ quote $sandbox.image }}}
            - {name: SENTINEL_SANDBOX__RUNTIME, value: {{ quote $sandbox.runtimeClass }}}
            - {name: SENTINEL_SANDBOX__MEMORY_MB, value: {{ int $sandbox.memoryMb | quote }}}
            - {name: SENTINEL_SANDBOX__WARM, value: {{ int $sandbox.warm | quote }}}
            - {name: SENTINEL_SANDBOX__KUBERNETES__NAMESPACE, value: {{ include "sandboxNamespace" . | quote }}}
            - {name: SENTINEL_SANDBOX__KUBERNETES__NODES, value: {{ join "," $sandbox.nodes | quote }}}
            - {name: SENTINEL_SANDBOX__KUBERNETES__PULL_SECRETS, value: {{ join "," $sandbox.imagePullSecrets | quote }}}
            - name: SENTINEL_SANDBOX__KUBERNETES__WORKER_ADDRESS
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
            {{- range .Values.worker.extraEnv }}
            - {{ toJson . }}
            {{- end }}
          volumeMounts:
            {{- include "mounts" . | nindent 12 }}
            {{- range $folder, $source := $folders }}{{ if $source }}
            - {name: {{ $folder }}, mountPath: /var/lib/sentinelsandbox/{{ $folder }}}
            {{- end }}{{ end }}
      volumes:
        {{- include "volumes" . | nindent 8 }}
        {{- range $folder, $source := $folders }}{{ if $source }}
        - {name: {{ $folder }}, configMap: {name: {{ quote $source }}}}
        {{- end }}{{ end }}
{{- with .Values.worker.autoscaling }}{{ if .enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {{ $.Release.Name }}-worker
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ $.Release.Name }}-worker}
  minReplicas: {{ .minReplicas }}
  maxReplicas: {{ .maxReplicas }}
  metrics: {{ toJson .metrics }}
{{- end }}{{ end }}
