{{- if .Values.metrics.alerts.enabled }}
{{- if not .Values.metrics.enabled }}{{ fail "metrics.alerts.enabled needs metrics.enabled" }}{{ end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "plugin.metadata" . | nindent 2 }}
    {{- with .Values.metrics.alerts.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  {{- .Files.Get "alerts.yaml" | nindent 2 }}
{{- end }}
