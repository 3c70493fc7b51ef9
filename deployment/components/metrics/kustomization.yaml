# Serves metrics on port 9845 of each node's main address.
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
                  - name: NODE_IP
                    valueFrom:
                      fieldRef: {fieldPath: status.hostIP}
                  - {name: HTTP_ADDRESS, value: "[$(NODE_IP)]:9845"}
