{{- with .Values.ingress }}{{ if .enabled -}}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ quote $.Release.Name }}
  annotations: {{ toJson .annotations }}
spec:
  {{- if .className }}
  ingressClassName: {{ quote .className }}
  {{- end }}
  {{- if .tlsSecret }}
  tls:
    - {hosts: [{{ quote .host }}], secretName: {{ quote .tlsSecret }}}
  {{- end }}
  rules:
    - host: {{ required "an ingress needs ingress.host" .host | quote }}
      http:
        paths:
          {{- range list "/metrics" "/readyz" }}
          - path: {{ . }}
            pathType: Exact
            backend:
              service: {name: {{ $.Release.Name }}-closed, port: {name: http}}
          {{- end }}
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ quote $.Release.Name }}, port: {name: http}}
---
# It leads nowhere. An ingress has no other way to refuse the paths that need no token.
apiVersion: v1
kind: Service
metadata:
  name: {{ $.Release.Name }}-closed
spec:
  ports:
    - {name: http, port: 8080}
{{- end }}{{ end }}
