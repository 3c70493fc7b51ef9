{{- if include "plugin.rbac" . }}
{{- $role := printf "%s-%s" .Release.Namespace (include "plugin.name" .) }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "plugin.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $role }}
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $role }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ $role }}
subjects:
  - kind: ServiceAccount
    name: {{ include "plugin.name" . }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
