# Lets the plugin set the links of pooled devices up.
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
                securityContext:
                  capabilities:
                    add: [NET_ADMIN]
