{{- define "plugin.name" -}}
{{- contains .Chart.Name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{- define "plugin.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "plugin.metadata" -}}
name: {{ include "plugin.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "plugin.selector" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{/* Not empty if the plugin is to read node labels. */}}
{{- define "plugin.rbac" -}}
{{- if eq (toString .Values.rbac.create) "true" -}}
true
{{- else if and (eq (toString .Values.rbac.create) "auto") (not .Values.existingConfigMap) -}}
{{- range .Values.config.configList }}{{ if .nodeSelector }}true{{ end }}{{ end -}}
{{- end -}}
{{- end -}}
