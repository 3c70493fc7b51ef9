apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: rdma-shared-dp-ds
spec:
  selector:
    matchLabels:
      name: rdma-shared-dp-ds
  # The new pod registers before the old one stops: a pod that reaches kubelet
  # while no plugin is registered fails for good.
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  template:
    metadata:
      labels:
        name: rdma-shared-dp-ds
    spec:
      # Link events and link-up need the host's network namespace.
      hostNetwork: true
      priorityClassName: system-node-critical
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 5
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        # It declares no port, which would keep a second pod off the node.
        - name: k8s-rdma-shared-dp-ds
          image: localhost/k8s-rdma-shared-dp:dev
          imagePullPolicy: IfNotPresent
          # Variables, not flags, so that "kubectl exec ... explain" has them too.
          env:
            - name: HOST_ROOT
              value: /host
            - name: PROBE_SOCKET
              value: /run/probe/probe.sock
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
          resources:
            requests:
              cpu: 10m
              memory: 48Mi
          securityContext:
            runAsUser: 0 # only root can make sockets in kubelet's folders
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
            seccompProfile:
              type: RuntimeDefault
          volumeMounts:
            - {name: config, mountPath: /k8s-rdma-shared-dev-plugin, readOnly: true}
            - {name: probe, mountPath: /run/probe}
            - {name: sys, mountPath: /host/sys, readOnly: true}
            - {name: dev, mountPath: /host/dev, readOnly: true}
            - {name: device-plugins, mountPath: /host/var/lib/kubelet/device-plugins}
            - {name: plugins-registry, mountPath: /host/var/lib/kubelet/plugins_registry}
      volumes:
        - name: config
          configMap: {name: rdma-devices}
        - name: probe
          emptyDir: {}
        - name: sys
          hostPath: {path: /sys, type: Directory}
        # All of /dev: /dev/infiniband goes with its last file, and a mount of it then stays empty.
        - name: dev
          hostPath: {path: /dev, type: Directory}
        - name: device-plugins
          hostPath: {path: /var/lib/kubelet/device-plugins, type: Directory}
        - name: plugins-registry
          hostPath: {path: /var/lib/kubelet/plugins_registry, type: DirectoryOrCreate}
