apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ quote .Release.Name }}
data:
  sentinelsandbox.toml: {{ toJson .Values.settings }}
