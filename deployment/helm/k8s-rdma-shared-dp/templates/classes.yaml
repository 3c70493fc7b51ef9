{{- /* The same classes as "k8s-rdma-shared-dra classes" prints. */}}
{{- if and (.Values.dra).enabled (dig "dra" "classes" true .Values.AsMap) (not .Values.existingConfigMap) (semverCompare ">=1.35.0-0" .Capabilities.KubeVersion.Version) }}
{{- $onlyDRA := dict }}
{{- range include "plugin.pools" . | fromJsonArray }}
{{- $resource := printf "%s/%s" (.resourceprefix | default "rdma" | toString | trim) (.resourcename | toString | trim) }}
{{- $apis := .apis | default "deviceplugin" | toString | lower }}
{{- if contains "dra" $apis }}
{{- $_ := set $onlyDRA $resource (or (get $onlyDRA $resource) (not (contains "deviceplugin" $apis))) }}
{{- end }}
{{- end }}
{{- range $resource, $extended := $onlyDRA }}
{{- $name := replace "/" "-" $resource }}
{{- if not (regexMatch "^[a-z0-9]{1,20}/[a-z0-9-]{1,30}$" $resource) }}
{{- $name = printf "%s-%s" (regexReplaceAll "[^a-z0-9]+" (lower $resource) "-" | trunc 42) (sha256sum $resource | trunc 8) }}
{{- end }}
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: {{ quote $name }}
  labels: {{ include "plugin.labels" (list $) }}
spec:
  {{- if $extended }}
  extendedResourceName: {{ quote $resource }}
  {{- end }}
  selectors:
    - cel:
        expression: {{ printf "device.driver == \"k8s-rdma-shared-dp\" && device.attributes[\"k8s-rdma-shared-dp\"].resource == %q" (gt (len $resource) 64 | ternary $name $resource) | quote }}
{{- end }}
{{- end }}
