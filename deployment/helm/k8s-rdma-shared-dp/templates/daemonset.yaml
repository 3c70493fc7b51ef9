{{- $root := clean .Values.kubeletRootDir }}
{{- $tag := .Values.image.tag | default .Chart.AppVersion }}
{{- with .Values.updateStrategy }}
{{- $zero := list "0" "0%" }}
{{- if and (eq .type "RollingUpdate") (eq (has (toString .rollingUpdate.maxSurge) $zero) (has (toString .rollingUpdate.maxUnavailable) $zero)) }}
{{- fail "in updateStrategy.rollingUpdate, set exactly one of maxSurge and maxUnavailable to 0" }}
{{- end }}
{{- end }}
{{- $rbac := not (empty (include "plugin.rbac" .)) }}
{{- $podResources := and .Values.metrics.enabled .Values.metrics.podResources }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "plugin.metadata" . | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "plugin.selector" . | nindent 6 }}
  updateStrategy:
    {{- if eq .Values.updateStrategy.type "OnDelete" }}
    type: OnDelete
    {{- else }}
    {{- toYaml .Values.updateStrategy | nindent 4 }}
    {{- end }}
  template:
    metadata:
      labels:
        {{- merge (include "plugin.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      hostNetwork: true
      {{- if $rbac }}
      serviceAccountName: {{ include "plugin.name" . }}
      {{- end }}
      automountServiceAccountToken: {{ $rbac }}
      terminationGracePeriodSeconds: 5
      priorityClassName: {{ quote .Values.priorityClassName }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      affinity: {{ toJson .Values.affinity }}
      tolerations: {{ toJson .Values.tolerations }}
      containers:
        {{- /* It declares no port, which would keep a second pod off the node. */}}
        - name: plugin
          image: "{{ .Values.image.repository }}:{{ kindIs "string" $tag | ternary $tag (int64 $tag) }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          env:
            - {name: HOST_ROOT, value: /host}
            - {name: PROBE_SOCKET, value: /run/probe/probe.sock}
            - {name: KUBELET_ROOT_DIR, value: {{ quote $root }}}
            - {name: REGISTRATION, value: {{ .Values.registration }}}
            - {name: USE_CDI, value: {{ quote .Values.cdi }}}
            - {name: LOG_LEVEL, value: {{ .Values.logLevel }}}
            - {name: LOG_FORMAT, value: {{ .Values.logFormat }}}
            {{- if .Values.metrics.enabled }}
            - {name: HTTP_ADDRESS, value: ":{{ .Values.metrics.port }}"}
            {{- end }}
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
          readinessProbe:
            exec:
              command: [/bin/k8s-rdma-shared-dp, probe, ready]
            periodSeconds: 10
            timeoutSeconds: 10
          livenessProbe:
            exec:
              command: [/bin/k8s-rdma-shared-dp, probe, live]
            periodSeconds: 30
            timeoutSeconds: 15
          resources: {{ toJson .Values.resources }}
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              {{- if .Values.linkUp }}
              add: [NET_ADMIN]
              {{- end }}
            seccompProfile:
              type: RuntimeDefault
          volumeMounts:
            - {name: config, mountPath: /k8s-rdma-shared-dev-plugin, readOnly: true}
            - {name: probe, mountPath: /run/probe}
            - {name: sys, mountPath: /host/sys, readOnly: true}
            - {name: dev, mountPath: /host/dev, readOnly: true}
            - {name: device-plugins, mountPath: /host/var/lib/kubelet/device-plugins}
            - {name: plugins-registry, mountPath: {{ printf "/host%s/plugins_registry" $root | quote }}}
            {{- if $podResources }}
            - {name: pod-resources, mountPath: {{ printf "/host%s/pod-resources" $root | quote }}, readOnly: true}
            {{- end }}
            {{- if .Values.cdi }}
            - {name: cdi, mountPath: /host/var/run/cdi}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ .Values.existingConfigMap | default (include "plugin.name" .) | quote }}}
        - name: probe
          emptyDir: {}
        - name: sys
          hostPath: {path: /sys, type: Directory}
        - name: dev
          hostPath: {path: /dev, type: Directory}
        {{- /* kubelet keeps this folder here whatever its root. */}}
        - name: device-plugins
          hostPath: {path: /var/lib/kubelet/device-plugins, type: Directory}
        - name: plugins-registry
          hostPath: {path: {{ printf "%s/plugins_registry" $root | quote }}, type: DirectoryOrCreate}
        {{- if $podResources }}
        - name: pod-resources
          hostPath: {path: {{ printf "%s/pod-resources" $root | quote }}, type: Directory}
        {{- end }}
        {{- if .Values.cdi }}
        - name: cdi
          hostPath: {path: /var/run/cdi, type: DirectoryOrCreate}
        {{- end }}
