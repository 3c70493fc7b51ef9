# Sets the Node conditions RDMAHealthy and RDMAConfigOK, and records Events. The policy needs Kubernetes 1.30.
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
                env:
                  - {name: REPORT_TO_NODE, value: "true"}
