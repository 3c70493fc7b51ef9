# Adds the pod that holds each device to the metrics. Whoever can reach the port then sees the names of all such pods.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - patch: |
      apiVersion: apps/v1
      kind: DaemonSet
      metadata: {name: rdma-shared-dp-ds, namespace: kube-system}
      spec:
        template:
          spec:
            containers:
              - name: k8s-rdma-shared-dp-ds
                volumeMounts:
                  - {name: pod-resources, mountPath: /host/var/lib/kubelet/pod-resources, readOnly: true}
                  - {name: cgroup, mountPath: /host/sys/fs/cgroup, readOnly: true, recursiveReadOnly: IfPossible}
            volumes:
              - name: pod-resources
                hostPath: {path: /var/lib/kubelet/pod-resources, type: Directory}
              - name: cgroup
                hostPath: {path: /sys/fs/cgroup, type: Directory}
