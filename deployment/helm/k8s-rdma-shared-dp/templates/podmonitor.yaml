{{- if .Values.metrics.podMonitor.enabled }}
{{- if not .Values.metrics.enabled }}{{ fail "metrics.podMonitor.enabled needs metrics.enabled" }}{{ end }}
{{- if regexMatch "^(127\\.|::1$|localhost$)" (.Values.metrics.address | default "") }}
{{- fail "metrics.podMonitor.enabled needs an address that Prometheus can reach: set metrics.address to nodeIP, or leave it empty" }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "plugin.metadata" (list . .Values.metrics.podMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "plugin.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - interval: {{ quote .Values.metrics.podMonitor.interval }}
      # Keeps the namespace, pod and container that hold a device.
      honorLabels: true
      relabelings:
        # The pod declares no port, so the address is put together here.
        - sourceLabels: [__meta_kubernetes_pod_ip]
          regex: ([^:]+)
          replacement: "$1:{{ .Values.metrics.port }}"
          targetLabel: __address__
        - sourceLabels: [__meta_kubernetes_pod_ip]
          regex: (.*:.*)
          replacement: "[$1]:{{ .Values.metrics.port }}"
          targetLabel: __address__
        - sourceLabels: [__meta_kubernetes_pod_node_name]
          targetLabel: node
{{- end }}
