{{/* "helm upgrade --reuse-values" leaves out the defaults of newer values, so every template must work without them. */}}

{{- define "plugin.name" -}}
{{- $name := .Values.nameOverride | default .Chart.Name }}
{{- .Values.fullnameOverride | default (contains $name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name $name)) | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{/* The name of objects that are in no namespace. */}}
{{- define "plugin.clusterName" -}}
{{ .Release.Namespace }}-{{ include "plugin.name" . }}
{{- end -}}

{{- define "plugin.account" -}}
{{ (.Values.serviceAccount).name | default (include "plugin.name" .) }}
{{- end -}}

{{/* Not empty if the cluster has recursiveReadOnly and admission policies. */}}
{{- define "plugin.from130" -}}
{{ if semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version }}true{{ end }}
{{- end -}}

{{/* Takes the root, a probe's name, its question, and its defaults as YAML. */}}
{{- define "plugin.probe" -}}
{{- $own := dig "probes" (index . 1) dict (index . 0).Values.AsMap }}
{{- if dig "enabled" true $own }}
{{- $command := dict "exec" (dict "command" (list "/bin/k8s-rdma-shared-dp" "probe" (index . 2))) }}
{{- index . 1 }}Probe: {{ mergeOverwrite $command (index . 3 | fromYaml) (omit $own "enabled") | toJson }}
{{- end }}
{{- end -}}

{{- define "plugin.selector" -}}
app.kubernetes.io/name: {{ .Values.nameOverride | default .Chart.Name | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{/* Takes the root, and any further labels. Ours win over those, and those over commonLabels. */}}
{{- define "plugin.labels" -}}
{{- $root := first . }}
{{- merge (include "plugin.selector" $root | fromYaml) (rest . | first | default dict) ($root.Values.commonLabels | default dict) | toJson }}
{{- end -}}

{{/* It takes the same. */}}
{{- define "plugin.metadata" -}}
{{- $root := first . -}}
name: {{ include "plugin.name" $root }}
namespace: {{ $root.Release.Namespace | quote }}
labels: {{ set (include "plugin.labels" . | fromJson) "app.kubernetes.io/managed-by" $root.Release.Service | toJson }}
{{- end -}}

{{/* The pools as JSON, with their keys in lower case: the plugin takes keys in any case. */}}
{{- define "plugin.pools" -}}
{{- $pools := list }}
{{- range .Values.config.configList }}
{{- $pool := dict }}
{{- range $key, $value := . }}{{ $_ := set $pool (lower $key) $value }}{{ end }}
{{- $pools = append $pools $pool }}
{{- end }}
{{- toJson $pools }}
{{- end -}}

{{/* Not empty if the plugin is to read node labels. */}}
{{- define "plugin.rbac" -}}
{{- if eq (toString .Values.rbac.create) "true" -}}
true
{{- else if and (eq (toString .Values.rbac.create) "auto") (not .Values.existingConfigMap) -}}
{{- range include "plugin.pools" . | fromJsonArray }}{{ if .nodeselector }}true{{ end }}{{ end -}}
{{- end -}}
{{- end -}}

{{/* Not empty if the plugin is to install its hook. */}}
{{- define "plugin.hook" -}}
{{- $enabled := dig "hook" "enabled" "auto" .Values.AsMap | toString }}
{{- if eq $enabled "true" -}}
true
{{- else if and (eq $enabled "auto") (not .Values.existingConfigMap) -}}
{{- range include "plugin.pools" . | fromJsonArray }}{{ if or .memlock .networks }}true{{ end }}{{ end -}}
{{- end -}}
{{- end -}}
