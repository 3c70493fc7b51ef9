# Gives devices through CDI. The runtime must support it, as containerd 2 does.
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
                env:
                  - {name: USE_CDI, value: "true"}
                volumeMounts:
                  - {name: cdi, mountPath: /host/var/run/cdi}
            volumes:
              - name: cdi
                hostPath: {path: /var/run/cdi, type: DirectoryOrCreate}
