apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: rdma-shared-dp-ds
spec:
  selector:
    matchLabels:
      name: rdma-shared-dp-ds
  # The new pod registers before the old one stops: a pod that reaches kubelet
  # while no plugin is registered fails permanently.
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
      serviceAccountName: rdma-shared-dp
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
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
            # Each installation has its own folder for state, named after these two.
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
            - name: INSTALLATION
              valueFrom:
                fieldRef: {fieldPath: "metadata.labels['name']"}
            - name: STATE_DIR
              value: /run/k8s-rdma-shared-dp/$(POD_NAMESPACE)_$(INSTALLATION)
          # Each probe starts a process, which costs more than the idle plugin. So only
          # the one that an upgrade waits for is frequent. It never restarts the pod.
          startupProbe:
            exec:
              command: [/bin/k8s-rdma-shared-dp, probe, ready]
            periodSeconds: 3
            timeoutSeconds: 10
            failureThreshold: 1000000
          readinessProbe:
            exec:
              command: [/bin/k8s-rdma-shared-dp, probe, ready]
            periodSeconds: 60
            timeoutSeconds: 10
          livenessProbe:
            exec:
              command: [/bin/k8s-rdma-shared-dp, probe, live]
            periodSeconds: 120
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
            - {name: sys-class, mountPath: /host/sys/class, readOnly: true}
            - {name: sys-devices, mountPath: /host/sys/devices, readOnly: true}
            - {name: sys-bus, mountPath: /host/sys/bus, readOnly: true}
            # Old runtimes leave the mounts below /dev writable, so the usual ones are covered.
            - {name: dev, mountPath: /host/dev, readOnly: true, recursiveReadOnly: IfPossible}
            - {name: empty, mountPath: /host/dev/shm, readOnly: true}
            - {name: empty, mountPath: /host/dev/pts, readOnly: true}
            - {name: dev-mqueue, mountPath: /host/dev/mqueue, readOnly: true}
            - {name: dev-hugepages, mountPath: /host/dev/hugepages, readOnly: true}
            - {name: state, mountPath: /host/run/k8s-rdma-shared-dp}
            - {name: device-plugins, mountPath: /host/var/lib/kubelet/device-plugins}
            - {name: plugins-registry, mountPath: /host/var/lib/kubelet/plugins_registry}
      volumes:
        - name: config
          configMap: {name: rdma-devices}
        - name: probe
          emptyDir: {}
        - name: sys-class
          hostPath: {path: /sys/class, type: Directory}
        - name: sys-devices
          hostPath: {path: /sys/devices, type: Directory}
        - name: sys-bus
          hostPath: {path: /sys/bus, type: Directory}
        # All of /dev: the kernel deletes /dev/infiniband with its last file, and a mount of that folder then stays empty.
        - name: dev
          hostPath: {path: /dev, type: Directory}
        - name: empty
          emptyDir: {}
        # An emptyDir cannot cover these two, since a host may lack them.
        - name: dev-mqueue
          hostPath: {path: /dev/mqueue, type: DirectoryOrCreate}
        - name: dev-hugepages
          hostPath: {path: /dev/hugepages, type: DirectoryOrCreate}
        - name: state
          hostPath: {path: /run/k8s-rdma-shared-dp, type: DirectoryOrCreate}
        - name: device-plugins
          hostPath: {path: /var/lib/kubelet/device-plugins, type: Directory}
        - name: plugins-registry
          hostPath: {path: /var/lib/kubelet/plugins_registry, type: DirectoryOrCreate}
