# Lets pools have memlock and networks. The runtime must support CDI, as containerd 2 does.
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
                  - {name: HOOK_DIR, value: /var/lib/kubelet/plugins/k8s-rdma-shared-dp/kustomize}
                volumeMounts:
                  - {name: cdi, mountPath: /host/var/run/cdi}
                  - {name: hook, mountPath: /host/var/lib/kubelet/plugins/k8s-rdma-shared-dp/kustomize}
            volumes:
              - name: cdi
                hostPath: {path: /var/run/cdi, type: DirectoryOrCreate}
              - name: hook
                hostPath: {path: /var/lib/kubelet/plugins/k8s-rdma-shared-dp/kustomize, type: DirectoryOrCreate}
