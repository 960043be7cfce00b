{{- $namespace := include "sandboxNamespace" . -}}
{{- if eq $namespace .Release.Namespace }}
{{- fail "sandbox.namespace must differ from the release's, since workers may start any pod there" }}
{{- end -}}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ quote $namespace }}
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: deny-all
  namespace: {{ quote $namespace }}
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
---
apiVersion: v1
kind: ResourceQuota
metadata:
  name: sandboxes
  namespace: {{ quote $namespace }}
spec:
  hard:
    pods: {{ int .Values.sandbox.mostPods | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: worker
  namespace: {{ quote $namespace }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [create, get, list, delete]}
  # A WebSocket begins with a GET.
  - {apiGroups: [""], resources: [pods/exec], verbs: [create, get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: worker
  namespace: {{ quote $namespace }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: worker}
subjects:
  - {kind: ServiceAccount, name: {{ .Release.Name }}-worker, namespace: {{ quote .Release.Namespace }}}
