{{- $labels := include "plugin.rbac" . }}
{{- $dra := (.Values.dra).enabled }}
{{- $role := include "plugin.clusterName" . }}
{{- $subjects := list (dict "kind" "ServiceAccount" "name" (include "plugin.account" .) "namespace" .Release.Namespace) | toJson }}
{{- if not (.Values.serviceAccount).name }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "plugin.metadata" (list .) | nindent 2 }}
{{- end }}
{{- if or $labels $dra .Values.reportToNode }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $role }}
  labels: {{ include "plugin.labels" (list $) }}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get{{ if $labels }}, watch{{ end }}]}
  {{- if .Values.reportToNode }}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
  {{- if .Values.metrics.podResources }}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  {{- end }}
  {{- end }}
  {{- if $dra }}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [get]}
  - {apiGroups: [resource.k8s.io], resources: [resourceslices], verbs: [list, watch, create, update, delete]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $role }}
  labels: {{ include "plugin.labels" (list $) }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $role }}}
subjects: {{ $subjects }}
{{- end }}
{{- if .Values.reportToNode }}
---
# Events about a Node are in the namespace "default".
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: {{ $role }}, namespace: default, labels: {{ include "plugin.labels" (list $) }}}
rules:
  - {apiGroups: [""], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: {{ $role }}, namespace: default, labels: {{ include "plugin.labels" (list $) }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $role }}}
subjects: {{ $subjects }}
{{- end }}
