{{- if (.Values.metrics.dashboard).enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "plugin.name" . }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ include "plugin.labels" (list . (.Values.metrics.dashboard.labels | default (dict "grafana_dashboard" "1"))) }}
data:
  rdma.json: {{ .Files.Get "dashboard.json" | quote }}
{{- end }}
