{{- if .Values.metrics.alerts.enabled }}
{{- if not .Values.metrics.enabled }}{{ fail "metrics.alerts.enabled needs metrics.enabled" }}{{ end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "plugin.metadata" (list . .Values.metrics.alerts.labels) | nindent 2 }}
spec:
  {{- $group := first (.Files.Get "alerts.yaml" | fromYaml).groups }}
  {{- $changes := deepCopy (.Values.metrics.alerts.rules | default dict) }}
  {{- $rules := list }}
  {{- range $group.rules }}
  {{- if $.Values.metrics.alerts.runbookBase }}{{ $_ := set .annotations "runbook_url" (printf "%s#%s" $.Values.metrics.alerts.runbookBase (lower .alert)) }}{{ end }}
  {{- $change := get $changes .alert | default dict }}
  {{- $_ := unset $changes .alert }}
  {{- if dig "enabled" true $change }}{{ $rules = append $rules (mergeOverwrite . (omit $change "enabled")) }}{{ end }}
  {{- end }}
  {{- with keys $changes }}{{ fail (printf "metrics.alerts.rules names no alert of this chart: %v" .) }}{{ end }}
  {{- dict "groups" (list (set $group "rules" $rules)) | toYaml | nindent 2 }}
{{- end }}
