# Serves the pools whose apis has "dra". Create their DeviceClasses with "k8s-rdma-shared-dra classes".
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [rbac.yaml, policy.yaml]
patches:
  - patch: |
      apiVersion: apps/v1
      kind: DaemonSet
      metadata: {name: rdma-shared-dp-ds, namespace: kube-system}
      spec:
        template:
          spec:
            automountServiceAccountToken: true
            containers:
              - name: k8s-rdma-shared-dp-ds
                command: [/bin/k8s-rdma-shared-dra]
                resources:
                  requests: {memory: 64Mi}
                volumeMounts:
                  - {name: cdi, mountPath: /host/var/run/cdi}
            volumes:
              - name: cdi
                hostPath: {path: /var/run/cdi, type: DirectoryOrCreate}
