{{- define "sandboxNamespace" -}}
{{ .Values.sandbox.namespace | default (printf "%s-sandboxes" .Release.Name) }}
{{- end }}

{{- define "publicUrl" -}}
{{- if .Values.publicUrl }}{{ .Values.publicUrl }}
{{- else if .Values.ingress.enabled }}http{{ if .Values.ingress.tlsSecret }}s{{ end }}://{{ .Values.ingress.host }}
{{- end }}
{{- end }}

{{/* The labels of one part. It takes a list of the top scope and the part's name. */}}
{{- define "labels" -}}
app.kubernetes.io/name: sentinelsandbox
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* What a gateway's pod and a worker's share. It takes the same list. */}}
{{- define "pod" -}}
{{- $values := (first .).Values }}
{{- $own := get $values (last .) -}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 10002
  runAsGroup: 10002
  seccompProfile: {type: RuntimeDefault}
imagePullSecrets:
  {{- range $values.imagePullSecrets }}
  - name: {{ quote . }}
  {{- end }}
nodeSelector: {{ toJson $own.nodeSelector }}
tolerations: {{ toJson $own.tolerations }}
affinity: {{ toJson $own.affinity }}
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels: {{- include "labels" . | nindent 8 }}
{{- end }}

{{/* What their containers share. It takes the same list. */}}
{{- define "container" -}}
name: {{ last . }}
image: {{ quote (first .).Values.image }}
resources: {{ toJson (get (first .).Values (last .)).resources }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
ports:
  - {name: http, containerPort: 8080}
# A migration, or a first pull of the sandboxes' image, can take minutes.
startupProbe:
  httpGet: {path: /healthz, port: http}
  periodSeconds: 2
  timeoutSeconds: 2
  failureThreshold: 300
livenessProbe:
  httpGet: {path: /healthz, port: http}
  timeoutSeconds: 10
  failureThreshold: 6
readinessProbe:
  httpGet: {path: /readyz, port: http}
  periodSeconds: 5
  timeoutSeconds: 20
{{- end }}

{{- define "env" -}}
- {name: SENTINEL_CONFIG, value: /etc/sentinelsandbox/sentinelsandbox.toml}
- {name: SENTINEL_LOG_FORMAT, value: json}
- name: SENTINEL_KEYS
  valueFrom:
    secretKeyRef: {name: {{ quote .Values.secret }}, key: keys}
- name: SENTINEL_DATABASE_URL
  valueFrom:
    secretKeyRef: {name: {{ quote .Values.secret }}, key: database-url}
{{- end }}

{{- define "mounts" -}}
- {name: settings, mountPath: /etc/sentinelsandbox}
- {name: data, mountPath: /var/lib/sentinelsandbox}
- {name: tmp, mountPath: /tmp}
{{- end }}

{{- define "volumes" -}}
- {name: settings, configMap: {name: {{ quote .Release.Name }}}}
- {name: data, emptyDir: {}}
- {name: tmp, emptyDir: {}}
{{- end }}
