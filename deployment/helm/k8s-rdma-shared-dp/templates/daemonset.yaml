{{- $root := clean .Values.kubeletRootDir }}
{{- $tag := .Values.image.tag | default .Chart.AppVersion }}
{{- with .Values.updateStrategy }}
{{- $zero := list "0" "0%" }}
{{- if and (eq .type "RollingUpdate") (eq (has (toString .rollingUpdate.maxSurge) $zero) (has (toString .rollingUpdate.maxUnavailable) $zero)) }}
{{- fail "in updateStrategy.rollingUpdate, set exactly one of maxSurge and maxUnavailable to 0" }}
{{- end }}
{{- end }}
{{- $dra := (.Values.dra).enabled }}
{{- if and $dra (not .Values.existingConfigMap) }}
{{- $apis := list }}
{{- range include "plugin.pools" . | fromJsonArray }}{{ $apis = append $apis .apis }}{{ end }}
{{- if not (toString $apis | lower | contains "dra") }}
{{- fail "dra.enabled needs a pool for DRA: add \"apis: [dra]\" to an entry of config.configList" }}
{{- end }}
{{- end }}
{{- $hookDir := dig "hook" "dir" "" .Values.AsMap | default (printf "%s/plugins/k8s-rdma-shared-dp/%s_%s" $root .Release.Namespace .Release.Name) | clean }}
{{- $hook := include "plugin.hook" . | empty | ternary "" $hookDir }}
{{- $cdi := or .Values.cdi $dra $hook }}
{{- $state := printf "/run/k8s-rdma-shared-dp/%s_%s" .Release.Namespace .Release.Name }}
{{- /* readOnly alone leaves the mounts below writable. For old runtimes, the usual ones below /dev are covered too. */}}
{{- $readOnly := include "plugin.from130" . | empty | ternary "readOnly: true" "readOnly: true, recursiveReadOnly: IfPossible" }}
{{- $security := fromYaml `{runAsUser: 0, allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}` }}
{{- if .Values.linkUp }}{{ $_ := set $security.capabilities "add" (list "NET_ADMIN") }}{{ end }}
{{- $podResources := and (or .Values.metrics.enabled .Values.reportToNode) .Values.metrics.podResources }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "plugin.metadata" (list .) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "plugin.selector" . | nindent 6 }}
  minReadySeconds: {{ .Values.minReadySeconds | default 0 | int }}
  updateStrategy:
    {{- if eq .Values.updateStrategy.type "OnDelete" }}
    type: OnDelete
    {{- else }}
    {{- toYaml .Values.updateStrategy | nindent 4 }}
    {{- end }}
  template:
    metadata:
      labels:
        {{- include "plugin.labels" (list . .Values.podLabels) | fromJson | toYaml | nindent 8 }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      hostNetwork: true
      serviceAccountName: {{ include "plugin.account" . | quote }}
      automountServiceAccountToken: {{ or (include "plugin.rbac" .) $dra .Values.reportToNode | empty | not }}
      terminationGracePeriodSeconds: 5
      priorityClassName: {{ quote .Values.priorityClassName }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      affinity: {{ toJson .Values.affinity }}
      tolerations: {{ toJson .Values.tolerations }}
      containers:
        {{- /* It declares no port, which would keep a second pod off the node. */}}
        - name: plugin
          {{- with .Values.image.digest }}
          image: {{ printf "%s@%s" $.Values.image.repository . | quote }}
          {{- else }}
          image: {{ printf "%s:%v" .Values.image.repository (kindIs "string" $tag | ternary $tag (int64 $tag)) | quote }}
          {{- end }}
          {{- if $dra }}
          command: [/bin/k8s-rdma-shared-dra]
          {{- end }}
          {{- with .Values.extraArgs }}
          args: {{ toJson . }}
          {{- end }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          env:
            - {name: HOST_ROOT, value: /host}
            - {name: PROBE_SOCKET, value: /run/probe/probe.sock}
            - {name: KUBELET_ROOT_DIR, value: {{ quote $root }}}
            - {name: REGISTRATION, value: {{ .Values.registration }}}
            - {name: USE_CDI, value: {{ quote .Values.cdi }}}
            - {name: LOG_LEVEL, value: {{ .Values.logLevel }}}
            - {name: LOG_FORMAT, value: {{ .Values.logFormat }}}
            - {name: STATE_DIR, value: {{ quote $state }}}
            {{- if $hook }}
            - {name: HOOK_DIR, value: {{ quote $hook }}}
            {{- end }}
            {{- if .Values.reportToNode }}
            - {name: REPORT_TO_NODE, value: "true"}
            {{- end }}
            {{- if .Values.metrics.enabled }}
            {{- $host := .Values.metrics.address | default "" }}
            {{- if eq $host "nodeIP" }}
            {{- $host = "$(NODE_IP)" }}
            - name: NODE_IP
              valueFrom:
                fieldRef: {fieldPath: status.hostIP}
            {{- end }}
            - {name: HTTP_ADDRESS, value: {{ printf "%s:%d" (empty $host | ternary "" (printf "[%s]" $host)) (int .Values.metrics.port) | quote }}}
            {{- end }}
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
            {{- range .Values.extraEnv }}
            - {{ toJson . }}
            {{- end }}
          {{ include "plugin.probe" (list . "startup" "ready" "{periodSeconds: 3, timeoutSeconds: 10, failureThreshold: 1000000}") }}
          {{ include "plugin.probe" (list . "readiness" "ready" "{periodSeconds: 60, timeoutSeconds: 10}") }}
          {{ include "plugin.probe" (list . "liveness" "live" "{periodSeconds: 120, timeoutSeconds: 15}") }}
          resources: {{ toJson .Values.resources }}
          securityContext: {{ mergeOverwrite $security (.Values.securityContext | default dict) | toJson }}
          volumeMounts:
            - {name: config, mountPath: /k8s-rdma-shared-dev-plugin, readOnly: true}
            - {name: probe, mountPath: /run/probe}
            - {name: sys-class, mountPath: /host/sys/class, readOnly: true}
            - {name: sys-devices, mountPath: /host/sys/devices, readOnly: true}
            - {name: sys-bus, mountPath: /host/sys/bus, readOnly: true}
            - {name: dev, mountPath: /host/dev, {{ $readOnly }}}
            - {name: empty, mountPath: /host/dev/shm, readOnly: true}
            - {name: empty, mountPath: /host/dev/pts, readOnly: true}
            - {name: dev-mqueue, mountPath: /host/dev/mqueue, readOnly: true}
            - {name: dev-hugepages, mountPath: /host/dev/hugepages, readOnly: true}
            - {name: state, mountPath: {{ printf "/host%s" $state | quote }}}
            - {name: device-plugins, mountPath: /host/var/lib/kubelet/device-plugins}
            - {name: plugins-registry, mountPath: {{ printf "/host%s/plugins_registry" $root | quote }}}
            {{- if $podResources }}
            - {name: pod-resources, mountPath: {{ printf "/host%s/pod-resources" $root | quote }}, readOnly: true}
            - {name: cgroup, mountPath: /host/sys/fs/cgroup, {{ $readOnly }}}
            {{- end }}
            {{- if $cdi }}
            - {name: cdi, mountPath: /host/var/run/cdi}
            {{- end }}
            {{- if $hook }}
            - {name: hook, mountPath: {{ printf "/host%s" $hook | quote }}}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ .Values.existingConfigMap | default (include "plugin.name" .) | quote }}}
        - name: probe
          emptyDir: {}
        - name: sys-class
          hostPath: {path: /sys/class, type: Directory}
        - name: sys-devices
          hostPath: {path: /sys/devices, type: Directory}
        - name: sys-bus
          hostPath: {path: /sys/bus, type: Directory}
        - name: dev
          hostPath: {path: /dev, type: Directory}
        - name: empty
          emptyDir: {}
        - name: dev-mqueue
          hostPath: {path: /dev/mqueue, type: DirectoryOrCreate}
        - name: dev-hugepages
          hostPath: {path: /dev/hugepages, type: DirectoryOrCreate}
        - name: state
          hostPath: {path: {{ quote $state }}, type: DirectoryOrCreate}
        {{- /* kubelet keeps this folder here whatever its root. */}}
        - name: device-plugins
          hostPath: {path: /var/lib/kubelet/device-plugins, type: Directory}
        - name: plugins-registry
          hostPath: {path: {{ printf "%s/plugins_registry" $root | quote }}, type: DirectoryOrCreate}
        {{- if $podResources }}
        - name: pod-resources
          hostPath: {path: {{ printf "%s/pod-resources" $root | quote }}, type: Directory}
        - name: cgroup
          hostPath: {path: /sys/fs/cgroup, type: Directory}
        {{- end }}
        {{- if $cdi }}
        - name: cdi
          hostPath: {path: /var/run/cdi, type: DirectoryOrCreate}
        {{- end }}
        {{- if $hook }}
        - name: hook
          hostPath: {path: {{ quote $hook }}, type: DirectoryOrCreate}
        {{- end }}
