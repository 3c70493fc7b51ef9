# Kubernetes before 1.30 refuses recursiveReadOnly. Without it the cgroup tree could be writable, so that
# mount goes too. List this component last.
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
                  - {mountPath: /host/dev, recursiveReadOnly: null}
                  - {mountPath: /host/sys/fs/cgroup, $patch: delete}
