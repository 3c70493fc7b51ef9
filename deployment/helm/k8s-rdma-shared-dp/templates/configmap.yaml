{{- if not .Values.existingConfigMap }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "plugin.metadata" (list .) | nindent 2 }}
data:
  config.json: |
    {{- toPrettyJson .Values.config | nindent 4 }}
{{- end }}
